// SPDX-License-Identifier: GPL-2.0

//! A 16-bit number for each bin edge, four to a word.
//!
//! The idle path cannot use vector registers, so this does their work with plain integers. No
//! other file knows the layout.

use super::EDGES;

const BITS: usize = 16;
const EACH: u64 = 0x0001_0001_0001_0001;
const SIGN: u64 = 0x8000 * EACH;

/// A chance of 1.
pub(super) const CERTAIN: u16 = 0x0fff;

/// Negative numbers borrow from their neighbours, so a sum is exact as long as its own numbers
/// fit. If they do not, they are wrong and nothing worse happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packed([u64; 2]);

impl Packed {
    pub(super) const ZERO: Self = Self([0; 2]);

    const fn splat(value: u16) -> Self {
        Self([value as u64 * EACH; 2])
    }

    /// [`CERTAIN`] for the first `count` edges, and 0 for the rest.
    #[inline]
    pub(super) fn first(count: usize) -> Self {
        // A power of two long, so that an index needs only a mask.
        const TABLE: [Packed; 2 * EDGES] = {
            let mut table = [Packed::splat(CERTAIN); 2 * EDGES];
            table[0] = Packed::ZERO;
            let mut edge = 0;
            while edge < EDGES {
                table[edge + 1] = table[edge];
                table[edge + 1].0[edge / 4] |= (CERTAIN as u64) << (edge % 4 * BITS);
                edge += 1;
            }
            table
        };
        TABLE[count % TABLE.len()]
    }

    /// `chance` for the first `count` edges, and 0 for the rest.
    #[inline]
    pub(super) fn first_of(count: usize, chance: u32) -> Self {
        Self::first(count).map(|word| (word & EACH).wrapping_mul(chance.into()))
    }

    pub(super) fn from_array(chances: [u16; EDGES]) -> Self {
        let all = (chances.iter().rev()).fold(0, |all, &chance| all << BITS | u128::from(chance));
        Self([all as u64, (all >> 64) as u64])
    }

    pub(super) fn to_bits(self) -> [u64; 2] {
        self.0
    }

    pub(super) fn from_bits(bits: [u64; 2]) -> Self {
        Self(bits)
    }

    /// One of a set of chances. One past the end is 0.
    #[inline]
    pub(super) fn get(self, edge: usize) -> u16 {
        (self.0.get(edge / 4)).map_or(0, |word| (word >> (edge % 4 * BITS)) as u16)
    }

    /// One of a set of signed numbers, give or take the 1 that a neighbour has borrowed.
    #[inline]
    pub(super) fn get_signed(self, edge: usize) -> i16 {
        self.get(edge) as i16
    }

    /// Takes away the chance at the first edge, and moves the others down.
    #[inline]
    pub(super) fn pop(&mut self) -> u16 {
        let [low, high] = self.0;
        self.0 = [low >> BITS | high << (3 * BITS), high >> BITS];
        low as u16
    }

    /// Without the first `count` edges, which is less than [`EDGES`].
    #[inline]
    pub(super) fn skip(self, count: usize) -> Self {
        let rest = self.whole() >> (count % EDGES * BITS);
        Self([rest as u64, (rest >> 64) as u64])
    }

    #[inline]
    fn whole(self) -> u128 {
        u128::from(self.0[1]) << 64 | u128::from(self.0[0])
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

    /// The chances of the first `count` edges, and 0 for the rest.
    #[inline]
    pub(super) fn keep_first(self, count: usize) -> Self {
        self.zip(Self::first(count), |word, mask| word & mask)
    }

    /// How many edges there are before the first 0.
    #[inline]
    pub(super) fn leading_nonzero(self) -> usize {
        let zeros = self.map(|word| !word.wrapping_add(0x7fff * EACH) & SIGN);
        zeros.leading_zeros()
    }

    /// How many edges there are before the first chance that is not [`CERTAIN`].
    #[inline]
    pub(super) fn leading_certain(self) -> usize {
        (self.zip(Self::splat(CERTAIN), |word, all| word ^ all)).leading_zeros()
    }

    /// How many edges there are before the first chance of a half or less.
    #[inline]
    pub(super) fn leading_likely(self) -> usize {
        (self.zip(Self::splat(CERTAIN / 2 + 1), |word, half| !word & half)).leading_zeros()
    }

    #[inline]
    fn leading_zeros(self) -> usize {
        self.whole().trailing_zeros() as usize / BITS
    }

    /// Makes chances of signed numbers, by limiting each to between 0 and [`CERTAIN`].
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

    /// Makes chances of counts, none of which is over `total`.
    pub(super) fn out_of(self, total: u32) -> Self {
        // Rounding up takes a count of `total` to `CERTAIN` exactly.
        let factor = (u64::from(CERTAIN) << BITS).div_ceil(total.max(1).into());
        let every_other = 0x0000_ffff_0000_ffff;
        let scale = |word: u64| (word & every_other).wrapping_mul(factor) >> BITS & every_other;
        self.map(|word| scale(word) | scale(word >> BITS) << BITS)
    }

    /// Divides positive numbers by `1 << shift`.
    #[inline]
    fn scale_down(self, shift: u32) -> Self {
        let keep = (u64::from(u16::MAX) >> (shift % 16)) * EACH;
        self.map(|word| word >> (shift % 16) & keep)
    }

    /// The signed step that takes chances towards what happened: the first `outlasted` edges were
    /// passed. It is one part in `1 << shift` of any error and of `margin`, for the first `known`.
    #[inline]
    pub(super) fn step(self, outlasted: usize, known: usize, margin: u16, shift: u32) -> Self {
        let truth = Self::first(outlasted);
        let errors = self.zip(truth, |chance, truth| chance ^ truth);
        let sizes = errors.keep_first(known).map(|word| {
            let wrong = (word.wrapping_add(0x7fff * EACH) & SIGN) >> (BITS - 1);
            word.wrapping_add(wrong.wrapping_mul(margin.into()))
        });
        (sizes.scale_down(shift)).zip(truth, |size, up| (size & up).wrapping_sub(size & !up))
    }
}
