// SPDX-License-Identifier: GPL-2.0

//! How long one CPU takes to leave each state, which is often less than its table says.

use crate::format::MAX_STATES;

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
}
