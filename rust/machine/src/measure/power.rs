// SPDX-License-Identifier: GPL-2.0

//! The watts of each idle state.
//!
//! A sensor covers a package, and one CPU is lost in its noise. So all the CPUs of one kind are
//! held in each state in turn.

use std::time::Duration;

use anyhow::{bail, ensure, Result};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::Table;

use super::energy;
use super::hold::{hold, usable_states};
use super::wakeup::threads;
use crate::progress::Progress;
use crate::qos::Limits;
use crate::watch::GovernorWatch;
use crate::{changes, interrupt, sysfs};

pub struct Watts {
    pub driver: String,
    /// Those that were held.
    pub cpus: CpuList,
    pub domains: Vec<String>,
    pub table: Table,
    /// For each state of `table`, the domains' sum in each round. One that may not be used has none.
    pub by_state: Vec<Vec<f64>>,
}

fn choose_domains(wanted: &[String]) -> Result<Vec<String>> {
    let all: Vec<_> = energy::domains().map(str::to_owned).collect();
    if let Some(note) = energy::note().filter(|_| all.is_empty()) {
        bail!(note);
    }
    let is_package = |name: &&String| name.starts_with("package-") && !name.contains('/');
    let chosen = match wanted {
        [] if all.len() == 1 => all.clone(),
        [] => all.iter().filter(is_package).cloned().collect(),
        _ => wanted.to_vec(),
    };
    ensure!(
        !chosen.is_empty() && chosen.iter().all(|name| all.contains(name)),
        "choose the sensors that cover the CPUs with --domain, from: {}",
        all.join(", ")
    );
    Ok(chosen)
}

/// The online CPUs that have `cpu`'s states, with the same ones disabled.
fn peers(cpu: u32) -> Result<CpuList> {
    let own = sysfs::states(cpu)?;
    let is_peer = |&other: &u32| sysfs::states(other).is_ok_and(|states| states == own);
    Ok(sysfs::online_cpus()?.iter().filter(is_peer).collect())
}

/// The states that can be measured. No governor enters one that a latency limit rules out.
fn reachable_states(cpu: u32, cpus: &CpuList, table: &Table) -> Result<Vec<usize>> {
    let limits = Limits::read(cpus);
    let limit_us = cpus.iter().filter_map(|cpu| limits.of(cpu)).min();
    let usable = usable_states(cpu, &table.states)?;
    for state in usable.iter().map(|&index| &table.states[index]) {
        if let Some(us) = limit_us.filter(|&us| state.exit_latency_ns > u64::from(us) * 1000) {
            bail!(
                "a latency limit of {us} us rules out {}: lift it first",
                state.name
            );
        }
    }
    Ok(usable)
}

/// The sum of `domains` while `cpus` are in `state`.
fn watts(cpus: &CpuList, state: usize, domains: &[String], duration: Duration) -> Result<f64> {
    let held = hold(cpus, state)?;
    // A CPU that is asleep stays in the state that it chose earlier, until something wakes it.
    cpus.iter().try_for_each(threads::settle_on)?;
    interrupt::sleep(Some(duration / 10))?;
    let before = energy::read();
    interrupt::sleep(Some(duration))?;
    let mut used = energy::read().since(&before);
    interrupt::check()?;
    held.check()?;
    used.retain(|energy| domains.contains(&energy.domain));
    let counted = used.iter().filter(|energy| energy.joules > 0.0).count();
    ensure!(
        counted == domains.len(),
        "{} counted no energy: raise --duration",
        domains.join(" or ")
    );
    Ok(used.iter().map(|energy| energy.watts).sum())
}

/// Holds the CPUs of `cpu`'s kind in each state for `duration`, in each of `rounds`. With no
/// `domains`, it reads the packages or the only sensor.
pub fn measure(
    cpu: u32,
    domains: &[String],
    rounds: usize,
    duration: Duration,
    progress: &dyn Progress,
) -> Result<Watts> {
    let domains = choose_domains(domains)?;
    changes::claim()?;
    let (watch, cpus, table) = (GovernorWatch::read()?, peers(cpu)?, sysfs::table(cpu)?);
    let usable = reachable_states(cpu, &cpus, &table)?;

    progress.expect(rounds * usable.len());
    let mut by_state = vec![Vec::new(); table.states.len()];
    for index in usable.repeat(rounds) {
        let reading = watts(&cpus, index, &domains, duration);
        watch.check()?;
        by_state[index].push(reading?);
        progress.advance(1);
    }
    Ok(Watts {
        driver: sysfs::driver()?,
        cpus,
        domains,
        table,
        by_state,
    })
}
