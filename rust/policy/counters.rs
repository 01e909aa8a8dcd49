// SPDX-License-Identifier: GPL-2.0

//! One CPU's statistics. Only that CPU counts, so it needs no lock and no read-modify-write.

use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::packed::Packed;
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
    fn add(&self, amount: u64) {
        (self.count).store(self.count.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    fn increment(&self) {
        self.add(1);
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
pub(super) const CPU_COLUMNS: [&str; 8] = [
    "periods",
    "timer_queries",
    "tick_stops",
    "boosts",
    "resets",
    "latency_ppm",
    "latency_ns",
    "rescues",
];

/// What debugfs shows of one CPU.
#[repr(align(128))]
pub struct Counters {
    pub(super) by_state: [[Counter; STATE_COLUMNS.len()]; MAX_STATES],
    /// Periods, timer queries, tick stops, boosts and rescues.
    overall: [Counter; 5],
    /// The exit latency paid, and the time in which it was.
    latency_ns: [Counter; 2],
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
            latency_ns: zeros(),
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
        let edges_ns = self.edges_ns.each_ref().map(|edge| edge.load(Relaxed));
        if edges_ns != bins.edges_ns() {
            self.resets.fetch_add((edges_ns[0] != 0).into(), Relaxed);
            for (slot, edge_ns) in self.edges_ns.iter().zip(bins.edges_ns()) {
                slot.store(edge_ns, Relaxed);
            }
            self.histogram.iter().flatten().for_each(Counter::reset);
        }
    }

    /// There are none until the CPU has been idle under the governor.
    pub(super) fn bins(&self) -> Option<Bins> {
        let edges_ns = self.edges_ns.each_ref().map(|edge| edge.load(Relaxed));
        (edges_ns[0] != 0).then(|| Bins::from_edges(edges_ns))
    }

    /// The forecast for the latest period that has ended.
    pub(super) fn forecast(&self) -> Forecast {
        Forecast(Packed::from_bits(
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
        (tables.chain(&self.overall).chain(&self.latency_ns)).for_each(Counter::reset);
    }

    /// The figures under [`CPU_COLUMNS`].
    pub(super) fn cpu_row(&self) -> [u64; CPU_COLUMNS.len()] {
        let [periods, queries, stops, boosts, rescues] = self.overall.each_ref().map(Counter::get);
        let [latency_ns, time_ns] = self.latency_ns.each_ref().map(Counter::get);
        let ppm = match latency_ns.checked_mul(1_000_000) {
            Some(scaled) => scaled / time_ns.max(1),
            None => latency_ns / (time_ns / 1_000_000).max(1),
        };
        let resets = self.resets.load(Relaxed).into();
        [
            periods,
            queries,
            stops,
            boosts,
            resets,
            ppm.min(1_000_000),
            latency_ns,
            rescues,
        ]
    }

    /// Counts the exit latency that was paid in some time.
    pub fn count_latency(&self, latency_ns: u64, elapsed_ns: u64) {
        let [latency, time] = &self.latency_ns;
        time.add(elapsed_ns);
        latency.add(latency_ns);
    }

    /// Counts a `select`.
    #[inline]
    pub fn count_decision(&self, decision: &Decision) {
        let [_, timer_queries, tick_stops, _, rescues] = &self.overall;
        timer_queries.increment_if(decision.timer_ns.is_some());
        tick_stops.increment_if(decision.stop_tick);
        rescues.increment_if(decision.rescue_ns.is_some());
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
        let [periods, _, _, boosts, _] = &self.overall;
        periods.increment();
        boosts.increment_if(outcome.boosted);
        let row = self.histogram.get(outcome.forecast.median_bin());
        if let Some(cell) = row.and_then(|row| row.get(outcome.bin)) {
            cell.increment();
        }
        for (slot, word) in self.forecast.iter().zip(outcome.forecast.0.to_bits()) {
            slot.store(word, Relaxed);
        }
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self::new()
    }
}
