// SPDX-License-Identifier: GPL-2.0

//! The subcommands. Each has its `Args` and a `run` in a module of its own.

mod import;
mod record;
mod wakeup;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Wakeup(wakeup::Args),
    Record(record::Args),
    Import(import::Args),
}

impl Command {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        match self {
            Self::Wakeup(args) => wakeup::run(args, json),
            Self::Record(args) => record::run(args, json),
            Self::Import(args) => import::run(args, json),
        }
    }
}
