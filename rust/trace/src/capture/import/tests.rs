// SPDX-License-Identifier: GPL-2.0

//! Binary files made by hand, for what the real tools' files in `tests/fixtures` do not show.

mod files;
mod findings;
mod hostile;
mod reading;
mod text;

use std::io::Cursor;
use std::path::Path;

use super::{Source, Traced};

/// The rows of the trace that `bytes` give, and then its count of gaps, or else the error.
fn import(bytes: &[u8]) -> Result<Vec<String>, String> {
    let traced = Traced {
        tables: None,
        hz: None,
        kallsyms: Path::new(""),
    };
    let imported = Source::new("in", Cursor::new(bytes.to_vec()))
        .and_then(|source| super::import(source, traced, || ()))
        .map_err(|error| format!("{error:#}"))?;
    let gaps = (imported.gaps != 0).then(|| format!("gaps: {}", imported.gaps));
    let reader = imported.into_reader("out").unwrap();
    Ok(reader
        .map(|period| period.unwrap().to_string())
        .chain(gaps)
        .collect())
}
