// SPDX-License-Identifier: GPL-2.0

//! What some CPUs did during a piece of work, from the kernel's counters.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{anyhow, Result};
use rmenu_trace::format::Table;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::wakeup::threads::settle_on;
use crate::selection;
use crate::sysfs::{self, Counters};

/// Time for the RCU callbacks of a governor switch, and of the run before, to drain.
const SETTLE: Duration = Duration::from_millis(100);

/// One run under one setting. The sums are over the CPUs.
#[derive(Serialize)]
pub struct Metered {
    /// How long the work took.
    pub elapsed_ns: u64,
    /// Time outside the idle states.
    pub busy_ns: u64,
    #[serde(flatten)]
    pub total: Counters,
    pub per_cpu: Vec<CpuMetered>,
}

/// One CPU's part in a run.
#[derive(Serialize)]
pub struct CpuMetered {
    pub cpu: u32,
    pub busy_ns: u64,
    /// The rise of each state's counters, in the order of `table`.
    pub states: Vec<Counters>,
    #[serde(skip)]
    pub table: Table,
}

/// One CPU's counters.
struct Reading {
    cpu: u32,
    taken: Instant,
    states: Vec<Counters>,
}

impl Reading {
    /// The kernel counts a sleep when it ends, so a thread visits each CPU to read it.
    fn take_all(cpus: &[u32]) -> Result<Vec<Self>> {
        let take = |&cpu: &u32| {
            settle_on(cpu)?;
            Ok(Self {
                cpu,
                states: sysfs::counters(cpu, sysfs::state_count(cpu))?,
                taken: Instant::now(),
            })
        };
        let visitor = thread::scope(|scope| scope.spawn(|| cpus.iter().map(take).collect()).join());
        visitor.map_err(|_| anyhow!("a thread crashed"))?
    }

    fn since(&self, earlier: &Self) -> Result<CpuMetered> {
        let states = self.states.iter().zip(&earlier.states);
        let states: Vec<_> = states.map(|(now, &then)| now.since(then)).collect();
        let idle = Duration::from_micros(states.iter().map(|state| state.time_us).sum());
        Ok(CpuMetered {
            cpu: self.cpu,
            busy_ns: (self.taken - earlier.taken).saturating_sub(idle).as_nanos() as u64,
            states,
            table: sysfs::table(self.cpu)?,
        })
    }
}

/// Does `work` under `setting`, and meters `cpus` meanwhile.
pub fn measure(
    setting: &Setting,
    cpus: &[u32],
    work: impl FnOnce() -> Result<()>,
) -> Result<Metered> {
    let selected = selection::select(setting)?;
    thread::sleep(SETTLE);
    let before = Reading::take_all(cpus)?;
    let start = Instant::now();
    work()?;
    let elapsed = start.elapsed();
    let after = Reading::take_all(cpus);
    selected.check()?;
    let after = after?;

    let per_cpu = after.iter().zip(&before).map(|(now, then)| now.since(then));
    let per_cpu = per_cpu.collect::<Result<Vec<_>>>()?;
    let mut total = Counters::default();
    (per_cpu.iter().flat_map(|cpu| &cpu.states)).for_each(|&state| total += state);
    Ok(Metered {
        elapsed_ns: elapsed.as_nanos() as u64,
        busy_ns: per_cpu.iter().map(|cpu| cpu.busy_ns).sum(),
        total,
        per_cpu,
    })
}
