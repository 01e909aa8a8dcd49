// SPDX-License-Identifier: GPL-2.0

//! The price of exit latency, steered by the share of a CPU's time that goes to it.
//!
//! Even the right state delays the task that wakes from it. On a quiet CPU that is nothing, but on
//! one that serves requests it can be a tenth of the run time, for a marginal saving.

use core::num::Wrapping;

use super::bins::clamp_ns;
use super::constants::{
    EARLY_REVIEW, ENERGY_ALLOWANCE_PPM, LATENCY_BUDGET_PPM, PRICE_DECAY_NS, REGULAR_WASTE,
    REVIEW_AFTER_NS,
};
use super::costs::{Cost, Costs};
use super::Wakeup;

const MILLION: u64 = 1_000_000;

/// How much longer a sleep has to be for each nanosecond of exit latency, in sixteenths.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Price(u64);

impl Price {
    pub(super) const FREE: Self = Self(0);
    const ONE: u64 = 16;

    /// Keeps the top three bits, since every change has the costs worked out again.
    fn about(exact: u64) -> Self {
        let fine = (exact >> 2 | 1).ilog2();
        Self(exact.wrapping_shr(fine).wrapping_shl(fine))
    }

    pub(super) fn of(self, latency_ns: u64) -> u32 {
        clamp_ns(latency_ns.saturating_mul(self.0) / Self::ONE)
    }
}

/// Periods that ended in one bin.
pub(super) struct Sleeps {
    pub(super) bin: usize,
    pub(super) count: u16,
    /// Of all together.
    pub(super) idle_ns: u32,
    /// Whether the period before ended in that bin too.
    pub(super) regular: bool,
}

/// Sums over the periods since the last review. They wrap only on absurd input.
#[derive(Clone, Copy)]
pub(super) struct Spent {
    pub(super) idle_ns: Wrapping<u64>,
    pub(super) latency_ns: Wrapping<u64>,
    /// What the right states would have spent, and what was spent beyond that. It is signed.
    ideal_energy_ns: Wrapping<u64>,
    pub(super) waste_ns: Wrapping<u64>,
}

impl Spent {
    const NOTHING: Self = Self {
        idle_ns: Wrapping(0),
        latency_ns: Wrapping(0),
        waste_ns: Wrapping(0),
        ideal_energy_ns: Wrapping(0),
    };

    /// Adds periods that ended in `state`.
    #[inline(always)]
    pub(super) fn add(&mut self, costs: &Costs, state: usize, sleeps: Sleeps) {
        let times = |ns: u32| u64::from(ns) * u64::from(sleeps.count);
        let energy_ns = |cost: &Cost| times(cost.entry_ns) + u64::from(cost.stay(sleeps.idle_ns));
        let ideal_ns = energy_ns(costs.of(costs.suited(sleeps.bin).ideal.into()));
        let waste_ns = Wrapping(energy_ns(costs.of(state))) - Wrapping(ideal_ns);
        self.idle_ns += u64::from(sleeps.idle_ns);
        self.latency_ns += times(costs.of(state).exit_latency_ns);
        self.ideal_energy_ns += ideal_ns;
        self.waste_ns += waste_ns * Wrapping(if sleeps.regular { REGULAR_WASTE } else { 1 });
    }

    fn waste_ns(&self) -> u64 {
        (self.waste_ns.0 as i64).max(0).unsigned_abs()
    }

    /// Adds a stay that did not end its period.
    pub(super) fn add_interruption(&mut self, costs: &Costs, wakeup: &Wakeup) {
        self.waste_ns += costs.of(wakeup.state).sleep(clamp_ns(wakeup.residency_ns));
    }
}

pub(super) struct Budget {
    /// 0 is off.
    ppm: u32,
    pub(super) price: Price,
    /// How far the CPU is over its budget, as the time that it would take to get back within it.
    /// Below 0, it is the time to wait after a price that cost too much energy.
    debt_ns: i64,
    pub(super) spent: Spent,
    /// So much latency calls for a review at once.
    review_latency_ns: u64,
    reviewed_ns: Option<u64>,
}

impl Budget {
    pub(super) const OFF: Self = Self::new(0);

    pub(super) const fn new(ppm: u32) -> Self {
        Self {
            ppm,
            price: Price::FREE,
            debt_ns: 0,
            spent: Spent::NOTHING,
            review_latency_ns: match ppm {
                0 => u64::MAX,
                _ => PRICE_DECAY_NS / 4 * ppm as u64 / MILLION,
            },
            reviewed_ns: None,
        }
    }

    #[inline]
    pub(super) fn review_is_due(&self) -> bool {
        let spent = &self.spent;
        let is_dear = || {
            spent.idle_ns.0 >= REVIEW_AFTER_NS / EARLY_REVIEW
                && spent.waste_ns() > spent.ideal_energy_ns.0 / EARLY_REVIEW
        };
        spent.idle_ns.0 >= REVIEW_AFTER_NS
            || spent.latency_ns.0 >= self.review_latency_ns
            || (self.price != Price::FREE && is_dear())
    }

    /// Sets the price by the periods since the last review. Returns their exit latency, and how
    /// long they took.
    #[cold]
    pub(super) fn review(&mut self, now_ns: u64) -> (u64, u64) {
        let spent = core::mem::replace(&mut self.spent, Spent::NOTHING);
        let since_ns = self.reviewed_ns.replace(now_ns).unwrap_or(now_ns);
        let elapsed_ns =
            (now_ns.saturating_sub(since_ns)).max((spent.idle_ns + spent.latency_ns).0);
        if self.ppm != 0 {
            self.steer(&spent, clamp_ns(elapsed_ns).into());
        }
        (spent.latency_ns.0, elapsed_ns)
    }

    fn steer(&mut self, spent: &Spent, time_ns: u64) {
        let ppm = u64::from(self.ppm).max(1);
        let change = |more_ns: u64, less_ns: u64| {
            let change_ns = i64::from(clamp_ns(more_ns)) - i64::from(clamp_ns(less_ns));
            self.debt_ns.saturating_add(change_ns)
        };

        // Latency adds to the debt, and time pays it off.
        let owed_ns = spent.latency_ns.0.saturating_mul(MILLION) / ppm;
        let by_latency_ns = change(owed_ns, time_ns).max(0);

        // It may grow only while the CPU wastes less energy than is allowed. Whoever halves the
        // budget cares more for latency, and gets eight times the allowance.
        let scale = |ns: u64| ns.saturating_mul(LATENCY_BUDGET_PPM.into()) / ppm;
        let allowed_ns = scale(scale(scale(time_ns)));
        let waste_ppm = spent.waste_ns().saturating_mul(MILLION) / spent.ideal_energy_ns.0.max(1);
        let used_ns = time_ns.saturating_mul(waste_ppm) / ENERGY_ALLOWANCE_PPM;
        let by_energy_ns = change(allowed_ns, used_ns);

        // What was wasted with no price is not the price's to make up for.
        let most_ns = PRICE_DECAY_NS as i64;
        let least_ns = if self.price == Price::FREE {
            self.debt_ns.min(0)
        } else {
            -most_ns
        };
        self.debt_ns = by_latency_ns.min(by_energy_ns).min(most_ns).max(least_ns);

        // At the highest price, a sleep that pays for a state is about within the budget by itself.
        let debt_ns = self.debt_ns.max(0).unsigned_abs();
        self.price =
            Price::about(debt_ns.wrapping_mul(Price::ONE * MILLION) / ppm / PRICE_DECAY_NS);
    }
}
