// SPDX-License-Identifier: GPL-2.0

//! The developers' automation. `scripts/xtask` builds it, and runs it with the toolchain set up.

mod bench;
mod guest;
mod host;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "scripts/xtask")]
enum Task {
    /// Run benchmarks, by default all, and exit 1 if a target is missed
    Bench {
        #[arg(value_name = "PART[:CASE,...]")]
        parts: Vec<String>,
    },
    /// Run the benchmark's live loads on other tables, governors or kernel arguments
    Live(bench::live::Args),
    /// Run every test, and end with "N passed, N failed"
    Test {
        #[arg(required = true, value_parser = ARCHES)]
        arches: Vec<String>,
    },
}

const ARCHES: [&str; 2] = ["ppc64le", "x86_64"];

fn main() -> Result<ExitCode> {
    let passed = match Task::parse() {
        Task::Bench { parts } => bench::run(&parts)?,
        Task::Live(args) => bench::run_live(&args)?,
        Task::Test { arches } => test::run(&arches)?,
    };
    Ok(ExitCode::from(u8::from(!passed)))
}
