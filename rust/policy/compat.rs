// SPDX-License-Identifier: GPL-2.0

//! Released items that could not grow, as conversions to and from their successors.
//!
//! Nothing in the project uses them, and the kernel does not build them.

use core::fmt;

use crate::{Decision, Param, Policy, Rule, Settings, MAX_STATES};

/// The first release's tunables. [`Param`] has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tunable {
    PollingBias,
    LatencyWeight,
    LatencyMultiplier,
    IoBoost,
    LatencyUs(u8),
    ResidencyUs(u8),
}

impl Tunable {
    /// How many there are.
    pub const COUNT: usize = 4 + 2 * MAX_STATES;

    /// Every one, in the order of [`Tunable::position`].
    pub fn all() -> impl Iterator<Item = Self> {
        Param::all().filter_map(Self::of)
    }

    /// See [`Param::position`].
    pub const fn position(self) -> usize {
        self.param().position()
    }

    /// See [`Param::initial`].
    pub const fn initial(self) -> u32 {
        self.param().initial()
    }

    /// See [`Param::max`].
    pub const fn max(self) -> u32 {
        self.param().max()
    }

    const fn param(self) -> Param {
        match self {
            Self::PollingBias => Param::PollingBias,
            Self::LatencyWeight => Param::LatencyWeight,
            Self::LatencyMultiplier => Param::LatencyMultiplier,
            Self::IoBoost => Param::IoBoost,
            Self::LatencyUs(state) => Param::LatencyUs(state),
            Self::ResidencyUs(state) => Param::ResidencyUs(state),
        }
    }

    #[allow(unreachable_patterns)]
    fn of(param: Param) -> Option<Self> {
        Some(match param {
            Param::PollingBias => Self::PollingBias,
            Param::LatencyWeight => Self::LatencyWeight,
            Param::LatencyMultiplier => Self::LatencyMultiplier,
            Param::IoBoost => Self::IoBoost,
            Param::LatencyUs(state) => Self::LatencyUs(state),
            Param::ResidencyUs(state) => Self::ResidencyUs(state),
            _ => return None,
        })
    }
}

impl fmt::Display for Tunable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.param().fmt(f)
    }
}

impl Settings {
    /// As [`Settings::from_params`]. Later tunables get their defaults.
    pub fn from_fn(value: impl Fn(Tunable) -> u32) -> Self {
        Self::from_params(|param| Tunable::of(param).map_or(param.initial(), &value))
    }

    /// As [`Settings::value`].
    pub fn get(&self, tunable: Tunable) -> u32 {
        self.value(tunable.param())
    }

    /// As [`Settings::with_value`].
    pub fn with(&self, changed: Tunable, value: u32) -> Self {
        self.with_value(changed.param(), value)
    }
}

/// The first release's reasons. [`Rule`] has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reason {
    Forecast = 0,
    Timer = 1,
    LatencyLimit = 2,
    TickNear = 3,
    TickStopped = 4,
    Overdue = 5,
    PollingBias = 6,
    IoBoost = 7,
    LatencyMultiplier = 8,
    Rejected = 9,
}

impl Reason {
    /// See [`Rule::name`].
    pub fn name(self) -> &'static str {
        Rule::ALL[self as usize].name()
    }
}

/// Later rules are all ways of weighing the forecast.
impl From<Rule> for Reason {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Timer => Self::Timer,
            Rule::LatencyLimit => Self::LatencyLimit,
            Rule::TickNear => Self::TickNear,
            Rule::TickStopped => Self::TickStopped,
            Rule::Overdue => Self::Overdue,
            Rule::PollingBias => Self::PollingBias,
            Rule::IoBoost => Self::IoBoost,
            Rule::LatencyMultiplier => Self::LatencyMultiplier,
            Rule::Rejected => Self::Rejected,
            _ => Self::Forecast,
        }
    }
}

/// The first release's [`Rationale`](crate::Rationale).
#[derive(Clone, Copy, Debug)]
pub struct Explanation {
    /// The middle of the forecast.
    pub predicted_ns: u64,
    /// What settled the choice.
    pub reason: Reason,
}

impl From<crate::Rationale> for Explanation {
    fn from(rationale: crate::Rationale) -> Self {
        Self {
            predicted_ns: rationale.predicted_ns,
            reason: rationale.rule.into(),
        }
    }
}

impl Policy {
    /// As [`Policy::rationale`].
    pub fn explain(&self, decision: &Decision) -> Explanation {
        self.rationale(decision).into()
    }
}
