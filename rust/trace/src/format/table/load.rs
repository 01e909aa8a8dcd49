// SPDX-License-Identifier: GPL-2.0

//! Finds the tables that a user names: a built-in one, a directory, or a file in any form.

use std::io::Cursor;
use std::path::Path;

use super::file::{COLUMNS, REQUIRED};
use super::listing::ASK_FOR_GREP;
use super::paste::Paste;
use super::{directory, Table, Tables};
use crate::format::Reader;
use crate::input::{unquoted, Error, Lines};

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../../samples/tables/", $name, ".csv")))),*]
    };
}

const BUILT_IN: [(&str, &str); 21] = built_in![
    "power10",
    "power10-shared",
    "power9",
    "skx",
    "spr",
    "gnr",
    "adl",
    "amd",
    "rk3399",
    "apple-m1",
    "epyc-c2-800",
    "haltpoll",
    "icelake-server",
    "mt8196",
    "power11-powernv",
    "power8-powernv",
    "ryzen",
    "sierra-forest",
    "skylake-client",
    "synquacer",
    "wildcat-lake-acpi"
];

/// A table file or a trace's header ends within this much, and a listing starts within it.
const HEAD_BYTES: usize = 1 << 20;

impl Table {
    /// The names of all built-in tables.
    pub fn all_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// The first of [`Tables::load`].
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        Ok(Tables::load(name_or_path)?.first().clone())
    }
}

impl Tables {
    /// A built-in table by its name, or else those in a sysfs directory or in a file.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        if let Some((name, text)) = BUILT_IN.into_iter().find(|&(name, _)| name == name_or_path) {
            return Table::read(Lines::new(name, text.as_bytes())?).map(Self::from);
        }
        let path = Path::new(name_or_path);
        if !path.exists() {
            let names = Table::all_names().collect::<Vec<_>>().join(", ");
            let cause = format!("unknown table: give a file, or one of {names}");
            return Err(Error::new(name_or_path, cause));
        }
        if path.is_dir() {
            return Ok(directory::read(path)?.renamed(name_or_path));
        }
        Self::read(Lines::open(path)?)
    }

    /// Reads a table file, a trace's header, or what a command printed of the states.
    pub fn read(mut lines: Lines) -> Result<Self, Error> {
        let name = lines.name().to_owned();
        // A pipe cannot be read twice.
        let mut head = String::new();
        while head.len() < HEAD_BYTES && lines.advance().map_err(|e| e.advising(ASK_FOR_GREP))? {
            let ending = if lines.is_terminated() { "\n" } else { "" };
            head.extend([unquoted(&lines.text()), ending]);
        }
        let again = || Lines::new(&name, Cursor::new(head.clone()));
        if let Ok(trace) = Reader::new(again()?) {
            let tables = trace.header().tables().map(|tables| tables.renamed(&name));
            return tables.ok_or_else(|| Error::new(&name, "the trace has no state table"));
        }
        let file_error = match Table::read(again()?) {
            Ok(table) if head.len() < HEAD_BYTES => return Ok(table.into()),
            Ok(_) => Error::new(
                &name,
                format!("a table file has at most {HEAD_BYTES} bytes"),
            ),
            Err(error) => error,
        };
        let mut paste = Paste::default();
        paste.read(again()?)?;
        if paste.has_states() {
            paste.read(lines)?;
        }
        match paste.finish().map_err(|cause| Error::new(&name, cause))? {
            Some(tables) => Ok(tables.renamed(&name)),
            None if names_a_column(&head) => Err(file_error),
            None => Err(Error::new(
                &name,
                format!(
                    "it lists no idle states: {ASK_FOR_GREP}, or a table with the header row {}",
                    COLUMNS[..REQUIRED].join(",")
                ),
            )),
        }
    }
}

/// Whether `text` was meant as a table file, so that its error as one is of use.
fn names_a_column(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace([' ', '-'], "_");
    text.contains("exit_latency_us") || text.contains("target_residency_us")
}
