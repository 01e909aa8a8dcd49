// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl doctor`: can this kernel load rmenu, and if not, what is to be done?

use std::process::ExitCode;

use anyhow::Result;
use rmenu_machine::doctor;

use super::stamp;
use crate::present::output;

const EXAMPLE: &str = "Example:
  rmenuctl doctor && modprobe rmenu";

/// Say whether this kernel can load rmenu, and what to do if not. Exits with 1 if it cannot
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {}

pub fn run(_: Args, json: bool) -> Result<ExitCode> {
    let diagnosis = doctor::diagnose();
    // The status is the answer, whether or not anybody reads the text.
    match stamp::report(&diagnosis, json) {
        Err(error) if !output::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(u8::from(diagnosis.can_load == Some(false)))),
    }
}
