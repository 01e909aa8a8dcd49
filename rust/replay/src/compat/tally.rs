// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's sums and figures. See [`crate::model`].

use std::ops::AddAssign;

use serde::Serialize;

use super::convert;
use crate::model;

/// Sums over one period or many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// Rows of the trace.
    pub periods: u64,
    /// Calls of `select`.
    pub selects: u64,
    /// Entries to a state that was too deep, as the kernel counts them.
    pub above: u64,
    /// Entries to a state that was too shallow, as the kernel counts them.
    pub below: u64,
    /// Exit latency paid by the workload.
    pub latency_ns: u64,
    /// The part of it beyond the latency of the oracle's state.
    pub excess_latency_ns: u64,
    /// In nanoseconds at polling power.
    pub energy: f64,
    /// What the oracle spent on the same periods.
    pub oracle_energy: f64,
    /// Time spent polling.
    pub poll_ns: f64,
    /// Sleep-length queries.
    pub timer_queries: u64,
    /// Times that a running tick was stopped.
    pub tick_stops: u64,
}

convert!(Tally, model::Tally = model::Tally::default(); periods, selects, above, below, latency_ns, excess_latency_ns,
    energy, oracle_energy, poll_ns, timer_queries, tick_stops);

impl Tally {
    /// Energy and latency beyond the oracle's, in nanoseconds.
    pub fn regret_ns(&self) -> f64 {
        self.upgrade().regret_ns()
    }

    /// The means.
    pub fn figures(&self) -> Figures {
        let mut totals = model::Totals::default();
        totals += &self.upgrade();
        Figures::downgrade(&totals.figures())
    }
}

impl AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        let mut sums = self.upgrade();
        sums += &other.upgrade();
        *self = Self::downgrade(&sums);
    }
}

/// A governor's results. Each is per row of the trace, so more wake-ups cannot dilute it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figures {
    /// The number of rows.
    pub periods: u64,
    /// The kernel's `above` counter.
    pub above: f64,
    /// The kernel's `below` counter.
    pub below: f64,
    /// Exit latency paid by the workload.
    pub latency_ns: f64,
    /// The part of it beyond the latency of the oracle's state.
    pub excess_latency_ns: f64,
    /// Energy over the oracle's.
    pub energy: f64,
    /// Energy plus excess latency, over the oracle's energy.
    pub cost: f64,
    /// Time spent polling.
    pub poll_ns: f64,
    /// Sleep-length queries.
    pub timer_queries: f64,
    /// Times that a running tick was stopped.
    pub tick_stops: f64,
    /// Calls of `select`.
    pub selects: f64,
}

convert!(Figures, model::Figures = model::Figures::default(); periods, above, below, latency_ns, excess_latency_ns,
    energy, cost, poll_ns, timer_queries, tick_stops, selects);

impl Figures {
    /// The mean over some traces, every trace counting alike. `periods` is their sum.
    pub fn mean(all: &[Self]) -> Self {
        Self::downgrade(&model::Figures::mean(
            &all.iter().map(Self::upgrade).collect::<Vec<_>>(),
        ))
    }

    /// `above` and `below` together.
    pub fn misses(&self) -> f64 {
        self.upgrade().misses()
    }

    /// The share of energy beyond the oracle's.
    pub fn waste(&self) -> f64 {
        self.upgrade().waste()
    }
}
