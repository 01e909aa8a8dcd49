// SPDX-License-Identifier: GPL-2.0

//! Holds the results of `make bench` against the targets. scripts/bench/ does the running.

mod instructions;
mod kernel;
mod programs;
mod results;
mod scorecard;

use anyhow::Result;
use clap::Parser;

/// Each part has its `Args` and a `run` in a module of its own.
#[derive(Parser)]
enum Part {
    Instructions(instructions::Args),
    Kernel(kernel::Args),
    Programs(programs::Args),
}

fn main() -> Result<()> {
    match Part::parse() {
        Part::Instructions(args) => instructions::run(&args),
        Part::Kernel(args) => kernel::run(&args),
        Part::Programs(args) => programs::run(&args),
    }
}
