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
    /// The tick was left running, and would have cut a deeper state short.
    TickNear = 3,
    /// The tick was stopped already, so a shallow state could have stranded the CPU.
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
    /// The next timer, if the policy asked for it.
    pub timer_ns: Option<u64>,
    /// How much longer the CPU was expected to be idle.
    pub forecast: Forecast,
    /// Whether it polls where `polling_bias` would not have. If the timer went unasked, this goes
    /// by the latest answer.
    pub bias_fixed: bool,
    /// The rule that overrode the forecast, if any. [`Rationale`] has the full reason.
    pub(super) rule: Rule,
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
