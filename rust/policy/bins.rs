// SPDX-License-Identifier: GPL-2.0

//! The ranges of idle duration that the policy tells apart.
//!
//! Only which side of each residency a sleep ends on matters, so the residencies are the edges.

use super::states::States;

/// How many durations divide the bins.
pub const EDGES: usize = 8;

/// Bin 0 is below the first edge, and the last bin has no end.
pub const BINS: usize = EDGES + 1;

/// Spare edges go between this and two ticks, where they help to place a tick within a sleep.
const FINEST_NS: u32 = 12_000;

/// A state that wakes faster gets no edge of its own for the latency.
const NOTABLE_LATENCY_NS: u32 = 8_000;

/// Durations over four seconds are all alike to the predictor.
pub(super) fn clamp_ns(ns: u64) -> u32 {
    ns.try_into().unwrap_or(u32::MAX)
}

/// The edges, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bins(pub(super) [u32; EDGES]);

impl Bins {
    pub(super) const NONE: Self = Self([u32::MAX; EDGES]);

    pub(super) fn new(states: &States) -> Self {
        let mut bins = Self::NONE;
        let tick_ns = clamp_ns(states.tick_ns);
        let deep_first = states.all().iter().skip(1).rev();
        let figures =
            deep_first.map(|s| (clamp_ns(s.exit_latency_ns), clamp_ns(s.target_residency_ns)));

        for (_, residency_ns) in figures.clone() {
            bins.add(residency_ns, EDGES);
        }
        // The kernel counts the exit latency as residency, so from here on a state is no miss.
        for (latency_ns, residency_ns) in figures {
            if (NOTABLE_LATENCY_NS..residency_ns / 2).contains(&latency_ns)
                && residency_ns < tick_ns
            {
                bins.add(residency_ns.saturating_sub(latency_ns), EDGES - 1);
            }
        }
        for _ in 0..EDGES {
            bins.add(bins.widest_gap_middle(tick_ns.saturating_mul(2)), EDGES);
        }
        bins
    }

    /// Inserts an edge, unless it is there already or there are `most`.
    fn add(&mut self, mut edge_ns: u32, most: usize) {
        let used = self.0.iter().filter(|&&ns| ns != u32::MAX).count();
        if used < most && edge_ns != 0 && !self.0.contains(&edge_ns) {
            for ns in self.0.iter_mut() {
                (*ns, edge_ns) = (edge_ns.min(*ns), edge_ns.max(*ns));
            }
        }
    }

    /// The middle, on a log scale, of the widest gap between [`FINEST_NS`] and `last_ns`.
    fn widest_gap_middle(&self, last_ns: u32) -> u32 {
        let inner = self
            .0
            .into_iter()
            .filter(|&ns| ns > FINEST_NS && ns < last_ns);
        let (mut from_ns, mut widest) = (FINEST_NS, (1, 1));
        for to_ns in inner.chain([last_ns]) {
            if u64::from(to_ns) * u64::from(widest.0) > u64::from(widest.1) * u64::from(from_ns) {
                widest = (from_ns, to_ns);
            }
            from_ns = to_ns;
        }
        geometric_mean(widest.0, widest.1)
    }

    /// The bin that a duration falls into.
    #[inline]
    pub fn find(&self, ns: u64) -> usize {
        let past = |edge: usize| usize::from(ns >= self.0[edge % EDGES].into());
        // Most timers are beyond the last edge. The rest is a binary search.
        if past(7) == 1 {
            return EDGES;
        }
        let mut bin = 4 * past(3);
        bin += 2 * past(bin + 1);
        bin + past(bin)
    }

    /// Where a bin begins.
    pub fn start_ns(&self, bin: usize) -> u32 {
        self.0.get(bin.wrapping_sub(1)).copied().unwrap_or(0)
    }

    /// A duration that stands for a whole bin.
    pub fn typical_ns(&self, bin: usize) -> u32 {
        match (self.start_ns(bin), self.0.get(bin)) {
            (0, Some(end_ns)) => end_ns / 2,
            (start_ns, Some(&end_ns)) => geometric_mean(start_ns, end_ns),
            (start_ns, None) => start_ns.saturating_mul(2),
        }
    }
}

fn geometric_mean(a: u32, b: u32) -> u32 {
    // `isqrt()` has overflow checks in it, and the idle path may hold no call that panics.
    let product = u64::from(a) * u64::from(b);
    (0..u32::BITS).rev().fold(0, |root, bit| {
        let higher = root | 1_u32.wrapping_shl(bit);
        if u64::from(higher) * u64::from(higher) <= product {
            higher
        } else {
            root
        }
    })
}
