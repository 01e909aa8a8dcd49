// SPDX-License-Identifier: GPL-2.0

//! The subcommands. Each has its `Args` and a `run` in a module of its own.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        match self {}
    }
}
