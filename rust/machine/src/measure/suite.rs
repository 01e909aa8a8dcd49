// SPDX-License-Identifier: GPL-2.0

//! `report --suite`: every case under every governor, in rounds.

mod case;
mod work;

use std::path::Path;

use anyhow::{ensure, Context, Result};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use nix::sched::{sched_getaffinity, CpuSet};
use nix::unistd::Pid;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::energy::{self, Energy};
use super::loads::player;
use super::meter::{self, Metered};
use super::spread::Spread;
use super::statistics::percent;
use super::wakeup::threads::Cpus;
use crate::sysfs;
pub use case::Case;
use work::Disk;

/// Every run has the same random numbers, so that runs differ by the governor and noise alone.
const SEED: u64 = 1;

#[derive(Serialize)]
struct Run {
    #[serde(flatten)]
    metered: Metered,
    /// Of the whole machine.
    energy: Vec<Energy>,
}

/// One case's runs under one governor.
#[derive(Serialize)]
pub struct Summary {
    pub governor: Setting,
    /// Those that every run has, under the names of [`Run::figures`].
    pub figures: IndexMap<String, Spread>,
    runs: Vec<Run>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub load: Case,
    /// Why it could not run here.
    pub skipped: Option<&'static str>,
    pub results: Vec<Summary>,
}

#[derive(Serialize)]
pub struct Suite {
    pub repeat: u32,
    /// Fewer than `repeat` if it was cut short.
    pub rounds_done: u32,
    pub loads: Vec<Comparison>,
}

impl Run {
    fn figures(&self) -> IndexMap<String, f64> {
        let Metered { total, .. } = self.metered;
        let misses = total
            .above
            .zip(total.below)
            .map(|(a, b)| percent(a + b, total.usage));
        let watts =
            (self.energy.iter()).map(|energy| (format!("{} W", energy.domain), energy.watts));
        let joules = (self.energy.iter()).map(|e| (format!("{} J", e.domain), e.joules));
        let others = [
            ("seconds", Some(self.metered.elapsed_ns as f64 / 1e9)),
            ("misses_percent", misses),
            ("model_energy_ms", Some(self.metered.energy_ns / 1e6)),
            ("busy_ms", Some(self.metered.busy_ns as f64 / 1e6)),
        ];
        let others = others
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)));
        watts.chain(joules).chain(others).collect()
    }
}

impl Comparison {
    fn summarise(&mut self) {
        for summary in &mut self.results {
            let runs: Vec<_> = summary.runs.iter().map(Run::figures).collect();
            for name in runs.iter().take(1).flat_map(IndexMap::keys) {
                let values = runs.iter().map(|run| run.get(name).copied());
                let spread = values.collect::<Option<_>>().map(Spread::new);
                summary
                    .figures
                    .extend(spread.map(|spread| (name.clone(), spread)));
            }
        }
        if let [first, others @ ..] = &mut self.results[..] {
            for (name, spread) in others.iter_mut().flat_map(|other| &mut other.figures) {
                spread.compare_with(first.figures.get(name));
            }
        }
    }
}

/// Where the cases run.
struct Site<'a> {
    cpus: Cpus,
    /// Every CPU that has idle states, and that we may run on.
    all: Vec<u32>,
    scratch: &'a Path,
    disk: Option<Disk>,
}

impl Site<'_> {
    fn run(&self, case: Case, governor: &Setting) -> Result<Run> {
        let scripts = match case {
            Case::Load(load) => load.scripts(SEED),
            Case::PingPong(wait_us) => Case::ping_pong(wait_us),
            _ => Vec::new(),
        };
        let pair = [self.cpus.waker, self.cpus.wakee];
        let watched = match scripts.is_empty() {
            true => &self.all[..],
            false => &pair,
        };
        let mut energy = Vec::new();
        let metered = meter::measure(governor, watched, || {
            let before = energy::read();
            match (case, &self.disk) {
                (Case::Threads, _) => work::periodic_threads(),
                (Case::Messages, _) => work::messages(),
                (Case::Reads, Some(disk)) => disk.read(),
                _ => player::play(&scripts, self.cpus, self.scratch),
            }?;
            energy = energy::read().since(&before);
            Ok(())
        })?;
        Ok(Run { metered, energy })
    }
}

impl Suite {
    pub fn new(cases: &[Case], governors: &[Setting], repeat: u32) -> Self {
        let summary = |governor: &Setting| Summary {
            governor: governor.clone(),
            figures: IndexMap::new(),
            runs: Vec::new(),
        };
        let comparison = |&load| Comparison {
            load,
            skipped: None,
            results: governors.iter().map(summary).collect(),
        };
        Self {
            repeat,
            rounds_done: 0,
            loads: cases.iter().map(comparison).collect(),
        }
    }

    pub fn has_runs(&self) -> bool {
        let mut results = self.loads.iter().flat_map(|one| &one.results);
        results.any(|summary| !summary.runs.is_empty())
    }

    /// Runs it, with the file of [`Case::Reads`] in `directory`. After an error, it has the runs before.
    pub fn run(&mut self, cpus: Cpus, directory: &Path, progress: &ProgressBar) -> Result<()> {
        ensure!(
            cpus.waker != cpus.wakee,
            "the waker and the wakee need a CPU each"
        );
        let scratch = tempfile::tempdir().context("cannot make a temporary folder: set TMPDIR")?;
        let allowed = sched_getaffinity(Pid::from_raw(0)).ok();
        let is_ours = |&cpu: &u32| {
            let is_allowed = allowed.is_none_or(|set| set.is_set(cpu as usize) == Ok(true));
            is_allowed && (cpu as usize) < CpuSet::count() && sysfs::state_count(cpu) > 0
        };
        let mut site = Site {
            cpus,
            all: sysfs::online_cpus()?.iter().filter(is_ours).collect(),
            scratch: scratch.path(),
            disk: None,
        };
        for reads in self.loads.iter_mut().filter(|one| one.load == Case::Reads) {
            match Disk::create(directory) {
                Ok(disk) => site.disk = Some(disk),
                Err(error) => {
                    log::warn!(
                        "leaving out reads, as {} will not do: {error:#}",
                        directory.display()
                    );
                    reads.skipped = Some("it needs a --directory on a disk");
                    reads.results.clear();
                }
            }
        }
        let in_a_round: usize = self.loads.iter().map(|one| one.results.len()).sum();
        progress.set_length(in_a_round as u64 * u64::from(self.repeat));
        let finished = (0..self.repeat).try_for_each(|_| self.round(&site, progress));
        self.loads.iter_mut().for_each(Comparison::summarise);
        finished
    }

    fn round(&mut self, site: &Site<'_>, progress: &ProgressBar) -> Result<()> {
        for Comparison { load, results, .. } in &mut self.loads {
            // Each round starts with the next governor, so that none always follows the same load.
            let count = results.len();
            for turn in 0..count {
                let summary = &mut results[(turn + self.rounds_done as usize) % count];
                progress.set_message(format!("{load}, {}", summary.governor));
                summary.runs.push(site.run(*load, &summary.governor)?);
                progress.inc(1);
            }
        }
        self.rounds_done += 1;
        Ok(())
    }
}
