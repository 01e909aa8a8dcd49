// SPDX-License-Identifier: GPL-2.0

//! Holds the results of `make bench` against the targets. scripts/bench/ does the running.

mod scorecard;

use anyhow::Result;
use clap::Parser;

/// Each part has its `Args` and a `run` in a module of its own.
#[derive(Parser)]
enum Part {}

fn main() -> Result<()> {
    match Part::parse() {}
}
