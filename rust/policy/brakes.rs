// SPDX-License-Identifier: GPL-2.0

//! The two optional controls that hold a CPU in shallower states than the forecast would.

use super::states::{StateSet, States};
use super::MAX_STATES;

/// How long the I/O boost outlasts the latest early wake-up.
const BOOST_HOLD_NS: u64 = 3_000_000;

/// Each sleep makes up one part in this many of the mean.
const MEAN_DECAY: u64 = 4;

/// Rules out states whose exit latency is large beside the CPU's recent idle times.
pub(super) struct LatencyMultiplier {
    /// 0 is off.
    pub(super) factor: u32,
    mean_idle_ns: u64,
}

impl LatencyMultiplier {
    pub(super) const OFF: Self = Self {
        factor: 0,
        mean_idle_ns: 0,
    };

    pub(super) fn observe(&mut self, idle_ns: u64) {
        let kept_ns = self.mean_idle_ns - self.mean_idle_ns / MEAN_DECAY;
        self.mean_idle_ns = kept_ns.saturating_add(idle_ns / MEAN_DECAY);
    }

    /// A sleep that has lasted `elapsed_ns` counts as measured, so that a long one can go deep.
    pub(super) fn permits(&self, states: &States, elapsed_ns: u64) -> StateSet {
        let so_far_ns = (self.mean_idle_ns - self.mean_idle_ns / MEAN_DECAY)
            .saturating_add(elapsed_ns / MEAN_DECAY);
        let mean_ns = self.mean_idle_ns.max(so_far_ns);
        states.matching(|state| state.exit_latency_ns.saturating_mul(self.factor.into()) <= mean_ns)
    }
}

/// Takes a run of wake-ups that come before their timers for I/O that a task is waiting on.
pub(super) struct IoBoost {
    pub(super) enabled: bool,
    latest_ns: Option<u64>,
    steps: u8,
}

impl IoBoost {
    pub(super) const OFF: Self = Self {
        enabled: false,
        latest_ns: None,
        steps: 0,
    };

    /// Notes an early wake-up. Returns whether that took the boost a step further.
    pub(super) fn early_wakeup(&mut self, now_ns: u64, states: &States) -> bool {
        let held = self.steps(now_ns);
        let since_ns = self
            .latest_ns
            .replace(now_ns)
            .map(|ns| now_ns.wrapping_sub(ns));
        let repeated = since_ns.is_some_and(|ns| ns <= states.tick_ns.saturating_mul(2));
        let most = states.all().len().min(MAX_STATES).saturating_sub(1) as u8;
        self.steps = held.saturating_add(repeated.into()).min(most);
        self.steps > held
    }

    /// How many states shallower to hold the CPU.
    pub(super) fn steps(&self, now_ns: u64) -> u8 {
        let recent = self
            .latest_ns
            .is_some_and(|ns| now_ns.wrapping_sub(ns) < BOOST_HOLD_NS);
        if self.enabled && recent {
            self.steps
        } else {
            0
        }
    }
}
