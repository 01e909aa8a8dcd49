// SPDX-License-Identifier: GPL-2.0

//! Collects periods in any order of CPUs, and writes them as a trace that a reader accepts.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;

use serde::Serialize;

use super::spool::Spool;
use crate::format::{Header, Period, MAX_IDLE_NS, MAX_TIME_NS};

const NO_TIMER: u64 = u64::MAX;

const UNNAMED_HANDLERS: &str = "ticks count as timers, because the timers' handlers are bare \
    addresses. Trace as root, with kernel.kptr_restrict below 2, so that /proc/kallsyms has their \
    symbols. Expiries with no symbol";

/// What was written for one CPU.
#[derive(Serialize)]
pub struct CpuTotal {
    pub cpu: u32,
    pub periods: u64,
    pub idle_ns: u64,
}

/// What was written.
#[derive(Default, Serialize)]
pub struct Totals {
    pub periods: u64,
    pub cpus: Vec<CpuTotal>,
    pub warnings: Vec<String>,
}

impl Totals {
    /// Adds a warning about `count` things, if there are any.
    pub fn warn(&mut self, count: u64, what: &str) {
        if count > 0 {
            self.warnings.push(format!("{what}: {count}"));
        }
    }
}

pub struct Rows {
    periods: Spool,
    /// Timers that only their expiry revealed.
    timers: Spool,
    /// When the tick was held, which is only known afterwards too.
    holds: Spool,
    /// When some tick was due, on the clock of the events.
    pub tick_at_ns: Option<u64>,
    pub latency_after_handler: bool,
    /// Expiries of timers whose handler was a bare address.
    pub unnamed_handlers: u64,
    has_optional_columns: bool,
    /// The CPUs to keep, if not all.
    only: Option<BTreeSet<u32>>,
    all_wake_tasks: bool,
    backwards: u64,
}

impl Rows {
    pub fn new(only: Option<BTreeSet<u32>>) -> io::Result<Self> {
        Ok(Self {
            periods: Spool::new()?,
            timers: Spool::new()?,
            holds: Spool::new()?,
            tick_at_ns: None,
            latency_after_handler: false,
            unnamed_handlers: 0,
            has_optional_columns: false,
            only,
            all_wake_tasks: false,
            backwards: 0,
        })
    }

