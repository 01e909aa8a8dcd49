// SPDX-License-Identifier: GPL-2.0

//! Keeping CPUs out of idle for a moment, with a spinning thread on each.

use std::ffi::{c_int, c_ulong};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{fs, hint, thread};

use anyhow::{bail, Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::sched::sched_getcpu;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{gettid, Pid};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::MAX_CPU;

/// How long the threads have to reach their CPUs.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// How often we look whether they have. They cannot wake us: that takes a lock, and one that slept
/// on it would let its CPU go idle.
const POLL_INTERVAL: Duration = Duration::from_micros(500);

/// Runs `work` while none of `cpus` can be idle. If one cannot be held, it fails and names it.
pub(crate) fn while_held<T>(cpus: &CpuList, work: impl FnOnce() -> T) -> Result<T> {
    // A thread that is throttled leaves its CPU, without knowing it.
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    if let Some(quota) = cpu_quota(&cgroups, Path::new("/sys/fs/cgroup")) {
        if quota < cpus.len() as f64 {
            bail!("CPU {cpus} cannot be held under this cgroup's quota of {quota} CPUs");
        }
    }
    let spinners = Vec::from_iter(cpus.iter().map(Spinner::new));
    // Ctrl-Z or Ctrl-C would stop the threads, while the kernel went on with the work.
    let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = thread::scope(|scope| {
        let _release = Release(&spinners);
        for spinner in &spinners {
            (thread::Builder::new().spawn_scoped(scope, || spinner.run()))
                .with_context(|| format!("cannot start a thread for CPU {}", spinner.cpu))?;
        }
        await_arrival(&spinners)?;
        // They came at the usual priority, which gets them onto a busy CPU in time too.
        for thread in spinners.iter().filter_map(Spinner::live_thread) {
            set_policy(thread, libc::SCHED_IDLE);
        }
        Ok(work())
    });
    signals.thread_set_mask()?;
    result
}

/// What a thread shares with the one that started it.
#[derive(Default)]
struct Spinner {
    cpu: u32,
    thread: OnceLock<Pid>,
    /// Set once it runs on `cpu`, or has failed to get there.
    arrival: OnceLock<nix::Result<()>>,
    is_released: AtomicBool,
}

impl Spinner {
    fn new(cpu: u32) -> Self {
        Self {
            cpu,
            ..Self::default()
        }
    }

    fn run(&self) {
        let thread = *self.thread.get_or_init(gettid);
        // With a real-time policy from `chrt`, it would keep out the thread that is to release it.
        set_policy(thread, libc::SCHED_OTHER);
        // A thread that moves itself returns from the call on its new CPU.
        let arrival = set_affinity(thread, self.cpu);
        self.arrival.get_or_init(|| arrival);
        while arrival.is_ok() && !self.is_released.load(Ordering::Acquire) {
            hint::spin_loop();
        }
    }

    /// Its thread, unless that has not started or has given up.
    fn live_thread(&self) -> Option<Pid> {
        let has_failed = self.arrival.get().is_some_and(Result::is_err);
        self.thread.get().copied().filter(|_| !has_failed)
    }
}

fn await_arrival(spinners: &[Spinner]) -> Result<()> {
    let cpus_with = |arrival: Option<&nix::Result<()>>| {
        let found = spinners.iter().filter(|one| one.arrival.get() == arrival);
        CpuList::from_iter(found.map(|one| one.cpu))
    };
    let start = Instant::now();
    while !cpus_with(None).is_empty() && start.elapsed() < TIME_LIMIT {
        thread::sleep(POLL_INTERVAL);
    }
    let late = cpus_with(None);
    if !late.is_empty() {
        bail!("CPU {late} could not be held within a second: a real-time task may be in the way");
    }
    let Some(errno) = spinners.iter().find_map(|one| one.arrival.get()?.err()) else {
        return Ok(());
    };
    let cause = match errno {
        Errno::EINVAL => "it is offline, or outside this process's cpuset",
        errno => errno.desc(),
    };
    bail!(
        "CPU {} cannot be held: {cause}",
        cpus_with(Some(&Err(errno)))
    )
}

/// Lets the threads end when it is dropped.
struct Release<'a>(&'a [Spinner]);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        for spinner in self.0 {
            // It has to run in order to end. Its own CPU may have no time for it, but ours has.
            if let Some(thread) = spinner.live_thread() {
                set_policy(thread, libc::SCHED_OTHER);
                let _ = sched_getcpu().and_then(|cpu| set_affinity(thread, cpu as u32));
            }
            spinner.is_released.store(true, Ordering::Release);
        }
    }
}

