// SPDX-License-Identifier: GPL-2.0

//! One trace under several governors.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rmenu_policy::Param;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Figures, Machine, Replay};

use crate::commands::scenario::{self, Scenario};

/// The values of `latency_weight` that the page's curve goes through.
const WEIGHTS: [u32; 9] = [0, 50, 100, 200, 300, 600, 1200, 3000, 10_000];

/// The resolution of the page's histogram.
pub const BARS_PER_DECADE: f64 = 12.0;

/// The columns of [`cells`].
pub const COLUMNS: [&str; 8] = [
    "above %",
    "below %",
    "misses %",
    "excess latency us",
    "waste %",
    "cost",
    "polling us",
    "timer queries",
];

/// A governor's figures, for a table.
pub fn cells(figures: &Figures) -> [String; 8] {
    [
        format!("{:.2}", figures.above * 100.0),
        format!("{:.2}", figures.below * 100.0),
        format!("{:.2}", figures.misses() * 100.0),
        format!("{:.2}", figures.excess_latency_ns / 1000.0),
        format!("{:.2}", figures.waste() * 100.0),
        format!("{:.3}", figures.cost),
        format!("{:.1}", figures.poll_ns / 1000.0),
        format!("{:.2}", figures.timer_queries),
    ]
}

pub struct Comparison {
    /// The path as given.
    pub trace: String,
    pub machine: Machine,
    pub results: Vec<(Kind, Figures)>,
    /// rmenu under each of [`WEIGHTS`], if the page was asked for.
    pub curve: Vec<(u32, Figures)>,
    /// Periods by the logarithm of their length, if the page was asked for.
    pub histogram: BTreeMap<u32, u64>,
}

impl Comparison {
    /// Replays the trace once for all the governors, so that it may come from a pipe.
    pub fn run(path: &Path, scenario: &Scenario, kinds: &[Kind], for_page: bool) -> Result<Self> {
        let (reader, machine) = scenario.open(path)?;
        let settings = scenario.settings;
        let replay = |kind: Kind| Some((kind, kind.replay(&machine, settings)?));
        let weighted = |weight: u32| {
            let settings = settings.with_value(Param::LatencyWeight, weight);
            Some((weight, Kind::Rmenu.replay(&machine, settings)?))
        };
        let mut replays: Vec<_> = kinds.iter().copied().filter_map(replay).collect();
        let mut sweep: Vec<_> = (WEIGHTS
            .into_iter()
            .filter(|_| for_page)
            .filter_map(weighted))
        .collect();
        let mut histogram = BTreeMap::new();

        scenario::stream(path, reader, |periods| {
            let swept = sweep.iter_mut().map(|(_, replay)| replay);
            for replay in replays.iter_mut().map(|(_, replay)| replay).chain(swept) {
                replay.play(periods);
            }
            for period in periods.iter().filter(|_| for_page) {
                let bar = (period.idle_ns.max(100) as f64).log10() * BARS_PER_DECADE;
                *histogram.entry(bar as u32).or_default() += 1;
            }
        })?;
        Ok(Self {
            trace: path.to_string_lossy().into_owned(),
            results: figures(replays),
            curve: figures(sweep),
            histogram,
            machine,
        })
    }

    /// What it was replayed under, in words.
    pub fn conditions(&self) -> String {
        let periods = self
            .results
            .first()
            .map_or(0, |(_, figures)| figures.periods);
        let (table, hz) = (&self.machine.table().name, self.machine.conditions().hz);
        format!("{periods} periods, table {table}, HZ {hz}")
    }
}

fn figures<K>(replays: Vec<(K, Replay<'_>)>) -> Vec<(K, Figures)> {
    let done = |(key, replay): (K, Replay<'_>)| (key, replay.totals().figures());
    replays.into_iter().map(done).collect()
}

/// Each governor's mean over the traces, every trace counting alike.
pub fn means(comparisons: &[Comparison]) -> Vec<(Kind, Figures)> {
    let kinds = comparisons
        .first()
        .into_iter()
        .flat_map(|first| &first.results);
    let mean = |column: usize| {
        Figures::mean(
            &comparisons
                .iter()
                .map(|c| c.results[column].1)
                .collect::<Vec<_>>(),
        )
    };
    (kinds
        .enumerate()
        .map(|(column, &(kind, _))| (kind, mean(column))))
    .collect()
}
