// SPDX-License-Identifier: GPL-2.0

//! What the policy is told by its host, which is the kernel or a replay, and what it answers.

use super::bins::BINS;

/// The most states that a table can have.
pub const MAX_STATES: usize = 10;

/// One idle state, as its driver describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// How long waking from it takes.
    pub exit_latency_ns: u64,
    /// The shortest sleep for which it pays off.
    pub target_residency_ns: u64,
    /// Whether the CPU spins in it.
    pub polling: bool,
}

impl State {
    /// Filler for an array of states.
    pub const NONE: Self = Self {
        exit_latency_ns: 0,
        target_residency_ns: 0,
        polling: false,
    };
}

/// How far off a CPU's timers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SleepLength {
    /// The first timer, the tick aside. While the kernel holds the tick, it is that tick.
    pub timer_ns: u64,
    /// The first timer or tick.
    pub next_event_ns: u64,
}

/// A CPU that is about to go idle.
pub trait Cpu {
    /// Whether the host can honour [`Decision::rescue_ns`].
    const CAN_RESCUE: bool;

    /// A clock that runs through idle states.
    fn now_ns(&self) -> u64;
    /// The longest exit latency allowed.
    fn latency_limit_ns(&self) -> u64;
    /// A bit for each state that is turned off.
    fn disabled(&self) -> u16;
    /// Whether the tick is stopped already.
    fn tick_stopped(&self) -> bool;
    /// Looks for the next timer. This is the costly part of going idle.
    fn sleep_length(&mut self) -> SleepLength;
    /// How many entries the driver has rejected, over all states.
    fn rejections(&self) -> u64;

    /// Is told of each period that has ended, for statistics.
    fn period_ended(&mut self, _outcome: &Outcome<'_>) {}
    /// Is told when the disabled states change, or those that are over the latency limit.
    fn restricted(&mut self, _disabled: u16, _too_slow: u16) {}
}

/// What ended an idle state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A timer, a device or another CPU.
    Event = 0,
    /// The scheduler tick, which a rescue is too.
    Tick = 1,
    /// Polling gave up.
    PollTimeout = 2,
}

/// A CPU that has left an idle state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wakeup {
    /// The state that it was in, which need not be the one chosen.
    pub state: usize,
    /// The time spent there, the exit latency included.
    pub residency_ns: u64,
    /// What ended it.
    pub cause: Cause,
    /// Whether a task is waiting to run. It is not looked at after a [`Cause::Event`].
    pub task_woke: bool,
}

/// A whole idle period, from its first `select` to the real wake-up.
pub struct Outcome<'a> {
    /// How many periods of its context have lately ended in each bin, unless it followed a habit.
    pub counts: Option<&'a [u8; BINS]>,
    /// The middle bin of its forecast.
    pub predicted_bin: usize,
    /// The bin of the period's length.
    pub observed_bin: usize,
    /// The exit latency that it ended with.
    pub latency_ns: u64,
    /// The time, busy or idle, that has passed since the last outcome.
    pub time_ns: u64,
    /// Whether it took `io_boost` a step further.
    pub boosted: bool,
}

/// The answer to one `select`.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The index of the state to enter.
    pub state: usize,
    /// Whether to stop the tick. One that is stopped stays so in any case.
    pub stop_tick: bool,
    /// When one tick is to come all the same, so that the CPU can go deeper.
    pub rescue_ns: Option<u32>,
    /// The sleep length, if the policy asked for it.
    pub timer_ns: Option<u64>,
    /// What settled the state.
    pub reason: Reason,
    /// Whether it polls where `polling_bias=1` would not.
    pub bias_fixed: bool,
}

impl Decision {
    /// One that leaves the tick and the timer alone.
    #[inline]
    pub(super) fn new(state: usize, reason: Reason) -> Self {
        Self {
            state,
            stop_tick: false,
            rescue_ns: None,
            timer_ns: None,
            reason,
            bias_fixed: false,
        }
    }
}

/// What settled a choice. The numbers are those of the tracepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The state had the least expected cost.
    Forecast = 0,
    /// No deeper state pays off before the next timer.
    Timer = 1,
    /// The latency limit ruled out the state that the plan called for.
    LatencyLimit = 2,
    /// The kernel was holding the tick, which would have cut a deeper state short.
    TickNear = 3,
    /// With the tick stopped and no rescue, a shallower state could have stranded the CPU.
    TickStopped = 4,
    /// The period had outlasted its forecast, or four residencies of the state.
    Overdue = 5,
    /// `polling_bias` was set.
    PollingBias = 6,
    /// `io_boost` held the CPU up.
    IoBoost = 7,
    /// `latency_multiplier` held the CPU up.
    LatencyMultiplier = 8,
    /// The driver kept rejecting a deeper state.
    Rejected = 9,
    /// The state has been right for nearly all recent periods.
    Repeat = 10,
    /// A deeper state would have cost less, but its exit latency was over the budget.
    LatencyBudget = 11,
}

impl Reason {
    /// The word for it in the tracepoint and in `rmenuctl explain`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Forecast => "forecast",
            Self::Timer => "timer",
            Self::LatencyLimit => "latency_limit",
            Self::TickNear => "tick_near",
            Self::TickStopped => "tick_stopped",
            Self::Overdue => "overdue",
            Self::PollingBias => "polling_bias",
            Self::IoBoost => "io_boost",
            Self::LatencyMultiplier => "latency_multiplier",
            Self::Rejected => "rejected",
            Self::Repeat => "repeat",
            Self::LatencyBudget => "latency_budget",
        }
    }
}
