// SPDX-License-Identifier: GPL-2.0

//! Changes to what lies under the governor: the CPUs, their states and limits, and the driver.

use crate::{
    machine::{self, CPUS, REMOVABLE_CPUS, SYSFS, TEST_DRIVER},
    progress::Deed,
    worker::Worker,
};
use anyhow::{Context, Result};
use rmenu_policy::MAX_STATES;
use rmenu_trace::format::Table;
use std::{fs, io::Write, path::Path, thread, time::Duration};

pub fn hotplug(worker: &mut Worker) -> Result<()> {
    worker.repeat(1000, |worker| {
        let online = format!("{SYSFS}/cpu{}/online", worker.pick(&REMOVABLE_CPUS));
        fs::write(&online, "0").with_context(|| format!("cannot clear {online}"))?;
        thread::sleep(Duration::from_millis(100));
        fs::write(&online, "1").with_context(|| format!("cannot set {online}"))?;
        worker.did(Deed::Hotplug);
        Ok(())
    })
}

/// One file of each of a CPU's states. They come and go with every switch of governor.
fn state_files(cpu: usize, name: &str) -> impl Iterator<Item = String> + '_ {
    (0..MAX_STATES)
        .map(move |state| format!("{SYSFS}/cpu{cpu}/cpuidle/state{state}/{name}"))
        .take_while(|file| Path::new(file).exists())
}

pub fn toggle_states(worker: &mut Worker) -> Result<()> {
    worker.repeat(100, |worker| {
        let files: Vec<_> = state_files(worker.pick(&CPUS), "disable").collect();
        let value = worker.pick(&["0", "0", "0", "1"]);
        if !files.is_empty() && fs::write(worker.pick(&files), value).is_ok() {
            worker.did(Deed::Toggle);
        }
        Ok(())
    })
}

pub fn limit_latency(worker: &mut Worker) -> Result<()> {
    // The limit of all CPUs holds for as long as this is open.
    let mut all = fs::File::options()
        .write(true)
        .open("/dev/cpu_dma_latency")
        .context("cannot open /dev/cpu_dma_latency")?;
    worker.repeat(200, |worker| {
        let cpu = worker.pick(&CPUS);
        let file = format!("{SYSFS}/cpu{cpu}/power/pm_qos_resume_latency_us");
        fs::write(&file, worker.pick(&["0", "0", "0", "n/a", "5", "200"])).context(file)?;
        let limit_us: i32 = worker.pick(&[0, 11, 300, 100_000, 100_000]);
        all.write_all(&limit_us.to_ne_bytes())?;
        worker.did(Deed::Limit);
        Ok(())
    })
}

/// What the first CPU that shows any has had rejected. A switch hides the files for a while.
fn rejections() -> u64 {
    let count = |file: String| fs::read_to_string(file).ok()?.trim().parse::<u64>().ok();
    let tries = CPUS.iter().cycle().take(3 * CPUS.len());
    tries
        .map(|&cpu| state_files(cpu, "rejected").filter_map(count).sum())
        .find(|&sum| sum != 0)
        .unwrap_or(0)
}

/// Every other driver rejects entries. The ones between are slow to leave their halting states,
/// where RCU does not watch: such a CPU slips past the grace period of a switch, and calls the
/// old governor's `reflect` after it.
pub fn swap_drivers(worker: &mut Worker) -> Result<()> {
    let slow = format!("real_latency_us=0{}", ",10000".repeat(MAX_STATES - 1));
    let tables: Vec<_> = Table::all_names().collect();
    let mut rejects = false;
    worker.repeat(2000, |worker| {
        if rejects {
            worker.progress.add(Deed::Rejection, rejections());
        }
        rejects = !rejects;
        let quirk = if rejects { "reject_every=3" } else { &slow };
        let parameters = format!("table={} {quirk}", worker.pick(&tables));
        machine::unload(TEST_DRIVER)?;
        machine::load(TEST_DRIVER, &parameters)?;
        worker.did(Deed::Driver);
        Ok(())
    })
}
