// SPDX-License-Identifier: GPL-2.0

//! Any trace, or any other tracer's file, as periods to replay.

use std::path::Path;

use anyhow::Result;

use crate::capture::import::{import, Format, Source, Traced};
use crate::capture::rejoin::Rejoin;
use crate::format::{Header, Period, Reader, Tables};
use crate::input::{Error, Lines};

/// How many rows are looked at for an entered state. An aborted `select` has none.
const ROWS_AHEAD: usize = 16;

/// A header, and the periods below it.
pub struct Periods {
    header: Header,
    rows: Box<dyn Iterator<Item = Result<Period, Error>>>,
}

impl Periods {
    /// The periods of `reader`. If it was imported with no table, `tables` are taken for those of
    /// the traced machine, and the result is as if it had been imported with them.
    pub fn new(mut reader: Reader, tables: Option<&Tables>) -> Self {
        let mut header = reader.header().clone();
        let Some(tables) = tables.filter(|_| header.table.is_none()) else {
            let rows = Box::new(reader);
            return Self { header, rows };
        };
        let ahead = Vec::from_iter(reader.by_ref().take(ROWS_AHEAD));
        let has_states = (ahead.iter().flatten()).any(|row| row.entered_state.is_some());
        let rows = ahead.into_iter().chain(reader);
        let rows: Box<dyn Iterator<Item = _>> = if has_states {
            header.set_tables(tables);
            Box::new(Rejoin::new(rows, tables.clone(), header.flaws.is_empty()))
        } else {
            Box::new(rows)
        };
        Self { header, rows }
    }

    /// What the trace says about itself, with its flaws and warnings.
    pub fn header(&self) -> &Header {
        &self.header
    }
}

impl Iterator for Periods {
    type Item = Result<Period, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rows.next()
    }
}

/// Opens `path`, where `-` is standard input. Another tracer's file is imported first, and
/// `progress` is called for each of its events.
pub fn open(path: &Path, traced: Traced, progress: impl Fn()) -> Result<Periods> {
    let source = Source::open(path)?;
    let name = source.name.clone();
    let reader = match source.format {
        Format::Own | Format::Text => Reader::new(Lines::new(name, source.bytes.into_stream())?)?,
        _ => import(source, traced, progress)?.into_reader(&name)?,
    };
    Ok(Periods::new(reader, traced.tables))
}
