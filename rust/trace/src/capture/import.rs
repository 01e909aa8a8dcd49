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

use std::io;
use std::path::Path;

use anyhow::{ensure, Context, Result};

use crate::format::{Header, Tables};
use crate::input::Lines;

pub use magic::Format;
pub use source::Source;

use super::captured::Captured;
use super::event::Event;
use super::joiner::Joiner;
use super::text;

/// What `timers: unknown` means, and what to do about it.
pub const NO_TIMERS: &str =
    "the trace has no timer events, so ticks count as wake-ups, and a replay \
    takes every timer to be far off: it overstates deep choices and misses, most for loads that \
    timers wake. Add timer:hrtimer_start, hrtimer_cancel and hrtimer_expire_entry, or use record";

const PERFETTO_TIMERS: &str =
    "timer events are not read from Perfetto's traces: use trace-cmd or perf for those";

const NO_TASKS: &str = "the trace has no sched_switch events, so no periods are joined, and every \
    wake-up is taken to run a task. Trace again with sched:sched_switch, or use record";

const LOST_EVENTS: &str = "places where events were lost, and periods with them";

const LARGER_BUFFER: &str = "Trace again with a larger buffer, or with fewer other events";

const UNNAMED_HANDLERS: &str = "ticks count as timers, because the timers' handlers are bare \
    addresses. Trace as root, with kernel.kptr_restrict below 2, so that /proc/kallsyms has their \
    symbols";

const CUT_SHORT: &str = "the last line is cut short, and was left out";

/// What another tracer's file does not say.
#[derive(Clone, Copy)]
pub struct Traced<'a> {
    pub tables: Option<&'a Tables>,
    pub hz: Option<u32>,
    /// The running kernel's symbols, for a file that has none.
    pub kallsyms: &'a Path,
}

/// Reads all of `source`, and calls `progress` for each event. What is wrong with it is in the header.
pub fn import(source: Source, traced: Traced, progress: impl Fn()) -> Result<Captured> {
    let (name, format) = (source.name.clone(), source.format);
    let mut header = Header::new(None, traced.hz);
    if let Some(tables) = traced.tables {
        header.set_tables(tables);
    }
    let mut joiner = Joiner::importing(header)?;
    let cut_short = read_events(source, traced.kallsyms, |event| {
        progress();
        joiner.push(event)
    })?;
    let mut trace = joiner.finish()?;
    let expected = match format {
        Format::Own => "it is a trace of rmenuctl's already, which compare and explain take",
        Format::Text => "expected trace.dat, perf.data, a Perfetto trace, a systrace page, or the text of tracefs, `trace-cmd report` or `perf script`",
        _ => "expected power:cpu_idle entries and exits",
    };
    ensure!(
        trace.totals().periods > 0,
        "{name}: no idle period found: {expected}"
    );

    let Header {
        flaws, warnings, ..
    } = &mut trace.header;
    if trace.gaps > 0 {
        flaws.push(format!("{LOST_EVENTS}: {}. {LARGER_BUFFER}", trace.gaps));
    }
    flaws.extend((trace.unnamed_handlers > 0).then(|| UNNAMED_HANDLERS.into()));
    flaws.extend((!trace.evidence.tasks).then(|| NO_TASKS.into()));
    warnings.extend(cut_short.then(|| CUT_SHORT.into()));
    warnings.extend((format == Format::Perfetto).then(|| PERFETTO_TIMERS.into()));
    Ok(trace)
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
