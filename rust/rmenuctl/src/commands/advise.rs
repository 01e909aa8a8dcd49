// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl advise`: which governor and which states suit a workload, on the kernel that it has.

mod choice;
mod html;
mod offer;
mod pace;
mod report;
mod search;
mod verify;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{ensure, Context, Result};
use rmenu_machine::recorder::{Plan, Recorded, BUFFER_KB};
use rmenu_machine::{changes, interrupt};
use rmenu_trace::format::Reader;
use rmenu_trace::number;

use super::record;
use super::scenario::{Overrides, Platform, Scenario};
use crate::present::file::{Content, Output};
use crate::present::{emit, output};
use choice::{Goal, Wishes};
use offer::Offer;
use report::Report;

/// How long to record, given neither a trace, a duration nor a command.
const DEFAULT_DURATION: Duration = Duration::from_secs(10);

/// Work out which governor and which idle states suit a workload
#[derive(clap::Args)]
#[command(
    after_help = "It changes nothing, except under --verify, which puts everything back.

Example:
  rmenuctl advise --duration 10
  rmenuctl advise --goal latency --verify -- pgbench -S -t 20000
  rmenuctl advise --goal energy --max-p99 50 --emit tuned idle.csv > tuned.conf"
)]
pub struct Args {
    /// A trace from `record`, or any file that `import` reads [default: record one]
    trace: Option<PathBuf>,

    /// Record for this many seconds [default: while the command runs, or else 10]
    #[arg(long, value_name = "S", value_parser = number::seconds, conflicts_with = "trace")]
    duration: Option<Duration>,

    /// What matters
    #[arg(long, value_enum, default_value_t = Goal::Balanced)]
    goal: Goal,

    /// Only settings under which 99% of wake-ups pay at most this exit latency, in microseconds
    #[arg(long, value_name = "US", value_parser = parse_microseconds)]
    max_p99: Option<f64>,

    /// Print what applies the advice, with the way back in comments
    #[arg(long, value_enum, value_name = "FORM")]
    emit: Option<emit::Form>,

    /// Run the command under the current and the recommended setting, and show what was measured
    #[arg(long, requires = "command")]
    verify: bool,

    /// How often --verify runs the command under each
    #[arg(long, value_name = "N", default_value_t = 3, requires = "verify")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,

    /// Also draw the trade-off, on one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    platform: Platform,

    /// The workload
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn parse_microseconds(text: &str) -> Result<f64, &'static str> {
    number::parse(text, 0.0..=f64::MAX).ok_or("expected microseconds, such as 50")
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    ensure!(
        args.trace.is_none() || args.command.is_empty() || args.verify,
        "give a trace or a command to record, not both, unless the command is for --verify"
    );
    let inputs = args
        .trace
        .as_deref()
        .into_iter()
        .chain(args.platform.table.iter().map(Path::new));
    let page = args
        .html
        .as_deref()
        .map(|page| Output::open(Some(page), Content::Other, inputs))
        .transpose()?;
    let tables = args.platform.tables()?;

    let work = || {
        if args.verify {
            changes::claim()?;
        }
        let recording;
        let path = match &args.trace {
            Some(path) => path.as_path(),
            None => {
                recording =
                    tempfile::tempdir().context("cannot make a temporary folder: set TMPDIR")?;
                &recording.path().join("recording.csv")
            }
        };
        if args.trace.is_none() {
            let duration = args
                .duration
                .or(args.command.is_empty().then_some(DEFAULT_DURATION));
            let Recorded { trace, status, .. } = record::record(&Plan {
                cpus: args.platform.cpu.as_ref(),
                duration,
                buffer_kb: BUFFER_KB,
                command: &args.command,
                stdout_is_ours: true,
            })?;
            trace.write(&mut std::io::BufWriter::new(std::fs::File::create(path)?))?;
            interrupt::check()?;
            if status != ExitCode::SUCCESS {
                log::warn!("the command failed, so there is no advice");
                return Ok(status);
            }
        }

        let (overrides, own) = (Overrides::default(), offer::own_tables());
        let (mut scenario, reader) = Scenario::open(
            path,
            &args.platform,
            &overrides,
            [tables.as_ref(), own.as_ref()],
        )?;
        if args.trace.is_none() {
            scenario.name = "The recording".into();
        }
        let offer = Offer::find(&scenario.header)?;
        let is_partial = args.platform.cpu.is_some();
        let found = search::run(
            &scenario,
            reader,
            count_rows(path, &args.platform),
            &offer,
            is_partial,
        )?;
        let wishes = Wishes {
            goal: args.goal,
            max_p99_us: args.max_p99,
        };
        let mut report = Report::new(&found, &offer, wishes);

        let groups = report.conditions.groups.iter();
        let change = emit::Change {
            current: &report.current.setting,
            recommended: &report.recommended.setting,
            tables: &scenario.tables,
            cpus: &groups.flat_map(|group| group.cpus.iter()).collect(),
            advice: &report.advice,
        };
        report.emitted = args
            .emit
            .map(|form| emit::text(form, &change))
            .transpose()?;
        // The advice is still worth having if it cannot be verified.
        let verified = args.verify.then(|| {
            verify::run(
                [report.current, report.recommended],
                wishes,
                report.conditions,
                &args.command,
                args.repeat,
            )
        });
        let verified = verified
            .transpose()
            .map(|verified| report.verify = verified);
        if let Some(page) = page {
            let text = html::page(&report, &found.candidates);
            page.write(|out| out.write_all(text.as_bytes()))?;
        }
        match &report.emitted {
            Some(text) if !json => {
                report
                    .verify
                    .iter()
                    .for_each(|verified| output::note(format_args!("\n{verified}")));
                output::line(text.trim_end())?;
            }
            _ => output::report(&report, json)?,
        }
        report
            .warnings
            .iter()
            .for_each(|warning| log::warn!("warning: {warning}"));
        verified.map(|()| ExitCode::SUCCESS)
    };
    // A run that has nothing to tidy up must not put off a signal while it waits for its input.
    match args.trace.is_none() || args.verify {
        true => interrupt::guarded(work),
        false => work(),
    }
}

/// For the progress bar. A pass over the file takes a small part of the time that the replays do.
fn count_rows(path: &Path, platform: &Platform) -> Option<u64> {
    let reader = (io::stderr().is_terminal() && path.is_file()).then(|| Reader::open(path))?;
    let rows = reader.ok()?.map_while(Result::ok);
    Some(rows.filter(|row| platform.has(row.cpu)).count() as u64)
}
