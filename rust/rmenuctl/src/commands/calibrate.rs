// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl calibrate`: what each idle state's exit latency really is.
//!
//! The wakee is held in one state at a time, by disabling the others. A round times wake-ups from
//! the reference state, which polls, and then from each other state, and takes the differences
//! of the medians. So drift cancels within a round, and the rounds show how far to trust it.

mod findings;
mod hold;
mod power;
mod verdict;

use std::process::ExitCode;

use anyhow::Result;
use clap::value_parser;
use indicatif::ProgressBar;
use rmenu_machine::measure::statistics::{percent, Sample};
use rmenu_machine::measure::wakeup::plan::{Mode, Pattern, Plan, MAX_INTERVAL_US};
use rmenu_machine::measure::wakeup::threads::{self, CpuArgs, Cpus};
use rmenu_machine::tenure::Tenure;
use rmenu_machine::{changes, interrupt, sysfs};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::State;

use super::stamp;
use crate::present::output;
use findings::{Calibration, Finding};
use verdict::{judge, Reading, Verdict, ROUNDS};

const WARMUP: u32 = 5;

/// The least share of the entries that must go to the state being measured.
const MIN_ENTERED_PERCENT: f64 = 90.0;

const EXAMPLE: &str = "Example:
  rmenuctl calibrate --wakee 8 | grep ^options > /etc/modprobe.d/rmenu-states.conf
  rmenuctl calibrate --power -o mine.csv && rmenuctl compare --table mine.csv idle.csv";

/// Measure each idle state's real wake-up latency against polling, and print overrides for rmenu
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    cpus: CpuArgs,

    /// What wakes the CPU. A pipe adds the cost of an IPI; some CPUs wake early for a timer
    #[arg(long, default_value = "timer")]
    mode: Mode,

    /// Microseconds between wake-ups [default: twice the deepest state's residency and latency, at least 1000]
    #[arg(long, value_name = "US", value_parser = value_parser!(u32).range(1..=MAX_INTERVAL_US.into()))]
    interval: Option<u32>,

    /// Wake-ups for each state in each of the nine rounds
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..=100_000))]
    count: u32,

    #[command(flatten)]
    power: power::Args,
}

fn read_state(plan: &Plan, cpus: Cpus, state: usize, progress: &ProgressBar) -> Result<Reading> {
    let held = hold::hold(&CpuList::from_iter([cpus.wakee]), state)?;
    let played = threads::play(plan, cpus, progress)?;
    held.check()?;
    let entries = played.counters.iter().map(|counters| counters.usage).sum();
    let own_entries = played
        .counters
        .get(state)
        .map_or(0, |counters| counters.usage);
    // A busy CPU enters no state at all for most wake-ups.
    let expected = u64::max(entries, played.latencies_ns.len() as u64);
    Ok(Reading {
        entered: percent(own_entries, expected) >= MIN_ENTERED_PERCENT,
        median_ns: Sample::new(played.latencies_ns).percentile(50),
    })
}

/// Long enough for the hardware to settle in any of the states.
fn default_interval_us(states: &[State]) -> u32 {
    let states = states.iter().filter(|state| !state.is_for_suspend());
    let settled_us =
        |state: &State| state.target_residency_ns / 1000 + state.exit_latency_ns / 1000;
    let longest_us = states.map(settled_us).max().unwrap_or(0);
    (2 * longest_us).clamp(1000, MAX_INTERVAL_US.into()) as u32
}

fn calibrate(args: &Args) -> Result<Calibration> {
    let (driver, cpus) = (sysfs::driver()?, args.cpus.resolve()?);
    changes::claim()?;
    let tenure = Tenure::read()?;
    let states = sysfs::states(cpus.wakee)?;
    let usable = hold::usable_states(cpus.wakee, &states)?;
    let interval_us = args.interval.unwrap_or(default_interval_us(&states));
    let plan = Plan::from_pattern(
        args.mode,
        &Pattern::fixed(&[interval_us]),
        WARMUP,
        args.count,
    );

    let progress = output::progress(
        "wake-ups",
        Some((ROUNDS * usable.len() * plan.steps.len()) as u64),
    );
    let mut readings = vec![Vec::new(); states.len()];
    for &index in usable.iter().cycle().take(ROUNDS * usable.len()) {
        let reading = read_state(&plan, cpus, index, &progress);
        tenure.check()?;
        readings[index].push(reading?);
    }

    let reference = &states[usable[0]];
    let reference_ns = if reference.polling {
        0
    } else {
        reference.exit_latency_ns
    };
    let finding = |(index, state): (usize, &State)| {
        let rounds = readings[index]
            .iter()
            .copied()
            .zip(readings[usable[0]].iter().copied());
        let (estimate, verdict) = match rounds.collect::<Vec<_>>() {
            _ if index == usable[0] => (None, Verdict::Reference),
            rounds if rounds.is_empty() => (None, Verdict::Disabled),
            rounds => {
                let (estimate, verdict) = judge(&rounds, reference_ns, state.exit_latency_ns);
                (Some(estimate), verdict)
            }
        };
        Finding {
            state: index,
            name: state.name.clone(),
            advertised_ns: state.exit_latency_ns,
            estimate,
            verdict,
        }
    };
    let findings: Vec<_> = states.iter().enumerate().map(finding).collect();
    let corrections: Vec<_> = findings.iter().filter_map(Finding::correction).collect();
    Ok(Calibration {
        driver,
        cpus,
        mode: args.mode,
        interval_us,
        reference_polls: reference.polling,
        states: findings,
        options: (!corrections.is_empty())
            .then(|| format!("options rmenu {}", corrections.join(" "))),
    })
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    if args.power.power {
        return interrupt::guarded(|| power::run(&args.power, &args.cpus, json));
    }
    interrupt::guarded(|| stamp::report(&calibrate(&args)?, json).map(|()| ExitCode::SUCCESS))
}
