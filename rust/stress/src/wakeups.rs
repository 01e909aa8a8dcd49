// SPDX-License-Identifier: GPL-2.0

//! The wake-up load.

use crate::{machine::REMOVABLE_CPUS, progress::Deed, worker::Worker};
use anyhow::{Context, Result};
use nix::{
    sched::{sched_setaffinity, CpuSet},
    time::ClockId,
    unistd::Pid,
};
use std::{
    io::{self, Read, Write},
    thread,
    time::Duration,
};

/// Wake-ups between one move to another CPU and the next.
const BATCH: u32 = 50;

/// The CPU may be offline, and then the thread stays where it is.
fn move_to(cpu: usize) -> Result<()> {
    let mut cpus = CpuSet::new();
    cpus.set(cpu)?;
    let _ = sched_setaffinity(Pid::from_raw(0), &cpus);
    Ok(())
}

fn cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}

/// Sleeps and calls `wake`, again and again. The sleeps are multiples of what a wake-up costs,
/// so the load is the same share of a fast kernel and of a slow one.
fn keep_waking(
    worker: &mut Worker,
    cpus: &[usize],
    mut wake: impl FnMut(&mut Worker) -> Result<()>,
) -> Result<()> {
    let mut cost = Duration::from_millis(1);
    while worker.progress.is_running() {
        move_to(worker.pick(cpus))?;
        let start = cpu_time()?;
        for _ in 0..BATCH {
            thread::sleep(cost * worker.pick(&[1, 1, 2, 4, 16, 64]));
            wake(worker)?;
        }
        cost = (cpu_time()? - start) / BATCH;
    }
    Ok(())
}

pub fn by_timer(worker: &mut Worker) -> Result<()> {
    keep_waking(worker, &REMOVABLE_CPUS, |worker| {
        worker.did(Deed::TimerWakeup);
        Ok(())
    })
}

/// Each byte in the pipe names the CPU on which to wait for the next.
pub fn by_pipe(worker: &mut Worker) -> Result<()> {
    let (mut reader, mut writer) = io::pipe()?;
    let progress = worker.progress;
    thread::scope(|scope| {
        let wakee = scope.spawn(move || -> Result<()> {
            let (mut here, mut next) = ([0], [0]);
            while reader.read(&mut next)? != 0 {
                progress.add(Deed::PipeWakeup, 1);
                if next != here {
                    here = next;
                    move_to(here[0].into())?;
                }
            }
            Ok(())
        });
        let (mut sent, mut cpu) = (0, 0);
        let waker = keep_waking(worker, &[0], move |worker| {
            if sent % BATCH == 0 {
                cpu = worker.pick(&REMOVABLE_CPUS).try_into()?;
            }
            sent += 1;
            Ok(writer.write_all(&[cpu])?)
        });
        // The waker fails whenever the wakee has, so the wakee's error comes first.
        wakee.join().ok().context("the wakee panicked")?.and(waker)
    })
}
