// SPDX-License-Identifier: GPL-2.0

//! When and where a measurement was made. Text, which may go to a mailing list, says neither.

use std::fmt;
use std::time::SystemTime;

use anyhow::Result;
use rmenu_machine::kernel;
use serde::Serialize;

use crate::present::{output, Show};

#[derive(Serialize)]
pub struct Stamped<'a, T> {
    timestamp: String,
    hostname: Option<String>,
    #[serde(flatten)]
    report: &'a T,
}

impl<T: Show> Show for Stamped<'_, T> {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.write(f)
    }

    fn warnings(&self) -> &[String] {
        self.report.warnings()
    }
}

impl<'a, T> Stamped<'a, T> {
    pub fn new(report: &'a T) -> Self {
        Self {
            timestamp: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            hostname: kernel::hostname(),
            report,
        }
    }
}

/// Prints a report on the running machine. A replay is not one: its output never varies.
pub fn report(report: &impl Show, as_json: bool) -> Result<()> {
    output::report(&Stamped::new(report), as_json)
}
