// SPDX-License-Identifier: GPL-2.0

//! Sets of CPUs, written as the kernel writes them: `0-3,8`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::number;
use crate::format::MAX_CPU;

/// CPU numbers in rising order, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CpuList(BTreeSet<u32>);

impl CpuList {
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl FromIterator<u32> for CpuList {
    fn from_iter<T: IntoIterator<Item = u32>>(cpus: T) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl Extend<u32> for CpuList {
    fn extend<T: IntoIterator<Item = u32>>(&mut self, cpus: T) {
        self.0.extend(cpus);
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let cpu = |text: &str| {
            number::parse(text, ..=MAX_CPU).ok_or_else(|| {
                format!("{text:?} is not a CPU from 0 to {MAX_CPU}; a list looks like 0-3,8")
            })
        };
        let mut cpus = BTreeSet::new();
        for range in text.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (cpu(first)?, cpu(last)?);
            if first > last {
                return Err(format!("the range {first}-{last} runs backwards"));
            }
            cpus.extend(first..=last);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<_> = self.iter().collect();
        let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.pad(&ranges.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_sorted_and_merged() {
        let list: CpuList = "8,2-3, 0-2,10,11\n".parse().unwrap();
        assert_eq!(list.len(), 7);
        assert_eq!(list.to_string(), "0-3,8,10-11");
    }

    #[test]
    fn rubbish_is_refused() {
        for text in ["", "1,", "a", "3-1", "1-2-3", "-1", "0-8192", "99999999999"] {
            assert!(text.parse::<CpuList>().is_err(), "{text:?}");
        }
    }
}
