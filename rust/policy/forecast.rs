// SPDX-License-Identifier: GPL-2.0

//! A prediction of the idle duration: not one number, but how likely each bin is.

use super::lanes::{Lanes, CERTAIN};
use super::{Bins, BINS, EDGES};

/// A smaller chance than this, of one in a hundred, was not foreseen.
const UNFORESEEN: u32 = CERTAIN as u32 / 100;

/// For each bin edge, the chance that the CPU is still idle by then.
///
/// Each is estimated by itself, so a later one can exceed an earlier one. Readers go by the least
/// so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast(pub(super) Lanes);

impl Forecast {
    /// The chance that stands for certainty.
    pub const CERTAIN: u32 = CERTAIN as u32;

    pub(super) const NONE: Self = Self(Lanes::ZERO);

    /// No doubt that the sleep ends in `bin`.
    pub(super) fn exactly(bin: usize) -> Self {
        Self(Lanes::first(bin))
    }

    /// The same, given that a timer ends the sleep in `bin` at the latest.
    #[inline]
    pub(super) fn cut_at(self, bin: usize) -> Self {
        Self(self.0.and(Lanes::first(bin)))
    }

    /// The same, given that the sleep reaches `bin`.
    pub(super) fn at_least(self, bin: usize) -> Self {
        let sure = Lanes::first(bin);
        Self(self.0.xor(self.0.and(sure)).xor(sure))
    }

    /// The chance that the sleep reaches `bin`.
    #[inline]
    pub(super) fn reaches(self, bin: usize) -> u32 {
        (bin.checked_sub(1))
            .map_or(CERTAIN, |edge| self.0.get(edge))
            .into()
    }

    /// The chance of each bin.
    #[inline]
    pub fn chances(self) -> [u32; BINS] {
        let mut left = Self::CERTAIN;
        core::array::from_fn(|bin| {
            let before = left;
            left = left.min(self.0.get(bin).into());
            before - left
        })
    }

    /// The first bin that the sleep may end in, and the last.
    #[inline]
    pub(super) fn span(self) -> (usize, usize) {
        let all = |lanes: Lanes| u128::from(lanes.0[1]) << 64 | u128::from(lanes.0[0]);
        let first = all(self.0.xor(Lanes::splat(CERTAIN))).trailing_zeros() / 16;
        let last = (128 - all(self.0).leading_zeros()).div_ceil(16);
        (first as usize, last as usize)
    }

    /// The bin that the sleep is as likely to reach as not.
    #[inline]
    pub fn median_bin(self) -> usize {
        let half = Lanes::splat(CERTAIN / 2 + 1);
        let [low, high] = self.0.and(half).xor(half).0;
        (u128::from(high) << 64 | u128::from(low)).trailing_zeros() as usize / 16
    }

    /// The chance that the sleep lasts longer than `ns`, taking each bin as even.
    pub(super) fn outlasts(self, bins: &Bins, ns: u64) -> u32 {
        let bin = bins.find(ns);
        let (start_ns, entering) = (bins.start_ns(bin), self.reaches(bin));
        let ending = entering.saturating_sub(self.0.get(bin).into());
        if bin == EDGES || ending == 0 {
            return entering;
        }
        let width_ns = bins.start_ns(bin + 1).saturating_sub(start_ns).max(1);
        let into_ns = (ns as u32).saturating_sub(start_ns);
        let ended = u64::from(ending) * u64::from(into_ns) / u64::from(width_ns);
        entering.saturating_sub(ended as u32)
    }

    /// The forecast for the rest of a sleep that has lasted `elapsed_ns`, if that was foreseen.
    pub(super) fn after(self, bins: &Bins, elapsed_ns: u64) -> Option<Self> {
        let so_far = self.outlasts(bins, elapsed_ns);
        (so_far > UNFORESEEN).then(|| {
            let mut chance = so_far;
            Self(Lanes::from_array(bins.0.map(|edge_ns| {
                if chance != 0 {
                    chance =
                        chance.min(self.outlasts(bins, elapsed_ns.saturating_add(edge_ns.into())));
                }
                (chance.wrapping_mul(Self::CERTAIN) / so_far) as u16
            })))
        })
    }
}
