// SPDX-License-Identifier: GPL-2.0

//! Runs every stressor of the torture test at once. scripts/torture/stress.sh does the judging.
//!
//! They are threads of one process because a fork or a change of address space is so dear under
//! emulation that the CPUs would hardly ever be idle, and the governor hardly ever run.

mod files;
mod governors;
mod machine;
mod platform;
mod progress;
mod wakeups;
mod worker;

use anyhow::{ensure, Context, Result};
use clap::{value_parser, Parser};
use progress::{Deed, Progress};
use rand::{rngs::SmallRng, SeedableRng};
use std::{
    thread,
    time::{Duration, Instant},
};
use worker::Worker;

/// Prints a row for each thing that it does: how often, the least that will do, and what it is.
///
/// For the guests of `make torture` only: it loads modules, takes CPUs offline, and leaves idle
/// states disabled.
#[derive(Parser)]
struct Args {
    /// Cycles of load, select and unload
    #[arg(value_parser = value_parser!(u32).range(1..))]
    cycles: u32,
    /// Switches of governor, beside those of the cycles
    switches: u32,
}

type Stressor = fn(&mut Worker) -> Result<()>;

const STRESSORS: [Stressor; 10] = [
    governors::cycle,
    governors::switch,
    wakeups::by_timer,
    wakeups::by_pipe,
    platform::hotplug,
    platform::toggle_states,
    platform::limit_latency,
    files::read_tables,
    files::write_controls,
    files::hold_open,
];

/// How long the other stressors get to catch up, once the cycles and the switches are done.
const OVERTIME: Duration = Duration::from_secs(120);

fn main() -> Result<()> {
    let args = Args::parse();
    // Nothing is touched on a machine that cannot do this much.
    machine::load("rmenu", "").context("this is no guest of scripts/vm")?;
    machine::unload("rmenu")?;

    let swaps_drivers = machine::has_test_driver();
    let mut stressors = STRESSORS.to_vec();
    if swaps_drivers {
        stressors.push(platform::swap_drivers);
    }

    let progress = &Progress::new(args.cycles, args.switches, swaps_drivers);
    let errors: Vec<_> = thread::scope(|scope| {
        // Each has a sequence of its own, the same in every run.
        let threads: Vec<_> = (0..)
            .zip(stressors)
            .map(|(seed, stressor)| {
                let mut worker = Worker::new(progress, SmallRng::seed_from_u64(seed));
                scope.spawn(move || stressor(&mut worker))
            })
            .collect();
        // A stressor ends early only when it has failed.
        watch(progress, || threads.iter().any(|t| t.is_finished()));
        progress.stop();
        let outcomes = threads
            .into_iter()
            .map(|thread| thread.join().ok().context("a stressor panicked")?);
        outcomes.filter_map(Result::err).collect()
    });

    for (deed, least) in progress.goals() {
        println!("{} {least} {}", progress.count(deed), deed.description());
    }
    // One wrong answer may upset other stressors, and any of the errors may be the first.
    errors.iter().for_each(|error| eprintln!("# {error:#}"));
    ensure!(errors.is_empty(), "{} stressors failed", errors.len());
    Ok(())
}

/// Reports every minute, and returns when there is nothing more to wait for.
fn watch(progress: &Progress, has_failed: impl Fn() -> bool) {
    let mut reported = Instant::now();
    let mut overtime = None;
    while !has_failed() && !progress.goals().all(|(deed, _)| progress.is_met(deed)) {
        thread::sleep(Duration::from_millis(500));
        if progress.is_met(Deed::Cycle)
            && progress.is_met(Deed::Switch)
            && overtime.get_or_insert_with(Instant::now).elapsed() > OVERTIME
        {
            return;
        }
        if reported.elapsed().as_secs() >= 60 {
            reported = Instant::now();
            let [cycles, switches] = [Deed::Cycle, Deed::Switch].map(|deed| progress.count(deed));
            eprintln!("# {cycles} cycles, {switches} switches");
        }
    }
}
