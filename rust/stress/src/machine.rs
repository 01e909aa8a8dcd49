// SPDX-License-Identifier: GPL-2.0

//! The guest: its CPUs and its modules.

use anyhow::{ensure, Context, Result};
use nix::{
    errno::Errno,
    kmod::{self, DeleteModuleFlags, ModuleInitFlags},
};
use std::{
    ffi::CString,
    fs::File,
    path::Path,
    thread,
    time::{Duration, Instant},
};

pub const SYSFS: &str = "/sys/devices/system/cpu";
pub const CPUS: [usize; 4] = [0, 1, 2, 3];
/// CPU 0 stays online.
pub const REMOVABLE_CPUS: [usize; 3] = [1, 2, 3];
pub const TEST_DRIVER: &str = "idle_testdrv";
pub const MOMENT: Duration = Duration::from_millis(10);

pub fn has_test_driver() -> bool {
    Path::new("/sys/module").join(TEST_DRIVER).exists()
}

pub fn load(module: &str, parameters: &str) -> Result<()> {
    let failed = || format!("cannot load /{module}.ko {parameters}");
    let file = File::open(format!("/{module}.ko")).with_context(failed)?;
    kmod::finit_module(file, &CString::new(parameters)?, ModuleInitFlags::empty())
        .with_context(failed)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    Done,
    Pinned,
    StillLoading,
}

pub fn try_unload(module: &str) -> Result<Removal> {
    match kmod::delete_module(&CString::new(module)?, DeleteModuleFlags::O_NONBLOCK) {
        Ok(()) => Ok(Removal::Done),
        Err(Errno::EWOULDBLOCK) => Ok(Removal::Pinned),
        Err(Errno::EBUSY) => Ok(Removal::StillLoading),
        Err(error) => Err(error).with_context(|| format!("cannot unload {module}")),
    }
}

/// Waits for the other stressors to close the module's files.
pub fn unload(module: &str) -> Result<()> {
    let start = Instant::now();
    while try_unload(module)? != Removal::Done {
        ensure!(start.elapsed().as_secs() < 120, "{module} stays pinned");
        thread::sleep(MOMENT);
    }
    Ok(())
}
