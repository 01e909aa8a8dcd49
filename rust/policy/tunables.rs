// SPDX-License-Identifier: GPL-2.0

//! The user's controls: their names, ranges and defaults, for the module and the tools alike.

use core::fmt;

use super::host::{State, MAX_STATES};

/// An overridden latency brings a residency of this many times as much, as in the pseries driver.
const RESIDENCY_PER_LATENCY: u64 = 10;

/// One integer that the user can set. The least value of each is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tunable {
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
    /// The share of its time that a CPU which serves requests may spend in exit latency. 0 is off.
    LatencyBudgetPpm,
}

impl Tunable {
    /// How many there are.
    pub const COUNT: usize = 5 + 2 * MAX_STATES;

    /// Every one, in the order of [`Tunable::position`].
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

    /// Its place in an array of [`Tunable::COUNT`] values.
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
            // Above 100, since a late task also delays those that wait for it.
            Self::LatencyWeight => 150,
            // A request and its answer wake two CPUs, and together they stay under 3%.
            Self::LatencyBudgetPpm => 14_000,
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
impl fmt::Display for Tunable {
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

/// A value for every [`Tunable`], each within its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings([u32; Tunable::COUNT]);

impl Settings {
    /// Asks `value` for each, and caps the answer at its greatest.
    pub fn from_fn(value: impl Fn(Tunable) -> u32) -> Self {
        let mut values = [0; Tunable::COUNT];
        for (slot, tunable) in values.iter_mut().zip(Tunable::all()) {
            *slot = value(tunable).min(tunable.max());
        }
        Self(values)
    }

    /// The value of one.
    pub fn value(&self, tunable: Tunable) -> u32 {
        self.0.get(tunable.position()).copied().unwrap_or(0)
    }

    /// These settings with one changed.
    pub fn with_value(&self, changed: Tunable, value: u32) -> Self {
        Self::from_fn(|tunable| {
            if tunable == changed {
                value
            } else {
                self.value(tunable)
            }
        })
    }

    /// A state's exit latency and target residency, after the overrides.
    pub(super) fn overridden(&self, index: u8, state: &State) -> (u64, u64) {
        let ns = |tunable| u64::from(self.value(tunable)) * 1000;
        match (
            ns(Tunable::LatencyUs(index)),
            ns(Tunable::ResidencyUs(index)),
        ) {
            (0, 0) => (state.exit_latency_ns, state.target_residency_ns),
            (0, residency_ns) => (state.exit_latency_ns, residency_ns),
            (latency_ns, 0) => (latency_ns, latency_ns * RESIDENCY_PER_LATENCY),
            both => both,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_fn(Tunable::initial)
    }
}
