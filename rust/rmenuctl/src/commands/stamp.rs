// SPDX-License-Identifier: GPL-2.0

//! When and where a measurement was made. Text, which may go to a mailing list, says neither.

use std::fmt::{self, Display};
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;

use crate::machine::kernel;
use crate::present::output;

#[derive(Serialize)]
pub struct Stamped<'a, T> {
    timestamp: String,
    hostname: Option<String>,
    #[serde(flatten)]
    report: &'a T,
}

impl<T: Display> Display for Stamped<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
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
pub fn report(report: &(impl Serialize + Display), as_json: bool) -> Result<()> {
    output::report(&Stamped::new(report), as_json)
}
