// SPDX-License-Identifier: GPL-2.0

//! Whether one governor was in charge all along, so that figures may be credited to it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::{bail, Result};

use super::sysfs;

/// The governor in charge, and evidence of since when.
#[derive(Clone, PartialEq, Eq)]
pub struct GovernorWatch {
    pub governor: String,
    /// The inode of each CPU's first state. A switch makes them all anew, so even one that is
    /// undone again shows. Hotplug renews only that CPU's.
    directories: BTreeMap<u32, u64>,
}

impl GovernorWatch {
    pub fn read() -> Result<Self> {
        // The name comes first: the kernel holds that read back until a switch is complete.
        let governor = sysfs::current_governor()?;
        let inode = |cpu| Some((cpu, fs::metadata(sysfs::state_file(cpu, 0, "")).ok()?.ino()));
        Ok(Self {
            governor,
            directories: sysfs::online_cpus()?.iter().filter_map(inode).collect(),
        })
    }

    /// What has happened since `earlier`, if its governor has not been in charge all along.
    pub fn change_since(&self, earlier: &Self) -> Option<String> {
        let (old, new) = (&earlier.governor, &self.governor);
        if old != new {
            let cause = match sysfs::available_governors() {
                Ok(names) if !names.contains(old) => format!("{old} was unloaded"),
                _ => format!("something else, such as tuned, selected {new}"),
            };
            return Some(format!(
                "the governor changed from {old} to {new} during the run: {cause}"
            ));
        }
        let is_kept = |(cpu, inode)| Some(earlier.directories.get(cpu)? == inode);
        let kept: Vec<_> = self.directories.iter().filter_map(is_kept).collect();
        (!kept.is_empty() && !kept.contains(&true)).then(|| {
            format!("the governor changed and came back to {new} during the run, or the idle driver was reloaded")
        })
    }

    /// Fails, with the cause, unless the governor has been in charge ever since this was read.
    pub fn check(&self) -> Result<()> {
        match Self::read()?.change_since(self) {
            Some(change) => bail!(change),
            None => Ok(()),
        }
    }
}
