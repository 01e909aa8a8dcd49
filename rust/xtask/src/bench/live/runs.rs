// SPDX-License-Identifier: GPL-2.0

//! Runs live loads in guests, and keeps each result under a digest of all that it depends on.

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{anyhow, ensure, Result};
use rmenu_replay::model::{Conditions, Machine};
use rmenu_trace::format::{parse_hz, Table};
use serde::{Deserialize, Serialize};

use crate::bench::results::Report;
use crate::guest::Guest;
use crate::host;

/// What every result depends on, besides the kernel.
const SOURCES: &[&str] = &[
    "rust/machine/src/measure/loads",
    "rust/machine/src/measure/loads.rs",
    "rust/machine/src/measure/meter.rs",
    "scripts/selftests/test_modules/idle_testdrv.c",
    "rust/xtask/src/bench/live/runs.rs",
    "scripts/vm",
];

/// What rmenu's results also depend on.
const MODULE_SOURCES: &[&str] = &["rust/cpuidle", "rust/module", "rust/policy"];

/// A boot costs about as much as this many loads.
const LOADS_FOR_A_BOOT: usize = 6;

/// RCU's thread wakes at every tick while a file is being freed. Left to itself it settles on either
/// CPU, which moves the energy by more than any governor does.
pub const PIN_RCU: &str = "taskset -p 1 $(pidof rcu_preempt rcu_sched) >/dev/null\n";

/// The machine that a guest stands for.
#[derive(PartialEq)]
pub struct Platform {
    pub table: Table,
    pub hz: u32,
    /// The parameters of `idle_testdrv`.
    driver: String,
}

impl Platform {
    /// From `TABLE[@HZ]`, where the table is one of `samples/tables/` or a file.
    pub fn new(text: &str) -> Result<Self> {
        let (name, hz) = text.rsplit_once('@').unwrap_or((text, "250"));
        let sample = host::path(&format!("samples/tables/{name}.csv"));
        let (mut table, driver);
        if sample.exists() {
            table = Table::load(&sample.to_string_lossy())?;
            table.name = name.into();
            driver = format!("table={name}");
        } else {
            table = Table::load(name)?;
            let states = table.states.iter().map(|state| {
                let (latency, residency) = (state.exit_latency_ns, state.target_residency_ns);
                format!("{}/{}", latency / 1000, residency / 1000)
            });
            let states = Vec::from_iter(states).join(",");
            driver = format!("states={states} poll_timeout={}", table.poll_timeout.name());
        }
        let hz = parse_hz(hz).map_err(anyhow::Error::msg)?;
        Ok(Self { table, hz, driver })
    }

    pub fn label(&self) -> String {
        format!("{} at HZ {}", self.table.name, self.hz)
    }

    /// Shell lines that run `body` with this platform's states.
    pub fn script(&self, body: &str) -> String {
        format!(
            "insmod /idle_testdrv.ko {}\n{body}rmmod idle_testdrv\n",
            self.driver
        )
    }
}

/// One load under one entry of `--governors`.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub platform: &'a Platform,
    pub load: &'a str,
    pub governor: &'a str,
}

/// What `rmenuctl load --json` says of a job.
#[derive(Deserialize, Serialize)]
struct Raw {
    elapsed_ns: f64,
    busy_ns: f64,
    per_cpu: Vec<Cpu>,
}

#[derive(Deserialize, Serialize)]
struct Cpu {
    states: Vec<Counters>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Counters {
    pub usage: u64,
    pub time_us: u64,
    pub above: u64,
    pub below: u64,
}

/// A job's figures.
#[derive(Default)]
pub struct Outcome {
    pub load: String,
    pub governor: String,
    pub energy_ns: f64,
    pub elapsed_ns: f64,
    pub busy_ns: f64,
    pub above: f64,
    pub below: f64,
    /// By CPU, and then by state.
    pub counters: Vec<Vec<Counters>>,
}

impl Outcome {
    /// The energy is worked out here, so that a kept result follows the model.
    fn new(job: &Job<'_>, raw: Raw) -> Self {
        let machine = Machine::new(job.platform.table.clone(), Conditions::default());
        let mut outcome = Self {
            load: job.load.into(),
            governor: job.governor.into(),
            elapsed_ns: raw.elapsed_ns,
            busy_ns: raw.busy_ns,
            ..Self::default()
        };
        for Cpu { states } in raw.per_cpu {
            for (index, state) in states.iter().enumerate() {
                outcome.energy_ns +=
                    machine.counted_energy_ns(index, state.usage, state.time_us * 1000);
                outcome.above += state.above as f64;
                outcome.below += state.below as f64;
            }
            outcome.counters.push(states);
        }
        outcome
    }

    pub fn product(&self) -> f64 {
        self.energy_ns * self.elapsed_ns
    }

    pub fn misses(&self) -> f64 {
        self.above + self.below
    }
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
    fresh: bool,

    /// How many guests to run at once. Each tick rate has at least one
    #[arg(long, value_name = "N", default_value_t = 2)]
    jobs: usize,
}

/// A job, and the file of its result.
type Entry<'a> = (Job<'a>, PathBuf);

impl Runner {
    /// An outcome for each job, in their order.
    pub fn measure(&self, jobs: &[Job<'_>]) -> Result<Vec<Outcome>> {
        let entries = self.entries(jobs)?;
        let mut missing = Vec::from_iter(
            entries
                .iter()
                .filter(|entry| self.fresh || !entry.1.exists()),
        );
        let mut seen = HashSet::new();
        missing.retain(|entry| seen.insert(&entry.1));
        missing.sort_by_key(|entry| entry.0.platform.hz);
        eprintln!(
            "==> Running {} of {} loads; the rest are kept results",
            missing.len(),
            jobs.len()
        );
        // The guests all start at once, so that all are built from the sources that were digested.
        thread::scope(|scope| {
            let shares = share_out(&missing, self.jobs).into_iter();
            let guests = Vec::from_iter(shares.map(|share| scope.spawn(move || self.boot(share))));
            (guests.into_iter())
                .try_for_each(|guest| guest.join().map_err(|_| anyhow!("a thread crashed"))?)
        })?;
        let read = |(job, file): &Entry<'_>| {
            Ok(Outcome::new(job, serde_json::from_slice(&fs::read(file)?)?))
        };
        entries.iter().map(read).collect()
    }

