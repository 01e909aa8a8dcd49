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
use indicatif::ProgressBar;
use rmenu_replay::input::MAX_LINE_BYTES;
use serde::Serialize;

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
            let (status, seconds, report) = self.run_once(governor, &log)?;
            let figures = progress.suspend(|| self.search_and_show(log))?;
            interrupt::check()?;
            if !status.success() {
                log::warn!("the command failed under {governor} ({status})");
                return Ok(Some(status));
            }
            let metrics = iter::zip(self.metrics, figures).map(|(Metric { name, .. }, figure)| {
                figure.with_context(|| format!("--metric {name} found no number under {governor}"))
            });
            runs.push(Run {
                seconds,
                metrics: metrics.collect::<Result<_>>()?,
                report,
            });
            progress.inc(1);
        }
        Ok(None)
    }

    fn run_once(&self, governor: &Setting, log: &File) -> Result<(ExitStatus, f64, Report)> {
        let mut command = interrupt::command(self.command, false);
        command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        let _selected = governor.select()?;
        let before = Snapshot::take(self.cpus)?;
        interrupt::check()?;
        let start = Instant::now();
        let status = Child::spawn(&mut command)?.wait()?;
        let seconds = start.elapsed().as_secs_f64();
        Ok((
            status,
            seconds,
            Snapshot::take(self.cpus)?.since(Some(&before), false),
        ))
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
    pub above_percent: Spread,
    pub below_percent: Spread,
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
        Self {
            governor,
            metrics: metrics.iter().enumerate().map(metric).collect(),
            seconds: spread(&|run| run.seconds),
            usage: spread(&|run| run.report.usage.total.counters.usage as f64),
            above_percent: spread(&|run| run.report.usage.total.above_percent),
            below_percent: spread(&|run| run.report.usage.total.below_percent),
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
    #[serde(skip)]
    pub metrics: &'a [Metric],
}
