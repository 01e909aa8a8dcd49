// SPDX-License-Identifier: GPL-2.0

//! A busy thread on the wakee's core, and how much the wakee's CPU slows it down.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{ensure, Context, Result};
use serde::Serialize;

use super::plan::Plan;
use super::threads::{self, settle_on, Cpus, Played};
use crate::measure::percent;
use crate::progress::Progress;
use crate::{interrupt, sysfs};

/// How long the thread is timed with the wakee's CPU left alone, before a run and again after it.
const ALONE: Duration = Duration::from_millis(200);

/// What one run cost the busy thread. Work is in rounds of its loop.
#[derive(Serialize)]
pub struct Sibling {
    pub cpu: u32,
    pub work_per_second: f64,
    pub alone_per_second: f64,
    pub loss_percent: f64,
    /// The share of the run in which the wakee's CPU polled.
    pub polling_percent: f64,
}

/// Checks the CPU that the user named, or finds a sibling of the wakee.
pub fn place(named: Option<u32>, cpus: Cpus) -> Result<u32> {
    let (online, wakee) = (sysfs::online_cpus()?, cpus.wakee);
    let core = sysfs::siblings(wakee);
    let shares = |cpu| core.contains(cpu);
    let siblings = online.iter().filter(|&cpu| cpu != wakee && shares(cpu));
    let sibling = siblings.min_by_key(|&cpu| cpu == cpus.waker);
    let cpu = named.or(sibling).with_context(|| {
        format!("CPU {wakee} has no SMT sibling online: turn SMT on, or choose another --wakee")
    })?;
    ensure!(
        online.contains(cpu),
        "CPU {cpu} is not online: choose from {online}"
    );
    ensure!(
        cpu != wakee,
        "the sibling load cannot run on the wakee's own CPU {cpu}"
    );
    if !shares(cpu) {
        log::warn!("CPU {cpu} is no SMT sibling of CPU {wakee}, so polling should cost it nothing");
    }
    if sysfs::siblings(cpu).contains(cpus.waker) {
        log::warn!(
            "the waker, on CPU {}, shares the busy core: by pipe, it adds to the loss",
            cpus.waker
        );
    }
    Ok(cpu)
}

/// Independent chains of integer work, in registers. They keep the core's execution units full,
/// where one chain would leave the other thread room for free.
fn round_of_work() {
    let mut chains = black_box([1u64, 2, 3, 4, 5, 6, 7, 8]);
    for _ in 0..256 {
        chains = chains.map(|chain| (chain ^ (chain >> 7)).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }
    black_box(chains);
}

/// Plays `plan` while a thread works on `cpu`.
pub fn play_beside(
    cpu: u32,
    plan: &Plan,
    cpus: Cpus,
    progress: &dyn Progress,
) -> Result<(Played, Sibling)> {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    settle_on(cpus.waker)?;
    let (rounds, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let (settled, has_settled) = mpsc::channel();
    thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        scope.spawn(|| {
            let _ = settled.send(settle_on(cpu));
            for round in (1..).take_while(|_| !stop.load(Ordering::Relaxed)) {
                round_of_work();
                rounds.store(round, Ordering::Relaxed);
            }
        });
        has_settled.recv()??;

        let mark = || (rounds.load(Ordering::Relaxed), Instant::now());
        let rate_since = |(before, start): (u64, Instant)| {
            (rounds.load(Ordering::Relaxed) - before) as f64 / start.elapsed().as_secs_f64()
        };
        let alone = || -> Result<f64> {
            let start = mark();
            interrupt::sleep(Some(ALONE))?;
            interrupt::check().map(|()| rate_since(start))
        };
        // The first is thrown away: the core's clock takes a moment to rise.
        alone()?;
        let (before, start) = (alone()?, mark());
        let played = threads::play(plan, cpus, progress)?;
        let work_per_second = rate_since(start);
        let alone_per_second = (before + alone()?) / 2.0;
        let states = sysfs::states(cpus.wakee)?.into_iter().zip(&played.counters);
        let polls = states.filter(|(state, _)| state.polling);
        let polling_us: u64 = polls.map(|(_, counters)| counters.time_us).sum();
        let sibling = Sibling {
            polling_percent: percent(polling_us * 1000, played.elapsed_ns),
            cpu,
            work_per_second,
            alone_per_second,
            loss_percent: 100.0 * (1.0 - work_per_second / alone_per_second),
        };
        Ok((played, sibling))
    })
}
