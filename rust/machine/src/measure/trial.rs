// SPDX-License-Identifier: GPL-2.0

//! A command of the user's under two settings, metered.

use std::ffi::OsString;

use anyhow::{ensure, Result};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::setting::Setting;

use super::meter::{self, Metered};
use crate::interrupt::{self, Child};
use crate::{selection, sysfs};

/// Each setting's runs. They take turns, so that drift falls on both alike.
pub fn run(
    settings: &[Setting; 2],
    cpus: &CpuList,
    command: &[OsString],
    repeat: u32,
) -> Result<[Vec<Metered>; 2]> {
    let settings = selection::resolve(settings)?;
    let cpus = Vec::from_iter(sysfs::select_cpus(Some(cpus))?.iter());
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..repeat {
        for (setting, runs) in settings.iter().zip(&mut runs) {
            runs.push(meter::measure(setting, &cpus, || {
                let status = Child::spawn(&mut interrupt::command(command, true))?.wait()?;
                interrupt::check()?;
                ensure!(
                    status.success(),
                    "the command failed under {setting} ({status})"
                );
                Ok(())
            })?);
        }
    }
    Ok(runs)
}
