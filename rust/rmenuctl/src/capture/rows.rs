// SPDX-License-Identifier: GPL-2.0

//! Collects periods in any order of CPUs, and writes them as a trace that a reader accepts.

use std::collections::BTreeSet;
use std::io::{self, Write};

use rmenu_replay::format::{Header, Period, MAX_IDLE_NS, MAX_TIME_NS};
use serde::Serialize;

use super::spool::Spool;

const NO_TIMER: u64 = u64::MAX;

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
            only,
            all_wake_tasks: false,
            backwards: 0,
        })
    }

    fn keeps(&self, cpu: u32) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&cpu))
    }

    /// Adds a period, whose start is on the clock of the events.
    pub fn add(&mut self, period: Period) -> io::Result<()> {
        if !self.keeps(period.cpu) {
            return Ok(());
        }
        let timer_ns = period.next_timer_ns.unwrap_or(NO_TIMER);
        let words = [
            period.start_ns,
            period.idle_ns,
            timer_ns,
            period.wakes_task.into(),
        ];
        self.periods.append_words(period.cpu, &words)
    }

    /// Gives a timer to the periods, added or to come, that began while it was pending.
    pub fn add_timer(&mut self, cpu: u32, armed_ns: u64, due_ns: u64) -> io::Result<()> {
        if !self.keeps(cpu) {
            return Ok(());
        }
        self.timers.append_words(cpu, &[armed_ns, due_ns])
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

    /// Gives `each` the periods of `cpu`, with the revealed timers applied.
    fn for_each(&self, cpu: u32, mut each: impl FnMut(Period) -> io::Result<()>) -> io::Result<()> {
        let (mut periods, mut timers) = (self.periods.reader(cpu), self.timers.reader(cpu));
        let mut revealed = timers.words()?;
        while let Some([start_ns, idle_ns, mut timer_ns, wakes_task]) = periods.words()? {
            while revealed.is_some_and(|[_, due_ns]| due_ns <= start_ns + idle_ns) {
                revealed = timers.words()?;
            }
            if let Some([_, due_ns]) = revealed.filter(|&[armed_ns, _]| armed_ns <= start_ns) {
                timer_ns = timer_ns.min(due_ns - start_ns);
            }
            // The kernel parks a timer by setting it centuries ahead.
            let timer_ns = (timer_ns <= MAX_TIME_NS).then_some(timer_ns);
            let wakes_task = wakes_task == 1 || self.all_wake_tasks;
            each(Period::new(cpu, start_ns, idle_ns, timer_ns, wakes_task))?;
        }
        Ok(())
    }

    pub fn write(&self, header: &Header, out: &mut dyn Write) -> io::Result<Totals> {
        let mut totals = Totals::default();
        let (mut moved, mut shortened, mut dropped) = (0, 0, self.backwards);
        let origin_ns = self.origin_ns()?;
        write!(out, "{header}")?;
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
                writeln!(out, "{period}")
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
        Ok(totals)
    }
}