    fn keeps(&self, cpu: u32) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&cpu))
    }

    /// Adds a period, whose start is on the clock of the events.
    ///
    /// It is `stale` if the interrupt of a cancelled timer ended it. While the tick is held, the
    /// sleep length is the time to the next timer interrupt, so a governor then sees that coming.
    pub fn add(&mut self, mut period: Period, stale: bool) -> io::Result<()> {
        if !self.keeps(period.cpu) {
            return Ok(());
        }
        let timer_ns = period.next_timer_ns.unwrap_or(NO_TIMER);
        let words = [
            period.start_ns,
            period.idle_ns,
            timer_ns,
            period.wakes_task.into(),
            period.held_ns,
            period.aborted.into(),
            period.handler_ns,
            period.waited_ns,
            period.chain_length,
            stale.into(),
        ];
        // A trace does not get five more columns for its chains alone.
        period.chain_length = 0;
        self.has_optional_columns |= period.has_optional_columns();
        self.periods.append_words(period.cpu, &words)
    }

    /// Gives a timer to the periods, added or to come, that began while it was pending.
    pub fn add_timer(&mut self, cpu: u32, armed_ns: u64, due_ns: u64) -> io::Result<()> {
        if !self.keeps(cpu) {
            return Ok(());
        }
        self.timers.append_words(cpu, &[armed_ns, due_ns])
    }

    /// Holds the tick in the periods that begin within `time`. No hold ends before an earlier one.
    pub fn add_hold(&mut self, cpu: u32, time: Range<u64>) -> io::Result<()> {
        if !self.keeps(cpu) {
            return Ok(());
        }
        self.has_optional_columns = true;
        self.holds.append_words(cpu, &[time.start, time.end])
    }

    /// Notes a period that ended before it began.
    pub fn count_backwards(&mut self) {
        self.backwards += 1;
    }

    /// Takes every wake-up for a task's, for want of context switches.
    pub fn assume_tasks(&mut self) {
        self.all_wake_tasks = true;
    }

    pub fn is_empty(&self) -> bool {
        self.periods.cpus().next().is_none()
    }

    /// The earliest start of any CPU's first period.
    fn origin_ns(&self) -> io::Result<u64> {
        self.periods.cpus().try_fold(u64::MAX, |origin_ns, cpu| {
            let first = self.periods.reader(cpu).words()?;
            Ok(first.map_or(origin_ns, |[start_ns]| origin_ns.min(start_ns)))
        })
    }

    /// Gives `each` the periods of `cpu`, with the revealed timers and the holds applied.
    fn for_each(&self, cpu: u32, mut each: impl FnMut(Period) -> io::Result<()>) -> io::Result<()> {
        let (mut periods, mut timers) = (self.periods.reader(cpu), self.timers.reader(cpu));
        let mut revealed = timers.words()?;
        let mut holds = self.holds.reader(cpu);
        let (mut hold, mut held_until_ns) = (holds.words()?, 0);
        while let Some(words) = periods.words()? {
            let [start_ns, idle_ns, mut timer_ns, wakes_task, held_ns, aborted, handler_ns, waited_ns, chain_length, stale] =
                words;
            while let Some([_, until_ns]) = hold.filter(|&[from_ns, _]| from_ns <= start_ns) {
                held_until_ns = held_until_ns.max(until_ns);
                hold = holds.words()?;
            }
            while revealed.is_some_and(|[_, due_ns]| due_ns <= start_ns + idle_ns) {
                revealed = timers.words()?;
            }
            if let Some([_, due_ns]) = revealed.filter(|&[armed_ns, _]| armed_ns <= start_ns) {
                timer_ns = timer_ns.min(due_ns - start_ns);
            }
            // The kernel parks a timer by setting it centuries ahead.
            let timer_ns = (timer_ns <= MAX_TIME_NS).then_some(timer_ns);
            let wakes_task = wakes_task == 1 || self.all_wake_tasks;
            let mut period = Period::new(cpu, start_ns, idle_ns, timer_ns, wakes_task);
            period.held_ns = held_ns
                .max(held_until_ns.saturating_sub(start_ns))
                .min(idle_ns.max(1));
            (period.aborted, period.handler_ns) = (aborted == 1, handler_ns);
            (period.waited_ns, period.chain_length) = (waited_ns, chain_length);
            if stale == 1 && period.held_ns != 0 {
                period.next_timer_ns = Some(idle_ns);
            }
            each(period)?;
        }
        Ok(())
    }

    pub fn write(&self, header: &Header, out: &mut dyn Write) -> io::Result<Totals> {
        let mut totals = Totals::default();
        let (mut moved, mut shortened, mut dropped) = (0, 0, self.backwards);
        let origin_ns = self.origin_ns()?;
        let mut header = header.clone();
        header.latency_after_handler = self.latency_after_handler;
        if let Some((at_ns, hz)) = self.tick_at_ns.zip(header.hz).filter(|_| !self.is_empty()) {
            let tick_ns = 1_000_000_000 / u64::from(hz);
            header.tick_phase_ns = (at_ns % tick_ns + tick_ns - origin_ns % tick_ns) % tick_ns;
        }
        let mut write = |item: &dyn Display, end| match self.has_optional_columns {
            true => write!(out, "{item:#}{end}"),
            false => write!(out, "{item}{end}"),
        };
        write(&header, "")?;
        for cpu in self.periods.cpus() {
            let (mut periods, mut idle_ns, mut end_ns, mut shift_ns) = (0, 0, origin_ns, 0);
            self.for_each(cpu, |mut period| {
                // Where time steps back, the rest moves forward, so that no length changes.
                let start_ns = (period.start_ns + shift_ns).max(end_ns);
                if start_ns - origin_ns > MAX_TIME_NS {
                    dropped += 1;
                    return Ok(());
                }
                moved += u64::from(start_ns - period.start_ns > shift_ns);
                shift_ns = start_ns - period.start_ns;
                period.start_ns = start_ns - origin_ns;
                shortened += u64::from(period.idle_ns > MAX_IDLE_NS);
                period.idle_ns = period.idle_ns.min(MAX_IDLE_NS);
                end_ns = start_ns + period.idle_ns;
                periods += 1;
                idle_ns += period.idle_ns;
                write(&period, "\n")
            })?;
            totals.periods += periods;
            totals.cpus.push(CpuTotal {
                cpu,
                periods,
                idle_ns,
            });
        }
        totals.warn(moved, "periods moved forward because time steps back");
        totals.warn(dropped, "periods dropped because time steps back");
        totals.warn(shortened, "periods cut to the limit of one hour");
        totals.warn(self.unnamed_handlers, UNNAMED_HANDLERS);
        Ok(totals)
    }
}
