// SPDX-License-Identifier: GPL-2.0

//! See idle-state misses, record a workload, and compare cpuidle governors on it.

mod attribute;
mod capture;
mod commands;
mod comparison;
mod cpulist;
mod debugfs;
mod governor;
mod interrupt;
mod kernel;
mod output;
mod scenario;
mod setting;
mod stat;
mod statistics;
mod sysfs;
mod sysroot;
mod wake;

use std::process::ExitCode;

use clap::Parser;

/// Is the idle governor costing you, and which one would be best?
#[derive(Parser)]
#[command(name = "rmenuctl", version, after_help = EXAMPLE)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    /// Print JSON for scripts
    #[arg(long, global = true)]
    json: bool,
}

const EXAMPLE: &str = "Example:
  rmenuctl stat -- sleep 5
  rmenuctl record --duration 10 > idle.csv
  rmenuctl compare idle.csv";

fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command.run(cli.json) {
        Ok(status) => status,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
