// SPDX-License-Identifier: GPL-2.0

//! The user's controls: their names, ranges and defaults, for the module and the tools alike.

use core::fmt;

use super::constants::{LATENCY_BUDGET_PPM, LATENCY_WEIGHT};
use super::MAX_STATES;

/// One integer that the user can set. The least value of each is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Param {
    /// 1 leaves polling whenever the next timer is far enough away, as menu once did.
    PollingBias,
    /// What a nanosecond of excess latency costs, in percent of a nanosecond of polling.
    LatencyWeight,
    /// An exit latency may be at most the mean idle time over this. 0 is off.
    LatencyMultiplier,
    /// 1 holds a CPU in shallower states while it is woken early again and again.
    IoBoost,
    /// A state's exit latency in place of the driver's. 0 is none.
    LatencyUs(u8),
    /// A state's target residency in place of the driver's. 0 is none.
    ResidencyUs(u8),
    /// The share of a CPU's time in exit latency above which that latency gets a price. 0 is off.
    LatencyBudgetPpm,
}

impl Param {
    /// How many there are.
    pub const COUNT: usize = 5 + 2 * MAX_STATES;

    /// Every one, in the order of [`Param::position`].
    pub fn all() -> impl Iterator<Item = Self> {
        let general = [
            Self::PollingBias,
            Self::LatencyWeight,
            Self::LatencyMultiplier,
            Self::IoBoost,
        ];
        let overrides =
            (0..MAX_STATES as u8).flat_map(|n| [Self::LatencyUs(n), Self::ResidencyUs(n)]);
        (general.into_iter().chain(overrides)).chain([Self::LatencyBudgetPpm])
    }

    /// Its place in an array of [`Param::COUNT`] values.
    pub const fn position(self) -> usize {
        match self {
            Self::PollingBias => 0,
            Self::LatencyWeight => 1,
            Self::LatencyMultiplier => 2,
            Self::IoBoost => 3,
            Self::LatencyUs(state) => 4 + 2 * state as usize,
            Self::ResidencyUs(state) => 5 + 2 * state as usize,
            Self::LatencyBudgetPpm => 4 + 2 * MAX_STATES,
        }
    }

    /// Its value until it is set.
    pub const fn initial(self) -> u32 {
        match self {
            Self::LatencyWeight => LATENCY_WEIGHT,
            Self::LatencyBudgetPpm => LATENCY_BUDGET_PPM,
            _ => 0,
        }
    }

    /// Its greatest value.
    pub const fn max(self) -> u32 {
        match self {
            Self::PollingBias | Self::IoBoost => 1,
            Self::LatencyWeight => 10_000,
            Self::LatencyMultiplier => 1_000,
            Self::LatencyUs(_) => 100_000,
            Self::ResidencyUs(_) | Self::LatencyBudgetPpm => 1_000_000,
        }
    }
}

/// The name of its module parameter and of its debugfs file.
impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PollingBias => f.write_str("polling_bias"),
            Self::LatencyWeight => f.write_str("latency_weight"),
            Self::LatencyMultiplier => f.write_str("latency_multiplier"),
            Self::IoBoost => f.write_str("io_boost"),
            Self::LatencyUs(state) => write!(f, "state{state}_latency_us"),
            Self::ResidencyUs(state) => write!(f, "state{state}_residency_us"),
            Self::LatencyBudgetPpm => f.write_str("latency_budget_ppm"),
        }
    }
}

/// A value for every [`Param`], each within its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings([u32; Param::COUNT]);

impl Settings {
    /// Asks `value` for each, and caps the answer at its greatest.
    pub fn from_params(value: impl Fn(Param) -> u32) -> Self {
        let mut values = [0; Param::COUNT];
        for (slot, tunable) in values.iter_mut().zip(Param::all()) {
            *slot = value(tunable).min(tunable.max());
        }
        Self(values)
    }

    /// The value of one.
    pub fn value(&self, tunable: Param) -> u32 {
        self.0.get(tunable.position()).copied().unwrap_or(0)
    }

    /// These settings with one changed.
    pub fn with_value(&self, changed: Param, value: u32) -> Self {
        Self::from_params(|tunable| {
            if tunable == changed {
                value
            } else {
                self.value(tunable)
            }
        })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_params(Param::initial)
    }
}
