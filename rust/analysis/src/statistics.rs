// SPDX-License-Identifier: GPL-2.0

//! Summaries of measurements.

use serde::Serialize;

/// Times in rising order. Every figure of an empty sample is 0.
pub struct Sample(Vec<u64>);

impl Sample {
    pub fn new(mut times_ns: Vec<u64>) -> Self {
        times_ns.sort_unstable();
        Self(times_ns)
    }

    /// The `rank`th smallest, counted from 1, or the nearest that there is.
    pub fn at_rank(&self, rank: usize) -> u64 {
        let index = rank.min(self.0.len()).saturating_sub(1);
        self.0.get(index).copied().unwrap_or(0)
    }

    /// The smallest time that `percent` of the sample do not exceed.
    pub fn percentile(&self, percent: usize) -> u64 {
        self.at_rank((self.0.len() * percent).div_ceil(100))
    }

    pub fn latency(&self) -> Latency {
        Latency {
            mean_ns: self.0.iter().sum::<u64>() / self.0.len().max(1) as u64,
            p50_ns: self.percentile(50),
            p99_ns: self.percentile(99),
            max_ns: self.percentile(100),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Latency {
    pub mean_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let latency = Sample::new((1..=200).rev().map(|n| n * 10).collect()).latency();
        let expected = Latency {
            mean_ns: 1005,
            p50_ns: 1000,
            p99_ns: 1980,
            max_ns: 2000,
        };
        assert_eq!(latency, expected);
        assert_eq!(Sample::new(Vec::new()).latency().max_ns, 0);
    }
}
