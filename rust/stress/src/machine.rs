// SPDX-License-Identifier: GPL-2.0

//! The guest: its CPUs and its modules.

use anyhow::{Context, Result};
use nix::{
    errno::Errno,
    kmod::{self, DeleteModuleFlags, ModuleInitFlags},
};
use std::{ffi::CString, fs::File, path::Path};

pub const SYSFS: &str = "/sys/devices/system/cpu";
pub const CPUS: [usize; 4] = [0, 1, 2, 3];
/// CPU 0 stays online.
pub const REMOVABLE_CPUS: [usize; 3] = [1, 2, 3];
pub const TEST_DRIVER: &str = "idle_testdrv";

pub fn has_test_driver() -> bool {
    Path::new("/sys/module").join(TEST_DRIVER).exists()
}

pub fn load(module: &str, parameters: &str) -> Result<()> {
    let failed = || format!("cannot load /{module}.ko {parameters}");
    let file = File::open(format!("/{module}.ko")).with_context(failed)?;
    kmod::finit_module(file, &CString::new(parameters)?, ModuleInitFlags::empty())
        .with_context(failed)
}

/// Returns false if the module is pinned, or still loading.
pub fn unload(module: &str) -> Result<bool> {
    match kmod::delete_module(&CString::new(module)?, DeleteModuleFlags::O_NONBLOCK) {
        Ok(()) => Ok(true),
        Err(Errno::EWOULDBLOCK | Errno::EBUSY) => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot unload {module}")),
    }
}
