// SPDX-License-Identifier: GPL-2.0

//! The two threads that play a plan. The main thread is the waker.
//!
//! Both follow the same timetable, so the wakee never has to signal the waker. Whichever
//! falls behind shifts the rest of the timetable, and wake-ups never pile up in the pipe.
//! The waker sleeps rather than spins: under emulation a spinning CPU starves the other.

use std::cell::Cell;
use std::hint::spin_loop;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{anyhow, ensure, Context, Result};
use nix::errno::Errno;
use nix::poll::{ppoll, PollFd, PollFlags};
use nix::sched::{sched_setaffinity, CpuSet};
use nix::sys::prctl::set_timerslack;
use nix::sys::time::TimeSpec;
use nix::time::{clock_nanosleep, ClockId, ClockNanosleepFlags};
use nix::unistd::Pid;
use rmenu_trace::cpulist::CpuList;
use serde::Serialize;

use super::plan::{Plan, Step};
use crate::interrupt;
use crate::measure::energy::{self, Energy};
use crate::progress::Progress;
use crate::sysfs::{self, Counters};

/// How often progress is drawn during a run. Drawing disturbs the CPUs, so it is rare.
const PROGRESS_PERIOD: Duration = Duration::from_secs(2);

/// The least that the waker sleeps while it waits for a wakee that is behind.
const RETRY_NS: u64 = 10_000;

/// A wake-up is late if its delay would take more than one part in this many off the next interval.
const LATE_DIVISOR: u64 = 5;

#[derive(Clone, Copy, Serialize)]
pub struct Cpus {
    pub waker: u32,
    pub wakee: u32,
}

impl Cpus {
    /// The defaults are on different cores if there are two: a thread that runs keeps its whole
    /// core awake.
    fn choose(
        waker: Option<u32>,
        wakee: Option<u32>,
        online: &CpuList,
        siblings: impl Fn(u32) -> CpuList,
    ) -> Self {
        let apart_from = |taken: Option<u32>| {
            let core = taken.map(&siblings).unwrap_or_default();
            let nearness = |&cpu: &u32| (Some(cpu) == taken, core.contains(cpu));
            online.iter().min_by_key(nearness).unwrap_or(0)
        };
        let waker = waker.unwrap_or_else(|| apart_from(wakee));
        let wakee = wakee.unwrap_or_else(|| apart_from(Some(waker)));
        Self { waker, wakee }
    }

    /// Fills in the defaults, and checks the result.
    pub fn resolve(waker: Option<u32>, wakee: Option<u32>) -> Result<Self> {
        let online = sysfs::online_cpus()?;
        let Self { waker, wakee } = Self::choose(waker, wakee, &online, sysfs::siblings);
        for cpu in [waker, wakee] {
            ensure!(
                online.contains(cpu),
                "CPU {cpu} is not online: choose from {online}"
            );
        }
        ensure!(
            sysfs::state_count(wakee) > 0,
            "CPU {wakee} has no idle states"
        );
        if waker != wakee && sysfs::siblings(waker).contains(wakee) {
            log::warn!(
                "warning: CPUs {waker} and {wakee} share a core, which the waker keeps awake"
            );
        }
        Ok(Self { waker, wakee })
    }
}

/// What the wakee saw after the warm-up.
pub struct Played {
    /// From each write to the pipe, or expiry of the timer, until the wakee ran.
    pub latencies_ns: Vec<u64>,
    pub late: usize,
    pub elapsed_ns: u64,
    /// The rise of its CPU's counters, by state.
    pub counters: Vec<Counters>,
    pub energy: Vec<Energy>,
}

/// What the threads share.
#[derive(Default)]
struct Timetable {
    /// The time on the clock at the plan's time 0. It only grows, and the waker moves it only
    /// while the wakee waits for the pipe.
    origin_ns: AtomicU64,
    /// How many sleeps the wakee has begun.
    begun: AtomicUsize,
}

