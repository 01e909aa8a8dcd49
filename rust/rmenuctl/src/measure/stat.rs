// SPDX-License-Identifier: GPL-2.0

//! How the CPUs idled between two snapshots of the kernel's counters.

pub mod rmenu;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{ensure, Result};
use indexmap::IndexMap;
use serde::Serialize;

use super::statistics::percent;
use crate::machine::cpulist::CpuList;
use crate::machine::sysfs::{self, Counters, States};
use crate::machine::{kernel, number};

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
            let states = sysfs::named_counters(cpu).or_else(|_| sysfs::named_counters(cpu))?;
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
    let text = kernel::file("/proc/uptime")?;
    Duration::try_from_secs_f64(number::parse(text.split(' ').next()?, ..)?).ok()
}

/// The counters of the states of one name, over the CPUs that have one.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub cpus: usize,
    #[serde(flatten)]
    pub counters: Counters,
    /// The share of those CPUs' time.
    pub residency_percent: Option<f64>,
    pub above_percent: f64,
    pub below_percent: f64,
}

impl Row {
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
}

#[derive(Serialize)]
pub struct Usage {
    pub states: Vec<Row>,
    pub total: Row,
}

impl Usage {
    fn new(cpus: &[&States], elapsed: Option<Duration>) -> Self {
        let mut by_name: IndexMap<String, (usize, Counters)> = IndexMap::new();
        let mut total = Counters::default();
        for states in cpus {
            for (index, (name, counters)) in states.iter().enumerate() {
                let (cpus, sum) = by_name.entry(name.clone()).or_default();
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
pub struct CpuReport {
    pub cpu: u32,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct Report {
    pub driver: String,
    pub governor: String,
    pub since_boot: bool,
    pub seconds: Option<f64>,
    pub cpus: CpuList,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_cpu: Option<Vec<CpuReport>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmenu: Option<rmenu::Report>,
}
