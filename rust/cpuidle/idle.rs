// SPDX-License-Identifier: GPL-2.0

//! What a governor can see from each hook.
//!
//! Several of these queries are legal only at one point of the idle loop. They are methods of
//! views that only that hook is lent, and that are neither `Send` nor `Sync`.

use super::{
    device::Device,
    StateIndex,
    States, //
};
use core::cell::Cell;
use kernel::{
    bindings,
    cpu::CpuId, //
};

/// The answer of [`Governor::select`](super::Governor::select).
pub struct Choice {
    /// It is entered even if the user has disabled it, or it is over the latency limit. One that
    /// the driver has disabled gives way to the nearest enabled state, a shallower one if possible.
    pub state: StateIndex,
    /// Whether to stop the tick. `false` does not restart one that is stopped.
    pub stop_tick: bool,
}

/// How far off this CPU's timers are. One that is overdue is 0 away.
#[derive(Clone, Copy)]
pub struct SleepLength {
    /// The first timer, if the tick were stopped.
    pub timer_ns: u64,
    /// The first timer or tick, if the tick is left as it is.
    pub next_event_ns: u64,
}

/// A CPU that is about to go idle.
///
/// # Invariants
///
/// It exists only inside the `select` hook: in the idle loop of `cpu`, with interrupts off.
pub struct Idle<'a> {
    pub(super) cpu: CpuId,
    pub(super) device: Device,
    pub(super) states: &'a States,
}

impl Idle<'_> {
    /// The CPU, which is the current one.
    #[inline]
    pub fn cpu(&self) -> CpuId {
        self.cpu
    }

    /// Its driver's states.
    #[inline]
    pub fn states(&self) -> &States {
        self.states
    }

    /// Whether the user or the driver has turned a state off for this CPU.
    #[inline]
    pub fn is_disabled(&self, index: StateIndex) -> bool {
        self.device.is_disabled(index)
    }

    /// A bit for each state that is turned off.
    #[inline]
    pub fn disabled(&self) -> u16 {
        let deepest_first = StateIndex::below(self.states.len()).rev();
        deepest_first.fold(0, |bits, index| {
            bits << 1 | u16::from(self.is_disabled(index))
        })
    }

    /// How often the driver has refused to enter a state on this CPU, as in sysfs.
    ///
    /// If a `select` had no `reflect`, a rise tells a rejection from a task that woke first. The
    /// count only restarts with the device, and so before a [`reset`](super::Governor::reset).
    #[inline]
    pub fn rejected(&self, index: StateIndex) -> u64 {
        self.device.rejected(index)
    }

    /// The longest exit latency that PM QoS allows on this CPU.
    #[inline]
    pub fn latency_limit_ns(&self) -> u64 {
        // SAFETY: The function reads the CPU's `struct device`. `cpuidle_add_sysfs()` refuses a
        // CPU without one, and this CPU's cpuidle device is registered throughout `select`.
        let limit_ns = unsafe { bindings::cpuidle_governor_latency_req(self.cpu.as_u32()) };
        limit_ns.try_into().unwrap_or(0)
    }

    /// This CPU's clock, the one by which residency is measured.
    #[inline]
    pub fn now_ns(&self) -> u64 {
        // SAFETY: `local_clock()` can be called in any context.
        unsafe { bindings::local_clock() }
    }

    /// Whether the tick is stopped already.
    #[inline]
    pub fn tick_stopped(&self) -> bool {
        // SAFETY: It reads per-CPU data, and interrupts are off by the invariant.
        unsafe { bindings::tick_nohz_tick_stopped() }
    }

    /// Looks for the next timer. This is the costly part of going idle.
    ///
    /// It counts from the idle entry or the last interrupt, so a poll time-out does not shorten it.
    #[inline]
    pub fn sleep_length(&self) -> SleepLength {
        let mut next_event_ns = 0;
        // SAFETY: By the invariant this is between `tick_nohz_idle_enter()` and the idle loop's
        // decision on the tick, with interrupts off. The pointer is to a local.
        let timer_ns = unsafe { bindings::tick_nohz_get_sleep_length(&mut next_event_ns) };
        SleepLength {
            timer_ns: timer_ns.try_into().unwrap_or(0),
            next_event_ns: next_event_ns.try_into().unwrap_or(0),
        }
    }
}

/// A CPU that has just left an idle state.
///
/// # Invariants
///
/// It exists only inside the `reflect` hook: in the idle loop of `cpu`, with preemption off.
pub struct Wakeup<'a> {
    cpu: CpuId,
    device: Device,
    states: &'a States,
    state: StateIndex,
    polled: bool,
    /// The answer of `tick_nohz_idle_got_tick()`, which gives it only once.
    got_tick: Cell<Option<bool>>,
}

impl<'a> Wakeup<'a> {
    /// # Safety
    ///
    /// The caller must be the `reflect` hook on `cpu`, and drop the result before it returns.
    #[inline]
    pub(super) unsafe fn new(
        cpu: CpuId,
        device: Device,
        states: &'a States,
        state: StateIndex,
    ) -> Self {
        // INVARIANT: By the safety requirement.
        Self {
            cpu,
            device,
            states,
            state,
            polled: states.polls(state),
            got_tick: Cell::new(None),
        }
    }

    /// The CPU, which is the current one.
    #[inline]
    pub fn cpu(&self) -> CpuId {
        self.cpu
    }

    /// Its driver's states.
    #[inline]
    pub fn states(&self) -> &States {
        self.states
    }

    /// The state that was entered, which need not be the one chosen.
    #[inline]
    pub fn state(&self) -> StateIndex {
        self.state
    }

    /// Whether the user or the driver has turned a state off for this CPU.
    #[inline]
    pub fn is_disabled(&self, index: StateIndex) -> bool {
        self.device.is_disabled(index)
    }

    /// The time spent in the state, its exit latency included.
    #[inline]
    pub fn residency_ns(&self) -> u64 {
        self.device.last_residency_ns()
    }

    /// Whether the state was polling, and gave up.
    #[inline]
    pub fn poll_timed_out(&self) -> bool {
        self.polled && self.device.poll_time_limit()
    }

    /// Whether the tick ended the state. It does not end polling.
    #[inline]
    pub fn by_tick(&self) -> bool {
        self.got_tick() && !self.polled
    }

    /// Asked as late as it can be, so that the hook has less to keep across the call.
    #[inline]
    fn got_tick(&self) -> bool {
        // SAFETY: It reads and clears this CPU's flag, and preemption is off by the invariant.
        let ask = || unsafe { bindings::tick_nohz_idle_got_tick() };
        let got_tick = self.got_tick.get().unwrap_or_else(ask);
        self.got_tick.set(Some(got_tick));
        got_tick
    }

    /// Whether a task is waiting, so that the CPU leaves the idle loop.
    #[inline]
    pub fn task_woke(&self) -> bool {
        // SAFETY: It tests a flag of the current task, which is legal in any context.
        unsafe { bindings::need_resched() }
    }
}

impl Drop for Wakeup<'_> {
    /// Clears the flag if the governor did not ask, or it would be taken for the next wake-up's.
    #[inline]
    fn drop(&mut self) {
        self.got_tick();
    }
}
