// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl tune`: shows and sets the loaded module's tunables.

use std::process::ExitCode;

use anyhow::Result;
use rmenu_machine::tunables::{self, Tunables};
use rmenu_trace::assignment::Assignment;
use rmenu_trace::cpulist::CpuList;

use super::stamp;

/// Show or set rmenu's tunables, and print the line that keeps them across boots
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl tune
  rmenuctl tune latency_weight=800 state1_latency_us=2
  rmenuctl tune --cpu 0-3 latency_weight=4000")]
pub struct Args {
    /// Set latency_weight for these CPUs only
    #[arg(long, value_name = "LIST", requires = "settings")]
    cpu: Option<CpuList>,

    /// Go back to the defaults first
    #[arg(long)]
    reset: bool,

    /// What to set. If one is refused, none is set
    #[arg(value_name = "NAME=VALUE")]
    settings: Vec<Assignment>,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    tunables::set(args.reset, &args.settings, args.cpu.as_ref())?;
    stamp::report(&Tunables::read()?, json)?;
    Ok(ExitCode::SUCCESS)
}
