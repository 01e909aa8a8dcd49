// SPDX-License-Identifier: GPL-2.0

//! Runs live loads in guests, unless their results are kept.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use anyhow::{anyhow, ensure, Context, Result};
use serde_json::Value;

use super::cache::Cache;
use super::outcome::Outcome;
use super::platform::Platform;
use crate::bench::results::Report;
use crate::guest::Guest;
use crate::host;

/// A boot costs about as much as this many loads.
const LOADS_FOR_A_BOOT: usize = 6;

/// `forks` can lock to the tick, so its time differs by some percent from one process to the
/// next, and it gets the mean of this many. The other loads repeat.
const FORKS_RUNS: u64 = 8;

/// RCU's thread wakes at every tick while a file is being freed. Left to itself it settles on either
/// CPU, which moves the energy by more than any governor does.
pub const PIN_RCU: &str = "taskset -p 1 $(pidof rcu_preempt rcu_sched) >/dev/null\n";

/// One load under one entry of `--governors`.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub platform: &'a Platform,
    pub load: &'a str,
    pub governor: &'a str,
}

impl Job<'_> {
    /// The tick rate and the number of CPUs. Jobs that agree in these can share a guest.
    pub fn machine(&self) -> (u32, u32) {
        (self.platform.hz, if self.load == "relay" { 4 } else { 2 })
    }

    fn runs(&self) -> u64 {
        if self.load == "forks" {
            FORKS_RUNS
        } else {
            1
        }
    }

    fn needs_module(&self) -> bool {
        self.governor.starts_with("rmenu")
    }
}

/// One run of a job.
struct Entry<'a> {
    job: Job<'a>,
    /// The shell lines that make it.
    script: String,
    /// Where its result is kept.
    file: PathBuf,
}

// How jobs are run. A doc comment would become the help of whatever takes this in.
#[derive(clap::Parser)]
pub struct Runner {
    /// More kernel arguments, such as nohz_full=1
    #[arg(long, value_name = "ARGS", default_value = "")]
    append: String,

    /// The seed of the loads' random pauses
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Measure again what has been measured from the same sources
    #[arg(long)]
    pub fresh: bool,

    /// How many guests to run at once. Each tick rate has at least one
    #[arg(long, value_name = "N", default_value_t = 2)]
    jobs: usize,
}

