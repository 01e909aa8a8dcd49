// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl doctor`: can this kernel load rmenu, and if not, what is to be done?

mod checks;

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use rmenu_machine::measure::conditions::{Conditions, SharedState};
use rmenu_machine::sysfs;
use serde::Serialize;

use super::stamp;
use crate::present::output;
use crate::present::table::{row, TextTable};
use crate::present::Show;
use checks::{Finding, Machine, Status};

const EXAMPLE: &str = "Example:
  rmenuctl doctor && modprobe rmenu";

/// Say whether this kernel can load rmenu, and what to do if not. Exits with 1 if it cannot
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
struct Diagnosis {
    /// `None` if nothing failed, but something could not be checked.
    can_load: Option<bool>,
    loaded: bool,
    built_in: bool,
    checks: Vec<Check>,
    states: Vec<SharedState>,
    #[serde(flatten)]
    conditions: Conditions,
}

pub fn run(_: Args, json: bool) -> Result<ExitCode> {
    let machine = Machine::read();
    let findings = machine.examine();
    let any = |status| findings.iter().any(|(_, finding)| finding.status == status);
    let failed = any(Status::Fail);
    // The checks say why there are no states, if there are none.
    let conditions = sysfs::online_cpus().and_then(|cpus| Conditions::read(&cpus));
    let conditions = conditions.unwrap_or_default();
    let diagnosis = Diagnosis {
        states: conditions.states.clone(),
        conditions,
        can_load: (failed || !any(Status::Unknown)).then_some(!failed),
        loaded: machine.is_loaded(),
        built_in: machine.is_built_in(),
        checks: findings
            .map(|(name, finding)| Check { name, finding })
            .into(),
    };
    // The status is the answer, whether or not anybody reads the text.
    match stamp::report(&diagnosis, json) {
        Err(error) if !output::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(u8::from(failed))),
    }
}

impl Show for Diagnosis {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut to_do = Vec::new();
        let mut table = TextTable::new(3, [""; 0]);
        for Check { name, finding } in &self.checks {
            let status = format!("{:?}", finding.status).to_lowercase();
            row!(table, status, name, finding.found);
            to_do.extend(
                finding
                    .advice
                    .as_ref()
                    .filter(|advice| !to_do.contains(advice)),
            );
        }
        let verdict = match (self.can_load, self.loaded) {
            (Some(false), _) if self.built_in => "rmenu is built in, but cannot work here.",
            _ if self.built_in => "rmenu is built in.",
            (Some(false), true) => "rmenu is loaded, but cannot work here.",
            (Some(false), false) => "This kernel cannot run rmenu.",
            (_, true) => "rmenu is loaded.",
            (Some(true), false) => "This kernel can load rmenu.",
            (None, false) => "Nothing rules rmenu out, but not everything could be checked.",
        };
        writeln!(f, "{table}")?;
        if !self.states.is_empty() {
            writeln!(f, "{}", self.conditions.text())?;
        }
        writeln!(f, "{verdict}")?;
        // A command to paste stays on one line, however long.
        let bullet = textwrap::Options::new(78)
            .break_words(false)
            .initial_indent("- ")
            .subsequent_indent("  ");
        for advice in to_do {
            let mut lines = advice.lines();
            writeln!(f, "{}", textwrap::fill(lines.next().unwrap_or(""), &bullet))?;
            lines.try_for_each(|command| writeln!(f, "    {command}"))?;
        }
        Ok(())
    }
}
