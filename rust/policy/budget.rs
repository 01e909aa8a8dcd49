// SPDX-License-Identifier: GPL-2.0

//! The latency budget: how long a period must be to be worth a state's exit latency.
//!
//! A governor cannot see whether a task minds waiting. But where most periods are short, requests
//! are being passed between CPUs or devices, and each exit from a deep state delays the next one.
//! So the rarer the periods that are long enough for a state, the more of the budget applies to it.

use super::host::MAX_STATES;
use super::states::States;

/// A budget of this or less is meant as a cap, so it applies in full to any CPU that is over it.
const CAP_PPM: u32 = 10_000;

/// How far ahead or behind a CPU can get: about one exit from the slowest of states.
const MOST_CREDIT_NS: i64 = 1_000_000;

pub(super) struct Budget {
    ppm: u32,
    /// For a cap: its share of the time that has passed, less the exit latency that was paid.
    credit_ns: i64,
    /// For each slow state, the share of the recent periods that were too short, in 256ths.
    too_short: [u8; MAX_STATES],
}

impl Budget {
    /// Until it knows better, a CPU is slightly wary of slow states.
    pub(super) const fn new(ppm: u32) -> Self {
        Self {
            ppm,
            credit_ns: 0,
            too_short: [64; MAX_STATES],
        }
    }

    /// Notes which states a period was too short for.
    #[inline(always)]
    pub(super) fn learn(&mut self, states: &States, idle_ns: u64, by_timer: bool) {
        for state in states.first_slow..states.all().len() {
            // The period makes up an eighth of the share. One that its own timer cut short is no
            // sign of requests, so it adds little, and only up to a half.
            let share = &mut self.too_short[state];
            *share = match idle_ns >= states.get(state).residency_ns {
                true => *share - *share / 8,
                false if by_timer && *share < 128 => share.wrapping_add(4),
                false if by_timer => *share,
                false => share.wrapping_add(!*share / 8),
            };
        }
    }

    /// Notes the exit latency that was paid in some time. Only a cap needs this.
    #[inline(always)]
    pub(super) fn pay(&mut self, latency_ns: u32, time_ns: u64) {
        let earned_ns = (time_ns.wrapping_mul(self.ppm.into()) / 1_000_000) as i64;
        let credit_ns = self
            .credit_ns
            .wrapping_add(earned_ns - i64::from(latency_ns));
        self.credit_ns = credit_ns.clamp(-MOST_CREDIT_NS, MOST_CREDIT_NS);
    }

    #[inline]
    pub(super) fn is_cap(&self) -> bool {
        (1..=CAP_PPM).contains(&self.ppm)
    }

    #[inline]
    pub(super) fn is_over_cap(&self) -> bool {
        self.credit_ns < 0
    }

    /// The shortest period for which a state may be entered just now.
    #[inline]
    pub(super) fn least_ns(&self, states: &States, state: usize) -> u64 {
        let share = match self.too_short.get(state) {
            _ if self.is_over_cap() => 255,
            Some(&share) if state >= states.first_slow => u64::from(share),
            _ => return 0,
        };
        // With the cube, a state that half of the periods reach needs an eighth of its `budget_ns`.
        let costs = states.get(state);
        match (u64::from(costs.budget_ns) * (share * share * share)) >> 24 {
            0 => 0,
            more_ns => more_ns.saturating_add(costs.residency_ns),
        }
    }
}
