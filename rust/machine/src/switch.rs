// SPDX-License-Identifier: GPL-2.0

//! Switching governors without racing with a CPU that polls.
//!
//! A polling CPU writes `poll_time_limit`, and a switch writes `enabled`. Without patch 10 they
//! are bits of one byte, and the switch does not wait for idle CPUs. So a CPU can store a stale
//! `enabled`, after which it has lost cpuidle, or the next switch dereferences NULL.
//!
//! A CPU that has a task to run is not idle, and cannot write that byte. So each CPU that could
//! poll is held by a spinning thread while the governor's name is written.

use anyhow::{Context, Result};
use nix::sys::statfs::{statfs, SYSFS_MAGIC};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::State;

use super::presence::Presence;
use super::{attribute, spinners, sysfs};

/// Makes `name` the governor. This is the only place that writes `current_governor`.
pub(crate) fn switch_to(name: &str) -> Result<()> {
    let write = || attribute::write(&sysfs::governor_file(), name);
    spinners::while_held(&cpus_at_risk()?, write).with_context(|| {
        format!(
            "cannot switch to {name}, since a CPU that idles meanwhile can crash this kernel \
             (to select it at the next boot, add cpuidle.governor={name} to the kernel's command line)"
        )
    })?
}

/// The CPUs that could undo a switch.
fn cpus_at_risk() -> Result<CpuList> {
    // No kernel is behind a copy of sysfs.
    let is_copy = statfs(&sysfs::governor_file())?.filesystem_type() != SYSFS_MAGIC;
    // The module builds only for a kernel that has patch 10. The built-in form needs no such thing.
    let is_patched = Presence::read() == Presence::Module;
    if is_copy || is_patched || sysfs::driver().is_err() {
        return Ok(CpuList::default());
    }
    let may_poll = |&cpu: &u32| match attribute::read(&sysfs::state_file(cpu, 0, "name")) {
        Ok(name) => State::polls(0, &name),
        Err(_) => true,
    };
    Ok(sysfs::online_cpus()?.iter().filter(may_poll).collect())
}
