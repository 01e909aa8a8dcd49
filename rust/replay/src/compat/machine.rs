// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's machine. See [`crate::model`].

use super::convert;
use super::table::Table;
use crate::model;

pub use crate::model::DEFAULT_HZ;

/// What a replay is run under.
#[derive(Clone, Debug)]
pub struct Conditions {
    /// The tick rate.
    pub hz: u32,
    /// The PM QoS limit on exit latency.
    pub latency_limit_ns: u64,
    /// A bit for each state that is turned off.
    pub disabled: u16,
    /// Whether the tick is stopped even while tasks run, as under `nohz_full`.
    pub tickless: bool,
    /// Whether a poll that its timer ends is measured as 1 ns longer than that timer.
    pub polls_overrun: bool,
}

convert!(Conditions, model::Conditions = model::Conditions::default(); hz, latency_limit_ns, disabled, tickless, polls_overrun);

// Clippy overlooks the fields that come from the model's defaults.
#[allow(clippy::derivable_impls)]
impl Default for Conditions {
    fn default() -> Self {
        Self {
            polls_overrun: false,
            ..Self::downgrade(&model::Conditions::default())
        }
    }
}

/// A table under some conditions.
#[derive(Clone, Debug)]
pub struct Machine {
    table: Table,
    conditions: Conditions,
    pub(super) inner: model::Machine,
}

impl Machine {
    /// `table` must have a state, and `conditions.hz` must not be 0.
    pub fn new(table: Table, conditions: Conditions) -> Self {
        Self {
            inner: model::Machine::new(table.upgrade(), conditions.upgrade()),
            table,
            conditions,
        }
    }

    /// Its states.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// What it runs under.
    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    /// The period of its tick.
    pub fn tick_ns(&self) -> u64 {
        self.inner.tick_ns()
    }

    /// The oracle's choice: the deepest allowed state whose residency fits into `idle_ns`.
    pub fn ideal_state(&self, idle_ns: u64) -> usize {
        self.inner.ideal_state(idle_ns)
    }
}
