// SPDX-License-Identifier: GPL-2.0

//! Sets of CPUs, written as the kernel takes them: `0-3,8`, or `0-222:1/2` for the first of
//! every two CPUs in a range.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::{fmt, iter};

use serde::Serialize;

use super::number;
use crate::format::MAX_CPU;

/// Fewer repeats than this read better one by one.
const FEWEST_REPEATS: usize = 4;

/// A pattern may have so many runs of CPUs before it repeats, as each thread of a core may.
const MOST_RUNS_IN_A_GROUP: usize = 8;

/// The most characters of a list in a table.
const BRIEF_WIDTH: usize = 28;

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

    /// For a table's cell. A list that folding leaves too long gives its start and its size.
    pub fn brief(&self) -> String {
        let whole = self.to_string();
        if whole.len() <= BRIEF_WIDTH {
            return whole;
        }
        let start = whole[..BRIEF_WIDTH / 2].rsplit_once(',');
        let start = start.or(whole.split_once(',')).unwrap_or_default().0;
        format!("{start},... ({} CPUs)", self.len())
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

/// Of the CPUs from `first` to `last`, the first `used` in each `group`.
struct Region {
    first: u32,
    last: u32,
    used: u32,
    group: u32,
}

impl Region {
    fn cpus(self) -> impl Iterator<Item = u32> {
        (self.first..=self.last).filter(move |cpu| (cpu - self.first) % self.group < self.used)
    }

    /// Takes the first of `runs`, which are lengths by first CPU, together with its repeats.
    fn take(runs: &mut BTreeMap<u32, u32>) -> Option<Self> {
        let (first, used) = runs.pop_first()?;
        let repeats = |group: u32| {
            let starts = (1..).map(|repeat| first + repeat * group);
            Vec::from_iter(starts.take_while(|start| runs.get(start) == Some(&used)))
        };
        let groups = runs.keys().take(MOST_RUNS_IN_A_GROUP);
        let longest = groups.rev().map(|next| repeats(next - first));
        let starts = longest.max_by_key(Vec::len);
        let starts = starts.filter(|starts| 1 + starts.len() >= FEWEST_REPEATS);
        let starts = starts.unwrap_or_default();
        for start in &starts {
            runs.remove(start);
        }
        Some(Self {
            first,
            last: starts.last().unwrap_or(&first) + used - 1,
            used,
            group: starts.first().map_or(used, |next| next - first),
        })
    }
}

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let cpu = |text: &str| {
            number::parse(text, ..=MAX_CPU).ok_or_else(|| {
                format!("{text:?} is not a CPU from 0 to {MAX_CPU}; a list looks like 0-3,8")
            })
        };
        let (range, pattern) = text.split_once(':').unwrap_or((text, "1/1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (cpu(first)?, cpu(last)?);
        if first > last {
            return Err(format!("the range {first}-{last} runs backwards"));
        }
        let sizes = pattern.split_once('/').and_then(|(used, group)| {
            let used = number::parse(used, 1..)?;
            Some((used, number::parse(group, used..)?))
        });
        let (used, group) = sizes.ok_or_else(|| {
            format!("{pattern:?} is not USED/GROUP; the even CPUs up to 222 are 0-222:1/2")
        })?;
        Ok(Self {
            first,
            last,
            used,
            group,
        })
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.first)?;
        if self.last > self.first {
            write!(f, "-{}", self.last)?;
        }
        if self.group > self.used {
            write!(f, ":{}/{}", self.used, self.group)?;
        }
        Ok(())
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut cpus = Self::default();
        for region in text.split(',') {
            cpus.extend(region.parse::<Region>()?.cpus());
        }
        Ok(cpus)
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<_> = self.iter().collect();
        let runs = cpus.chunk_by(|a, b| a + 1 == *b);
        let mut runs = runs.map(|run| (run[0], run.len() as u32)).collect();
        let regions = iter::from_fn(|| Region::take(&mut runs));
        f.pad(&Vec::from_iter(regions.map(|region| region.to_string())).join(","))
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
    fn patterns_are_folded() {
        let fold = |is_in: fn(&u32) -> bool| CpuList::from_iter((0..224).filter(is_in)).to_string();
        assert_eq!(fold(|cpu| cpu % 2 == 0), "0-222:1/2");
        assert_eq!(fold(|cpu| cpu % 8 > 0), "1-223:7/8");
        assert_eq!(fold(|cpu| matches!(cpu % 8, 0 | 2)), "0-216:1/8,2-218:1/8");
        assert_eq!(fold(|&cpu| cpu % 2 == 1 || cpu > 99), "1-97:1/2,99-223");
        assert_eq!(fold(|cpu| cpu % 100 == 0), "0,100,200");
    }

    #[test]
    fn the_last_group_may_be_cut_short() {
        let list: CpuList = "3-11:2/4".parse().unwrap();
        assert_eq!(Vec::from_iter(list.iter()), [3, 4, 7, 8, 11]);
    }

    #[test]
    fn every_set_of_fourteen_cpus_reads_back() {
        for mask in 1..1 << 14 {
            let list = CpuList::from_iter((0..14).filter(|cpu| mask >> cpu & 1 == 1));
            assert_eq!(list.to_string().parse(), Ok(list));
        }
    }

    #[test]
    fn a_list_with_no_pattern_is_cut_for_a_table() {
        let squares = CpuList::from_iter((2..15).map(|root| root * root));
        assert_eq!(squares.brief(), "4,9,16,25,36,... (13 CPUs)");
        assert_eq!(CpuList::from_iter([4, 9]).brief(), "4,9");
    }

    #[test]
    fn rubbish_is_refused() {
        for text in ["0-9:", "0-9:2", "0-9:0/2", "0-9:3/2", "0-9:1/0"] {
            assert!(text.parse::<CpuList>().is_err(), "{text:?}");
        }
        for text in ["", "1,", "a", "3-1", "1-2-3", "-1", "0-8192", "99999999999"] {
            assert!(text.parse::<CpuList>().is_err(), "{text:?}");
        }
    }
}
