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
use rmenu_replay::input::MAX_LINE_BYTES;
use serde::Serialize;

use super::energy::{self, Energy};
use super::metric::{Metric, Search};
use super::stat::{Report, Snapshot};
use super::statistics::Spread;
use crate::machine::cpulist::CpuList;
use crate::machine::interrupt::{self, Child};
use crate::machine::setting::Setting;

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
        let selected = governor.select()?;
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
        Some(Comparison {
            command: self
                .command
                .iter()
                .map(|word| word.to_string_lossy().into())
                .collect(),
            driver: &first.driver,
            cpus: &first.cpus,
            results: self
                .governors
                .iter()
                .enumerate()
                .take(runs.len())
                .map(summary)
                .collect(),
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
    /// The means, for the domains that every run measured.
    pub energy: Vec<Energy>,
    /// The same with their spreads, each under a name for a table.
    #[serde(skip)]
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
        Self {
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
