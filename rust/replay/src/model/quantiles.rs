// SPDX-License-Identifier: GPL-2.0

//! The quantiles of many latencies, in bounded memory.
//!
//! The hdrhistogram crate does not fit. It answers with a bucket's edge, and never with a value
//! that was added: 290,000 ns comes back as 290,047 at three digits, and still as 290,001 at five.
//! A state of 290 us would then break a limit of 290 us. It also keeps every bucket up to the
//! largest value, here 80 KiB, and a replay has a histogram for each CPU under each setting.

use std::ops::AddAssign;

/// Values that agree in this many leading bits share a bucket: it is 3% wide at most.
const PRECISION_BITS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Bucket {
    floor: u64,
    count: u64,
    largest: u64,
}

/// A histogram with under 2,000 buckets, of which it keeps those in use.
///
/// Nearly every latency is that of a state, so a bucket stands for its largest value, not for its
/// edge, and a quantile is then exact.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Quantiles(Vec<Bucket>);

impl Quantiles {
    #[inline]
    pub(super) fn add(&mut self, value: u64, count: u64) {
        let dropped = (u64::BITS - value.leading_zeros()).saturating_sub(PRECISION_BITS);
        let floor = value >> dropped << dropped;
        match self.0.binary_search_by_key(&floor, |bucket| bucket.floor) {
            Ok(index) => {
                let bucket = &mut self.0[index];
                bucket.count += count;
                bucket.largest = bucket.largest.max(value);
            }
            Err(index) => self.0.insert(
                index,
                Bucket {
                    floor,
                    count,
                    largest: value,
                },
            ),
        }
    }

    /// The least value that `percent` of `total` values do not exceed. Those not added are 0.
    pub(super) fn percentile(&self, percent: u64, total: u64) -> u64 {
        let allowed = u128::from(total) * u128::from(100 - percent) / 100;
        let mut above = 0;
        let found = self.0.iter().rev().find(|bucket| {
            above += u128::from(bucket.count);
            above > allowed
        });
        found.map_or(0, |bucket| bucket.largest)
    }
}

impl AddAssign<&Self> for Quantiles {
    fn add_assign(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|bucket| self.add(bucket.largest, bucket.count));
    }
}
