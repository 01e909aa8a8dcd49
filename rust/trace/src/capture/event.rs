// SPDX-License-Identifier: GPL-2.0

//! The kernel's trace events, reduced to what says when and why a CPU woke.

/// The state of a `cpu_idle` event that leaves idle.
const IDLE_EXIT: u32 = u32::MAX;

/// The softirq vector of RCU.
const RCU_SOFTIRQ: u64 = 9;

/// The names that the tick's hrtimer callback has had.
const TICK_HANDLERS: [&str; 3] = [
    "tick_nohz_handler",
    "tick_nohz_highres_handler",
    "tick_sched_timer",
];

/// Whether `symbol`, with any suffix that a compiler or a tool gave it, is the tick's callback.
pub fn is_tick_handler(symbol: &str) -> bool {
    (symbol.split(['.', '/', '+']).next()).is_some_and(|name| TICK_HANDLERS.contains(&name))
}

/// Whether a tracer printed a function as its address, for want of symbols.
pub fn is_bare_address(symbol: &str) -> bool {
    let digits = symbol.trim_start_matches("0x");
    symbol == "(____ptrval____)" || digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Something that happened on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// At most `trace::MAX_CPU`, as is every CPU in `kind`.
    pub cpu: u32,
    /// At most `trace::MAX_TIME_NS`.
    pub time_ns: u64,
    pub kind: Kind,
}

/// A timer's address, or the hash of it.
pub type TimerId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Enter {
        state: u32,
    },
    Exit,
    /// A context switch.
    Switch,
    /// A task became runnable on `target`.
    Wakeup {
        target: u32,
    },
    /// `target` was sent an IPI.
    Kick {
        target: u32,
    },
    /// `target`'s idle task was watching its flags, so it was told to reschedule with no IPI.
    Resched {
        target: u32,
    },
    RcuSoftirq,
    IrqEntry,
    IrqExit,
    /// `expires_ns` is the hard expiry, on the timer's own clock.
    HrtimerStart {
        id: TimerId,
        tick: bool,
        expires_ns: u64,
    },
    /// `now_ns` is when the interrupt began, on the timer's own clock. `tick` is `None` if the
    /// handler has no name.
    HrtimerExpire {
        id: TimerId,
        tick: Option<bool>,
        now_ns: u64,
    },
    WheelStart {
        id: TimerId,
        target: u32,
        jiffies: u64,
        deferrable: bool,
        pinned: bool,
    },
    WheelExpire {
        id: TimerId,
    },
    TimerCancel {
        id: TimerId,
    },
    /// Some of this CPU's events are missing here.
    Gap,
}

impl Kind {
    /// The meaning of a `cpu_idle` event.
    pub fn idle(state: u32) -> Self {
        match state {
            IDLE_EXIT => Self::Exit,
            state => Self::Enter { state },
        }
    }

    /// The meaning of a `softirq_entry` event.
    pub fn softirq(vector: u64) -> Option<Self> {
        (vector == RCU_SOFTIRQ).then_some(Self::RcuSoftirq)
    }

    /// How far off a wheel timer is. The counter may be 32 bits wide, and wraps.
    pub fn jiffies_until(expires: u64, now: u64) -> u64 {
        (expires.wrapping_sub(now) as i32).max(1) as u64
    }
}
