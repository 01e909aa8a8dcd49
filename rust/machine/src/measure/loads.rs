// SPDX-License-Identifier: GPL-2.0

//! Built-in loads, and what each costs in time and in the model's energy.

pub mod player;
pub mod script;

use anyhow::{Context, Result};
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::meter::{self, Metered};
use super::wakeup::threads::Cpus;
pub use script::Load;

/// One load under one governor.
#[derive(Serialize)]
pub struct Outcome {
    pub load: Load,
    pub governor: Setting,
    #[serde(flatten)]
    pub metered: Metered,
}

/// Runs `load` under `governor`, with its client on the waker's CPU and its server on the wakee's.
pub fn measure(load: Load, governor: &Setting, cpus: Cpus, seed: u64) -> Result<Outcome> {
    let scripts = load.scripts(seed);
    let directory = tempfile::tempdir().context("cannot make a temporary folder: set TMPDIR")?;
    let mut watched = vec![cpus.waker, cpus.wakee];
    watched.dedup();
    let play = || player::play(&scripts, cpus, directory.path());
    Ok(Outcome {
        load,
        governor: governor.clone(),
        metered: meter::measure(governor, &watched, play)?,
    })
}
