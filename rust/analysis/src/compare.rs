// SPDX-License-Identifier: GPL-2.0

//! Traces under several governors.

mod verdict;

use std::collections::BTreeMap;

use anyhow::{ensure, Result};
use rmenu_policy::Tunable;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::Figures;
use rmenu_trace::format::Table;
use rmenu_trace::setting::Setting;
use serde::{Serialize, Serializer};

use crate::conditions::{Replayed, Survey};
use crate::runs::{self, Run, Source};
use crate::scenario::{self, Batches, Scenario};
pub use verdict::Joint;

/// The values of `latency_weight` that the page's curve goes through.
const WEIGHTS: [u32; 9] = [0, 50, 100, 200, 300, 600, 1200, 3000, 10_000];

/// The resolution of the page's histogram.
pub const BARS_PER_DECADE: f64 = 12.0;

/// What to replay.
pub struct Governors {
    /// Each once, and in the order of their governors.
    entries: Vec<Setting>,
    /// Those that this build lacks.
    absent: Vec<Kind>,
    /// Whether the user left the choice to us.
    are_usual: bool,
}

impl Governors {
    /// With none `asked` for, they are the usual four, and menu-6.1 if a traced kernel has its bias.
    pub fn new(asked: &[Setting]) -> Result<Self> {
        let usual = [Kind::Rmenu, Kind::Menu, Kind::Teo, Kind::Oracle].into_iter();
        let usual = usual.chain(Some(Kind::Menu6_1).filter(|kind| kind.is_built()));
        let usual = Vec::from_iter(usual.map(|kind| Setting::named(kind.to_string())));
        let are_usual = asked.is_empty();
        let (mut entries, mut absent) = (Vec::new(), Vec::new());
        for &kind in Kind::ALL {
            for entry in if are_usual { &usual } else { asked } {
                if scenario::kind_of(entry)? != kind || entries.contains(entry) {
                } else if kind.is_built() {
                    entries.push(entry.clone());
                } else if !absent.contains(&kind) {
                    absent.push(kind);
                }
            }
        }
        ensure!(
            !entries.is_empty(),
            scenario::absence(&absent).unwrap_or_default()
        );
        Ok(Self {
            entries,
            absent,
            are_usual,
        })
    }
}

/// One entry's results.
pub struct Score {
    /// The entry, as it was typed.
    pub name: String,
    pub kind: Kind,
    pub figures: Figures,
    /// The same at each of the trace's tick rates.
    by_rate: Vec<Figures>,
}

/// One trace's results.
pub struct Comparison {
    pub replayed: Replayed,
    /// That of the first CPU.
    pub table: Table,
    pub scores: Vec<Score>,
    /// rmenu under each of [`WEIGHTS`], if the page was asked for.
    pub curve: Vec<(u32, Figures)>,
    /// Periods by the logarithm of their length, if the page was asked for.
    pub histogram: BTreeMap<u32, u64>,
}

impl Comparison {
    pub fn run(
        scenario: &Scenario<'_>,
        batches: Batches<'_>,
        governors: &Governors,
        for_page: bool,
    ) -> Result<Self> {
        let entries = governors.entries.iter().map(|entry| scenario.entry(entry));
        let mut entries = entries.collect::<Result<Vec<_>>>()?;
        for weight in WEIGHTS.into_iter().filter(|_| for_page) {
            let mut rmenu = scenario.entry(&Setting::named(Kind::Rmenu.to_string()))?;
            rmenu.settings = rmenu.settings.with_value(Tunable::LatencyWeight, weight);
            entries.push(rmenu);
        }
        let mut runs = Vec::from_iter(
            entries
                .into_iter()
                .map(|entry| Run::new(entry, Source::Replay)),
        );
        let (mut survey, mut histogram) = (Survey::new(scenario)?, BTreeMap::new());
        for periods in batches {
            let periods = periods?;
            runs::play(scenario, &mut runs, &periods);
            survey.add(&periods);
            for period in periods.iter().filter(|_| for_page) {
                let bar = (period.idle_ns.max(100) as f64).log10() * BARS_PER_DECADE;
                *histogram.entry(bar as u32).or_default() += 1;
            }
        }

        let figures = |run: &Run, rate| runs::totals(run.cpus(), rate).figures();
        let score = |run: &Run| Score {
            name: run.entry.setting.to_string(),
            kind: run.entry.kind,
            figures: figures(run, 0),
            by_rate: (0..scenario.tick_rates.len())
                .map(|rate| figures(run, rate))
                .collect(),
        };
        let (runs, sweep) = runs.split_at(governors.entries.len());
        let replayed = survey.finish(&[])?;
        let first_cpu = replayed.cpus.iter().next().unwrap_or(0);
        Ok(Self {
            table: scenario.tables.of(first_cpu).clone(),
            replayed,
            scores: runs.iter().map(score).collect(),
            curve: WEIGHTS
                .into_iter()
                .zip(sweep.iter().map(|run| figures(run, 0)))
                .collect(),
            histogram,
        })
    }
}

/// The results of all the traces, and what they come to.
#[derive(Serialize)]
pub struct Report {
    results: Vec<Row>,
    #[serde(rename = "conditions", serialize_with = "conditions")]
    pub comparisons: Vec<Comparison>,
    /// Each entry over the traces that can carry a verdict. Empty if none can.
    pub joint: Vec<Joint>,
    pub absent: Vec<Kind>,
    pub verdict: String,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    trace: String,
    table: String,
    hz: u32,
    governor: String,
    #[serde(flatten)]
    figures: Figures,
}

fn conditions<S: Serializer>(all: &[Comparison], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().map(|one| &one.replayed))
}

impl Report {
    pub fn new(mut comparisons: Vec<Comparison>, governors: Governors) -> Self {
        let has_old_menu = |one: &Comparison| one.replayed.menu == Some(Kind::Menu6_1);
        if governors.are_usual && !comparisons.iter().any(has_old_menu) {
            for Comparison { scores, .. } in &mut comparisons {
                scores.retain(|score| score.kind != Kind::Menu6_1);
            }
        }
        let (mut results, mut warnings) = (
            Vec::new(),
            Vec::from_iter(scenario::absence(&governors.absent)),
        );
        for Comparison {
            replayed, scores, ..
        } in &comparisons
        {
            results.extend(scores.iter().map(|score| Row {
                trace: replayed.trace.clone(),
                table: replayed.table.clone(),
                hz: replayed.hz,
                governor: score.name.clone(),
                figures: score.figures,
            }));
            let kinds = Vec::from_iter(scores.iter().map(|score| score.kind));
            for warning in replayed.warnings_for(&kinds) {
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
        let sound = comparisons
            .iter()
            .filter(|one| one.replayed.flaws.is_empty());
        let joint = Joint::of(&Vec::from_iter(sound.map(|one| &one.scores[..])));
        let flaws = Vec::from_iter(
            comparisons
                .iter()
                .flat_map(|one| &one.replayed.flaws)
                .cloned(),
        );
        Self {
            results,
            verdict: verdict::verdict(&joint, &flaws),
            comparisons,
            joint,
            absent: governors.absent,
            warnings,
        }
    }
}
