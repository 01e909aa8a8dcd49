// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl import`: a trace from the text of tracefs, trace-cmd or perf.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{ensure, Result};
use rmenu_replay::format::{parse_hz, Header, Table};
use rmenu_replay::input::Lines;
use serde::Serialize;

use crate::capture::joiner::{Evidence, Joiner};
use crate::capture::rows::{Rows, Totals};
use crate::capture::text;
use crate::capture::timers::Clocks;
use crate::present::file::Output;
use crate::present::output;

/// Turn the text of tracefs, `trace-cmd report` or `perf script` into a trace
#[derive(clap::Args)]
#[command(after_help = "Example:
  trace-cmd report | rmenuctl import --table spr - > idle.csv

With --json, a summary takes the place of the trace on standard output.")]
pub struct Args {
    /// Text with cpu_idle events, which may be gzipped; - is standard input
    file: PathBuf,

    /// The traced machine's states, so that poll time-outs can be joined
    #[arg(long, value_name = "NAME|FILE")]
    table: Option<String>,

    /// The traced machine's tick rate
    #[arg(long, value_name = "N", value_parser = parse_hz)]
    hz: Option<u32>,

    /// Write the trace here, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    totals: Totals,
    gaps: u64,
    timers_known: bool,
}

const NO_TIMERS: &str = "the trace has no timer events, so ticks count as wake-ups, and a replay \
    takes every timer to be far off: it overstates deep choices and misses, most for loads that \
    timers wake. Add timer:hrtimer_start, hrtimer_cancel and hrtimer_expire_entry, or use record";

const NO_TASKS: &str = "the trace has no sched_switch events, so no periods are joined, and every \
    wake-up is taken to run a task";

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let table = args.table.as_deref().map(Table::load).transpose()?;
    let lines = Lines::open(&args.file)?;
    let name = lines.name().to_owned();
    let inputs = args
        .table
        .iter()
        .map(PathBuf::from)
        .chain([args.file.clone()]);
    let destination = Output::open(args.output.as_deref(), inputs)?;

    let states = table.as_ref().map_or(&[][..], |table| &table.states);
    let clocks = Clocks::estimated(args.hz.map(|hz| 1_000_000_000 / u64::from(hz)));
    let mut joiner = Joiner::new(states, clocks, Evidence::default(), Rows::new(None)?);
    let mut reader = text::Reader::new(lines);
    let progress = output::progress("events read", None);
    while let Some(event) = reader.read()? {
        joiner.push(event)?;
        progress.inc(1);
    }
    drop(progress);
    let (rows, evidence) = joiner.finish()?;
    ensure!(
        !rows.is_empty(),
        "{name}: no idle period found: expected the text of tracefs, `trace-cmd report` or \
         `perf script`, with power:cpu_idle entries and exits"
    );

    let mut header = Header::new(table, args.hz);
    header.timers_unknown = !evidence.timers;
    let mut totals = if json && destination.is_stdout() {
        rows.write(&header, &mut io::sink())?
    } else {
        destination.write(|out| rows.write(&header, out))?
    };
    let text::Damage { gaps, cut_short } = reader.damage;
    totals.warn(gaps, "places where events were lost, and periods with them");
    let flaws = [
        (cut_short, "the last line is cut short, and was left out"),
        (!evidence.tasks, NO_TASKS),
        (!evidence.timers, NO_TIMERS),
    ];
    (totals.warnings).extend(flaws.iter().filter(|f| f.0).map(|f| f.1.to_owned()));
    for warning in &totals.warnings {
        output::note(format_args!("{name}: warning: {warning}"));
    }
    if json {
        output::json(
            io::stdout(),
            &Summary {
                totals,
                gaps,
                timers_known: evidence.timers,
            },
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
