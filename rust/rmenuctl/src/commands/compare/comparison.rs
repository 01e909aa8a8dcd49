// SPDX-License-Identifier: GPL-2.0

//! One trace under several governors.

use std::collections::BTreeMap;

use anyhow::Result;
use rmenu_policy::Param;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::Figures;
use rmenu_trace::format::Table;
use rmenu_trace::open::Periods;
use rmenu_trace::setting::Setting;

use crate::commands::conditions::{Replayed, Survey};
use crate::commands::contest::{self, Run};
use crate::commands::scenario::Scenario;

/// The values of `latency_weight` that the page's curve goes through.
const WEIGHTS: [u32; 9] = [0, 50, 100, 200, 300, 600, 1200, 3000, 10_000];

/// The resolution of the page's histogram.
pub const BARS_PER_DECADE: f64 = 12.0;

/// A heading in two lines, its decimals, and its figure.
pub type Column = ([&'static str; 2], usize, fn(&Figures) -> f64);

/// What the workload and the machine pay.
pub const PAID: &[Column] = &[
    (["energy", "us"], 1, |f| f.energy_ns / 1000.0),
    (["latency", "mean us"], 2, |f| f.latency_ns / 1000.0),
    (["latency", "p99 us"], 1, |f| {
        f.p99_latency_ns as f64 / 1000.0
    }),
    (["latency", "% of time"], 2, |f| f.latency_share * 100.0),
    (["misses", "%"], 2, |f| f.misses() * 100.0),
];

/// How that came about, and how it stands to the oracle.
pub const CAUSES: &[Column] = &[
    (["above", "%"], 2, |f| f.above * 100.0),
    (["below", "%"], 2, |f| f.below * 100.0),
    (["excess", "latency us"], 2, |f| {
        f.excess_latency_ns / 1000.0
    }),
    (["waste", "%"], 2, |f| f.waste() * 100.0),
    (["cost", ""], 3, |f| f.cost),
    (["polling", "us"], 1, |f| f.poll_ns / 1000.0),
    (["timer", "queries"], 2, |f| f.timer_queries),
];

/// One entry's results.
pub struct Score {
    /// The entry, as it was typed.
    pub name: String,
    pub kind: Kind,
    pub figures: Figures,
}

impl Score {
    fn of(run: &Run) -> Self {
        Self {
            name: run.contestant.setting.to_string(),
            kind: run.contestant.kind,
            figures: run.totals().figures(),
        }
    }

    pub fn cells<'a>(&'a self, columns: &'a [Column]) -> impl Iterator<Item = String> + 'a {
        (columns.iter())
            .map(|&(_, decimals, figure)| format!("{:.decimals$}", figure(&self.figures)))
    }
}

pub struct Comparison {
    pub replayed: Replayed,
    /// That of the first CPU.
    pub table: Table,
    pub scores: Vec<Score>,
    pub warnings: Vec<String>,
    /// rmenu under each of [`WEIGHTS`], if the page was asked for.
    pub curve: Vec<(u32, Figures)>,
    /// Periods by the logarithm of their length, if the page was asked for.
    pub histogram: BTreeMap<u32, u64>,
}

impl Comparison {
    pub fn run(
        scenario: &Scenario<'_>,
        reader: Periods,
        entries: &[Setting],
        for_page: bool,
    ) -> Result<Self> {
        let runs = entries
            .iter()
            .map(|entry| scenario.entry(entry).map(Run::new));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        for weight in WEIGHTS.into_iter().filter(|_| for_page) {
            let mut rmenu = scenario.entry(&Setting::named(Kind::Rmenu.to_string()))?;
            rmenu.settings = rmenu.settings.with_value(Param::LatencyWeight, weight);
            runs.push(Run::new(rmenu));
        }
        let (mut survey, mut histogram) = (Survey::default(), BTreeMap::new());
        scenario.stream(reader, None, |periods| {
            contest::play(scenario, &mut runs, periods);
            survey.add(periods);
            for period in periods.iter().filter(|_| for_page) {
                let bar = (period.idle_ns.max(100) as f64).log10() * BARS_PER_DECADE;
                *histogram.entry(bar as u32).or_default() += 1;
            }
        })?;

        let replayed = survey.finish(scenario)?;
        let (runs, sweep) = runs.split_at(entries.len());
        let first_cpu = runs[0].lanes().next().map_or(0, |(cpu, _)| cpu);
        Ok(Self {
            warnings: replayed
                .warnings(&Vec::from_iter(runs.iter().map(|run| run.contestant.kind))),
            replayed,
            table: scenario.tables.of(first_cpu).clone(),
            scores: runs.iter().map(Score::of).collect(),
            curve: WEIGHTS
                .into_iter()
                .zip(sweep.iter().map(|run| run.totals().figures()))
                .collect(),
            histogram,
        })
    }
}

/// Each governor's mean over the traces, of which there is at least one.
pub fn means(comparisons: &[Comparison]) -> Vec<Score> {
    let mean = |(column, score): (usize, &Score)| Score {
        name: score.name.clone(),
        kind: score.kind,
        figures: Figures::mean(&Vec::from_iter(
            comparisons.iter().map(|c| c.scores[column].figures),
        )),
    };
    comparisons[0].scores.iter().enumerate().map(mean).collect()
}
