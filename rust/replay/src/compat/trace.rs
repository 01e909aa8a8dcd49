// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's traces. See [`crate::format`].

use std::fmt;
use std::path::Path;

use super::convert;
use super::table::Table;
use crate::format;
use crate::input::{Error, Lines};

pub use crate::format::{parse_hz, HZ_RANGE, MAX_CPU, MAX_IDLE_NS, MAX_TIME_NS};

/// One idle period, whole: ticks and poll time-outs do not end it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

convert!(Period, format::Period = format::Period::new(0, 0, 0, None, false); cpu, start_ns, idle_ns, next_timer_ns, wakes_task);

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.upgrade().fmt(f)
    }
}

/// What the `#` lines above the rows say. Every one of them is optional.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The states of the machine that it was recorded on.
    pub table: Option<Table>,
    /// That machine's tick rate.
    pub hz: Option<u32>,
    /// Whether the source had no timer events, so that an empty timer means "not known".
    pub timers_unknown: bool,
}

impl Header {
    fn upgrade(&self) -> format::Header {
        format::Header {
            timers_unknown: self.timers_unknown,
            ..format::Header::new(self.table.as_ref().map(Table::upgrade), self.hz)
        }
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.upgrade().fmt(f)
    }
}

/// Streams the periods of a trace, and checks each.
pub struct Reader(format::Reader, Header);

impl Reader {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(Lines::open(path)?)
    }

    /// Reads the header from `lines`.
    pub fn new(lines: Lines) -> Result<Self, Error> {
        let reader = format::Reader::new(lines)?;
        let new = reader.header();
        let header = Header {
            table: new.table.as_ref().map(Table::downgrade),
            hz: new.hz,
            timers_unknown: new.timers_unknown,
        };
        Ok(Self(reader, header))
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        &self.1
    }
}

impl Iterator for Reader {
    type Item = Result<Period, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|period| Period::downgrade(&period)))
    }
}
