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
mod findings;
mod magic;
mod perf_data;
mod perf_events;
mod perfetto;
mod read;
mod records;
mod source;
mod trace_dat;
mod tracing_data;
mod unpack;
mod zip;

#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{ensure, Result};

use crate::format::{Header, Tables};

pub use findings::Findings;
pub use magic::Format;
pub use source::Source;

use super::captured::Captured;
use super::joiner::Joiner;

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
    let findings = source.read(traced.kallsyms, |event| {
        progress();
        joiner.push(event)
    })?;
    let mut trace = joiner.finish()?;
    let expected = match format {
        Format::Own => "it is a trace of rmenuctl's already, which compare and explain take",
        Format::Text => "expected trace.dat, perf.data, a Perfetto trace, a systrace page, or the text of tracefs, `trace-cmd report` or `perf script`",
        _ => "expected power:cpu_idle entries and exits",
    };
    let totals = trace.totals();
    let cause = findings.flaws.first().map_or(expected, |flaw| flaw);
    ensure!(totals.periods > 0, "{name}: no idle period found: {cause}");
    if let Some(tables) = traced.tables {
        tables.ensure_covers(totals.cpus.iter().map(|total| total.cpu))?;
    }

    trace.header.kernel = findings.kernel;
    let Header {
        flaws, warnings, ..
    } = &mut trace.header;
    flaws.extend(findings.flaws);
    if let overruns @ 1.. = trace.gaps.saturating_sub(findings.damaged_places) {
        flaws.push(format!("{LOST_EVENTS}: {overruns}. {LARGER_BUFFER}"));
    }
    flaws.extend((trace.unnamed_handlers > 0).then(|| UNNAMED_HANDLERS.into()));
    flaws.extend((!trace.evidence.tasks).then(|| NO_TASKS.into()));
    warnings.extend(findings.warnings);
    warnings.extend((format == Format::Perfetto).then(|| PERFETTO_TIMERS.into()));
    Ok(trace)
}
