// SPDX-License-Identifier: GPL-2.0

//! How long one CPU takes to leave each state, which is often less than its table says.

use crate::format::MAX_STATES;

/// How long a driver may take to refuse a state. psci asks the firmware, which took up to 40 us on
/// an MT8196.
pub const REFUSAL_NS: u64 = 50_000;

#[derive(Clone, Copy, Default)]
pub struct Exits([Option<u32>; MAX_STATES]);

impl Exits {
    /// Notes the time from a wake-up to the exit from `state`, which must be one of a table's.
    pub fn observe(&mut self, state: usize, exit_ns: u64) {
        self.0[state] = exit_ns.try_into().ok();
    }

    /// What leaving `state` last took, but no more than the latency that it advertises.
    pub fn of(&self, state: usize, latency_ns: u64) -> u64 {
        self.0[state].map_or(latency_ns, |ns| latency_ns.min(ns.into()))
    }

    /// Whether a stay was over before the CPU could have left `state`. The last exit alone cannot
    /// tell, since that may itself have been a refusal which met a wake-up.
    pub fn is_too_short(&self, state: usize, latency_ns: u64, stay_ns: u64) -> bool {
        stay_ns <= self.of(state, latency_ns).max(latency_ns.min(REFUSAL_NS))
    }
}
