// SPDX-License-Identifier: GPL-2.0

//! The trace format: one row for each idle period.
//!
//! A trace is written by displaying its [`Header`] and then each [`Period`] on a line.

use std::path::Path;

use super::header::Header;
use super::period::{Period, Row, COLUMNS, MAX_CPU, REQUIRED};
use crate::input::{Error, Lines};

/// Streams the periods of a trace, and checks each.
///
/// Rows of different CPUs may be interleaved, but each CPU's are in order and do not overlap.
pub struct Reader {
    rows: Row,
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
        let rows = Row::open(lines, COLUMNS, REQUIRED, |key, value| {
            header.set(key, value)
        })?;
        header.finish();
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
        let period = Period::read(row)?;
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
