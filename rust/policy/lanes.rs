// SPDX-License-Identifier: GPL-2.0

//! A 16-bit number for each bin edge, four to a word.
//!
//! The idle path cannot use vector registers, so this does their work with plain integers.

use super::EDGES;

const BITS: usize = 16;
const EACH: u64 = 0x0001_0001_0001_0001;
const SIGN: u64 = 0x8000 * EACH;

/// A probability of 1.
pub(super) const CERTAIN: u16 = 0x0fff;

/// Signed lanes borrow from their neighbours, so a sum is exact as long as its own lanes fit.
/// If they do not, the lanes hold wrong numbers and nothing worse happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lanes(pub(super) [u64; 2]);

impl Lanes {
    pub(super) const ZERO: Self = Self([0; 2]);

    pub(super) const fn splat(value: u16) -> Self {
        Self([value as u64 * EACH; 2])
    }

    /// [`CERTAIN`] in the first `count` lanes and 0 in the rest. It also serves as a mask.
    #[inline]
    pub(super) fn first(count: usize) -> Self {
        const TABLE: [Lanes; EDGES + 1] = {
            let mut table = [Lanes::ZERO; EDGES + 1];
            let mut lane = 0;
            while lane < EDGES {
                table[lane + 1] = table[lane];
                table[lane + 1].0[lane / 4] |= (CERTAIN as u64) << (lane % 4 * BITS);
                lane += 1;
            }
            table
        };
        TABLE[count.min(EDGES)]
    }

    pub(super) fn from_array(values: [u16; EDGES]) -> Self {
        let all = (values.iter().rev()).fold(0, |all, &value| all << BITS | u128::from(value));
        Self([all as u64, (all >> 64) as u64])
    }

    /// A lane of a value that has no negative lanes. One past the end is 0.
    #[inline]
    pub(super) fn get(self, lane: usize) -> u16 {
        (self.0.get(lane / 4)).map_or(0, |word| (word >> (lane % 4 * BITS)) as u16)
    }

    #[inline]
    fn map(self, f: impl Fn(u64) -> u64) -> Self {
        Self([f(self.0[0]), f(self.0[1])])
    }

    #[inline]
    fn zip(self, other: Self, f: impl Fn(u64, u64) -> u64) -> Self {
        Self([f(self.0[0], other.0[0]), f(self.0[1], other.0[1])])
    }

    #[inline]
    pub(super) fn plus(self, other: Self) -> Self {
        self.zip(other, u64::wrapping_add)
    }

    #[inline]
    pub(super) fn minus(self, other: Self) -> Self {
        self.zip(other, u64::wrapping_sub)
    }

    #[inline]
    pub(super) fn and(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| word & mask)
    }

    #[inline]
    pub(super) fn xor(self, other: Self) -> Self {
        self.zip(other, |word, other| word ^ other)
    }

    /// Limits each signed lane to between 0 and [`CERTAIN`].
    #[inline]
    pub(super) fn clamp(self) -> Self {
        let spread = |signs: u64| signs.wrapping_sub(signs >> (BITS - 1));
        self.map(|word| {
            let biased = word.wrapping_add(SIGN);
            let positive = biased & spread(biased & SIGN);
            let over = positive.wrapping_add(0x7000 * EACH) & SIGN;
            (positive | spread(over)) & (u64::from(CERTAIN) * EACH)
        })
    }

    /// Divides lanes, none of them negative, by `1 << shift`.
    #[inline]
    pub(super) fn scale_down(self, shift: u32) -> Self {
        let keep = (u64::from(u16::MAX) >> (shift % 16)) * EACH;
        self.map(|word| word >> (shift % 16) & keep)
    }
}