impl Runner {
    /// An outcome for each job, in their order.
    pub fn measure(&self, jobs: &[Job<'_>]) -> Result<Vec<Outcome>> {
        let cache = Cache::open()?;
        let entries = self.entries(&cache, jobs)?;
        let mut seen = HashSet::new();
        let is_missing = |entry: &&Entry<'_>| self.fresh || !entry.file.exists();
        let mut missing = Vec::from_iter(entries.iter().flatten().filter(is_missing));
        missing.retain(|entry| seen.insert(&entry.file));
        if !missing.is_empty() {
            self.run(&cache, missing)?;
        }
        let read = |entry: &Entry<'_>| Ok(serde_json::from_slice(&fs::read(&entry.file)?)?);
        let outcome = |(job, entries): (&Job<'_>, &Vec<Entry<'_>>)| {
            let runs = entries.iter().map(read).collect::<Result<_>>()?;
            let states = &job.platform.table.states;
            Ok(Outcome::new(job.load, job.governor, states, runs))
        };
        jobs.iter().zip(&entries).map(outcome).collect()
    }

    /// The runs of each job.
    fn entries<'a>(&self, cache: &Cache, jobs: &[Job<'a>]) -> Result<Vec<Vec<Entry<'a>>>> {
        let rates = HashSet::<_>::from_iter(jobs.iter().map(|job| job.platform.hz));
        let kernels = rates.into_iter().map(|hz| Ok((hz, kernel(hz)?)));
        let kernels = kernels.collect::<Result<HashMap<_, _>>>()?;
        let entry = |job: Job<'a>, run: u64| {
            // A governor forgets what it has learnt only when it takes over from another.
            let other = if job.governor.starts_with("menu") {
                "teo"
            } else {
                "menu"
            };
            let script = format!(
                "echo {other} >/sys/devices/system/cpu/cpuidle/current_governor\n\
                 {} --json --governors {}\n",
                self.command(job.load),
                shlex::try_quote(job.governor)?
            );
            let guest = (
                &kernels[&job.platform.hz],
                &self.append,
                job.machine(),
                PIN_RCU,
            );
            let table = job.platform.identity();
            let module = job.needs_module().then_some(cache.module);
            let file = cache.file((guest, table, module, &script, run), "json");
            Ok(Entry { job, script, file })
        };
        let runs = |job: &Job<'a>| (0..job.runs()).map(|run| entry(*job, run)).collect();
        jobs.iter().map(runs).collect()
    }

    /// The guests all start at once, so that all are built from the sources that were digested.
    fn run(&self, cache: &Cache, mut entries: Vec<&Entry<'_>>) -> Result<()> {
        eprintln!(
            "==> Running {} loads whose results are not kept",
            entries.len()
        );
        let rmenuctl = &cache.rmenuctl(self.fresh)?;
        entries.sort_by_key(|entry| entry.job.machine());
        thread::scope(|scope| {
            let start = |share| scope.spawn(move || self.boot(cache, rmenuctl, share));
            let shares = share_out(&entries, self.jobs).into_iter();
            (Vec::from_iter(shares.map(start)).into_iter())
                .try_for_each(|guest| guest.join().map_err(|_| anyhow!("a thread crashed"))?)
        })
    }

    /// The options that a run depends on.
    pub fn conditions(&self) -> (&str, u64) {
        (&self.append, self.seed)
    }

    /// A guest that can run `job`, with no module loaded.
    pub fn guest(&self, job: &Job<'_>) -> Guest {
        let (hz, cpus) = job.machine();
        Guest::bare()
            .with("--hz", hz.to_string())
            .with("--cpus", cpus.to_string())
            .with("--append", &self.append)
    }

    /// The command that runs a load, from a client on CPU 0 to a server on CPU 1.
    pub fn command(&self, load: &str) -> String {
        format!(
            "rmenuctl load {load} --waker 0 --wakee 1 --seed {}",
            self.seed
        )
    }

    /// Makes runs in one guest, and keeps each result as it comes.
    fn boot(&self, cache: &Cache, rmenuctl: &Path, entries: &[&Entry<'_>]) -> Result<()> {
        let mut script = format!("{PIN_RCU}insmod /rmenu.ko\n");
        for entries in entries.chunk_by(|a, b| a.job.platform == b.job.platform) {
            let body = String::from_iter(entries.iter().map(|entry| entry.script.as_str()));
            script += &entries[0].job.platform.script(&body);
        }
        let guest = self.guest(&entries[0].job).with("--rmenuctl", rmenuctl);
        let mut waiting = entries.iter();
        guest.each_json(&script, |report: Report<Value>| {
            let entry = waiting
                .next()
                .context("there are more results than loads")?;
            let result = report.results.first().context("a report is empty")?;
            cache.keep(&entry.file, &serde_json::to_vec(result)?)
        })?;
        ensure!(waiting.len() == 0, "{} results are missing", waiting.len());
        Ok(())
    }
}

/// Builds the guest's kernel if need be, and returns a path that names its source and options.
pub fn kernel(hz: u32) -> Result<String> {
    let hz = hz.to_string();
    host::set_up(&["check_hz", "x86_64", &hz])?;
    host::set_up(&["guest_kernel", "x86_64", "", &hz])
}

/// The entries of each guest, given them in the order of their machines.
fn share_out<'a, 'b>(entries: &'a [&'a Entry<'b>], guests: usize) -> Vec<&'a [&'a Entry<'b>]> {
    let fair = entries.len().div_ceil(guests.max(1));
    let machines = entries.chunk_by(|a, b| a.job.machine() == b.job.machine());
    let shares = |entries: &'a [&'a Entry<'b>]| {
        let guests = entries.len().div_ceil(fair);
        entries.chunks(entries.len().div_ceil(guests).max(LOADS_FOR_A_BOOT))
    };
    machines.flat_map(shares).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_has_one_machine_and_enough_to_do() {
        let [spr, mt8196] = ["spr", "mt8196@1000"].map(|table| Platform::new(table).unwrap());
        let entries =
            [(&spr, "web"), (&spr, "relay"), (&mt8196, "web")].map(|(platform, load)| Entry {
                job: Job {
                    platform,
                    load,
                    governor: "teo",
                },
                script: String::new(),
                file: PathBuf::new(),
            });
        for (counts, expected) in [
            ([5, 0, 0], vec![5]),
            ([27, 0, 0], vec![14, 13]),
            ([20, 0, 4], vec![10, 10, 4]),
            ([2, 1, 0], vec![2, 1]),
        ] {
            let entries = entries.iter().zip(counts);
            let entries = Vec::from_iter(entries.flat_map(|(entry, count)| [entry].repeat(count)));
            let shares = share_out(&entries, 2);
            assert_eq!(
                Vec::from_iter(shares.iter().map(|share| share.len())),
                expected
            );
        }
    }
}