/// Plays `plan` once. After an error or a signal the wakee is left to end with the process.
pub fn play(plan: &Plan, cpus: Cpus, progress: &dyn Progress) -> Result<Played> {
    ensure!(
        cpus.waker != cpus.wakee || !plan.steps.iter().any(Step::needs_waker),
        "the waker and the wakee need a CPU each, but both are on CPU {}",
        cpus.wakee
    );
    settle_on(cpus.waker)?;
    // The sensors' thread must start from here, to stay off the wakee's CPU.
    energy::read();
    let timetable = Arc::new(Timetable::default());
    let (reader, writer) = io::pipe()?;
    let (finished, running) = io::pipe()?;
    let wakee = Wakee {
        cpu: cpus.wakee,
        pipe: reader,
        timetable: Arc::clone(&timetable),
    };
    let (steps, warmup) = (Arc::clone(&plan.steps), plan.warmup);
    let wakee = thread::Builder::new().name("wakee".into()).spawn(move || {
        let _running = running;
        wakee.run(&steps, warmup)
    })?;

    let shown = Cell::new(0);
    let show = || {
        let begun = timetable.begun.load(Ordering::Relaxed);
        progress.advance(begun - shown.replace(begun));
    };
    wake(
        &plan.steps,
        &timetable,
        &writer,
        || wakee.is_finished(),
        show,
    )?;
    while !interrupt::wait_readable(&[finished.as_fd()], Some(PROGRESS_PERIOD))? {
        interrupt::check()?;
        show();
    }
    show();
    wakee.join().map_err(|_| anyhow!("the wakee crashed"))?
}

/// The waker's side.
fn wake(
    steps: &[Step],
    timetable: &Timetable,
    mut pipe: &PipeWriter,
    wakee_has_ended: impl Fn() -> bool,
    show_progress: impl Fn(),
) -> Result<()> {
    let period_ns = PROGRESS_PERIOD.as_nanos() as u64;
    let mut show_ns = now_ns()? + period_ns;
    for (index, step) in steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.needs_waker())
    {
        let (sent_ns, delay_ns) = loop {
            interrupt::check()?;
            let is_asleep = timetable.begun.load(Ordering::Acquire) > index;
            let due_ns = timetable.origin_ns.load(Ordering::Relaxed) + step.end_ns;
            let now_ns = now_ns()?;
            if now_ns >= due_ns && is_asleep {
                break (now_ns, now_ns - due_ns);
            } else if wakee_has_ended() {
                return Ok(());
            } else if now_ns >= show_ns {
                show_progress();
                show_ns = now_ns + period_ns;
            }
            // A wakee that is behind starts this sleep afresh, so a wait of its length is safe.
            let retry_ns = now_ns + (step.end_ns - step.start_ns).max(RETRY_NS);
            sleep_until(show_ns.min(if now_ns < due_ns { due_ns } else { retry_ns }))?;
        };
        let is_late = |next: &Step| delay_ns > (next.end_ns - step.end_ns) / LATE_DIVISOR;
        if steps.get(index + 1).is_some_and(is_late) {
            timetable.origin_ns.fetch_add(delay_ns, Ordering::Relaxed);
        }
        if pipe.write_all(&sent_ns.to_ne_bytes()).is_err() {
            // The wakee has failed, and its error says why.
            break;
        }
    }
    Ok(())
}

struct Wakee {
    cpu: u32,
    pipe: PipeReader,
    timetable: Arc<Timetable>,
}

impl Wakee {
    /// The wakee reads its CPU's counters itself: they stand still while it runs.
    fn run(&self, steps: &[Step], warmup: usize) -> Result<Played> {
        settle_on(self.cpu)?;
        let states = sysfs::state_count(self.cpu);
        // Not zeroes, so that the pages are faulted in now.
        let mut latencies_ns = vec![u64::MAX; steps.len()];
        self.follow(&steps[..warmup], 0, &mut latencies_ns)?;
        let energy_before = energy::read();
        let before = sysfs::counters(self.cpu, states)?;
        let start_ns = now_ns()?;
        let late = self.follow(steps, warmup, &mut latencies_ns)?;
        let elapsed_ns = now_ns()? - start_ns;
        let after = sysfs::counters(self.cpu, states)?;
        let energy = energy::read().since(&energy_before);
        latencies_ns.drain(..warmup);
        Ok(Played {
            energy,
            latencies_ns,
            late,
            elapsed_ns,
            counters: after.iter().zip(before).map(|(a, b)| a.since(b)).collect(),
        })
    }

