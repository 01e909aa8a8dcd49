// SPDX-License-Identifier: GPL-2.0

//! Changes to the kernel's files that are put back: by this run or, if it is killed, by the next.

use std::fmt::Display;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{ensure, Result};

use super::journal::{Entry, Journal, Record};
use super::{attribute, switch, sysfs, sysroot};

/// Once taken, it is kept until the process ends, so that no other run gets in between two of ours.
static JOURNAL: Mutex<Option<Journal>> = Mutex::new(None);

fn journal() -> MutexGuard<'static, Option<Journal>> {
    JOURNAL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the lock, and puts back what a killed run left. Call it before reading what is to change.
pub fn claim() -> Result<()> {
    let mut held = journal();
    if held.is_some() {
        return Ok(());
    }
    let mut journal = Journal::lock()?;
    match Record::abandoned() {
        Ok(None) => {}
        Ok(Some(record)) => {
            log::warn!("{record}: putting that back");
            journal.record.changes = put_back(&record.changes);
            journal.record.has_failed = !journal.record.changes.is_empty();
        }
        Err(error) => log::warn!("cannot put back what a killed run left: {error:#}"),
    }
    journal.save()?;
    *held = Some(journal);
    Ok(())
}

/// Whether this run has failed to put something back. The journal keeps it for the next.
pub fn any_left() -> bool {
    (journal().as_ref()).is_some_and(|journal| journal.record.has_failed)
}

/// Every change is made, and put back, through here.
fn ensure_value(path: &Path, value: &str) -> Result<()> {
    if attribute::read(path)? == value {
        Ok(())
    } else if path == sysfs::governor_file() {
        switch::switch_to(value)
    } else {
        attribute::write(path, value)
    }
}

/// Latest first. A file that has gone, as with rmenu's module, has taken the change with it.
/// Returns the changes that remain.
fn put_back(entries: &[Entry]) -> Vec<Entry> {
    let mut left = Vec::new();
    for entry in entries.iter().rev().filter(|entry| entry.path().exists()) {
        if let Err(error) = ensure_value(&entry.path(), &entry.old) {
            log::warn!("{} was not put back: {error:#}", entry.old);
            left.insert(0, entry.clone());
        }
    }
    left
}

/// Files that get their old values back when this is dropped.
#[must_use = "dropping it undoes the changes"]
pub struct Changes(Vec<Entry>);

impl Changes {
    /// Writes all the values or none; of two for one file, the later counts. The governor goes
    /// first, since its switch may be refused, and the others in order. If the files have the
    /// values already, that needs neither the lock nor any privilege.
    pub fn apply(values: impl IntoIterator<Item = (PathBuf, impl Display)>) -> Result<Self> {
        let values = values.into_iter();
        let values: Vec<_> = (values.map(|(path, new)| (path, new.to_string()))).collect();
        let is_set =
            |(path, new): &(PathBuf, String)| attribute::read(path).is_ok_and(|v| v == *new);
        if journal().is_none() && values.iter().all(is_set) {
            return Ok(Self(Vec::new()));
        }
        claim()?;
        let mut entries = indexmap::IndexMap::new();
        for (path, new) in values {
            let (file, old) = (sysroot::name(&path), attribute::read(&path)?);
            entries.shift_remove(&path);
            entries.insert(path, Entry { file, old, new });
        }
        if let Some(index) = entries.get_index_of(&sysfs::governor_file()) {
            entries.move_index(index, 0);
        }
        let changes = Self(entries.into_values().collect());
        if let Some(journal) = journal().as_mut() {
            journal.record.changes.extend(changes.0.iter().cloned());
            journal.save()?;
        }
        for entry in &changes.0 {
            ensure_value(&entry.path(), &entry.new)?;
        }
        Ok(changes)
    }

    /// What was written, in order.
    pub(crate) fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// Leaves the files as they are now, for good.
    pub(crate) fn keep(mut self) {
        strike_off(&mem::take(&mut self.0), &[]);
    }

    /// Fails if something else has changed one of the files since.
    pub fn check(&self) -> Result<()> {
        for entry @ Entry { file, new, .. } in &self.0 {
            ensure!(
                entry.stands() || !entry.path().exists(),
                "something else, such as tuned, changed {file} from {new} during the run"
            );
        }
        Ok(())
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        strike_off(&self.0, &put_back(&self.0));
    }
}

/// Takes `entries` out of the journal, but for those that are `left`.
fn strike_off(entries: &[Entry], left: &[Entry]) {
    let mut journal = journal();
    let Some(journal) = journal.as_mut() else {
        return;
    };
    let noted = &mut journal.record.changes;
    for entry in entries.iter().rev().filter(|entry| !left.contains(entry)) {
        (noted.iter().rposition(|other| other == entry)).map(|at| noted.remove(at));
    }
    journal.record.has_failed |= !left.is_empty();
    if let Err(error) = journal.save() {
        log::warn!("{error}");
    }
}
