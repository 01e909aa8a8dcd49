// SPDX-License-Identifier: GPL-2.0

//! Traces from the files of other tracers.
//!
//! ```text
//! source ─► trace_dat, perf_data (tracing_data), perfetto ─► records ─┐
//!    │                                                                ├─► joiner ─► rows
//!    └────► text ─────────────────────────────────────────────────────┘
//! ```
//!
//! `magic` says what a file is, and `unpack` and `zip` take it out of its packing. No length in a
//! file is trusted, and whatever grows with a file is kept in a temporary one.

mod fields;
mod magic;
mod perf_data;
mod perf_events;
mod perfetto;
mod records;
mod source;
mod trace_dat;
mod tracing_data;
mod unpack;
mod zip;

#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{ensure, Context, Result};
use serde::Serialize;

use crate::format::{Header, Reader, Tables};
use crate::input::Lines;

pub use magic::Format;
pub use source::Source;

use super::event::{Event, Kind};
use super::joiner::{Evidence, Joiner};
use super::rows::{Rows, Totals};
use super::timers::Clocks;
use super::{spool, text};

pub const NO_TIMERS: &str =
    "the trace has no timer events, so ticks count as wake-ups, and a replay \
    takes every timer to be far off: it overstates deep choices and misses, most for loads that \
    timers wake. Add timer:hrtimer_start, hrtimer_cancel and hrtimer_expire_entry, or use record";

const PERFETTO_TIMERS: &str =
    "timer events are not read from Perfetto's traces: use trace-cmd or perf for those";

const NO_TASKS: &str = "the trace has no sched_switch events, so no periods are joined, and every \
    wake-up is taken to run a task";

const CUT_SHORT: &str = "the last line is cut short, and was left out";

/// What another tracer's file does not say.
#[derive(Clone, Copy)]
pub struct Traced<'a> {
    pub tables: Option<&'a Tables>,
    pub hz: Option<u32>,
    /// The running kernel's symbols, for a file that has none.
    pub kallsyms: &'a Path,
}

/// A trace that is ready to be written.
pub struct Imported {
    header: Header,
    rows: Rows,
    gaps: u64,
    flaws: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub totals: Totals,
    gaps: u64,
    timers_known: bool,
}

impl Imported {
    /// Reads all of `source`, and calls `progress` for each event.
    pub fn read(source: Source, traced: Traced, progress: impl Fn()) -> Result<Self> {
        let Traced {
            tables,
            hz,
            kallsyms,
        } = traced;
        let (name, format) = (source.name.clone(), source.format);
        let states = tables.map_or(&[][..], |tables| &tables.first().states);
        let clocks = Clocks::estimated(hz.map(|hz| 1_000_000_000 / u64::from(hz)));
        let mut joiner = Joiner::new(states, clocks, Evidence::default(), Rows::new(None)?);
        for table in tables.iter().flat_map(|tables| tables.iter().skip(1)) {
            (table.cpus.iter()).for_each(|&cpu| joiner.set_states(cpu, &table.states));
        }
        let mut gaps = 0;
        let cut_short = read_events(source, kallsyms, |event| {
            gaps += u64::from(event.kind == Kind::Gap);
            progress();
            joiner.push(event)
        })?;
        let (rows, evidence) = joiner.finish()?;
        let expected = match format {
            Format::Own => "it is a trace of rmenuctl's already, which compare and explain take",
            Format::Text => "expected trace.dat, perf.data, a Perfetto trace, a systrace page, or the text of tracefs, `trace-cmd report` or `perf script`",
            _ => "expected power:cpu_idle entries and exits",
        };
        ensure!(!rows.is_empty(), "{name}: no idle period found: {expected}");

        let mut header = tables.map_or(Header::new(None, hz), |tables| {
            Header::with_tables(tables, hz)
        });
        header.timers_unknown = !evidence.timers;
        let flaws = [
            (cut_short, CUT_SHORT),
            (!evidence.tasks, NO_TASKS),
            (!evidence.timers, NO_TIMERS),
            (format == Format::Perfetto, PERFETTO_TIMERS),
        ];
        let flaws = flaws
            .iter()
            .filter(|flaw| flaw.0)
            .map(|flaw| flaw.1)
            .collect();
        Ok(Self {
            header,
            rows,
            gaps,
            flaws,
        })
    }

    /// Writes it to a temporary file, and opens that.
    pub fn into_reader(self, name: &str) -> Result<(Reader, Summary)> {
        let (file, summary) = spool::temporary(|out| self.write(out))?;
        Ok((Reader::new(Lines::new(name, file)?)?, summary))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<Summary> {
        let mut totals = self.rows.write(&self.header, out)?;
        totals.warn(
            self.gaps,
            "places where events were lost, and periods with them",
        );
        totals
            .warnings
            .extend(self.flaws.iter().map(|&flaw| flaw.into()));
        Ok(Summary {
            totals,
            gaps: self.gaps,
            timers_known: !self.header.timers_unknown,
        })
    }
}

/// Returns whether the source is text that stops in the middle of an event.
fn read_events(
    source: Source,
    kallsyms: &Path,
    mut each: impl FnMut(Event) -> io::Result<()>,
) -> Result<bool> {
    let Source {
        name,
        format,
        bytes,
    } = source;
    let allowance = bytes.allowance.clone();
    let (what, read) = match format {
        Format::TraceDat => (
            "trace.dat",
            bytes
                .into_file()
                .and_then(|file| trace_dat::read(&file, &allowance, kallsyms, each)),
        ),
        Format::PerfData => (
            "perf.data",
            bytes
                .into_file()
                .and_then(|file| perf_data::read(&file, &allowance, kallsyms, each)),
        ),
        Format::Perfetto => (
            "a Perfetto trace",
            perfetto::read(bytes.into_stream(), &allowance, each),
        ),
        Format::Systrace | Format::Events | Format::Own | Format::Text => {
            let lines = Lines::new(name, bytes.into_stream())?;
            let mut reader = match format {
                Format::Systrace => text::Reader::of_page(lines),
                _ => text::Reader::new(lines),
            };
            while let Some(event) = reader.read()? {
                each(event)?;
            }
            return Ok(reader.cut_short);
        }
    };
    read.map(|()| false)
        .with_context(|| format!("{name}: cannot read it as {what}"))
}
