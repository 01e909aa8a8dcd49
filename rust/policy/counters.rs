// SPDX-License-Identifier: GPL-2.0

//! One CPU's statistics. Only that CPU counts, so it needs no lock and no read-modify-write.

use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::lanes::Lanes;
use super::{
    Bins, Cause, Decision, Forecast, Outcome, Policy, State, Wakeup, BINS, EDGES, MAX_STATES,
};

/// A count with one writer, which any CPU can read or reset.
///
/// A reset notes the present value and leaves the count alone: the owner may be about to store
/// to it, or be asleep for hours.
pub(super) struct Counter {
    count: AtomicU64,
    baseline: AtomicU64,
}

impl Counter {
    fn increment(&self) {
        self.count
            .store(self.count.load(Relaxed).wrapping_add(1), Relaxed);
    }

    fn increment_if(&self, condition: bool) {
        if condition {
            self.increment();
        }
    }

    fn reset(&self) {
        self.baseline.store(self.count.load(Relaxed), Relaxed);
    }

    pub(super) fn get(&self) -> u64 {
        // A reset between the two loads can put the baseline ahead.
        (self.count.load(Relaxed)).saturating_sub(self.baseline.load(Relaxed))
    }
}

/// The columns of `stats` after `cpu` and `state`. They are only ever appended to.
pub(super) const STATE_COLUMNS: [&str; 7] = [
    "usage",
    "above",
    "below",
    "latency_limited",
    "poll_timeout",
    "tick",
    "bias_fixed",
];

/// The columns of `cpus` after `cpu`. They are only ever appended to.
pub(super) const CPU_COLUMNS: [&str; 5] =
    ["periods", "timer_queries", "tick_stops", "boosts", "resets"];

/// What debugfs shows of one CPU.
#[repr(align(128))]
pub struct Counters {
    pub(super) by_state: [[Counter; STATE_COLUMNS.len()]; MAX_STATES],
    pub(super) overall: [Counter; 4],
    /// Whole periods, by predicted bin and then by observed bin.
    pub(super) histogram: [[Counter; BINS]; BINS],
    /// How often any of those has restarted. It has many writers.
    resets: AtomicU32,
    state_count: AtomicUsize,
    edges_ns: [AtomicU32; EDGES],
    forecast: [AtomicU64; 2],
}

impl Counters {
    /// All at zero, for a CPU with no states.
    pub const fn new() -> Self {
        const fn zeros<const N: usize>() -> [Counter; N] {
            [const {
                Counter {
                    count: AtomicU64::new(0),
                    baseline: AtomicU64::new(0),
                }
            }; N]
        }
        Self {
            by_state: [const { zeros() }; MAX_STATES],
            overall: zeros(),
            histogram: [const { zeros() }; BINS],
            resets: AtomicU32::new(0),
            state_count: AtomicUsize::new(0),
            edges_ns: [const { AtomicU32::new(0) }; EDGES],
            forecast: [const { AtomicU64::new(0) }; 2],
        }
    }

    /// Sets how many rows `stats` has for this CPU.
    pub fn set_state_count(&self, count: usize) {
        self.state_count.store(count, Relaxed);
    }

    /// How many rows that is: 0 until the CPU has been under the governor.
    pub fn state_count(&self) -> usize {
        self.state_count.load(Relaxed)
    }

    /// Sets the bins of the histogram, and empties it if they have moved.
    pub fn set_bins(&self, bins: &Bins) {
        if self.bins() != Some(*bins) {
            self.resets.fetch_add(self.bins().is_some().into(), Relaxed);
            for (slot, edge_ns) in self.edges_ns.iter().zip(bins.0) {
                slot.store(edge_ns, Relaxed);
            }
            self.histogram.iter().flatten().for_each(Counter::reset);
        }
    }

    /// There are none until the CPU has been idle under the governor.
    pub(super) fn bins(&self) -> Option<Bins> {
        let edges_ns = self.edges_ns.each_ref().map(|edge| edge.load(Relaxed));
        (edges_ns[0] != 0).then_some(Bins(edges_ns))
    }

    /// The forecast for the latest period that has ended.
    pub(super) fn forecast(&self) -> Forecast {
        Forecast(Lanes(
            self.forecast.each_ref().map(|word| word.load(Relaxed)),
        ))
    }

    /// Starts every count from 0 again.
    pub fn reset(&self) {
        self.resets.fetch_add(1, Relaxed);
        let tables = self
            .by_state
            .iter()
            .flatten()
            .chain(self.histogram.iter().flatten());
        tables.chain(&self.overall).for_each(Counter::reset);
    }

    pub(super) fn resets(&self) -> u32 {
        self.resets.load(Relaxed)
    }

    /// Counts a `select`.
    #[inline]
    pub fn count_decision(&self, decision: &Decision) {
        let [_, timer_queries, tick_stops, _] = &self.overall;
        timer_queries.increment_if(decision.timer_ns.is_some());
        tick_stops.increment_if(decision.stop_tick);
        if let Some([.., bias_fixed]) = self.by_state.get(decision.state) {
            bias_fixed.increment_if(decision.bias_fixed);
        }
    }

    /// Counts a stay in a state, by the kernel's rules and so by the `driver`'s own figures.
    #[inline]
    pub fn count_wakeup(
        &self,
        wakeup: &Wakeup,
        driver: &[State],
        enabled: impl Fn(usize) -> bool,
        policy: &Policy,
    ) {
        let (Some(row), Some(state)) = (self.by_state.get(wakeup.state), driver.get(wakeup.state))
        else {
            return;
        };
        let [usage, above, below, latency_limited, poll_timeout, tick, _] = row;
        usage.increment();

        if wakeup.residency_ns < state.target_residency_ns {
            if !(0..wakeup.state).any(enabled) {
                return;
            }
            above.increment();
        } else {
            let slept_ns = wakeup.residency_ns.saturating_sub(state.exit_latency_ns);
            let mut deeper = driver.iter().enumerate().skip(wakeup.state + 1);
            match deeper.find(|&(index, _)| enabled(index)) {
                Some((index, next)) if slept_ns != 0 && slept_ns >= next.target_residency_ns => {
                    below.increment();
                    latency_limited.increment_if(policy.is_too_slow(index));
                }
                _ => return,
            }
        }
        poll_timeout.increment_if(wakeup.cause == Cause::PollTimeout);
        tick.increment_if(wakeup.cause == Cause::Tick);
    }

    /// Counts a whole idle period.
    #[inline]
    pub fn count_period(&self, outcome: &Outcome) {
        let [periods, _, _, boosts] = &self.overall;
        periods.increment();
        boosts.increment_if(outcome.boosted);
        let row = self.histogram.get(outcome.forecast.median_bin());
        if let Some(cell) = row.and_then(|row| row.get(outcome.bin)) {
            cell.increment();
        }
        for (slot, word) in self.forecast.iter().zip(outcome.forecast.0 .0) {
            slot.store(word, Relaxed);
        }
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self::new()
    }
}