    fn entries<'a>(&self, jobs: &[Job<'a>]) -> Result<Vec<Entry<'a>>> {
        let directory = PathBuf::from(host::set_up(&["checkout_cache"])?).with_file_name("live");
        fs::create_dir_all(&directory)?;
        let [common, module] = [digest(SOURCES)?, digest(MODULE_SOURCES)?];
        let mut entries = Vec::new();
        for jobs in jobs.chunk_by(|a, b| a.platform.hz == b.platform.hz) {
            let hz = jobs[0].platform.hz.to_string();
            host::set_up(&["check_hz", "x86_64", &hz])?;
            let kernel = host::set_up(&["guest_kernel", "x86_64", "", &hz])?;
            for job in jobs {
                let mut key = DefaultHasher::new();
                (
                    &kernel,
                    common,
                    &self.append,
                    self.seed,
                    job.load,
                    job.governor,
                )
                    .hash(&mut key);
                format!("{:?}", job.platform.table).hash(&mut key);
                job.governor
                    .starts_with("rmenu")
                    .then_some(module)
                    .hash(&mut key);
                entries.push((*job, directory.join(format!("{:016x}.json", key.finish()))));
            }
        }
        Ok(entries)
    }

    /// A guest for `platform`, with rmenu not yet loaded.
    pub fn guest(&self, platform: &Platform) -> Guest {
        Guest::x86()
            .with("--hz", platform.hz.to_string())
            .with("--append", &self.append)
    }

    /// The command that runs a load, from a client on CPU 0 to a server on CPU 1.
    pub fn command(&self, load: &str) -> String {
        format!(
            "rmenuctl load {load} --waker 0 --wakee 1 --seed {}",
            self.seed
        )
    }

    /// Does jobs of one tick rate in one guest.
    fn boot(&self, entries: &[&Entry<'_>]) -> Result<()> {
        let mut script = format!("{PIN_RCU}insmod /rmenu.ko\n");
        for entries in entries.chunk_by(|a, b| a.0.platform == b.0.platform) {
            let mut body = String::new();
            for (job, _) in entries {
                // A governor forgets what it has learnt only when it takes over from another.
                let other = if job.governor.starts_with("menu") {
                    "teo"
                } else {
                    "menu"
                };
                body +=
                    &format!("echo {other} >/sys/devices/system/cpu/cpuidle/current_governor\n");
                let governor = shlex::try_quote(job.governor)?;
                body += &format!("{} --json --governors {governor}\n", self.command(job.load));
            }
            script += &entries[0].0.platform.script(&body);
        }
        let reports = self
            .guest(entries[0].0.platform)
            .json::<Report<Raw>>(&script)?;
        let results = Vec::from_iter(reports.iter().flat_map(|report| &report.results));
        ensure!(
            results.len() == entries.len(),
            "{} results for {} loads",
            results.len(),
            entries.len()
        );
        let keep =
            |((_, file), raw): (&&Entry<'_>, _)| Ok(fs::write(file, serde_json::to_vec(raw)?)?);
        entries.iter().zip(results).try_for_each(keep)
    }
}

/// Of the contents of files and directories in the checkout.
fn digest(paths: &[&str]) -> Result<u64> {
    fn add(path: &Path, digest: &mut DefaultHasher) -> Result<()> {
        if path.is_dir() {
            host::shell()?
                .read_dir(path)?
                .iter()
                .try_for_each(|path| add(path, digest))
        } else {
            fs::read(path)?.hash(digest);
            Ok(())
        }
    }
    let mut digest = DefaultHasher::new();
    paths
        .iter()
        .try_for_each(|path| add(&host::path(path), &mut digest))?;
    Ok(digest.finish())
}

/// The entries of each guest, given them in the order of their tick rates.
fn share_out<'a, 'b>(entries: &'a [&'a Entry<'b>], guests: usize) -> Vec<&'a [&'a Entry<'b>]> {
    let fair = entries.len().div_ceil(guests.max(1));
    let rates = entries.chunk_by(|a, b| a.0.platform.hz == b.0.platform.hz);
    let shares = |entries: &'a [&'a Entry<'b>]| {
        let guests = entries.len().div_ceil(fair);
        entries.chunks(entries.len().div_ceil(guests).max(LOADS_FOR_A_BOOT))
    };
    rates.flat_map(shares).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_has_one_tick_rate_and_enough_to_do() {
        let platforms = ["spr", "mt8196@1000"].map(|table| Platform::new(table).unwrap());
        let entries = platforms.each_ref().map(|platform| {
            let (load, governor) = ("web", "teo");
            (
                Job {
                    platform,
                    load,
                    governor,
                },
                PathBuf::new(),
            )
        });
        for (counts, expected) in [
            ([5, 0], vec![5]),
            ([27, 0], vec![14, 13]),
            ([20, 4], vec![10, 10, 4]),
        ] {
            let entries = [
                [&entries[0]].repeat(counts[0]),
                [&entries[1]].repeat(counts[1]),
            ]
            .concat();
            assert_eq!(
                Vec::from_iter(share_out(&entries, 2).iter().map(|share| share.len())),
                expected
            );
        }
    }
}
