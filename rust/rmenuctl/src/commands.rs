// SPDX-License-Identifier: GPL-2.0

//! The subcommands. Each has its `Args` and a `run` in a module of its own.

mod calibrate;
mod compare;
mod doctor;
mod explain;
mod generate;
mod import;
mod record;
mod report;
mod stat;
mod tune;
mod wakeup;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Wakeup(wakeup::Args),
    Record(record::Args),
    Import(import::Args),
    Stat(stat::Args),
    Compare(compare::Args),
    Explain(explain::Args),
    Tune(tune::Args),
    Calibrate(calibrate::Args),
    Report(report::Args),
    Doctor(doctor::Args),
    Generate(generate::Args),
}

impl Command {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        match self {
            Self::Wakeup(args) => wakeup::run(args, json),
            Self::Record(args) => record::run(args, json),
            Self::Import(args) => import::run(args, json),
            Self::Stat(args) => stat::run(args, json),
            Self::Compare(args) => compare::run(args, json),
            Self::Explain(args) => explain::run(args, json),
            Self::Tune(args) => tune::run(args, json),
            Self::Calibrate(args) => calibrate::run(args, json),
            Self::Report(args) => report::run(args, json),
            Self::Doctor(args) => doctor::run(args, json),
            Self::Generate(args) => generate::run(args, json),
        }
    }
}
