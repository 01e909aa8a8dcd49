// SPDX-License-Identifier: GPL-2.0

//! `report --suite`: every case under every governor, in rounds.

mod case;
mod work;

use std::path::Path;

use anyhow::{ensure, Context, Error, Result};
use nix::sched::{sched_getaffinity, CpuSet};
use nix::unistd::Pid;
use rmenu_trace::setting::Setting;

use super::energy::{self, Energy};
use super::loads::player;
use super::meter::{self, Metered};
use super::wakeup::threads::Cpus;
use crate::progress::Progress;
use crate::{debugfs, sysfs};
pub use case::Case;
use work::Disk;

/// Every run has the same random numbers, so that runs differ by the governor and noise alone.
const SEED: u64 = 1;

pub struct Run {
    pub metered: Metered,
    /// Of the whole machine.
    pub energy: Vec<Energy>,
}

/// One case's runs under one governor.
pub struct Series {
    pub governor: Setting,
    pub runs: Vec<Run>,
}

/// One case's runs under every governor.
pub struct CaseRuns {
    pub load: Case,
    /// Why it could not run here.
    pub skipped: Option<&'static str>,
    pub results: Vec<Series>,
}

pub struct Suite {
    pub repeat: u32,
    /// Fewer than `repeat` if it was cut short.
    pub rounds_done: u32,
    pub loads: Vec<CaseRuns>,
}

/// Every governor that the kernel has, and rmenu with the polling bias if it is loaded.
pub fn all_governors() -> Result<Vec<Setting>> {
    let mut names = sysfs::available_governors()?;
    // Changes are against the first.
    names.sort_by_key(|name| (name != "menu", name != "teo"));
    if debugfs::tunable_file("polling_bias").is_ok() {
        names.push("rmenu:polling_bias=1".into());
    }
    names
        .iter()
        .map(|name| name.parse().map_err(Error::msg))
        .collect()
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
                _ => player::play(&scripts, &pair, self.scratch).map(drop),
            }?;
            energy = energy::read().since(&before);
            Ok(())
        })?;
        Ok(Run { metered, energy })
    }
}

impl Suite {
    pub fn new(cases: &[Case], governors: &[Setting], repeat: u32) -> Self {
        let series = |governor: &Setting| Series {
            governor: governor.clone(),
            runs: Vec::new(),
        };
        let case_runs = |&load| CaseRuns {
            load,
            skipped: None,
            results: governors.iter().map(series).collect(),
        };
        Self {
            repeat,
            rounds_done: 0,
            loads: cases.iter().map(case_runs).collect(),
        }
    }

    pub fn has_runs(&self) -> bool {
        let mut results = self.loads.iter().flat_map(|one| &one.results);
        results.any(|series| !series.runs.is_empty())
    }

    /// Runs it, with the file of [`Case::Reads`] in `directory`. After an error, it has the runs before.
    pub fn run(&mut self, cpus: Cpus, directory: &Path, progress: &dyn Progress) -> Result<()> {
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
        progress.expect(in_a_round * self.repeat as usize);
        (0..self.repeat).try_for_each(|_| self.round(&site, progress))
    }

    fn round(&mut self, site: &Site<'_>, progress: &dyn Progress) -> Result<()> {
        for CaseRuns { load, results, .. } in &mut self.loads {
            // Each round starts with the next governor, so that none always follows the same load.
            let count = results.len();
            for turn in 0..count {
                let series = &mut results[(turn + self.rounds_done as usize) % count];
                progress.begin(format!("{load}, {}", series.governor));
                series.runs.push(site.run(*load, &series.governor)?);
                progress.advance(1);
            }
        }
        self.rounds_done += 1;
        Ok(())
    }
}
