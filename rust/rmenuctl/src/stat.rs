// SPDX-License-Identifier: GPL-2.0

//! How the CPUs idled between two snapshots of the kernel's counters.

pub mod benchmark;
pub mod metric;
mod rmenu;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fmt, iter};

use anyhow::{ensure, Result};
use serde::Serialize;

use crate::cpulist::CpuList;
use crate::output::TextTable;
use crate::statistics::percent;
use crate::sysfs::{self, Counters};
use crate::{attribute, sysroot};

/// One CPU's states by index, each with its name.
type States = Vec<(String, Counters)>;

pub struct Snapshot {
    taken: Instant,
    driver: String,
    governor: String,
    cpus: BTreeMap<u32, States>,
    rmenu: Option<rmenu::Snapshot>,
}

impl Snapshot {
    /// Reads the CPUs among `wanted`, or all, that are online and have idle states just now.
    pub fn take(wanted: Option<&CpuList>) -> Result<Self> {
        let (taken, driver) = (Instant::now(), sysfs::driver()?);
        let is_wanted = |&cpu: &u32| wanted.is_none_or(|list| list.contains(cpu));
        let mut cpus = BTreeMap::new();
        for cpu in sysfs::online_cpus()?.iter().filter(is_wanted) {
            // The files vanish if the CPU goes offline, and for a moment at a governor switch.
            let states = read_states(cpu).or_else(|_| read_states(cpu))?;
            cpus.extend((!states.is_empty()).then_some((cpu, states)));
        }
        ensure!(!cpus.is_empty(), "{driver} gives these CPUs no idle states");
        Ok(Self {
            taken,
            driver,
            governor: sysfs::current_governor()?,
            cpus,
            rmenu: rmenu::Snapshot::take()?,
        })
    }

    /// What happened since `earlier`, or since boot. A CPU must be in both to count.
    pub fn since(&self, earlier: Option<&Self>, per_cpu: bool) -> Report {
        let elapsed = earlier.map_or_else(uptime, |earlier| Some(self.taken - earlier.taken));
        let rise = |(&cpu, now): (&u32, &States)| match earlier {
            Some(earlier) => Some((cpu, rise(now, earlier.cpus.get(&cpu)?))),
            None => Some((cpu, now.clone())),
        };
        let cpus: BTreeMap<_, _> = self.cpus.iter().filter_map(rise).collect();
        let one_cpu = |(&cpu, states)| CpuReport {
            cpu,
            usage: Usage::new(&[states], elapsed),
        };
        let earlier_rmenu = earlier.and_then(|earlier| earlier.rmenu.as_ref());
        Report {
            driver: self.driver.clone(),
            governor: self.governor.clone(),
            since_boot: earlier.is_none(),
            seconds: elapsed.map(|time| time.as_secs_f64()),
            cpus: cpus.keys().copied().collect(),
            usage: Usage::new(&Vec::from_iter(cpus.values()), elapsed),
            per_cpu: per_cpu.then(|| cpus.iter().map(one_cpu).collect()),
            rmenu: (self.rmenu.as_ref()).map(|now| now.since(earlier_rmenu, &cpus)),
        }
    }
}

fn read_states(cpu: u32) -> Result<States> {
    let counters = sysfs::counters(cpu, sysfs::state_count(cpu))?;
    let name = |state| attribute::read(&sysfs::state_file(cpu, state, "name"));
    let named = |(state, counters)| Ok((name(state)?, counters));
    counters.into_iter().enumerate().map(named).collect()
}

/// A state that has changed its name belongs to a new driver, which counts from 0.
fn rise(now: &States, earlier: &States) -> States {
    let rise = |(index, (name, counters)): (usize, &(String, Counters))| {
        let earlier = earlier.get(index).filter(|(old_name, _)| old_name == name);
        (
            name.clone(),
            counters.since(earlier.map(|state| state.1).unwrap_or_default()),
        )
    };
    now.iter().enumerate().map(rise).collect()
}

fn uptime() -> Option<Duration> {
    let text = attribute::read(&sysroot::path("/proc/uptime")).ok()?;
    Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
}

