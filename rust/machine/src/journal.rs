// SPDX-License-Identifier: GPL-2.0

//! What is under /run/rmenuctl: the lock that lets one run at a time change the machine, and that
//! run's list of changes, which outlives it if it is killed.
//!
//! The kernel drops a dead process's locks. `lock` keeps other runs out, and only its owner can
//! open it. Anybody can read `journal`, and can tell by a second lock on it whether its run is alive.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::{env, fmt, process};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{attribute, sysroot};

/// A file of ours that lasts until the next boot.
pub(crate) fn path(name: &str) -> PathBuf {
    sysroot::path("/run/rmenuctl").join(name)
}

/// A change to one of the kernel's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// As [`sysroot::path`] takes it.
    pub file: String,
    pub old: String,
    pub new: String,
}

impl Entry {
    pub fn path(&self) -> PathBuf {
        sysroot::path(&self.file)
    }

    /// Whether the file is still as we left it.
    pub fn stands(&self) -> bool {
        attribute::read(&self.path()).is_ok_and(|value| value == self.new)
    }
}

/// The contents of `journal`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Such as `rmenuctl calibrate (pid 812)`.
    pub run: String,
    /// In the order in which they are made.
    pub changes: Vec<Entry>,
    /// Whether the run tried to put one of them back, and failed.
    #[serde(default)]
    pub has_failed: bool,
}

impl Record {
    pub const REMEDY: &str =
        "`rmenuctl apply --undo` puts that back, as does the next run that changes the machine.";

    /// What a run that has died changed, as far as it is still so.
    pub fn abandoned() -> Result<Option<Self>> {
        let path = path("journal");
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(|e| attribute::failure("read", &path, e))?,
        };
        // A live run lets go of a journal only once it has replaced or removed it.
        if file.try_lock_shared().is_err() || file.metadata()?.nlink() == 0 {
            return Ok(None);
        }
        let mut record: Self = serde_json::from_reader(BufReader::new(file))
            .with_context(|| format!("{} is damaged", path.display()))?;
        record.changes.retain(Entry::stands);
        Ok(Some(record).filter(|record| record.differences().next().is_some()))
    }

    pub fn differences(&self) -> impl Iterator<Item = &Entry> {
        self.changes.iter().filter(|entry| entry.old != entry.new)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 3;
        let describe = |Entry { file, old, new }: &Entry| format!("{file} at {new} (it was {old})");
        let shown: Vec<_> = self.differences().take(SHOWN).map(describe).collect();
        let how = match self.has_failed {
            true => "could not tidy up",
            false => "was killed",
        };
        write!(f, "{} {how}, and left {}", self.run, shown.join(", "))?;
        match self.differences().skip(SHOWN).count() {
            0 => Ok(()),
            more => write!(f, ", and {more} more"),
        }
    }
}

/// Another run has the lock.
#[derive(Debug)]
pub struct Busy(String);

impl fmt::Display for Busy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = Some(&*self.0).filter(|run| !run.is_empty());
        let run = run.unwrap_or("another rmenuctl");
        write!(
            f,
            "{run} is changing this machine, and holds the lock: wait for it to end"
        )
    }
}

impl std::error::Error for Busy {}

/// The right to change the machine.
pub struct Journal {
    _lock: File,
    /// `journal`, locked, while there are changes.
    held: Option<File>,
    pub record: Record,
}

impl Journal {
    /// Does not wait, since the other run may be the one that is waiting for us.
    pub fn lock() -> Result<Self> {
        let path = path("lock");
        let failure = |error| attribute::failure("take the lock", &path, error);
        fs::create_dir_all(self::path("")).map_err(failure)?;
        let mut options = File::options();
        options.append(true).create(true).mode(0o600);
        let mut lock = options.open(&path).map_err(failure)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Busy(attribute::read(&path)?).into()),
            Err(TryLockError::Error(error)) => return Err(failure(error)),
        }
        // The other arguments may be private.
        let mut words = env::args_os().skip(1);
        let command = words.find(|word| word != "--json").unwrap_or_default();
        let run = format!("rmenuctl {} (pid {})", command.display(), process::id());
        (lock.set_len(0).and_then(|()| writeln!(lock, "{run}"))).map_err(failure)?;
        Ok(Self {
            _lock: lock,
            held: None,
            record: Record {
                run,
                changes: Vec::new(),
                has_failed: false,
            },
        })
    }

    /// Makes `journal` say what `record` says.
    pub fn save(&mut self) -> Result<()> {
        let path = path("journal");
        let save = || -> io::Result<_> {
            if self.record.changes.is_empty() {
                return match fs::remove_file(&path) {
                    Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
                    _ => Ok(None),
                };
            }
            let mut file = NamedTempFile::new_in(self::path(""))?;
            file.as_file().lock()?;
            (file.as_file()).set_permissions(Permissions::from_mode(0o644))?;
            file.write_all(&serde_json::to_vec(&self.record)?)?;
            Ok(Some(file.persist(&path)?))
        };
        self.held = save().map_err(|e| attribute::failure("write", &path, e))?;
        Ok(())
    }
}
