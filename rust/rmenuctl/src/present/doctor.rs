// SPDX-License-Identifier: GPL-2.0

//! The result of `doctor`.

use std::fmt;

use rmenu_machine::doctor::{Check, Diagnosis};

use super::table::{row, TextTable};
use super::text::WIDTH;
use super::Show;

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
        let bullet = textwrap::Options::new(WIDTH)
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
