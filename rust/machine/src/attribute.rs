// SPDX-License-Identifier: GPL-2.0

//! The kernel's one-value files: reading them and writing them.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{anyhow, Context, Result};
use rmenu_trace::number;

/// One line about a file that could not be used, with what to do about it.
pub fn failure(action: impl Display, path: &Path, error: io::Error) -> anyhow::Error {
    let cause = match error.kind() {
        io::ErrorKind::PermissionDenied => "permission denied: run this as root".into(),
        io::ErrorKind::InvalidInput => "the kernel refuses that value".into(),
        _ => error.to_string(),
    };
    anyhow!("cannot {action} {}: {cause}", path.display())
}

/// The text of a file, without the white space around it.
pub fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|e| failure("read", path, e))?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

pub fn read_number(path: &Path) -> Result<u64> {
    let text = read(path)?;
    number::parse(&text, ..)
        .with_context(|| format!("{}: {text:?} is not a number", path.display()))
}

/// The number in a file that older kernels do not have.
pub fn read_optional(path: &Path) -> Result<Option<u64>> {
    match read_number(path) {
        Err(_) if !path.exists() => Ok(None),
        number => number.map(Some),
    }
}

/// Writes to a file that exists, in the single call that the kernel expects.
pub fn write(path: &Path, value: impl Display) -> Result<()> {
    (OpenOptions::new().write(true).truncate(true).open(path))
        .and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()))
        .map_err(|e| failure(format_args!("write {value} to"), path, e))
}
