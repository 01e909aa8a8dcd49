// SPDX-License-Identifier: GPL-2.0

//! Built-in loads, and what the CPUs do under each.

mod calls;
pub mod player;
pub mod script;

use anyhow::{ensure, Context, Result};
use rmenu_trace::setting::Setting;

use super::meter::{self, Metered};
use super::wakeup::threads::Cpus;
use crate::sysfs;
pub use script::Load;

/// One load under one setting.
pub struct Played {
    pub metered: Metered,
    /// How much longer each call took than its servers' work and wait.
    pub delays_ns: Vec<u64>,
}

/// The CPUs of `load`: the waker's for its client, the wakee's for its server, and the first
/// others that are online for any further servers.
pub fn place(load: Load, Cpus { waker, wakee }: Cpus) -> Result<Vec<u32>> {
    let online = sysfs::online_cpus()?;
    let others = online.iter().filter(|cpu| ![waker, wakee].contains(cpu));
    let cpus = Vec::from_iter([waker, wakee].into_iter().chain(others).take(load.cpus()));
    ensure!(
        cpus.len() == load.cpus(),
        "{load} needs {} CPUs, and those online are {online}",
        load.cpus()
    );
    Ok(cpus)
}

/// Runs `load` under `setting`, on the CPUs that [`place`] gave.
pub fn measure(load: Load, setting: &Setting, cpus: &[u32], seed: u64) -> Result<Played> {
    let scripts = load.scripts(seed);
    let directory = tempfile::tempdir().context("cannot make a temporary folder: set TMPDIR")?;
    let mut watched = cpus.to_vec();
    watched.dedup();
    let mut delays_ns = Vec::new();
    let metered = meter::measure(setting, &watched, || {
        delays_ns = player::play(&scripts, cpus, directory.path())?;
        Ok(())
    })?;
    Ok(Played { metered, delays_ns })
}
