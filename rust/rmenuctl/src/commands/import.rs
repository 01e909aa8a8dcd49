// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl import`: a trace from another tracer's file.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use rmenu_machine::sysroot;
use rmenu_trace::capture::import::{Format, Imported, Source, Summary, Traced, NO_TIMERS};
use rmenu_trace::format::{parse_hz, Reader, Tables};
use rmenu_trace::input::Lines;

use crate::present::file::Output;
use crate::present::output;

/// Turn trace.dat, perf.data, a Perfetto trace, a systrace page or a tracer's text into a trace
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl import --table spr -o idle.csv trace.dat

With --json, a summary takes the place of the trace on standard output.")]
pub struct Args {
    /// A file with cpu_idle events, plain or in gzip, xz, zstd or zip; - is standard input
    file: PathBuf,

    /// The traced machine's states, as compare takes them, so that poll time-outs can be joined
    #[arg(long, value_name = "NAME|FILE")]
    table: Option<String>,

    /// The traced machine's tick rate
    #[arg(long, value_name = "N", value_parser = parse_hz)]
    hz: Option<u32>,

    /// Write the trace here, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let tables = args.table.as_deref().map(Tables::load).transpose()?;
    for warning in tables.iter().flat_map(Tables::warnings) {
        output::note(format_args!("warning: {warning}"));
    }
    let inputs = args.table.iter().map(Path::new).chain([&*args.file]);
    let destination = Output::open(args.output.as_deref(), inputs)?;
    let source = Source::open(&args.file)?;
    let name = source.name.clone();

    let imported = read(source, tables.as_ref(), args.hz)?;
    let summary = if json && destination.is_stdout() {
        imported.write(&mut io::sink())?
    } else {
        destination.write(|out| imported.write(out))?
    };
    warn(&name, &summary);
    if json {
        output::json(io::stdout(), &summary)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Opens a trace to replay. Another tracer's file is imported first, with `tables` and `hz`.
pub fn open(path: &Path, tables: Option<&Tables>, hz: Option<u32>) -> Result<Reader> {
    let source = Source::open(path)?;
    let name = source.name.clone();
    if matches!(source.format, Format::Own | Format::Text) {
        return Ok(Reader::new(Lines::new(name, source.bytes.into_stream())?)?);
    }
    let (reader, mut summary) = read(source, tables, hz)?.into_reader(&name)?;
    // A replay has its own words for that.
    summary
        .totals
        .warnings
        .retain(|warning| warning != NO_TIMERS);
    warn(&name, &summary);
    Ok(reader)
}

/// Whether `path` holds a trace of any tracer's. A page of our own looks like systrace's.
pub fn is_trace(path: &Path) -> bool {
    let is_known = |source: Source| !matches!(source.format, Format::Systrace | Format::Text);
    path.is_file() && Source::open(path).is_ok_and(is_known)
}

fn read(source: Source, tables: Option<&Tables>, hz: Option<u32>) -> Result<Imported> {
    let kallsyms = &sysroot::path("/proc/kallsyms");
    let progress = output::progress("events read", None);
    Imported::read(
        source,
        Traced {
            tables,
            hz,
            kallsyms,
        },
        || progress.inc(1),
    )
}

fn warn(name: &str, summary: &Summary) {
    for warning in &summary.totals.warnings {
        output::note(format_args!("{name}: warning: {warning}"));
    }
}
