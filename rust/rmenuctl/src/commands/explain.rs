// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl explain`: a governor's costliest decisions on a trace, with their inputs and reasons.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rmenu_analysis::explain::explain;
use rmenu_trace::setting::Setting;

use super::replaying::{self, Overrides, Platform};
use crate::present::output;

/// List a governor's costliest decisions on a trace, with their inputs and, for rmenu, reasons
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl explain --table spr --top 5 idle.csv
  rmenuctl explain --governor teo --cpu 3 idle.csv")]
pub struct Args {
    #[command(flatten)]
    platform: Platform,

    #[command(flatten)]
    overrides: Overrides,

    /// Any entry that `compare --governors` takes, but the oracle
    #[arg(long, value_name = "NAME", default_value = "rmenu", value_parser = replaying::parse_entry)]
    governor: Setting,

    /// How many idle periods to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    top: u16,

    /// A trace from `record`, or any file that `import` reads; - is standard input
    trace: PathBuf,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let options = args.platform.options(args.overrides)?;
    let (scenario, batches) = replaying::open(&args.trace, &options)?;
    output::report(
        &explain(&scenario, batches, &args.governor, args.top.into())?,
        json,
    )?;
    Ok(ExitCode::SUCCESS)
}