/// The value of `name` in a short list that keeps its order, added if it is new.
fn entry<'a, T: Default>(list: &'a mut Vec<(String, T)>, name: &str) -> &'a mut T {
    let index = list
        .iter()
        .position(|(known, _)| known == name)
        .unwrap_or_else(|| {
            list.push((name.to_owned(), T::default()));
            list.len() - 1
        });
    &mut list[index].1
}

/// The counters of the states of one name, over the CPUs that have one.
#[derive(Serialize)]
pub struct Row {
    name: String,
    cpus: usize,
    #[serde(flatten)]
    pub counters: Counters,
    /// The share of those CPUs' time.
    residency_percent: Option<f64>,
    pub above_percent: f64,
    pub below_percent: f64,
}

impl Row {
    const COLUMNS: [&str; 7] = ["usage", "time s", "time %", "above", "%", "below", "%"];

    fn new(name: String, cpus: usize, counters: Counters, elapsed: Option<Duration>) -> Self {
        let whole_us = |time: Duration| (time.as_micros() as u64).saturating_mul(cpus as u64);
        Self {
            name,
            cpus,
            counters,
            residency_percent: elapsed.map(|time| percent(counters.time_us, whole_us(time))),
            above_percent: percent(counters.above, counters.usage),
            below_percent: percent(counters.below, counters.usage),
        }
    }

    /// The figures of [`Self::COLUMNS`].
    fn cells(&self) -> [String; 7] {
        [
            self.counters.usage.to_string(),
            format!("{:.3}", self.counters.time_us as f64 / 1e6),
            (self.residency_percent).map_or("-".into(), |percent| format!("{percent:.1}")),
            self.counters.above.to_string(),
            format!("{:.2}", self.above_percent),
            self.counters.below.to_string(),
            format!("{:.2}", self.below_percent),
        ]
    }
}

#[derive(Serialize)]
pub struct Usage {
    states: Vec<Row>,
    pub total: Row,
}

impl Usage {
    fn new(cpus: &[&States], elapsed: Option<Duration>) -> Self {
        let mut by_name: Vec<(String, (usize, Counters))> = Vec::new();
        let mut total = Counters::default();
        for states in cpus {
            for (index, (name, counters)) in states.iter().enumerate() {
                let (cpus, sum) = entry(&mut by_name, name);
                *cpus += usize::from(states[..index].iter().all(|(other, _)| other != name));
                *sum += *counters;
                total += *counters;
            }
        }
        let row = |(name, (cpus, counters))| Row::new(name, cpus, counters, elapsed);
        Self {
            states: by_name.into_iter().map(row).collect(),
            total: Row::new("total".into(), cpus.len(), total, elapsed),
        }
    }
}

#[derive(Serialize)]
struct CpuReport {
    cpu: u32,
    #[serde(flatten)]
    usage: Usage,
}

#[derive(Serialize)]
pub struct Report {
    driver: String,
    governor: String,
    since_boot: bool,
    pub seconds: Option<f64>,
    cpus: CpuList,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    per_cpu: Option<Vec<CpuReport>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rmenu: Option<rmenu::Report>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on {}, CPU {}, ",
            self.governor, self.driver, self.cpus
        )?;
        match self.seconds {
            Some(seconds) if !self.since_boot => writeln!(f, "for {seconds:.3} s\n")?,
            _ => writeln!(f, "since boot\n")?,
        }
        let mut table = TextTable::new(1, ["state", "CPUs"].iter().chain(&Row::COLUMNS));
        for row in self
            .usage
            .states
            .iter()
            .chain(iter::once(&self.usage.total))
        {
            table.row(
                [row.name.clone(), row.cpus.to_string()]
                    .iter()
                    .chain(&row.cells()),
            );
        }
        write!(f, "{table}")?;
        if let Some(cpus) = &self.per_cpu {
            let mut table = TextTable::new(2, ["CPU", "state"].iter().chain(&Row::COLUMNS));
            for CpuReport { cpu, usage } in cpus {
                for row in &usage.states {
                    table.row(
                        [cpu.to_string(), row.name.clone()]
                            .iter()
                            .chain(&row.cells()),
                    );
                }
            }
            write!(f, "\n{table}")?;
        }
        (self.rmenu.iter()).try_for_each(|rmenu| write!(f, "\n{rmenu}"))
    }
}
