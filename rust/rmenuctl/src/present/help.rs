// SPDX-License-Identifier: GPL-2.0

//! The commands' help, as manual pages and as a shell's completions.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use serde::Serialize;

use super::file::{Content, Output};
use super::Show;

/// The manual pages that were written.
#[derive(Default, Serialize)]
pub struct Pages {
    files: Vec<String>,
}

impl Pages {
    /// Writes a page for `cli` and for each command under it.
    pub fn write_to(dir: &Path, cli: Command) -> Result<Self> {
        let mut cli = cli.disable_help_subcommand(true);
        cli.build();
        let mut pages = Self::default();
        let added = pages.add(&cli, dir);
        added.with_context(|| format!("cannot write to {}", dir.display()))?;
        Ok(pages)
    }

    fn add(&mut self, command: &Command, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir)?;
        let source = concat!("rmenu ", env!("CARGO_PKG_VERSION"));
        let page = Man::new(command.clone()).source(source);
        let path = dir.join(page.get_filename());
        Output::open(Some(&path), Content::Other, None::<&Path>)?.write(|out| page.render(out))?;
        self.files.push(path.display().to_string());
        let mut subcommands = command.get_subcommands();
        subcommands.try_for_each(|subcommand| self.add(subcommand, dir))
    }
}

impl Show for Pages {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| writeln!(f, "{file}"))
    }
}

#[derive(Serialize)]
pub struct Completions {
    shell: String,
    script: String,
}

impl Completions {
    pub fn new(shell: Shell, mut cli: Command) -> Result<Self> {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut cli, "rmenuctl", &mut script);
        Ok(Self {
            shell: shell.to_string(),
            script: String::from_utf8(script)?,
        })
    }
}

impl Show for Completions {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script)
    }
}
