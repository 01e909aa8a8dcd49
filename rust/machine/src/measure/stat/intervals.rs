// SPDX-License-Identifier: GPL-2.0

//! Reports on one stretch of time after another.

use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{bail, Result};
use rmenu_trace::cpulist::CpuList;

use super::{Report, Snapshot};
use crate::interrupt::{self, Child};

pub struct Intervals<'a> {
    pub cpus: Option<&'a CpuList>,
    pub per_cpu: bool,
    /// With none, there is one report, on the whole of the command.
    pub length: Option<Duration>,
    pub count: Option<u64>,
    pub command: Option<Command>,
}

impl Intervals<'_> {
    /// Hands `each` a report at the end of each interval, and when the command ends or a signal
    /// comes. Gives the command's status.
    pub fn run(
        mut self,
        mut each: impl FnMut(&Snapshot, &Report) -> Result<()>,
    ) -> Result<Option<ExitStatus>> {
        let mut before = Snapshot::take(self.cpus)?;
        let mut due = Instant::now();
        let mut child = self.command.as_mut().map(Child::spawn).transpose()?;
        for _ in 0..self.count.unwrap_or(u64::MAX) {
            let timeout = self.length.map(|length| {
                let now = Instant::now();
                due = now.max(due + length);
                due - now
            });
            let status = match &mut child {
                Some(child) => child.wait_for(timeout, &[])?,
                None => interrupt::sleep(timeout).map(|_| None)?,
            };
            let now = Snapshot::take(self.cpus)?;
            let report = now.since(Some(&before), self.per_cpu);
            each(&now, &report)?;
            interrupt::check()?;
            match report.governor_change {
                // Intervals go on, since the later ones are sound. So does a command that reloads
                // rmenu, or switches governors and puts them back.
                Some(change) if self.length.is_none() && report.earlier_governor.is_some() => {
                    bail!(change)
                }
                Some(change) => log::warn!("warning: {change}"),
                None => {}
            }
            if status.is_some() {
                return Ok(status);
            }
            before = now;
        }
        Ok(None)
    }
}
