// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl stat`: usage, residency and misses of the idle states.

mod comparison;
mod prometheus;
mod text;
mod verdict;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure, Result};
use clap::{value_parser, ArgGroup};
use rmenu_machine::interrupt::{self, Child};
use rmenu_machine::journal::{Entry, Record};
use rmenu_machine::measure::benchmark::Benchmark;
use rmenu_machine::measure::metric::Metric;
use rmenu_machine::measure::stat::{Report, Snapshot};
use rmenu_machine::selection;
use rmenu_machine::sysfs;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::number;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::stamp;
use crate::present::file::Output;
use crate::present::output;
use crate::present::Show;

const REPEAT: u32 = 3;

const EXAMPLE: &str = "Example:
  rmenuctl stat --cpu 0-3 --interval 1
  rmenuctl stat -- sleep 5
  rmenuctl stat --prometheus --output cpuidle.prom
  rmenuctl stat --governors menu,teo,rmenu --repeat 5 --metric tps -- pgbench -S -T 30";

/// Show usage, residency and misses of each idle state: since boot, at intervals, or for a command
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
#[command(group(ArgGroup::new("comparison").multiple(true).requires("command").conflicts_with_all(["interval", "per_cpu"])))]
pub struct Args {
    /// The CPUs to add up, such as 0-3,8 [default: all that are online]
    #[arg(long, value_name = "LIST")]
    cpu: Option<CpuList>,

    /// Show each CPU as well as the sum
    #[arg(long)]
    per_cpu: bool,

    /// Report every so many seconds, until interrupted or the command ends
    #[arg(long, value_name = "SECONDS", value_parser = number::seconds)]
    interval: Option<Duration>,

    /// Stop after so many intervals
    #[arg(long, value_name = "N", requires = "interval", conflicts_with = "command", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,

    /// Run the command under each of these in turn; each may carry knobs, as in teo:latency_limit=20:disable=C6 or rmenu:io_boost=1
    #[arg(long, value_name = "LIST", value_delimiter = ',', group = "comparison")]
    governors: Vec<Setting>,

    /// Runs under each governor [default: 3]
    #[arg(long, value_name = "N", group = "comparison", value_parser = value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,

    /// A figure to pick from the command's output: the first group of the last match, or else the
    /// first number from that match on. May be given more than once
    #[arg(long, value_name = "[NAME=]REGEX", group = "comparison")]
    metric: Vec<Metric>,

    /// Print each CPU's counters since boot for node_exporter's textfile collector
    #[arg(long, conflicts_with_all = ["comparison", "interval", "command"])]
    prometheus: bool,

    /// Put those in a file, which a reader never finds half written
    #[arg(long, short, value_name = "FILE", requires = "prometheus")]
    output: Option<PathBuf>,

    /// The command to measure. Its exit status is passed on
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// A report, and what a killed run has left changed.
#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    report: &'a Report,
    left_behind: Vec<Entry>,
}

impl Show for Shown<'_> {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.write(f)
    }
}

fn show(report: &Report, json: bool) -> Result<()> {
    let record = Record::abandoned().ok().flatten();
    let left_behind = record
        .iter()
        .flat_map(Record::differences)
        .cloned()
        .collect();
    stamp::report(
        &Shown {
            report,
            left_behind,
        },
        json,
    )
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    sysfs::driver()?;
    sysfs::select_cpus(args.cpu.as_ref())?;
    if args.governors.is_empty() {
        match Record::abandoned() {
            Ok(None) => {}
            Ok(Some(record)) => log::warn!("warning: {record}. {}", Record::REMEDY),
            Err(error) => log::warn!("warning: {error:#}"),
        }
    }
    if args.prometheus {
        ensure!(!json, "--prometheus cannot be used with --json");
        let output = Output::open(args.output.as_deref(), None::<PathBuf>)?;
        let text = prometheus::text(&Snapshot::take(args.cpu.as_ref())?);
        output
            .write(|out| out.write_all(text.as_bytes()))
            .map(|()| ExitCode::SUCCESS)
    } else if !args.governors.is_empty() || args.repeat.is_some() || !args.metric.is_empty() {
        interrupt::guarded(|| compare(&args, json))
    } else if args.interval.is_some() || !args.command.is_empty() {
        interrupt::guarded(|| watch(&args, json))
    } else {
        let report = Snapshot::take(args.cpu.as_ref())?.since(None, args.per_cpu);
        show(&report, json).map(|()| ExitCode::SUCCESS)
    }
}

/// Reports at the end of each interval, and when the command ends or a signal comes.
fn watch(args: &Args, json: bool) -> Result<ExitCode> {
    let mut before = Snapshot::take(args.cpu.as_ref())?;
    let mut due = Instant::now();
    let mut child = (!args.command.is_empty())
        .then(|| Child::spawn(&mut interrupt::command(&args.command, json)))
        .transpose()?;
    for index in 0..args.count.unwrap_or(u64::MAX) {
        let timeout = args.interval.map(|interval| {
            let now = Instant::now();
            due = now.max(due + interval);
            due - now
        });
        let status = match &mut child {
            Some(child) => child.wait_for(timeout, &[])?,
            None => interrupt::sleep(timeout).map(|_| None)?,
        };
        let now = Snapshot::take(args.cpu.as_ref())?;
        if index > 0 && !json {
            output::line("")?;
        }
        let report = now.since(Some(&before), args.per_cpu);
        show(&report, json)?;
        interrupt::check()?;
        match report.governor_change {
            // Intervals go on, since the later ones are sound. So does a command that reloads
            // rmenu, or switches governors and puts them back.
            Some(change) if args.interval.is_none() && report.earlier_governor.is_some() => {
                bail!(change)
            }
            Some(change) => log::warn!("warning: {change}"),
            None => {}
        }
        if let Some(status) = status {
            return Ok(interrupt::exit_code(status));
        }
        before = now;
    }
    Ok(ExitCode::SUCCESS)
}

/// Compares the governors. The runs before a failure or a signal are still reported.
fn compare(args: &Args, json: bool) -> Result<ExitCode> {
    for (index, Metric { name, .. }) in args.metric.iter().enumerate() {
        let is_new = args.metric[..index].iter().all(|other| other.name != *name);
        ensure!(
            is_new,
            "two metrics are called {name}: tell them apart with NAME=REGEX"
        );
    }
    let benchmark = Benchmark {
        command: &args.command,
        cpus: args.cpu.as_ref(),
        metrics: &args.metric,
        governors: selection::resolve(&args.governors)?,
        repeat: args.repeat.unwrap_or(REPEAT),
    };
    let mut runs = Vec::new();
    let failure = benchmark.run(&mut runs, output::progress("runs", Some(0)));
    if let Some(comparison) = benchmark.compare(&runs) {
        stamp::report(&comparison, json)?;
    }
    Ok(failure?.map_or(ExitCode::SUCCESS, interrupt::exit_code))
}
