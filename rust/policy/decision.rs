// SPDX-License-Identifier: GPL-2.0

//! What the policy answers, and why.

use super::Forecast;

/// What settled a choice. The numbers are those of the tracepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// The state had the least expected cost.
    Forecast = 0,
    /// No deeper state pays off before the next timer.
    Timer = 1,
    /// The latency limit ruled out a state that the forecast called for.
    LatencyLimit = 2,
    /// The kernel was holding the tick, which would have cut a deeper state short.
    TickNear = 3,
    /// The tick was stopped and the host has no rescue, so a state could have stranded the CPU.
    TickStopped = 4,
    /// The sleep had outlasted its forecast.
    Overdue = 5,
    /// `polling_bias` was set.
    PollingBias = 6,
    /// `io_boost` held the CPU up.
    IoBoost = 7,
    /// `latency_multiplier` held the CPU up.
    LatencyMultiplier = 8,
    /// The driver kept rejecting a deeper state.
    Rejected = 9,
    /// A long run of sleeps had called for it, so this one was taken to be like them.
    Repeat = 10,
    /// The price of latency ruled out the state that would have cost least without it.
    LatencyBudget = 11,
}

impl Rule {
    /// Every one, in the order of their numbers.
    pub const ALL: &[Self] = &[
        Self::Forecast,
        Self::Timer,
        Self::LatencyLimit,
        Self::TickNear,
        Self::TickStopped,
        Self::Overdue,
        Self::PollingBias,
        Self::IoBoost,
        Self::LatencyMultiplier,
        Self::Rejected,
        Self::Repeat,
        Self::LatencyBudget,
    ];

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

/// The answer to one `select`.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The index of the state to enter.
    pub state: usize,
    /// Whether to stop the tick. One that is stopped stays so in any case.
    pub stop_tick: bool,
    /// When one tick is to come all the same, so that the CPU can go deeper.
    pub rescue_ns: Option<u32>,
    /// The next timer, if the policy asked for it.
    pub timer_ns: Option<u64>,
    /// How much longer the CPU was expected to be idle.
    pub forecast: Forecast,
    /// Whether it polls where `polling_bias` would not have. If the timer went unasked, this goes
    /// by the latest answer.
    pub bias_fixed: bool,
    pub(super) rule: Rule,
}

impl Decision {
    /// Where its forecast came from, or the rule that overrode that. Unlike a [`Rationale`], this
    /// costs nothing.
    pub fn source(&self) -> Rule {
        self.rule
    }
}

/// A [`Decision`] for people to read. It is worked out only when somebody looks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rationale {
    /// The middle of the forecast.
    pub predicted_ns: u64,
    /// What settled the choice.
    pub rule: Rule,
}

/// An idle period that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// What was forecast at its start.
    pub forecast: Forecast,
    /// The bin of its whole length.
    pub bin: usize,
    /// Whether it took `io_boost` a step further.
    pub boosted: bool,
}
