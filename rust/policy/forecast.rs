// SPDX-License-Identifier: GPL-2.0

//! A prediction of the idle duration: not one number, but how likely each bin is.

use super::packed::{Packed, CERTAIN};
use super::BINS;

/// For each bin edge, the chance that the CPU is still idle by then.
///
/// Each is estimated by itself, so a later one can exceed an earlier one. Readers go by the least
/// so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast(pub(super) Packed);

impl Forecast {
    /// The chance that stands for certainty.
    pub const CERTAIN: u32 = CERTAIN as u32;

    pub(super) const NONE: Self = Self(Packed::ZERO);

    /// No doubt that the sleep ends in `bin`.
    #[inline]
    pub(super) fn exactly(bin: usize) -> Self {
        Self(Packed::first(bin))
    }

    /// The same, given that a timer ends the sleep in `bin` at the latest.
    #[inline]
    pub(super) fn cut_at(self, bin: usize) -> Self {
        Self(self.0.keep_first(bin))
    }

    /// The chance that the sleep reaches `bin`.
    #[inline]
    pub(super) fn reaches(self, bin: usize) -> u32 {
        (bin.checked_sub(1))
            .map_or(CERTAIN, |edge| self.0.get(edge))
            .into()
    }

    /// The chance that the sleep outlasts some moment in `bin`, which is before its timer.
    #[inline]
    pub(super) fn outlasts(self, bin: usize, timer_bin: usize) -> u32 {
        let entering = self.reaches(bin);
        match bin == timer_bin {
            true => entering,
            false => entering.wrapping_add(self.0.get(bin).into()) / 2,
        }
    }

    /// The chance of each bin.
    #[inline]
    pub fn chances(self) -> [u32; BINS] {
        let mut left = Self::CERTAIN;
        core::array::from_fn(|bin| {
            let before = left;
            left = left.min(self.0.get(bin).into());
            before.wrapping_sub(left)
        })
    }

    /// The first bin that the sleep may end in, and the last.
    #[inline]
    pub(super) fn span(self) -> (usize, usize) {
        (self.0.leading_certain(), self.0.leading_nonzero())
    }

    /// The bin that the sleep is as likely to reach as not.
    #[inline]
    pub fn median_bin(self) -> usize {
        self.0.leading_likely()
    }
}
