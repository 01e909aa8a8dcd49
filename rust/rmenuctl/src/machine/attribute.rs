// SPDX-License-Identifier: GPL-2.0

//! The kernel's one-value files: reading them, writing them, and putting them back.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, Context, Result};

use super::number;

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

/// Writes to a file that exists, in the single call that the kernel expects.
pub fn write(path: &Path, value: impl Display) -> Result<()> {
    (OpenOptions::new().write(true).truncate(true).open(path))
        .and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()))
        .map_err(|e| failure(format_args!("write {value} to"), path, e))
}

/// Files that get their old values back, latest first, when this is dropped.
#[derive(Default)]
#[must_use = "dropping it undoes the changes"]
pub struct Changes(Vec<(PathBuf, String)>);

impl Changes {
    /// Notes the value of a file that something else is about to change.
    pub fn remember(&mut self, path: &Path) -> Result<()> {
        self.0.push((path.to_owned(), read(path)?));
        Ok(())
    }

    /// Sets a file. One that has the value already is left alone, which needs no privilege.
    pub fn set(&mut self, path: &Path, value: impl Display) -> Result<()> {
        self.remember(path)?;
        ensure(path, &value.to_string())
    }
}

fn ensure(path: &Path, value: &str) -> Result<()> {
    if read(path)? == value {
        return Ok(());
    }
    write(path, value)
}

impl Drop for Changes {
    fn drop(&mut self) {
        for (path, value) in self.0.iter().rev() {
            if let Err(error) = ensure(path, value) {
                log::warn!("{value} was not put back: {error}");
            }
        }
    }
}
