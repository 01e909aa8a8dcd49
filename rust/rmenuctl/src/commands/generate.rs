// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl generate`: manual pages and shell completions, made from the commands' own help.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use clap_complete::Shell;

use crate::present::help::{Completions, Pages};
use crate::present::output;

const MAN_EXAMPLE: &str = "Example:
  rmenuctl generate man /usr/local/share/man/man1";

const COMPLETIONS_EXAMPLE: &str = "Example:
  rmenuctl generate completions bash > /etc/bash_completion.d/rmenuctl";

/// Make the manual pages or a shell's completions
#[derive(clap::Args)]
#[command(after_help = MAN_EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(Subcommand)]
enum What {
    /// Write rmenuctl.1 and a page for each command, and list them
    #[command(after_help = MAN_EXAMPLE)]
    Man {
        /// Where to write them; it is made if need be
        dir: PathBuf,
    },
    /// Print the completions for a shell
    #[command(after_help = COMPLETIONS_EXAMPLE)]
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub fn run(args: Args, cli: clap::Command, json: bool) -> Result<ExitCode> {
    match args.what {
        What::Man { dir } => output::report(&Pages::write_to(&dir, cli)?, json)?,
        What::Completions { shell } => output::report(&Completions::new(shell, cli)?, json)?,
    }
    Ok(ExitCode::SUCCESS)
}
