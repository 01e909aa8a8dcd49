// SPDX-License-Identifier: GPL-2.0

//! The result of `wakeup`.

use std::{fmt, mem};

use rmenu_analysis::statistics::{Latency, Sample};
use rmenu_machine::measure::wakeup::plan::Mode;
use rmenu_machine::measure::wakeup::threads::Cpus;
use rmenu_machine::measure::wakeup::Outcome;
use serde::Serialize;

use super::table::TextTable;
use super::text::{self, count, share};
use super::{energy, states, Show};

/// An outcome whose latencies have been summed up.
#[derive(Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub latency: Latency,
}

impl From<Outcome> for Run {
    fn from(mut outcome: Outcome) -> Self {
        let latency = Sample::new(mem::take(&mut outcome.latencies_ns)).latency();
        Self { outcome, latency }
    }
}

/// What the mark on a row means, if any of `runs` has it.
pub fn footnote(runs: &[Run]) -> &'static str {
    match runs.iter().any(|run| run.outcome.fell_behind()) {
        true => "\n* The CPUs could not keep up: over a tenth of the sleeps were late or missed.\n",
        false => "",
    }
}

#[derive(Serialize)]
pub struct Wakeups {
    pub driver: String,
    #[serde(flatten)]
    pub cpus: Cpus,
    pub results: Vec<Run>,
    pub missing: Vec<&'static str>,
    pub energy_note: Option<&'static str>,
}

impl Show for Wakeups {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcomes = Vec::from_iter(self.results.iter().map(|run| &run.outcome));
        let Some(first) = outcomes.first() else {
            return Ok(());
        };
        let source = |outcome: &Outcome| outcome.label.source.to_string();
        let is_sweep = outcomes.iter().any(|other| source(other) != source(first));
        write!(
            f,
            "{} wake-ups of CPU {} ({})",
            first.wakeups, self.cpus.wakee, self.driver
        )?;
        match first.label.mode {
            Mode::Trace => write!(f, ", playing {}", source(first))?,
            _ if is_sweep => {}
            _ => write!(f, ", every {}", source(first))?,
        }
        writeln!(f, ". Latency is in us.\n")?;

        let labels = ["mode", "interval", "governor"].into_iter();
        let labels: Vec<_> = labels
            .filter(|&name| is_sweep || name != "interval")
            .collect();
        let misses = ["usage", "above", "%", "below", "%"];
        let header = labels.iter().chain(&misses).chain(&text::LATENCY);
        let mut table = TextTable::new(labels.len(), header);
        let label = |outcome: &Outcome| {
            let mut cells = vec![outcome.label.mode.to_string()];
            cells.extend(is_sweep.then(|| source(outcome)));
            cells.push(outcome.governor.to_string());
            cells
        };
        for Run { outcome, latency } in &self.results {
            let mut row = label(outcome);
            row.extend([
                outcome.total.usage.to_string(),
                count(outcome.total.above),
                share(outcome.above_percent),
                count(outcome.total.below),
                share(outcome.below_percent),
            ]);
            row.extend(text::latency(latency));
            row.extend(outcome.fell_behind().then(|| "*".into()));
            table.row(row);
        }
        write!(f, "{table}{}", footnote(&self.results))?;
        if let Some(sibling) = &first.sibling {
            let figures = ["polling %", "work/s", "alone", "loss %"];
            let mut table = TextTable::new(labels.len(), labels.iter().chain(&figures));
            for (outcome, one) in outcomes
                .iter()
                .filter_map(|o| Some((o, o.sibling.as_ref()?)))
            {
                table.row(label(outcome).into_iter().chain([
                    format!("{:.1}", one.polling_percent),
                    format!("{:.0}", one.work_per_second),
                    format!("{:.0}", one.alone_per_second),
                    format!("{:.1}", one.loss_percent),
                ]));
            }
            let (wakee, cpu) = (self.cpus.wakee, sibling.cpu);
            write!(
                f,
                "\nCPU {wakee}'s polling, and the work of a busy thread on CPU {cpu}:\n\n{table}"
            )?;
        }
        let used = outcomes
            .iter()
            .map(|outcome| (label(outcome), &outcome.energy[..]));
        let notes = states::missing(&self.missing) + &energy::note(self.energy_note);
        write!(f, "{}\n{notes}", energy::table(&labels, used))
    }
}
