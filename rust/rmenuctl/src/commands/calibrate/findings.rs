// SPDX-License-Identifier: GPL-2.0

//! The result of a calibration, as JSON and as text.

use std::fmt;

use rmenu_machine::measure::wakeup::plan::Mode;
use rmenu_machine::measure::wakeup::threads::Cpus;
use serde::Serialize;

use super::verdict::{Estimate, Verdict};
use crate::present::table::TextTable;
use crate::present::Show;

#[derive(Serialize)]
pub struct Finding {
    pub state: usize,
    pub name: String,
    pub advertised_ns: u64,
    #[serde(flatten)]
    pub estimate: Option<Estimate>,
    pub verdict: Verdict,
}

impl Finding {
    /// The module parameter that corrects it.
    pub fn correction(&self) -> Option<String> {
        let estimate = self.estimate.filter(|_| self.verdict == Verdict::Differs)?;
        let us = (estimate.latency_ns + 500) / 1000;
        Some(format!("state{}_latency_us={us}", self.state))
    }
}

#[derive(Serialize)]
pub struct Calibration {
    pub driver: String,
    #[serde(flatten)]
    pub cpus: Cpus,
    pub mode: Mode,
    pub interval_us: u32,
    /// If not, the reference state's advertised latency is taken on trust.
    pub reference_polls: bool,
    pub states: Vec<Finding>,
    /// The line for `modprobe.d`, if any state differs.
    pub options: Option<String>,
}

impl Show for Calibration {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            driver,
            mode,
            interval_us,
            ..
        } = self;
        let cpu = self.cpus.wakee;
        writeln!(
            f,
            "Exit latency in us of CPU {cpu} ({driver}), woken by {mode} every {interval_us} us\n"
        )?;
        let us = |ns: u64| format!("{:.1}", ns as f64 / 1000.0);
        let mut table = TextTable::new(
            1,
            ["state", "advertised", "measured", "96% interval", "verdict"],
        );
        for finding in &self.states {
            table.row([
                format!("{} {}", finding.state, finding.name),
                us(finding.advertised_ns),
                finding.estimate.map_or("-".into(), |e| us(e.latency_ns)),
                finding.estimate.map_or("-".into(), |e| {
                    format!("{} to {}", us(e.low_ns), us(e.high_ns))
                }),
                finding.verdict.text().into(),
            ]);
        }
        writeln!(f, "{table}")?;
        let any = |verdict| self.states.iter().any(|finding| finding.verdict == verdict);
        if !self.reference_polls {
            writeln!(
                f,
                "No state polls, so the reference's advertised latency is taken on trust."
            )?;
        }
        if any(Verdict::NotEntered) {
            writeln!(
                f,
                "A state was seldom entered: look for other work on CPU {cpu}, or a latency limit."
            )?;
        }
        if any(Verdict::Unsure) {
            writeln!(
                f,
                "For a narrower interval, quieten the machine or raise --count."
            )?;
        }
        if any(Verdict::TooFast) {
            writeln!(f, "A state showed no delay: the CPU may wake early for a timer (try --mode pipe),\nor a sibling or a hypervisor may keep it awake.")?;
        }
        let none = "No overrides: no state is surely off by more than 20% and 1 us.";
        writeln!(f, "{}", self.options.as_deref().unwrap_or(none))
    }
}
