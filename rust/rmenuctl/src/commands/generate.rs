// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl generate`: manual pages and shell completions, made from the commands' own help.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::Subcommand;
use clap_complete::Shell;
use clap_mangen::Man;
use serde_json::json;

use crate::present::file::{Content, Output};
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

pub fn run(args: Args, mut cli: clap::Command, json: bool) -> Result<ExitCode> {
    let (text, fields) = match args.what {
        What::Man { dir } => {
            let mut command = cli.disable_help_subcommand(true);
            command.build();
            let files = write_pages(&command, &dir)
                .with_context(|| format!("cannot write to {}", dir.display()))?;
            (files.join("\n"), json!({ "files": files }))
        }
        What::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli, "rmenuctl", &mut script);
            let script = String::from_utf8(script)?;
            let fields = json!({ "shell": shell.to_string(), "script": script });
            (script, fields)
        }
    };
    match json {
        true => output::json(io::stdout(), &fields)?,
        false => output::line(text.trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes the pages of `command` and all under it, and returns their paths.
fn write_pages(command: &clap::Command, dir: &Path) -> Result<Vec<String>> {
    fs::create_dir_all(dir)?;
    let source = concat!("rmenu ", env!("CARGO_PKG_VERSION"));
    let page = Man::new(command.clone()).source(source);
    let path = dir.join(page.get_filename());
    Output::open(Some(&path), Content::Other, None::<&Path>)?.write(|out| page.render(out))?;
    let mut files = vec![path.display().to_string()];
    for subcommand in command.get_subcommands() {
        files.extend(write_pages(subcommand, dir)?);
    }
    Ok(files)
}
