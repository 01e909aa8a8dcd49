// SPDX-License-Identifier: GPL-2.0

//! See idle-state misses, record a workload, and compare cpuidle governors on it.

mod commands;
mod present;

use std::process::ExitCode;

use clap::Parser;
use rmenu_machine::{changes, interrupt};

use present::output;

fn main() -> ExitCode {
    output::show_warnings();
    let status = match commands::Cli::parse().run() {
        Ok(status) => status,
        Err(error) if output::is_closed_pipe(&error) => {
            interrupt::command_failure().unwrap_or(ExitCode::SUCCESS)
        }
        Err(error) => {
            output::note(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    };
    match status == ExitCode::SUCCESS && changes::any_left() {
        true => ExitCode::FAILURE,
        false => status,
    }
}
