// SPDX-License-Identifier: GPL-2.0

//! What each state costs, in nanoseconds at the power of polling, and which suits each bin.
//!
//! Tables carry no power figures. Each physical state is taken to draw half the power of the one
//! before, and to break even with it at its target residency, which fixes the energy of an entry.

use super::bins::{clamp_ns, SLOTS};
use super::budget::Price;
use super::constants::{CHEAP_RESIDENCY_NS, LONGEST_REPEATED_NS, OVERDUE_RESIDENCIES};
use super::states::{StateSet, States};
use super::{Bins, BINS};

/// One state's figures, laid out for the idle path.
#[derive(Clone, Copy)]
#[repr(align(128))]
pub(super) struct Cost {
    /// Of a whole sleep in it that ends in each bin: energy, and the latency at its prices.
    by_bin: [u32; SLOTS],
    pub(super) entry_ns: u32,
    halvings: u32,
    pub(super) polling: bool,
    pub(super) exit_latency_ns: u32,
    pub(super) residency_ns: u64,
    /// The residency from which it also pays for its latency.
    pub(super) break_even_ns: u32,
    /// How long a period may last before a deeper state is overdue.
    pub(super) deadline_ns: u64,
    /// From which timer on `polling_bias` would leave it, if at all.
    pub(super) biased_from_ns: Option<u64>,
}

impl Cost {
    const NONE: Self = Self {
        by_bin: [0; SLOTS],
        entry_ns: 0,
        halvings: 0,
        polling: false,
        exit_latency_ns: 0,
        residency_ns: 0,
        break_even_ns: 0,
        deadline_ns: u64::MAX,
        biased_from_ns: None,
    };

    /// The energy of staying for `ns`.
    #[inline]
    pub(super) fn stay(&self, ns: u32) -> u32 {
        ns.wrapping_shr(self.halvings)
    }

    /// The energy of entering, and staying for `ns`.
    #[inline]
    pub(super) fn sleep(&self, ns: u32) -> u64 {
        u64::from(self.entry_ns) + u64::from(self.stay(ns))
    }

    /// Whether its latency has a price.
    #[inline]
    pub(super) fn is_priced(&self) -> bool {
        u64::from(self.break_even_ns) > self.residency_ns
    }

    /// How long a period may last before it gets this state in any case.
    fn overdue_ns(&self) -> u64 {
        u64::from(self.break_even_ns) * OVERDUE_RESIDENCIES
    }

    /// The whole cost of a sleep that ends in `bin`.
    #[inline]
    pub(super) fn in_bin(&self, bin: usize) -> i64 {
        self.by_bin[bin % SLOTS].into()
    }
}

/// The states that suit one bin.
#[derive(Clone, Copy)]
pub(super) struct Suited {
    /// The deepest state that pays off for every sleep in it, and for any. No other is worth
    /// weighing.
    pub(super) shallowest: u8,
    pub(super) deepest: u8,
    /// The state that takes the least energy.
    pub(super) ideal: u8,
    /// If its sleeps are short and all call for one state, the first bin that calls for the same.
    pub(super) repeatable_from: Option<u8>,
}

pub(super) struct Costs {
    by_state: [Cost; SLOTS],
    by_bin: [Suited; SLOTS],
    /// The states that may be entered without asking for the timer.
    pub(super) cheap: StateSet,
    /// The first bin that may call for another state, or for stopping the tick.
    pub(super) costly_bin: usize,
}

impl Costs {
    pub(super) const NONE: Self = Self {
        by_state: [Cost::NONE; SLOTS],
        by_bin: [Suited {
            shallowest: 0,
            deepest: 0,
            ideal: 0,
            repeatable_from: None,
        }; SLOTS],
        cheap: StateSet(0),
        costly_bin: 0,
    };

