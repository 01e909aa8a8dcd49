// SPDX-License-Identifier: GPL-2.0

//! Finds the table that a user names: a built-in one, a file, or a trace's own.

use std::path::Path;

use super::table::Table;
use super::trace;
use crate::input::{Error, Lines};

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../samples/tables/", $name, ".csv")))),*]
    };
}

const BUILT_IN: [(&str, &str); 9] = built_in![
    "power10",
    "power10-shared",
    "power9",
    "skx",
    "spr",
    "gnr",
    "adl",
    "amd",
    "rk3399"
];

impl Table {
    /// The names of the built-in tables.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// A built-in table by its name, or else the table in a file or in a trace's header.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        if let Some(&(name, text)) = BUILT_IN.iter().find(|&&(name, _)| name == name_or_path) {
            return Self::read(Lines::new(name, text.as_bytes())?);
        }
        let path = Path::new(name_or_path);
        if !path.exists() {
            let names = Self::names().collect::<Vec<_>>().join(", ");
            let cause = format!("unknown table: give a file, or one of {names}");
            return Err(Error::new(name_or_path, cause));
        }
        // Only a regular file can be read twice; a pipe is taken for a table.
        let trace = path.is_file().then(|| trace::Reader::open(path));
        let Some(Ok(trace)) = trace else {
            return Self::read(Lines::open(path)?);
        };
        let table = trace.header().table.clone();
        let table =
            table.ok_or_else(|| Error::new(name_or_path, "the trace has no state table"))?;
        Ok(Self {
            name: name_or_path.to_owned(),
            ..table
        })
    }
}
