// SPDX-License-Identifier: GPL-2.0

//! Holds the results of `make bench` against the targets. scripts/bench/ does the running.

mod cost;
mod instructions;
mod kernel;
mod programs;
mod replay;
mod results;
mod scorecard;
mod synthetic;

use anyhow::Result;
use clap::Parser;

/// Each part has its `Args` and a `run` in a module of its own.
#[derive(Parser)]
enum Part {
    Replay(replay::Args),
    Cost(cost::Args),
    Synthetic(synthetic::Args),
    Instructions(instructions::Args),
    Kernel(kernel::Args),
    Programs(programs::Args),
}

fn main() -> Result<()> {
    match Part::parse() {
        Part::Replay(args) => replay::run(&args),
        Part::Cost(args) => cost::run(&args),
        Part::Synthetic(args) => synthetic::run(&args),
        Part::Instructions(args) => instructions::run(&args),
        Part::Kernel(args) => kernel::run(&args),
        Part::Programs(args) => programs::run(&args),
    }
}
