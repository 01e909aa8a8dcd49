// SPDX-License-Identifier: GPL-2.0

//! What each state would cost if the sleep ended in each bin, and so which is best for a forecast.
//!
//! A cost is in nanoseconds of polling, beyond what the right state would have cost.

use super::bins::clamp_ns;
use super::states::{StateSet, States};
use super::{Bins, Forecast, BINS, MAX_STATES};

/// The charges for a choice that the kernel counts as a miss. Tables carry no power figures, so
/// the energy here is a guess, while the residencies that define a miss come from the platform.
const BELOW_NS: u64 = 110_000;
const ABOVE_NS: u64 = 125_000;

/// The energy of being woken by the tick.
const TICK_WAKEUP_NS: u64 = 2_000;

/// A state's energy: each physical state is taken to draw half the power of the one before, and
/// to break even with it at its target residency.
#[derive(Clone, Copy)]
struct Energy {
    entry_ns: u64,
    halvings: u32,
}

impl Energy {
    fn of(states: &States, index: usize) -> Self {
        let physical = states
            .all()
            .iter()
            .take(index.saturating_add(1))
            .filter(|s| !s.polling);
        let mut energy = Self {
            entry_ns: 0,
            halvings: 0,
        };
        for state in physical {
            energy.halvings = energy.halvings.saturating_add(1);
            energy.entry_ns = energy.sleep(clamp_ns(state.target_residency_ns));
        }
        energy
    }

    fn stay(self, ns: u32) -> u64 {
        ns.unbounded_shr(self.halvings).into()
    }

    fn sleep(self, ns: u32) -> u64 {
        self.entry_ns.saturating_add(self.stay(ns))
    }
}

pub(super) struct Costs {
    by_state: [[u32; BINS]; MAX_STATES],
    /// For each bin, the state that costs least.
    best: [u8; BINS],
}

impl Costs {
    pub(super) const NONE: Self = Self {
        by_state: [[0; BINS]; MAX_STATES],
        best: [0; BINS],
    };

    #[cold]
    pub(super) fn work_out(&mut self, states: &States, bins: &Bins, latency_weight: u32) {
        for (bin, best) in self.best.iter_mut().enumerate() {
            let idle_ns = bins.typical_ns(bin);
            let right = states.before(idle_ns.into()).deepest();
            let mut least = u32::MAX;
            for (state, costs) in self.by_state.iter_mut().enumerate() {
                if let Some(slot) = costs
                    .get_mut(bin)
                    .filter(|_| states.allowed.contains(state))
                {
                    *slot = cost(states, state, right, idle_ns, latency_weight);
                    if *slot < least {
                        (least, *best) = (*slot, state as u8);
                    }
                }
            }
        }
    }

    /// The state that costs least for a sleep that ends in `bin`.
    pub(super) fn best(&self, bin: usize) -> usize {
        self.best.get(bin).map_or(0, |&state| state.into())
    }

    /// The candidate with the least expected cost.
    #[inline]
    pub(super) fn cheapest(&self, forecast: Forecast, candidates: StateSet) -> usize {
        // No state can win that is shallower than suits the shortest sleep in the forecast, or
        // deeper than suits the longest. Mostly that leaves one.
        let (first, last) = forecast.span();
        let (shallow, deep) = (self.best(first), self.best(last));
        if shallow == deep && candidates.contains(deep) {
            return deep;
        }
        let within = candidates & StateSet::from(shallow) & StateSet::up_to(deep);
        let all_within = within.contains(shallow) && within.contains(deep);
        self.weigh(forecast, if all_within { within } else { candidates })
    }

    fn weigh(&self, forecast: Forecast, mut left: StateSet) -> usize {
        let chances = forecast.chances();
        let mut winner = (u64::MAX, left.shallowest());
        while !left.is_empty() {
            let state = left.shallowest();
            left = left.without(state);
            let costs = self.by_state.get(state).into_iter().flatten().zip(chances);
            let sum = costs.fold(0, |sum: u64, (&cost, chance)| {
                sum.wrapping_add(u64::from(cost) * u64::from(chance))
            });
            if sum < winner.0 {
                winner = (sum, state);
            }
        }
        winner.1
    }
}

/// What `state` costs for a sleep of `idle_ns`, beyond the `right` one.
fn cost(states: &States, state: usize, right: usize, idle_ns: u32, latency_weight: u32) -> u32 {
    let (ours, theirs) = (Energy::of(states, state), Energy::of(states, right));
    let mut energy_ns = ours.sleep(idle_ns).saturating_sub(theirs.sleep(idle_ns));
    if state < right.min(states.resting) {
        // The tick is left running in such a state, and comes after half its period on average.
        let wait_ns = clamp_ns(states.tick_ns / 2);
        let lost_ns = ours.sleep(wait_ns).saturating_sub(theirs.stay(wait_ns));
        energy_ns = energy_ns.min(lost_ns.saturating_add(TICK_WAKEUP_NS));
    }

    let chosen = states.get(state);
    let excess_ns = (chosen.exit_latency_ns).saturating_sub(states.get(right).exit_latency_ns);
    let latency_ns = excess_ns.saturating_mul(latency_weight.into()) / 100;

    let residency_ns = chosen.exit_latency_ns.saturating_add(idle_ns.into());
    let missed = state < right || (state > right && residency_ns < chosen.target_residency_ns);
    let miss_ns = if !missed {
        0
    } else if state > right {
        ABOVE_NS
    } else {
        BELOW_NS
    };

    clamp_ns(energy_ns.saturating_add(latency_ns).saturating_add(miss_ns))
}
