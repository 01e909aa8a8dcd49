// SPDX-License-Identifier: GPL-2.0

//! The trace format: one row for each idle period.
//!
//! A trace is written by displaying its [`Header`] and then each [`Period`] on a line.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use super::columns::{number, Columns, FORMAT};
use super::table::Table;
use crate::input::{Error, Lines};

/// The highest CPU number that Linux supports.
pub const MAX_CPU: u32 = 8191;

/// The longest idle period: one hour. It bounds the work of replaying a row.
pub const MAX_IDLE_NS: u64 = 3_600_000_000_000;

/// The latest start and the furthest timer, so that sums of times fit in an `i64`.
pub const MAX_TIME_NS: u64 = 1 << 61;

/// The tick rates that can be replayed.
pub const HZ_RANGE: RangeInclusive<u32> = 10..=10_000;

const COLUMNS: [&str; 5] = ["cpu", "start_ns", "idle_ns", "next_timer_ns", "wakes_task"];

/// One idle period, whole: ticks and poll time-outs do not end it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Period {
    /// The CPU that was idle.
    pub cpu: u32,
    /// When it began.
    pub start_ns: u64,
    /// How long it lasted. No more than `next_timer_ns`, and equal to it for a timer wake-up.
    pub idle_ns: u64,
    /// From the start to the CPU's earliest timer, the tick aside.
    pub next_timer_ns: Option<u64>,
    /// Whether the wake-up ran a task, and not just an interrupt handler.
    pub wakes_task: bool,
}

impl Period {
    /// A period with the five columns that every trace has.
    pub fn new(
        cpu: u32,
        start_ns: u64,
        idle_ns: u64,
        next_timer_ns: Option<u64>,
        wakes_task: bool,
    ) -> Self {
        Self {
            cpu,
            start_ns,
            idle_ns,
            next_timer_ns,
            wakes_task,
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},", self.cpu, self.start_ns, self.idle_ns)?;
        if let Some(timer_ns) = self.next_timer_ns {
            write!(f, "{timer_ns}")?;
        }
        write!(f, ",{}", u8::from(self.wakes_task))
    }
}

/// What the `#` lines above the rows say. Every one of them is optional.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The states of the machine that it was recorded on.
    pub table: Option<Table>,
    /// That machine's tick rate.
    pub hz: Option<u32>,
    /// Whether the source had no timer events, so that an empty timer means "not known".
    pub timers_unknown: bool,
}

impl Header {
    /// A header that says no more than this.
    pub fn new(table: Option<Table>, hz: Option<u32>) -> Self {
        Self {
            table,
            hz,
            ..Self::default()
        }
    }
}

/// Displays whole lines, down to the row of column names.
impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# format: {FORMAT}")?;
        if let Some(hz) = self.hz {
            writeln!(f, "# hz: {hz}")?;
        }
        if self.timers_unknown {
            writeln!(f, "# timers: unknown")?;
        }
        if let Some(table) = &self.table {
            table.write_settings(f)?;
        }
        writeln!(f, "{}", COLUMNS.join(","))
    }
}

/// Streams the periods of a trace, and checks each.
///
/// Rows of different CPUs may be interleaved, but each CPU's are in order and do not overlap.
pub struct Reader {
    rows: Columns<5>,
    header: Header,
    /// Where each CPU's latest period ended.
    end_ns: Vec<u64>,
}

impl Reader {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(Lines::open(path)?)
    }

    /// Reads the header from `lines`.
    pub fn new(lines: Lines) -> Result<Self, Error> {
        let mut header = Header::default();
        let mut table = Table::named("recorded");
        let rows = Columns::open(lines, COLUMNS, COLUMNS.len(), |key, value| {
            match key {
                "hz" => header.hz = Some(parse_hz(value)?),
                "timers" => header.timers_unknown = value == "unknown",
                _ => table.set(key, value)?,
            }
            Ok(())
        })?;
        header.table = (!table.states.is_empty()).then_some(table);
        Ok(Self {
            rows,
            header,
            end_ns: vec![0; MAX_CPU as usize + 1],
        })
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    fn read(&mut self) -> Result<Option<Period>, Error> {
        if !self.rows.advance()? {
            return Ok(None);
        }
        let row = &self.rows;
        let timer_ns = (!row.is_empty(3)).then(|| row.number(3, u64::MAX));
        let period = Period {
            cpu: row.number(0, MAX_CPU.into())? as u32,
            start_ns: row.number(1, MAX_TIME_NS)?,
            idle_ns: row.number(2, MAX_IDLE_NS)?,
            next_timer_ns: timer_ns.transpose()?.map(|ns| ns.min(MAX_TIME_NS)),
            wakes_task: row.number(4, 1)? == 1,
        };
        let Period {
            cpu,
            start_ns,
            idle_ns,
            ..
        } = period;
        if let Some(timer_ns) = period.next_timer_ns.filter(|&ns| ns < idle_ns) {
            return Err(row.error(format!(
                "idle_ns ({idle_ns}) is more than next_timer_ns ({timer_ns}): the timer would have ended it"
            )));
        }
        let end_ns = &mut self.end_ns[cpu as usize];
        if start_ns < *end_ns {
            return Err(row.error(format!(
                "start_ns ({start_ns}) is before the end of CPU {cpu}'s previous period ({end_ns}): \
                 rows must be sorted by start_ns and not overlap"
            )));
        }
        *end_ns = start_ns + idle_ns;
        Ok(Some(period))
    }
}

impl Iterator for Reader {
    type Item = Result<Period, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Parses a tick rate within [`HZ_RANGE`].
pub fn parse_hz(text: &str) -> Result<u32, String> {
    let hz = number("hz", text.as_bytes(), (*HZ_RANGE.end()).into())? as u32;
    if hz < *HZ_RANGE.start() {
        return Err(format!(
            "hz is {hz}, under the limit of {}",
            HZ_RANGE.start()
        ));
    }
    Ok(hz)
}
