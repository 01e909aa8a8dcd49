// SPDX-License-Identifier: GPL-2.0

//! Loading and unloading rmenu, and switching among the governors.
//!
//! The two keep in step, so that both last the whole run. Every other cycle holds the switches
//! back, and so unloads rmenu as it governs. In the others they race with the unloading.

use crate::{
    files,
    machine::{self, MOMENT, SYSFS},
    progress::{Deed, Progress},
    worker::Worker,
};
use anyhow::{Context, Result};
use std::{fs, io, thread};

const PARAMETERS: [&str; 7] = [
    "",
    "polling_bias=1",
    "io_boost=1",
    "latency_multiplier=10",
    "latency_budget_ppm=0",
    "latency_budget_ppm=1",
    "state1_latency_us=50",
];

fn current() -> Result<String> {
    let name = fs::read_to_string(format!("{SYSFS}/cpuidle/current_governor"))?;
    Ok(name.trim_end().to_owned())
}

fn select(name: &str) -> io::Result<()> {
    fs::write(format!("{SYSFS}/cpuidle/current_governor"), name)
}

/// cpuidle is off during a switch, so without this rmenu would hardly ever run.
/// Returns whether it was seen to.
fn let_it_run(progress: &Progress) -> Result<bool> {
    for _ in 0..8 {
        thread::sleep(MOMENT);
        match files::take_sleeps(progress)? {
            None => break,
            Some(0) => {}
            Some(_) => return Ok(true),
        }
    }
    Ok(false)
}

pub fn cycle(worker: &mut Worker) -> Result<()> {
    for number in 1.. {
        machine::load("rmenu", worker.pick(&PARAMETERS))?;
        worker.did(Deed::Load);
        let running = worker.wait_until(|p| p.count(Deed::Switch) >= p.switches_due(number));
        select("rmenu").context("cannot select rmenu")?;
        let governing = let_it_run(worker.progress)? && current()? == "rmenu";
        machine::unload("rmenu")?;
        worker.did(Deed::Cycle);
        worker.progress.add(Deed::UnloadInUse, governing.into());
        if !running {
            break;
        }
    }
    Ok(())
}

/// A cycle's switches wait for its load, or fast ones would be over before rmenu is there.
fn may_switch(progress: &Progress) -> bool {
    let cycle = progress.count(Deed::Load);
    progress.count(Deed::Switch) < progress.switches_due(cycle) + cycle % 2 * 4
}

pub fn switch(worker: &mut Worker) -> Result<()> {
    while worker.wait_until(may_switch) {
        let name = worker.pick(&["rmenu", "rmenu", "rmenu", "menu", "teo", "ladder"]);
        if name == current()? {
            continue;
        }
        match select(name) {
            // It is not loaded just now.
            Err(error) if name == "rmenu" && error.kind() == io::ErrorKind::InvalidInput => {
                continue
            }
            result => result.with_context(|| format!("cannot select {name}"))?,
        }
        if name == "rmenu" {
            worker.did(Deed::SwitchToRmenu);
            let_it_run(worker.progress)?;
        }
        worker.did(Deed::Switch);
    }
    Ok(())
}
