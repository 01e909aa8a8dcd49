// SPDX-License-Identifier: GPL-2.0

//! Running the user's benchmark under each governor in turn, and comparing the runs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::iter;
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::input::MAX_LINE_BYTES;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::energy::{self, Energy};
use super::metric::{Metric, Search};
use super::spread::Spread;
use super::stat::{Report, Row, Snapshot};
use crate::interrupt::{self, Child};
use crate::selection;

pub struct Benchmark<'a> {
    pub command: &'a [OsString],
    pub cpus: Option<&'a CpuList>,
    pub metrics: &'a [Metric],
    pub governors: Vec<Setting>,
    pub repeat: u32,
}

pub struct Run {
    /// The command's own time, which leaves out that of the snapshots.
    seconds: f64,
    metrics: Vec<f64>,
    report: Report,
}

impl Benchmark<'_> {
    /// Adds to `runs` in rounds of one run for each governor, so that drift falls on all alike.
    ///
    /// Stops at the first run that fails, and gives its status.
    pub fn run(&self, runs: &mut Vec<Run>, progress: ProgressBar) -> Result<Option<ExitStatus>> {
        let total = self.governors.len() * self.repeat as usize;
        progress.set_length(total as u64);
        for governor in self.governors.iter().cycle().take(total) {
            progress.set_message(governor.to_string());
            // A file, since a pipe would wake us whenever the command prints.
            let log = tempfile::tempfile().context("cannot make a temporary file: set TMPDIR")?;
            let (status, seconds, mut report) = self.run_once(governor, &log)?;
            let figures = progress.suspend(|| self.search_and_show(log))?;
            interrupt::check()?;
            if !status.success() {
                log::warn!("the command failed under {governor} ({status})");
                return Ok(Some(status));
            }
            let metrics = iter::zip(self.metrics, figures).map(|(Metric { name, .. }, figure)| {
                figure.with_context(|| format!("--metric {name} found no number under {governor}"))
            });
            let metrics: Vec<_> = metrics.collect::<Result<_>>()?;
            for energy in &mut report.energy {
                let units = iter::zip(self.metrics, &metrics).filter(|(_, &units)| units != 0.0);
                let per_unit =
                    units.map(|(metric, units)| (metric.name.clone(), energy.joules / units));
                energy.joules_per_unit = per_unit.collect();
            }
            runs.push(Run {
                seconds,
                metrics,
                report,
            });
            progress.inc(1);
        }
        Ok(None)
    }

    fn run_once(&self, governor: &Setting, log: &File) -> Result<(ExitStatus, f64, Report)> {
        let mut command = interrupt::command(self.command, false);
        command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        let selected = selection::select(governor)?;
        let before = Snapshot::take(self.cpus)?;
        interrupt::check()?;
        let start = Instant::now();
        let status = Child::spawn(&mut command)?.wait()?;
        let seconds = start.elapsed().as_secs_f64();
        let after = Snapshot::take(self.cpus);
        selected.check()?;
        Ok((status, seconds, after?.since(Some(&before), false)))
    }

    /// Finds the metrics in a run's output, and copies it to standard error.
    fn search_and_show(&self, mut log: File) -> Result<Vec<Option<f64>>> {
        let mut searches: Vec<_> = self.metrics.iter().map(Search::new).collect();
        log.rewind()?;
        let mut log = BufReader::new(log);
        let mut line = Vec::new();
        while log
            .by_ref()
            .take(MAX_LINE_BYTES as u64)
            .read_until(b'\n', &mut line)?
            > 0
        {
            // The comparison is still worth having if nobody reads this.
            let _ = io::stderr().write_all(&line);
            for text in String::from_utf8_lossy(&line).split(['\r', '\n']) {
                searches.iter_mut().for_each(|search| search.feed(text));
            }
            line.clear();
        }
        Ok(searches.iter().map(Search::figure).collect())
    }

    /// `None` if there were no runs.
    pub fn compare<'a>(&'a self, runs: &'a [Run]) -> Option<Comparison<'a>> {
        let first = &runs.first()?.report;
        let summary = |(index, governor)| {
            let runs = runs.iter().skip(index).step_by(self.governors.len());
            Summary::new(governor, self.metrics, &runs.collect::<Vec<_>>())
        };
        let governors = self.governors.iter().enumerate().take(runs.len());
        let mut results: Vec<_> = governors.map(summary).collect();
        let (base, others) = results.split_first_mut()?;
        others.iter_mut().for_each(|other| other.compare_with(base));
        Some(Comparison {
            command: self
                .command
                .iter()
                .map(|word| word.to_string_lossy().into())
                .collect(),
            driver: &first.driver,
            cpus: &first.cpus,
            results,
            energy_note: energy::note(),
            missing: &first.conditions.missing,
            metrics: self.metrics,
        })
    }
}