    #[cold]
    pub(super) fn work_out(&mut self, states: &States, bins: &Bins, weight: u32, price: Price) {
        for (bin, suited) in self.by_bin.iter_mut().enumerate().take(BINS) {
            suited.ideal = states.before(bins.typical_ns(bin).into()).deepest() as u8;
        }
        self.cost_states(states, bins, weight, price);

        let mut deadline_ns = u64::MAX;
        for state in (0..SLOTS).rev() {
            let cost = &mut self.by_state[state];
            cost.deadline_ns = deadline_ns;
            // A state for suspend only is never due.
            if states.allowed.contains(state) && cost.break_even_ns != u32::MAX {
                deadline_ns = deadline_ns.min(cost.overdue_ns());
            }
        }

        let mut same = (0, (0, 0));
        for bin in 0..BINS {
            let start_ns = bins.start_ns(bin);
            let shallowest = self.deepest_within(states, start_ns);
            let deepest = self.deepest_within(states, bins.end_ns(bin).saturating_sub(1));
            let suited = &mut self.by_bin[bin];
            (suited.shallowest, suited.deepest) = (shallowest, deepest);
            if same.1 != (shallowest, suited.ideal) {
                same = (bin as u8, (shallowest, suited.ideal));
            }
            let repeatable = shallowest == deepest && start_ns <= LONGEST_REPEATED_NS;
            suited.repeatable_from = repeatable.then_some(same.0);
        }

        let cheap = states.matching(|s| s.polling || s.target_residency_ns < CHEAP_RESIDENCY_NS);
        self.cheap = states.allowed & cheap;
        let costly = (states.allowed & StateSet(!cheap.0)).map(|s| self.of(s).residency_ns);
        self.costly_bin = bins.find(costly.fold(states.tick_ns, u64::min));
    }

    fn cost_states(&mut self, states: &States, bins: &Bins, weight: u32, price: Price) {
        let (mut cost, mut priced_ns, mut slowest_ns) = (Cost::NONE, 0_u64, 0);
        for ((index, slot), state) in (0..SLOTS).zip(&mut self.by_state).zip(states.all()) {
            let slower_ns = state.exit_latency_ns.saturating_sub(slowest_ns);
            slowest_ns = slowest_ns.max(state.exit_latency_ns);
            let residency_ns = clamp_ns(state.target_residency_ns);
            cost.polling = state.polling;
            cost.exit_latency_ns = clamp_ns(state.exit_latency_ns);
            cost.residency_ns = state.target_residency_ns;
            cost.break_even_ns = residency_ns.saturating_add(price.of(slower_ns));
            cost.biased_from_ns = (states.biased_from(index, u64::MAX))
                .map(|next| states.get(next).target_residency_ns);
            if !state.polling {
                cost.halvings = cost.halvings.wrapping_add(1);
                cost.entry_ns = clamp_ns(cost.sleep(residency_ns));
                priced_ns = priced_ns.saturating_add(cost.stay(cost.break_even_ns).into());
            }
            for (bin, suited) in self.by_bin.iter().enumerate().take(BINS) {
                let ideal_ns = states.get(suited.ideal.into()).exit_latency_ns;
                let excess_ns = state.exit_latency_ns.saturating_sub(ideal_ns);
                let weighed_ns = excess_ns.saturating_mul(weight.into()) / 100;
                cost.by_bin[bin % SLOTS] = clamp_ns(priced_ns.saturating_add(weighed_ns))
                    .saturating_add(cost.stay(bins.typical_ns(bin)));
            }
            *slot = cost;
        }
    }

    /// The deepest allowed state that pays off within `ns`, or else the shallowest.
    fn deepest_within(&self, states: &States, ns: u32) -> u8 {
        let paying = states.allowed.filter(|&s| self.of(s).break_even_ns <= ns);
        paying.last().unwrap_or(states.allowed.shallowest()) as u8
    }

    /// The allowed states that a period may still be in after `elapsed_ns`, whatever its forecast.
    pub(super) fn not_outgrown(&self, states: &States, elapsed_ns: u64, timer_ns: u64) -> StateSet {
        let is_due = |cost: &Cost| cost.overdue_ns() <= elapsed_ns && cost.residency_ns <= timer_ns;
        let due = states.allowed.filter(|&state| is_due(self.of(state)));
        states.allowed & StateSet::from(due.last().unwrap_or(0))
    }

    #[inline]
    pub(super) fn of(&self, state: usize) -> &Cost {
        &self.by_state[state % SLOTS]
    }

    #[inline]
    pub(super) fn suited(&self, bin: usize) -> Suited {
        self.by_bin[bin % SLOTS]
    }
}
