// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl apply`: puts a setting in charge of this machine, or takes it back.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rmenu_machine::applied::{self, Applied};
use rmenu_machine::expected::ExpectedStates;
use rmenu_machine::interrupt;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use crate::present::{output, Show};

/// Select a governor and idle states until the next boot
#[derive(clap::Args)]
#[command(
    after_help = "It checks the machine first, and changes all or nothing. It needs root.

Example:
  rmenuctl apply teo:disable=C6
  rmenuctl apply menu:disable=C6@0-3 --states POLL,C1,C1E,C6=290/800
  rmenuctl apply --undo"
)]
pub struct Args {
    /// A governor and its knobs, as in teo:disable=C6
    #[arg(required_unless_present = "undo")]
    setting: Option<Setting>,

    /// Change nothing unless the CPUs have just these states. Each is NAME or
    /// NAME=LATENCY/RESIDENCY, in microseconds. Repeat it for each kind of core
    #[arg(long, value_name = "STATE,...[@CPUS]")]
    states: Vec<ExpectedStates>,

    /// Go back to how things were before the first `apply` since boot
    #[arg(long, conflicts_with_all = ["setting", "states"])]
    undo: bool,
}

#[derive(Serialize)]
struct Report {
    /// `None` for `--undo`.
    setting: Option<Setting>,
    #[serde(flatten)]
    applied: Applied,
}

pub fn run(
    Args {
        setting, states, ..
    }: Args,
    json: bool,
) -> Result<ExitCode> {
    // It takes a moment, so a signal lets it finish.
    interrupt::install()?;
    let applied = match &setting {
        Some(setting) => applied::apply(setting, &states).context("nothing was applied")?,
        None => applied::undo().context("nothing was undone")?,
    };
    output::report(&Report { setting, applied }, json)?;
    Ok(ExitCode::SUCCESS)
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Applied { changes, module } = &self.applied;
        match (&self.setting, changes.is_empty() && !module) {
            (Some(setting), true) => writeln!(f, "This machine has {setting} already."),
            (Some(setting), false) => {
                let verb = if *module {
                    "Loaded rmenu, and applied"
                } else {
                    "Applied"
                };
                writeln!(f, "{verb} {setting}. To go back: rmenuctl apply --undo")
            }
            (None, true) => writeln!(f, "Nothing that `rmenuctl apply` changed is left to undo."),
            (None, false) => {
                let more = if *module { ", and unloaded rmenu" } else { "" };
                writeln!(f, "Put back what `rmenuctl apply` had changed{more}.")
            }
        }
    }
}
