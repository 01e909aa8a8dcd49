// SPDX-License-Identifier: GPL-2.0

//! Everything that reaches the user: text tables, JSON, notes and progress.
//!
//! `println!` panics on a closed pipe, so commands print through here.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// The version of the JSON output. Fields are only ever added.
const JSON_FORMAT: u32 = 1;

/// Prints `text` and a newline.
pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Prints [`to_json`] of `body`.
pub fn json(body: &impl Serialize) -> Result<()> {
    line(to_json(body)?)
}

/// The fields of `body` as one line of JSON, with the format version.
pub fn to_json(body: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    Ok(serde_json::to_string(&Versioned {
        format: JSON_FORMAT,
        body,
    })?)
}

/// Prints `report` as JSON or as text.
pub fn report(report: &(impl Serialize + Display), as_json: bool) -> Result<()> {
    if as_json {
        json(report)
    } else {
        line(report.to_string().trim_end())
    }
}

/// Tells the user something on standard error.
pub fn note(text: impl Display) {
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "rmenuctl: {text}");
}

/// Whether `error` only says that the reader of our output has gone.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    (error.chain().filter_map(|e| e.downcast_ref::<io::Error>()))
        .any(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

/// A progress line, shown on a terminal only and cleared when dropped.
///
/// It redraws only when it is told of progress, so it wakes no CPU during a measurement.
pub fn progress(what: impl Display, steps: Option<u64>) -> ProgressBar {
    let template = match steps {
        Some(_) => "{prefix} [{bar:30}] {human_pos}/{human_len} {wide_msg}",
        None => "{prefix}: {human_pos} {wide_msg}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    steps
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.progress_chars("=> "))
        .with_prefix(what.to_string())
        .with_finish(ProgressFinish::AndClear)
}

/// A time in the unit that suits it, such as `120 us`.
pub fn duration(ns: u64) -> String {
    let text = format!("{:.1?}", Duration::from_nanos(ns));
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let value = text.trim_end_matches(unit).trim_end_matches(".0");
    format!("{value} {}", unit.replace('µ', "u"))
}

/// Columns of plain text, fit to paste into a mail.
pub struct TextTable {
    rows: Vec<Vec<String>>,
    labels: usize,
}

impl TextTable {
    /// The first `labels` columns are aligned left, and the figures after them right.
    pub fn new(labels: usize, header: impl IntoIterator<Item = impl Display>) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            labels,
        };
        table.row(header);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let printable = |cell: String| cell.replace(char::is_control, "?");
        let cells = cells.into_iter().map(|cell| printable(cell.to_string()));
        self.rows.push(cells.collect());
    }
}

/// Every line ends in a newline.
impl Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        for row in &self.rows {
            let cells = row.iter().zip(&widths).enumerate();
            let cells = cells.map(|(column, (cell, &width))| {
                if column < self.labels {
                    format!("{cell:<width$}")
                } else {
                    format!("{cell:>width$}")
                }
            });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
