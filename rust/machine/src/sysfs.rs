// SPDX-License-Identifier: GPL-2.0

//! What any kernel's sysfs says about CPUs, their idle states and the governors.
//!
//! No file stays open: a governor switch makes the states' directories anew, and a big machine
//! has more counters than a process has descriptors.

use std::ops::AddAssign;
use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure, Result};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{PollTimeout, State, Table, MAX_STATES, MAX_STATE_US};
use serde::Serialize;

use super::attribute::{read, read_number, read_optional};
use super::sysroot;

fn path(name: &str) -> PathBuf {
    sysroot::path("/sys/devices/system/cpu").join(name)
}

/// Why there is no [`governor_file`].
pub const CANNOT_SWITCH: &str =
    "before Linux 5.8, governors can be switched only after booting with cpuidle_sysfs_switch";

/// A file in the directory of one CPU.
pub fn cpu_file(cpu: u32, name: &str) -> PathBuf {
    path(&format!("cpu{cpu}/{name}"))
}

/// A file in the directory of one CPU's state.
pub fn state_file(cpu: u32, state: usize, name: &str) -> PathBuf {
    cpu_file(cpu, &format!("cpuidle/state{state}/{name}"))
}

/// The file that names the governor in use, and selects another.
pub fn governor_file() -> PathBuf {
    path("cpuidle/current_governor")
}

fn cpu_list(name: &str) -> Result<CpuList> {
    let path = path(name);
    (read(&path)?.parse()).map_err(|cause| anyhow!("{}: {cause}", path.display()))
}

pub fn online_cpus() -> Result<CpuList> {
    cpu_list("online")
}

/// The online CPUs, and the offline ones that have kept their idle states for when they return.
pub fn cpus_with_states() -> Result<CpuList> {
    let mut cpus = online_cpus()?;
    let present = cpu_list("present").unwrap_or_default();
    cpus.extend(present.iter().filter(|&cpu| state_count(cpu) > 0));
    Ok(cpus)
}

/// The threads of `cpu`'s core, itself included.
pub fn siblings(cpu: u32) -> CpuList {
    let list = read(&cpu_file(cpu, "topology/thread_siblings_list")).ok();
    (list.and_then(|list| list.parse().ok())).unwrap_or_else(|| CpuList::from_iter([cpu]))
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
    match governor_file() {
        file if file.exists() => read(&file),
        _ => read(&path("cpuidle/current_governor_ro")),
    }
}

/// Those that can be in charge. On a kernel that [`CANNOT_SWITCH`], that is the one that is.
pub fn available_governors() -> Result<Vec<String>> {
    if !governor_file().exists() {
        return Ok(vec![current_governor()?]);
    }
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
        state.disabled = read_number(&state_file(cpu, index, "disable"))? != 0;
        let default_status = read(&state_file(cpu, index, "default_status"));
        state.default_disabled = default_status.is_ok_and(|status| status == "disabled");
        Ok(state)
    };
    (0..state_count(cpu)).map(state).collect()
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
    /// Entries that were too deep for the sleep that followed. Since Linux 5.0.
    pub above: Option<u64>,
    /// Entries that were too shallow. Since Linux 5.0.
    pub below: Option<u64>,
    /// Entries that the driver refused, which `usage` leaves out. Since Linux 5.10.
    pub rejected: Option<u64>,
}

/// The sum of counters that a kernel may lack.
pub fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}

impl Counters {
    /// The rise since `earlier`. Counters that fell have restarted, as with a new driver.
    pub fn since(self, earlier: Self) -> Self {
        if self.usage < earlier.usage {
            return self;
        }
        let rise =
            |now: Option<u64>, before: Option<u64>| Some(now?.saturating_sub(before.unwrap_or(0)));
        Self {
            usage: self.usage - earlier.usage,
            time_us: self.time_us.saturating_sub(earlier.time_us),
            above: rise(self.above, earlier.above),
            below: rise(self.below, earlier.below),
            rejected: rise(self.rejected, earlier.rejected),
        }
    }

    /// The names of those that the kernel lacks.
    pub fn missing(self) -> Vec<&'static str> {
        let all = [
            ("above", self.above),
            ("below", self.below),
            ("rejected", self.rejected),
        ];
        (all.into_iter()
            .filter_map(|(name, value)| value.is_none().then_some(name)))
        .collect()
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.usage = self.usage.saturating_add(other.usage);
        self.time_us = self.time_us.saturating_add(other.time_us);
        self.above = sum(self.above, other.above);
        self.below = sum(self.below, other.below);
        self.rejected = sum(self.rejected, other.rejected);
    }
}

/// The counters of the first `states` states of `cpu`, by index.
pub fn counters(cpu: u32, states: usize) -> Result<Vec<Counters>> {
    let counters = |state| {
        let value = |name| read_number(&state_file(cpu, state, name));
        let newer = |name| read_optional(&state_file(cpu, state, name));
        Ok(Counters {
            usage: value("usage")?,
            time_us: value("time")?,
            above: newer("above")?,
            below: newer("below")?,
            rejected: newer("rejected")?,
        })
    };
    (0..states).map(counters).collect()
}

/// One CPU's states by index, each with its counters.
pub type States = Vec<(State, Counters)>;

pub fn counted_states(cpu: u32) -> Result<States> {
    let states = states(cpu)?;
    let counters = counters(cpu, states.len())?;
    Ok(states.into_iter().zip(counters).collect())
}
