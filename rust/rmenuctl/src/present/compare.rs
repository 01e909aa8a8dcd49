// SPDX-License-Identifier: GPL-2.0

//! A comparison of governors. On its page, maud escapes all text.

mod charts;

use std::fmt;

use maud::{html, Markup};
use rmenu_analysis::compare::{Comparison, Joint, Report, Score};
use rmenu_replay::model::Figures;

use super::replayed::{conditions, ENERGY_NOTE};
use super::table::{row, TextTable};
use super::Show;

/// A heading in two lines, its decimals, and its figure.
type Column = ([&'static str; 2], usize, fn(&Figures) -> f64);

/// What the workload and the machine pay.
const PAID: &[Column] = &[
    (["energy", "us"], 1, |f| f.energy_ns / 1000.0),
    (["latency", "mean us"], 2, |f| f.latency_ns / 1000.0),
    (["latency", "p99 us"], 1, |f| {
        f.p99_latency_ns as f64 / 1000.0
    }),
    (["latency", "% of time"], 2, |f| f.latency_share * 100.0),
    (["misses", "%"], 2, |f| f.misses() * 100.0),
];

/// How that came about, and how it stands to the oracle.
const CAUSES: &[Column] = &[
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

fn cells<'a>(score: &'a Score, columns: &'a [Column]) -> impl Iterator<Item = String> + 'a {
    (columns.iter()).map(|&(_, decimals, figure)| format!("{:.decimals$}", figure(&score.figures)))
}

/// Its heading and its table, if several traces can carry a verdict.
fn joint(all: &[Joint]) -> Option<(String, TextTable)> {
    let first = all.first().filter(|first| first.traces > 1)?;
    let mut table = TextTable::new(1, ["governor", "energy", "latency"]);
    row!(table, "", format!("/ {}", first.governor), "mean us");
    for Joint {
        governor, means, ..
    } in all
    {
        let ratio = means.energy_ns / first.means.energy_ns;
        row!(
            table,
            governor,
            format!("{ratio:.3}"),
            format!("{:.2}", means.latency_ns / 1000.0)
        );
    }
    Some((format!("Geometric mean of {} traces", first.traces), table))
}

impl Show for Report {
    const TITLE: &'static str = "Idle governors compared";

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Comparison {
            replayed, scores, ..
        } in &self.comparisons
        {
            writeln!(f, "{}: {}\n", replayed.trace, conditions(replayed))?;
            for columns in [PAID, CAUSES] {
                let heading = |line: usize| columns.iter().map(move |column| column.0[line]);
                let mut table = TextTable::new(1, ["governor"].into_iter().chain(heading(0)));
                row!(table, ""; heading(1));
                scores
                    .iter()
                    .for_each(|score| row!(table, score.name; cells(score, columns)));
                writeln!(f, "{table}")?;
            }
        }
        if let Some((heading, table)) = joint(&self.joint) {
            writeln!(f, "{heading}\n\n{table}")?;
        }
        writeln!(
            f,
            "From a replay, per idle period. {ENERGY_NOTE}\n\nVerdict: {}",
            self.verdict
        )
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn html(&self) -> Markup {
        let columns = [PAID, CAUSES].concat();
        html! {
            p.verdict { (self.verdict) }
            p.aside { "These figures come from a replay, and are per idle period. " (ENERGY_NOTE) }
            @if let Some((heading, table)) = joint(&self.joint) { h2 { (heading) } pre { (table) } }
            @for comparison in &self.comparisons {
                h2 { (comparison.replayed.trace) }
                p.aside { (conditions(&comparison.replayed)) }
                .scroll { table {
                    tr { th { "governor" } @for ([top, bottom], ..) in &columns { th { (top) br; (bottom) } } }
                    @for score in &comparison.scores {
                        tr { th { (score.name) } @for cell in cells(score, &columns) { td { (cell) } } }
                    }
                } }
                (charts::all(comparison))
            }
        }
    }
}
