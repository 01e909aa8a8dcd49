// SPDX-License-Identifier: GPL-2.0

//! The ranges of idle duration that the policy tells apart.
//!
//! Which side of a residency a sleep ends on matters most, so the residencies are edges. The rest
//! divide the widest gaps, and are where a rescue can be placed.

use super::constants::{
    CLOSE_RESIDENCIES, FINEST_EDGE_NS, LAST_EDGE_RESIDENCIES, LEAST_LAST_EDGE_NS,
};
use super::State;

/// How many durations divide the bins.
pub const EDGES: usize = 8;

/// Bin 0 is below the first edge, and the last bin has no end.
pub const BINS: usize = EDGES + 1;

/// Durations over four seconds are all alike to the predictor.
#[inline]
pub(super) fn clamp_ns(ns: u64) -> u32 {
    ns.try_into().unwrap_or(u32::MAX)
}

/// Arrays by bin or by state have this length, so that an index needs a mask and no check.
pub(super) const SLOTS: usize = 16;

/// The edges, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bins {
    /// 0, the edges, and then `u32::MAX`.
    starts_ns: [u32; SLOTS],
    typical_ns: [u32; SLOTS],
}

impl Bins {
    pub(super) const NONE: Self = Self {
        starts_ns: [u32::MAX; SLOTS],
        typical_ns: [0; SLOTS],
    };

    pub(super) fn new(states: &[State]) -> Self {
        let deep_first = states.get(1..).unwrap_or_default().iter().rev();
        // A residency beyond what can be measured marks a state for suspend only.
        let residencies = deep_first.filter_map(|s| u32::try_from(s.target_residency_ns).ok());
        let longest_ns = residencies.clone().max().unwrap_or(0);
        let last_ns = longest_ns.saturating_mul(LAST_EDGE_RESIDENCIES);

        let mut edges_ns = [u32::MAX; EDGES];
        insert(
            &mut edges_ns,
            last_ns.clamp(LEAST_LAST_EDGE_NS, u32::MAX - 1),
        );
        for residency_ns in residencies {
            let is_close = |&ns: &u32| ns.abs_diff(residency_ns) < residency_ns / CLOSE_RESIDENCIES;
            if !edges_ns.iter().any(is_close) {
                insert(&mut edges_ns, residency_ns);
            }
        }
        for _ in 0..EDGES {
            let middle_ns = widest_gap_middle(edges_ns);
            insert(&mut edges_ns, middle_ns);
        }
        Self::from_edges(edges_ns)
    }

    pub(super) fn from_edges(edges_ns: [u32; EDGES]) -> Self {
        let mut bins = Self::NONE;
        bins.starts_ns[0] = 0;
        bins.starts_ns[1..BINS].copy_from_slice(&edges_ns);
        for (bin, typical_ns) in bins.typical_ns.iter_mut().enumerate().take(BINS) {
            *typical_ns = match (bins.starts_ns[bin % SLOTS], edges_ns.get(bin)) {
                (0, Some(end_ns)) => end_ns / 2,
                (start_ns, Some(&end_ns)) => geometric_mean(start_ns, end_ns),
                (start_ns, None) => start_ns.saturating_mul(2),
            };
        }
        bins
    }

    pub(super) fn edges_ns(&self) -> [u32; EDGES] {
        core::array::from_fn(|edge| self.end_ns(edge))
    }

    /// The bin that a duration falls into.
    #[inline]
    pub fn find(&self, ns: u64) -> usize {
        let past = |bin: usize| usize::from(ns >= self.starts_ns[bin % SLOTS].into());
        // Most timers are beyond the last edge. The rest is a binary search.
        if past(EDGES) == 1 {
            return EDGES;
        }
        let mut bin = 4 * past(4);
        bin += 2 * past(bin + 2);
        bin + past(bin + 1)
    }

    /// Where a bin begins.
    #[inline]
    pub fn start_ns(&self, bin: usize) -> u32 {
        self.starts_ns[bin % SLOTS]
    }

    /// Where a bin ends.
    #[inline]
    pub(super) fn end_ns(&self, bin: usize) -> u32 {
        self.start_ns(bin.wrapping_add(1))
    }

    /// A duration that stands for a whole bin.
    #[inline]
    pub fn typical_ns(&self, bin: usize) -> u32 {
        self.typical_ns[bin % SLOTS]
    }
}

/// Inserts an edge in order, unless it is there already or there is no room.
fn insert(edges_ns: &mut [u32; EDGES], mut edge_ns: u32) {
    if edges_ns[EDGES - 1] == u32::MAX && edge_ns != 0 && !edges_ns.contains(&edge_ns) {
        for ns in edges_ns {
            (*ns, edge_ns) = (edge_ns.min(*ns), edge_ns.max(*ns));
        }
    }
}

/// The middle, on a log scale, of the widest gap above [`FINEST_EDGE_NS`].
fn widest_gap_middle(edges_ns: [u32; EDGES]) -> u32 {
    let (mut from_ns, mut widest) = (FINEST_EDGE_NS, (1, 1));
    for to_ns in edges_ns {
        if to_ns > FINEST_EDGE_NS && to_ns != u32::MAX {
            if u64::from(to_ns) * u64::from(widest.0) > u64::from(widest.1) * u64::from(from_ns) {
                widest = (from_ns, to_ns);
            }
            from_ns = to_ns;
        }
    }
    geometric_mean(widest.0, widest.1)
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
