// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl calibrate --power`: a state table with what each state really draws.
//!
//! A sensor covers a package, and one CPU is lost in its noise. So all the CPUs of one kind are
//! held in each state in turn, and the sensor's watts are shared out among them.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure, Result};
use rmenu_machine::measure::energy;
use rmenu_machine::measure::spread::Spread;
use rmenu_machine::measure::wakeup::threads::{self, CpuArgs};
use rmenu_machine::qos::Limits;
use rmenu_machine::tenure::Tenure;
use rmenu_machine::{changes, interrupt, sysfs};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::Table;
use rmenu_trace::number;
use serde::Serialize;

use super::hold::{hold, usable_states};
use crate::commands::stamp::Stamped;
use crate::present::file::Output;
use crate::present::output;

/// The states take turns so many times, and the median counts.
const ROUNDS: usize = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Measure each state's power instead, and write a state table for `compare --table`
    #[arg(long, conflicts_with_all = ["mode", "interval", "count"])]
    pub power: bool,

    /// Seconds in each state in each of the three rounds
    #[arg(long, value_name = "S", default_value = "1", value_parser = number::seconds, requires = "power")]
    duration: Duration,

    /// The sensors to add up, as `stat` names them [default: the packages, or the only sensor]
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "power")]
    domain: Vec<String>,

    /// Write the table here [default: standard output]
    #[arg(short, long, value_name = "FILE", requires = "power")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Finding {
    state: usize,
    name: String,
    /// The domains' sum in each round.
    watts: Spread,
    /// The median, for one CPU.
    power_mw: f64,
}

#[derive(Serialize)]
struct Summary {
    driver: String,
    cpus: CpuList,
    domains: Vec<String>,
    states: Vec<Finding>,
    table: String,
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

pub fn run(args: &Args, cpus: &CpuArgs, json: bool) -> Result<ExitCode> {
    let (driver, cpu) = (sysfs::driver()?, cpus.resolve()?.wakee);
    let destination = Output::open(args.output.as_deref(), None::<PathBuf>)?;
    let domains = choose_domains(&args.domain)?;
    changes::claim()?;
    let (tenure, cpus, mut table) = (Tenure::read()?, peers(cpu)?, sysfs::table(cpu)?);
    let usable = reachable_states(cpu, &cpus, &table)?;

    let progress = output::progress("measurements", Some((ROUNDS * usable.len()) as u64));
    let mut readings = vec![Vec::new(); table.states.len()];
    for &index in usable.iter().cycle().take(ROUNDS * usable.len()) {
        let reading = watts(&cpus, index, &domains, args.duration);
        tenure.check()?;
        readings[index].push(reading?);
        progress.inc(1);
    }
    drop(progress);

    let mut states: Vec<Finding> = Vec::new();
    for (index, (state, watts)) in table.states.iter_mut().zip(readings).enumerate() {
        let mut sorted = watts.clone();
        sorted.sort_by(f64::total_cmp);
        let Some(median) = sorted.get(ROUNDS / 2) else {
            continue;
        };
        let power_uw = (median * 1e6 / cpus.len() as f64).round();
        let (name, power_mw) = (state.name.clone(), power_uw / 1000.0);
        state.power_uw = Some(power_uw as u64);
        if let Some(last) = states.last().filter(|last| last.power_mw <= power_mw) {
            log::warn!(
                "warning: {name} drew no less than {}: is the machine idle?",
                last.name
            );
        }
        states.push(Finding {
            state: index,
            name,
            watts: Spread::new(watts),
            power_mw,
        });
    }
    let method = format!(
        "# {driver}. Power is that of {}, shared out among CPU {cpus}.",
        domains.join(" and ")
    );
    let table = format!("{}\n{table}", output::printable(&method));
    if !(json && destination.is_stdout()) {
        destination.write(|out| out.write_all(table.as_bytes()))?;
    }
    if json {
        let summary = Summary {
            driver,
            cpus,
            domains,
            states,
            table,
        };
        output::json(io::stdout(), &Stamped::new(&summary))?;
    }
    Ok(ExitCode::SUCCESS)
}
