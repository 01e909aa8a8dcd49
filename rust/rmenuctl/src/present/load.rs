// SPDX-License-Identifier: GPL-2.0

//! The result of `load`.

use std::fmt;

use rmenu_analysis::statistics::{Latency, Sample};
use rmenu_machine::measure::loads::{Load, Played};
use rmenu_machine::measure::wakeup::threads::Cpus;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::modelled::Modelled;
use super::table::{row, TextTable};
use super::text::{count, latency, LATENCY};
use super::Show;

#[derive(Serialize)]
pub struct Report {
    pub driver: String,
    #[serde(flatten)]
    pub cpus: Cpus,
    pub seed: u64,
    pub results: Vec<Outcome>,
}

/// One load under one governor.
#[derive(Serialize)]
pub struct Outcome {
    load: Load,
    governor: Setting,
    #[serde(flatten)]
    run: Modelled,
    calls: usize,
    /// `None` if there were no calls.
    delay: Option<Latency>,
}

impl Outcome {
    pub fn new(load: Load, governor: &Setting, played: Played) -> Self {
        let calls = played.delays_ns.len();
        Self {
            load,
            governor: governor.clone(),
            run: played.metered.into(),
            calls,
            delay: (calls > 0).then(|| Sample::new(played.delays_ns).latency()),
        }
    }

    fn product(&self) -> f64 {
        self.run.total_energy_ns() * self.run.elapsed_ns as f64
    }
}

impl Report {
    fn costs(&self) -> TextTable {
        let header = [
            "load",
            "governor",
            "energy ms",
            "time ms",
            "product",
            "busy ms",
            "usage",
            "above",
            "below",
        ];
        let mut table = TextTable::new(2, header);
        let ms = |ns: f64| format!("{:.1}", ns / 1e6);
        for outcomes in self.results.chunk_by(|a, b| a.load == b.load) {
            let products = outcomes.iter().map(Outcome::product);
            let least = products.fold(f64::INFINITY, f64::min);
            for outcome in outcomes {
                let run = &outcome.run;
                table.row([
                    outcome.load.to_string(),
                    outcome.governor.to_string(),
                    ms(run.total_energy_ns()),
                    ms(run.elapsed_ns as f64),
                    format!("{:.3}", outcome.product() / least),
                    ms(run.busy_ns as f64),
                    run.total.usage.to_string(),
                    count(run.total.above),
                    count(run.total.below),
                ]);
            }
        }
        table
    }

    fn delays(&self) -> TextTable {
        let header = ["load", "governor", "calls"].into_iter();
        let mut table = TextTable::new(2, header.chain(LATENCY));
        for outcome in &self.results {
            if let Some(delay) = outcome.delay {
                row!(table, outcome.load, outcome.governor, outcome.calls; latency(&delay));
            }
        }
        table
    }
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cpus { waker, wakee } = self.cpus;
        writeln!(f, "{}, CPUs {waker} and {wakee}\n", self.driver)?;
        writeln!(f, "{}", self.costs())?;
        if self.results.iter().any(|outcome| outcome.calls > 0) {
            writeln!(f, "Delay of the calls, in us:\n\n{}", self.delays())?;
        }
        f.write_str(
            "Energy is a model, in ms at polling power. It includes the busy time, outside the\n\
             idle states. The product is energy x time, over the least for that load.",
        )
    }
}
