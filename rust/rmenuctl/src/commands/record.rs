// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl record`: a trace of this machine's idle periods.

use std::cell::LazyCell;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use rmenu_machine::recorder::{self, Plan, Progress, Recorded, BUFFER_KB};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::number;

use crate::present::capture::RecordSummary;
use crate::present::file::{Content, Output};
use crate::present::{output, Show};

/// Record this machine's idle periods, for `compare` to replay
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl record --duration 10 > idle.csv
  rmenuctl record --cpu 4-7 -o idle.csv.gz -- pgbench -S -T 10

It ends with the duration, the command or Ctrl-C, whichever comes first.
The summary goes to standard error, also with --json.")]
pub struct Args {
    /// The CPUs to record, such as 0-3,8 [default: all]
    #[arg(long, value_name = "LIST")]
    cpu: Option<CpuList>,

    /// Stop after this many seconds
    #[arg(long, value_name = "S", value_parser = number::seconds)]
    duration: Option<Duration>,

    /// The size of each CPU's trace buffer; raise it if events are lost
    #[arg(long, value_name = "N", default_value_t = BUFFER_KB)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    buffer_kb: u32,

    /// Write the trace here, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Record while this runs
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let destination = Output::open(args.output.as_deref(), Content::Trace, None::<PathBuf>)?;
    let Recorded {
        trace,
        cost,
        status,
    } = record(&Plan {
        cpus: args.cpu.as_ref(),
        duration: args.duration,
        buffer_kb: args.buffer_kb,
        command: &args.command,
        stdout_is_ours: destination.is_stdout(),
    })?;
    destination.write(|out| trace.write(out))?;
    let totals = trace.totals();
    let summary = RecordSummary { cost, totals };
    if json {
        output::json(io::stderr(), &summary)?;
    } else {
        output::note(summary.text().to_string().trim_end());
        output::warn(&summary);
    }
    Ok(status)
}

/// Records, and shows how far it has come.
pub fn record(plan: &Plan) -> Result<Recorded> {
    let seconds = match plan.command {
        [] => output::progress("seconds recorded", plan.duration.map(|time| time.as_secs())),
        // A command's own output would run into the progress line.
        _ => ProgressBar::hidden(),
    };
    let events = LazyCell::new(|| {
        seconds.finish_and_clear();
        output::progress("events joined", None)
    });
    recorder::record(plan, |progress| match progress {
        Progress::Tracing(time) => seconds.set_position(time.as_secs()),
        Progress::Joining => events.inc(1),
    })
}
