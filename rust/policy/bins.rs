// SPDX-License-Identifier: GPL-2.0

//! The ranges of idle duration that the policy tells apart.

/// How many bins there are. Bin 0 is for a few microseconds, and the last begins at about 50 ms.
pub const BINS: usize = 16;

/// A duration on a log scale: `n` from `2^n` microseconds, roughly, and at most `BINS - 1`.
#[inline]
pub(super) fn octave(ns: u64) -> usize {
    (((ns / 1024) | 1).ilog2() as usize).min(BINS - 1)
}

/// Durations over four seconds are all alike to the policy.
#[inline]
pub(super) fn clamp_ns(ns: u64) -> u32 {
    ns.try_into().unwrap_or(u32::MAX)
}

/// The bin that halves a histogram, unless that is empty.
pub(super) fn median(weights: &[u32; BINS]) -> Option<usize> {
    let half = weights.iter().copied().fold(0, u32::wrapping_add) / 2;
    let mut so_far = 0_u32;
    weights.iter().position(|&weight| {
        so_far = so_far.wrapping_add(weight);
        so_far > half
    })
}

/// Where the bins begin, and how long the periods in each have lately been.
pub struct Bins {
    pub(super) starts_ns: [u32; BINS],
    means_ns: [u32; BINS],
}

impl Bins {
    pub(super) const NONE: Self = Self {
        starts_ns: [0; BINS],
        means_ns: [0; BINS],
    };

    /// What matters most is on which side of a target residency a period ends. So a bin begins at
    /// the first residency in its octave, and in the middle of the octave if there is none.
    pub(super) fn new(residencies_ns: impl Iterator<Item = u64> + Clone) -> Self {
        let starts_ns: [u32; BINS] = core::array::from_fn(|bin| match bin {
            0 => 0,
            _ => {
                let inside = residencies_ns.clone().find(|ns| (ns / 1024) >> bin == 1);
                clamp_ns(inside.unwrap_or(1536 << bin))
            }
        });
        let means_ns = core::array::from_fn(|bin| match starts_ns.get(bin + 1) {
            Some(&end_ns) => starts_ns[bin].midpoint(end_ns),
            None => starts_ns[bin].saturating_mul(2),
        });
        Self {
            starts_ns,
            means_ns,
        }
    }

    /// The bin that a duration falls into.
    #[inline]
    pub(super) fn find(&self, ns: u64) -> usize {
        let bin = octave(ns);
        bin.wrapping_sub((ns < self.start_ns(bin)).into()) % BINS
    }

    /// Where a bin begins.
    #[inline]
    pub fn start_ns(&self, bin: usize) -> u64 {
        self.starts_ns[bin % BINS].into()
    }

    #[inline]
    pub(super) fn mean_ns(&self, bin: usize) -> u64 {
        self.means_ns[bin % BINS].into()
    }

    /// Notes the length of a period, which makes up an eighth of its bin's mean.
    #[inline]
    pub(super) fn learn(&mut self, bin: usize, ns: u64) {
        let mean_ns = &mut self.means_ns[bin % BINS];
        *mean_ns = (*mean_ns - *mean_ns / 8).wrapping_add(clamp_ns(ns) / 8);
    }
}
