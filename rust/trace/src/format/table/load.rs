// SPDX-License-Identifier: GPL-2.0

//! Finds the tables that a user names: a built-in one, a directory, or a file in any form.

use std::io::Cursor;
use std::path::Path;

use super::cpupower::IdleInfo;
use super::listing::Listing;
use super::{directory, grep, Table, Tables};
use crate::format::Reader;
use crate::input::{Error, Lines};

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../../samples/tables/", $name, ".csv")))),*]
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

const MORE_BUILT_IN: [(&str, &str); 12] = built_in![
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

fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
    BUILT_IN.into_iter().chain(MORE_BUILT_IN)
}

/// A table file or a trace's header ends within this much, and a listing starts within it.
const HEAD_BYTES: usize = 1 << 20;

/// `grep .` prints fewer for 8192 CPUs.
const MAX_LISTING_LINES: usize = 2_000_000;

impl Table {
    /// The names of all built-in tables.
    pub fn all_names() -> impl Iterator<Item = &'static str> {
        built_in().map(|(name, _)| name)
    }

    /// The names of the first nine.
    pub fn names() -> impl Iterator<Item = &'static str> {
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
        if let Some((name, text)) = built_in().find(|&(name, _)| name == name_or_path) {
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

    /// Reads a table file, a trace's header, or the output of `grep .` or `cpupower idle-info`.
    pub fn read(mut lines: Lines) -> Result<Self, Error> {
        let name = lines.name().to_owned();
        // A pipe cannot be read twice.
        let mut head = Vec::new();
        while head.len() < HEAD_BYTES && lines.advance()? {
            head.extend([lines.line(), b"\n"].concat());
        }
        let again = || Lines::new(&name, Cursor::new(head.clone()));
        if let Ok(trace) = Reader::new(again()?) {
            let tables = trace.header().tables().map(|tables| tables.renamed(&name));
            return tables.ok_or_else(|| Error::new(&name, "the trace has no state table"));
        }
        let no_table = match Table::read(again()?) {
            Ok(table) if head.len() < HEAD_BYTES => return Ok(table.into()),
            Ok(_) => Error::new(
                &name,
                format!("a table file has at most {HEAD_BYTES} bytes"),
            ),
            Err(error) => error,
        };
        let mut paste = Paste::default();
        paste.read(again()?)?;
        if paste.listing.is_empty() {
            paste.idle_info.finish().map_err(|e| Error::new(&name, e))?;
            return Err(no_table);
        }
        paste.read(lines)?;
        let tables = paste
            .idle_info
            .finish()
            .and_then(|()| paste.listing.tables());
        Ok(tables.map_err(|e| Error::new(&name, e))?.renamed(&name))
    }
}

/// What a command printed, among whatever else was copied with it.
#[derive(Default)]
struct Paste {
    listing: Listing,
    idle_info: IdleInfo,
}

impl Paste {
    fn read(&mut self, mut lines: Lines) -> Result<(), Error> {
        for _ in 0..MAX_LISTING_LINES {
            if !lines.advance()? {
                return Ok(());
            }
            let line = String::from_utf8_lossy(lines.line()).replace('\u{a0}', " ");
            // The margin: a mail's quotation marks, or the line's number.
            let line = line.trim_start_matches(|c: char| {
                c.is_whitespace() || c.is_ascii_digit() || ">|:.".contains(c)
            });
            if !line.starts_with('#') {
                grep::read_line(line, &mut self.listing)
                    .and_then(|()| self.idle_info.read_line(line, &mut self.listing))
                    .map_err(|cause| lines.error(cause))?;
            }
        }
        Err(lines.error(format!("a listing has at most {MAX_LISTING_LINES} lines")))
    }
}