/// nix's form of this call stops at 1,024 CPUs, and a POWER10 can have 1,920.
#[allow(unsafe_code)]
fn set_affinity(thread: Pid, cpu: u32) -> nix::Result<()> {
    let mut mask = [0 as c_ulong; (MAX_CPU / c_ulong::BITS) as usize + 1];
    let word = mask.get_mut((cpu / c_ulong::BITS) as usize);
    *word.ok_or(Errno::EINVAL)? = 1 << (cpu % c_ulong::BITS);
    // SAFETY: the call only reads the mask, which has the size that it is given.
    let status = unsafe {
        libc::sched_setaffinity(thread.as_raw(), size_of_val(&mask), mask.as_ptr().cast())
    };
    Errno::result(status).map(drop)
}

/// nix has no such call. It is only for politeness, so a failure does not matter.
#[allow(unsafe_code)]
fn set_policy(thread: Pid, policy: c_int) {
    let parameters = libc::sched_param { sched_priority: 0 };
    // SAFETY: the call only reads `parameters`, which outlives it.
    unsafe { libc::sched_setscheduler(thread.as_raw(), policy, &parameters) };
}

/// How many CPUs' worth of time a process may use, given its `/proc/self/cgroup` and the place
/// where cgroups are mounted. `available_parallelism` will not do: it mixes in the affinity.
fn cpu_quota(cgroups: &str, mounts: &Path) -> Option<f64> {
    let mut quotas = Vec::new();
    for line in cgroups.lines() {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        // Version 2 names no controllers, and has both numbers in one file.
        let files: &[&str] = match controllers {
            "" => &["cpu.max"],
            _ => &["cpu.cfs_quota_us", "cpu.cfs_period_us"],
        };
        for group in Path::new(group).ancestors() {
            let read = |file| fs::read_to_string(mounts.join(controllers).join(group).join(file));
            let text = String::from_iter(files.iter().flat_map(read));
            // No limit is written as `max`, or as -1.
            let numbers = text.split_whitespace().map_while(|word| word.parse().ok());
            if let [quota_us, period_us] = Vec::<u64>::from_iter(numbers)[..] {
                quotas.push(quota_us as f64 / period_us as f64);
            }
        }
    }
    quotas.into_iter().reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_that_cannot_be_held_is_named_and_the_work_is_not_done() {
        let error = while_held(&CpuList::from_iter([MAX_CPU]), || panic!("it was done"));
        let message = error.unwrap_err().to_string();
        assert!(message.contains(&format!("CPU {MAX_CPU} ")), "{message}");
    }

    #[test]
    fn the_least_quota_on_the_way_to_the_root_counts() {
        let mounts = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("a/cpu.max", "150000 100000\n"),
            ("a/b/cpu.max", "max 100000\n"),
            ("a/b/c/cpu.max", "400000 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
            ("cpu,cpuacct/d/cpu.cfs_quota_us", "50000\n"),
            ("cpu,cpuacct/d/cpu.cfs_period_us", "100000\n"),
        ] {
            let path = mounts.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let quota = |cgroups| cpu_quota(cgroups, mounts.path());
        assert_eq!(quota("0::/a/b/c\n"), Some(1.5));
        assert_eq!(quota("3:memory:/d\n2:cpu,cpuacct:/d\n0::/\n"), Some(0.5));
        assert_eq!(quota("2:cpu,cpuacct:/\n0::/e\n"), None);
    }
}
