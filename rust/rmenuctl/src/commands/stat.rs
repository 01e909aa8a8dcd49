// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl stat`: usage, residency and misses of the idle states.

use std::ffi::OsString;
use std::mem;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{ensure, Result};
use clap::{value_parser, ArgGroup};
use rmenu_machine::journal::Record;
use rmenu_machine::measure::benchmark::Benchmark;
use rmenu_machine::measure::metric::Metric;
use rmenu_machine::measure::stat::intervals::Intervals;
use rmenu_machine::measure::stat::{Report, Snapshot};
use rmenu_machine::{interrupt, selection, sysfs};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::number;
use rmenu_trace::setting::Setting;

use super::stamp;
use crate::present::benchmark::Comparison;
use crate::present::file::{Content, Output};
use crate::present::output::{self, Bar};
use crate::present::stat::Stat;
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
    if !args.governors.is_empty() || args.repeat.is_some() || !args.metric.is_empty() {
        interrupt::guarded(|| compare(&args, json))
    } else if args.interval.is_some() || !args.command.is_empty() {
        interrupt::guarded(|| follow(&args, json))
    } else {
        since_boot(&args, json).map(|()| ExitCode::SUCCESS)
    }
}

fn stat<'a>(totals: &'a Snapshot, report: &'a Report) -> Stat<'a> {
    let record = Record::abandoned().ok().flatten();
    let left_behind = record.iter().flat_map(Record::differences);
    Stat {
        totals,
        report,
        left_behind: left_behind.cloned().collect(),
    }
}

fn since_boot(args: &Args, json: bool) -> Result<()> {
    ensure!(
        !(args.prometheus && json),
        "--prometheus cannot be used with --json"
    );
    let totals = Snapshot::take(args.cpu.as_ref())?;
    let report = totals.since(None, args.per_cpu);
    let stat = stat(&totals, &report);
    if !args.prometheus {
        return stamp::report(&stat, json);
    }
    Output::open(args.output.as_deref(), Content::Other, None::<PathBuf>)?
        .write(|out| out.write_all(stat.prometheus().as_bytes()))
}

/// Reports on each interval, or on the command.
fn follow(args: &Args, json: bool) -> Result<ExitCode> {
    let intervals = Intervals {
        cpus: args.cpu.as_ref(),
        per_cpu: args.per_cpu,
        length: args.interval,
        count: args.count,
        command: (!args.command.is_empty()).then(|| interrupt::command(&args.command, json)),
    };
    let mut is_first = true;
    let status = intervals.run(|totals, report| {
        if !mem::take(&mut is_first) && !json {
            output::line("")?;
        }
        stamp::report(&stat(totals, report), json)
    })?;
    Ok(status.map_or(ExitCode::SUCCESS, interrupt::exit_code))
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
    let failure = benchmark.run(&mut runs, &Bar::new("runs"));
    if let Some(comparison) = Comparison::new(&benchmark, &runs) {
        stamp::report(&comparison, json)?;
    }
    Ok(failure?.map_or(ExitCode::SUCCESS, interrupt::exit_code))
}