/// The runs under one governor.
#[derive(Serialize)]
pub struct Summary<'a> {
    pub governor: &'a Setting,
    pub metrics: BTreeMap<&'a str, Spread>,
    pub seconds: Spread,
    pub usage: Spread,
    pub above_percent: Option<Spread>,
    pub below_percent: Option<Spread>,
    /// The share of the time in each state.
    pub residency_percent: IndexMap<&'a str, Spread>,
    /// The means, for the domains that every run measured.
    pub energy: Vec<Energy>,
    /// The same with their spreads, each under a name for a table.
    pub energy_figures: IndexMap<String, Spread>,
    pub runs: Vec<&'a Report>,
}

impl<'a> Summary<'a> {
    fn new(governor: &'a Setting, metrics: &'a [Metric], runs: &[&'a Run]) -> Self {
        let spread = |figure: &dyn Fn(&Run) -> f64| {
            Spread::new(runs.iter().map(|run| figure(run)).collect())
        };
        let metric = |(index, metric): (usize, &'a Metric)| {
            (metric.name.as_str(), spread(&|run| run.metrics[index]))
        };
        let optional = |figure: &dyn Fn(&Report) -> Option<f64>| {
            let values = runs.iter().map(|run| figure(&run.report));
            values.collect::<Option<_>>().map(Spread::new)
        };
        let mut energy_figures = IndexMap::new();
        let mean_energy = |domain: &str| {
            let mut mean = |unit: &str, figure: &dyn Fn(&Energy) -> Option<f64>| {
                let spread =
                    optional(&|report| figure(report.energy.iter().find(|e| e.domain == domain)?))?;
                let mean = spread.mean;
                energy_figures.insert(format!("{domain} {unit}"), spread);
                Some(mean)
            };
            Some(Energy {
                domain: domain.into(),
                joules: mean("J", &|energy| Some(energy.joules))?,
                watts: mean("W", &|energy| Some(energy.watts))?,
                joules_per_unit: (metrics.iter())
                    .filter_map(|Metric { name, .. }| {
                        let per_unit = |energy: &Energy| energy.joules_per_unit.get(name).copied();
                        Some((name.clone(), mean(&format!("J/{name}"), &per_unit)?))
                    })
                    .collect(),
            })
        };
        let residency = |state: &'a Row| {
            let is_same = |row: &&Row| row.name == state.name;
            let share =
                |report: &Report| report.usage.states.iter().find(is_same)?.residency_percent;
            Some((state.name.as_str(), optional(&share)?))
        };
        Self {
            residency_percent: (runs[0].report.usage.states.iter().filter_map(residency)).collect(),
            energy: energy::domains().filter_map(mean_energy).collect(),
            energy_figures,
            governor,
            metrics: metrics.iter().enumerate().map(metric).collect(),
            seconds: spread(&|run| run.seconds),
            usage: spread(&|run| run.report.usage.total.counters.usage as f64),
            above_percent: optional(&|report| report.usage.total.above_percent),
            below_percent: optional(&|report| report.usage.total.below_percent),
            runs: runs.iter().map(|run| &run.report).collect(),
        }
    }

    fn compare_with(&mut self, base: &Self) {
        self.seconds.compare_with(Some(&base.seconds));
        self.usage.compare_with(Some(&base.usage));
        for (spread, base) in [
            (&mut self.above_percent, &base.above_percent),
            (&mut self.below_percent, &base.below_percent),
        ] {
            (spread.iter_mut()).for_each(|spread| spread.compare_with(base.as_ref()));
        }
        for (name, spread) in &mut self.metrics {
            spread.compare_with(base.metrics.get(name));
        }
        for (name, spread) in &mut self.residency_percent {
            spread.compare_with(base.residency_percent.get(name));
        }
        for (name, spread) in &mut self.energy_figures {
            spread.compare_with(base.energy_figures.get(name));
        }
    }
}

#[derive(Serialize)]
pub struct Comparison<'a> {
    pub command: Vec<String>,
    pub driver: &'a str,
    pub cpus: &'a CpuList,
    pub results: Vec<Summary<'a>>,
    pub energy_note: Option<&'static str>,
    pub missing: &'a [&'static str],
    #[serde(skip)]
    pub metrics: &'a [Metric],
}