    /// Takes the steps from `first` on, starting now. Returns how many were late.
    fn follow(&self, steps: &[Step], first: usize, latencies_ns: &mut [u64]) -> Result<usize> {
        let (mut origin_ns, mut late) = (0, 0);
        for (index, step) in steps.iter().enumerate().skip(first) {
            let planned_ns = origin_ns;
            origin_ns = self.timetable.origin_ns.load(Ordering::Relaxed);
            let now_ns = spin_until(origin_ns + step.start_ns)?;
            if index == first || now_ns >= origin_ns + step.end_ns {
                origin_ns = now_ns - step.start_ns;
                self.timetable.origin_ns.store(origin_ns, Ordering::Relaxed);
            }
            late += usize::from(index != first && origin_ns != planned_ns);
            self.timetable.begun.store(index + 1, Ordering::Release);
            latencies_ns[index] = self.sleep(step, origin_ns, now_ns)?;
        }
        Ok(late)
    }

    /// Returns the latency of the wake-up.
    fn sleep(&self, step: &Step, origin_ns: u64, start_ns: u64) -> Result<u64> {
        let woken_ns = if step.needs_waker() {
            if let Some(timer_ns) = step.timer_ns {
                let timeout = timespec((origin_ns + timer_ns).saturating_sub(start_ns));
                let mut pipe = [PollFd::new(self.pipe.as_fd(), PollFlags::POLLIN)];
                was_not_interrupted(ppoll(&mut pipe, Some(timeout), None))?;
            }
            let mut sent_ns = [0; 8];
            (&self.pipe).read_exact(&mut sent_ns)?;
            u64::from_ne_bytes(sent_ns)
        } else {
            while !sleep_until(origin_ns + step.end_ns)? {}
            origin_ns + step.end_ns
        };
        Ok(now_ns()?.saturating_sub(woken_ns))
    }
}

/// Pins this thread to `cpu`, and makes its timers exact.
pub fn settle_on(cpu: u32) -> Result<()> {
    let mut set = CpuSet::new();
    (set.set(cpu as usize).ok()).with_context(|| {
        format!(
            "cannot run on CPU {cpu}: choose one under {}",
            CpuSet::count()
        )
    })?;
    sched_setaffinity(Pid::from_raw(0), &set)
        .with_context(|| format!("cannot run on CPU {cpu}, which may be outside our cpuset"))?;
    set_timerslack(1).context("cannot set the timer slack")
}

fn timespec(ns: u64) -> TimeSpec {
    Duration::from_nanos(ns).into()
}

fn now_ns() -> Result<u64> {
    Ok(Duration::from(ClockId::CLOCK_MONOTONIC.now()?).as_nanos() as u64)
}

/// Returns the time at which it stopped.
fn spin_until(ns: u64) -> Result<u64> {
    loop {
        match now_ns()? {
            now_ns if now_ns >= ns => return Ok(now_ns),
            _ => spin_loop(),
        }
    }
}

/// Returns `false` if a signal cut the sleep short.
fn sleep_until(ns: u64) -> Result<bool> {
    let absolute = ClockNanosleepFlags::TIMER_ABSTIME;
    was_not_interrupted(clock_nanosleep(
        ClockId::CLOCK_MONOTONIC,
        absolute,
        &timespec(ns),
    ))
}

fn was_not_interrupted<T>(result: nix::Result<T>) -> Result<bool> {
    match result {
        Ok(_) => Ok(true),
        Err(Errno::EINTR) => Ok(false),
        Err(errno) => Err(errno).context("cannot sleep"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_cpus_are_on_different_cores() {
        let choose = |online: &str, waker, wakee| {
            let smt8 = |cpu: u32| (cpu / 8 * 8..cpu / 8 * 8 + 8).collect();
            let cpus = Cpus::choose(waker, wakee, &online.parse().unwrap(), smt8);
            (cpus.waker, cpus.wakee)
        };
        assert_eq!(choose("0-15", None, None), (0, 8));
        assert_eq!(choose("0-15", None, Some(3)), (8, 3));
        assert_eq!(choose("0-15", Some(9), None), (9, 0));
        assert_eq!(choose("0-7", None, None), (0, 1));
        assert_eq!(choose("4", None, None), (4, 4));
    }
}
