// SPDX-License-Identifier: GPL-2.0

//! What any kernel's sysfs says about CPUs, their idle states and the governors.
//!
//! No file stays open: a governor switch makes the states' directories anew, and a big machine
//! has more counters than a process has descriptors.

use std::ops::AddAssign;
use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure, Result};
use rmenu_replay::format::{PollTimeout, State, Table, MAX_STATES, MAX_STATE_US};
use serde::Serialize;

use super::attribute::{read, read_number};
use super::cpulist::CpuList;
use super::sysroot;

fn path(name: &str) -> PathBuf {
    sysroot::path("/sys/devices/system/cpu").join(name)
}

/// A file in the directory of one CPU's state.
pub fn state_file(cpu: u32, state: usize, name: &str) -> PathBuf {
    path(&format!("cpu{cpu}/cpuidle/state{state}/{name}"))
}

/// The file that names the governor in use, and selects another.
pub fn governor_file() -> PathBuf {
    path("cpuidle/current_governor")
}

pub fn online_cpus() -> Result<CpuList> {
    let path = path("online");
    (read(&path)?.parse()).map_err(|cause| anyhow!("{}: {cause}", path.display()))
}

/// The online CPUs among `wanted`, or all of them. Tells the user of those left out.
pub fn select_cpus(wanted: Option<&CpuList>) -> Result<CpuList> {
    let online = online_cpus()?;
    let Some(wanted) = wanted else {
        return Ok(online);
    };
    let (found, missing): (Vec<_>, Vec<_>) = wanted.iter().partition(|&cpu| online.contains(cpu));
    ensure!(
        !found.is_empty(),
        "CPU {wanted} is not online: choose from {online}"
    );
    if !missing.is_empty() {
        let missing = CpuList::from_iter(missing);
        log::warn!("leaving out CPU {missing}: not online");
    }
    Ok(CpuList::from_iter(found))
}

/// The name of the idle driver. Without one, the error says what to do.
pub fn driver() -> Result<String> {
    let file = path("cpuidle/current_driver");
    ensure!(
        file.exists(),
        "no cpuidle in sysfs: boot a kernel with CONFIG_CPU_IDLE, and without cpuidle.off=1"
    );
    let name = read(&file)?;
    ensure!(
        name != "none",
        "no idle driver: enable idle states in the firmware, and boot without idle= or \
         max_cstate=0 (a virtual machine often has none)"
    );
    Ok(name)
}

pub fn current_governor() -> Result<String> {
    read(&governor_file())
}

pub fn available_governors() -> Result<Vec<String>> {
    let names = read(&path("cpuidle/available_governors"))?;
    Ok(names.split_whitespace().map(str::to_owned).collect())
}

/// How many idle states `cpu` has. An offline CPU may have none.
pub fn state_count(cpu: u32) -> usize {
    let exists = |&state: &usize| state_file(cpu, state, "name").exists();
    (0..MAX_STATES).take_while(exists).count()
}

/// The idle states of `cpu`, by index.
pub fn states(cpu: u32) -> Result<Vec<State>> {
    let state = |index| {
        let ns =
            |name| read_number(&state_file(cpu, index, name)).map(|us| us.min(MAX_STATE_US) * 1000);
        let name = read(&state_file(cpu, index, "name"))?;
        let polling = State::polls(index, &name);
        let mut state = State::new(name, ns("latency")?, ns("residency")?, polling);
        state.disabled = is_disabled(cpu, index)?;
        Ok(state)
    };
    (0..state_count(cpu)).map(state).collect()
}

/// Whether the user has disabled a state.
pub fn is_disabled(cpu: u32, state: usize) -> Result<bool> {
    Ok(read_number(&state_file(cpu, state, "disable"))? != 0)
}

/// The states of `cpu` as a table to replay on, named after the driver.
pub fn table(cpu: u32) -> Result<Table> {
    let mut table = Table::named(driver()?);
    table.poll_timeout = PollTimeout::of_driver(&table.name);
    for state in states(cpu)? {
        (table.push(state)).map_err(|cause| anyhow!("the idle states of CPU {cpu}: {cause}"))?;
    }
    if table.states.is_empty() {
        bail!("CPU {cpu} has no idle states");
    }
    Ok(table)
}

/// The kernel's counters for one state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counters {
    /// Entries.
    pub usage: u64,
    /// Time spent in it.
    pub time_us: u64,
    /// Entries that were too deep for the sleep that followed.
    pub above: u64,
    /// Entries that were too shallow.
    pub below: u64,
}

impl Counters {
    /// The rise since `earlier`. Counters that fell have restarted, as with a new driver.
    pub fn since(self, earlier: Self) -> Self {
        if self.usage < earlier.usage {
            return self;
        }
        Self {
            usage: self.usage - earlier.usage,
            time_us: self.time_us.saturating_sub(earlier.time_us),
            above: self.above.saturating_sub(earlier.above),
            below: self.below.saturating_sub(earlier.below),
        }
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.usage = self.usage.saturating_add(other.usage);
        self.time_us = self.time_us.saturating_add(other.time_us);
        self.above = self.above.saturating_add(other.above);
        self.below = self.below.saturating_add(other.below);
    }
}

/// The counters of the first `states` states of `cpu`, by index.
pub fn counters(cpu: u32, states: usize) -> Result<Vec<Counters>> {
    let counters = |state| {
        let value = |name| read_number(&state_file(cpu, state, name));
        Ok(Counters {
            usage: value("usage")?,
            time_us: value("time")?,
            above: value("above")?,
            below: value("below")?,
        })
    };
    (0..states).map(counters).collect()
}

/// One CPU's states by index, each with its name.
pub type States = Vec<(String, Counters)>;

pub fn named_counters(cpu: u32) -> Result<States> {
    let named = |(state, counters)| Ok((read(&state_file(cpu, state, "name"))?, counters));
    let counters = counters(cpu, state_count(cpu))?;
    counters.into_iter().enumerate().map(named).collect()
}
