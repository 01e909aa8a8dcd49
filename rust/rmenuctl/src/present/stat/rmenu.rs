// SPDX-License-Identifier: GPL-2.0

//! What a loaded rmenu adds to `stat`, as text.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, iter};

use rmenu_machine::measure::stat::rmenu;

use crate::present::table::{row, TextTable};
use crate::present::{output, Show};

/// A table of the `cells` that exist, keyed by a bin's edge and a column.
fn matrix<C: Copy + Ord>(
    corner: &str,
    cells: &BTreeMap<(u64, C), String>,
    column_name: impl Fn(C) -> String,
) -> TextTable {
    let (edges_ns, columns): (BTreeSet<_>, BTreeSet<_>) = cells.keys().copied().unzip();
    let names = columns.iter().copied().map(column_name);
    let mut table = TextTable::new(0, iter::once(corner.to_owned()).chain(names));
    for edge_ns in edges_ns {
        let row = columns
            .iter()
            .map(|&column| cells.get(&(edge_ns, column)).map_or(".", String::as_str));
        table.row(iter::once(edge(edge_ns).as_str()).chain(row));
    }
    table
}

fn edge(ns: u64) -> String {
    output::duration(ns).replace(' ', "")
}

impl Show for rmenu::Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.restarted {
            writeln!(
                f,
                "rmenu was reloaded or reset, so its own figures count only from then on."
            )?;
        }
        if self.periods == 0 {
            return writeln!(f, "rmenu is loaded, and governed no idle period.");
        }
        writeln!(
            f,
            "rmenu: {} idle periods, {} timer queries, {} tick stops, {} boosts",
            self.periods, self.timer_queries, self.tick_stops, self.boosts
        )?;
        if let Some(latency) = &self.latency {
            writeln!(
                f,
                "Exit latency took {:.0} ppm of the time, and {:.0} ppm on the CPU with the most.",
                latency.latency_ppm, latency.max_latency_ppm
            )?;
        }
        let mut table = TextTable::new(1, &rmenu::STATS[1..]);
        for s in &self.states {
            row!(
                table,
                s.name,
                s.latency_limited,
                s.poll_timeout,
                s.tick,
                s.bias_fixed
            );
        }
        let title = "Misses by cause, and choices that the polling-bias fix changed";
        writeln!(f, "\n{title}:\n{table}")?;

        let cell = |c: &rmenu::Cell| ((c.predicted_ns, c.observed_ns), c.count.to_string());
        let cells = self.histogram.iter().map(cell).collect();
        let title = "Idle periods by predicted (down) and observed (across) length, from";
        writeln!(f, "{title}:\n{}", matrix("predicted", &cells, edge))?;

        let cell = |bin: &rmenu::Prediction| {
            let percent = format!("{:.1}", bin.permille / 10.0);
            (bin.permille > 0.0).then_some(((bin.from_ns, bin.cpu), percent))
        };
        let cells = self.predictor.iter().filter_map(cell).collect();
        let name = |cpu: Option<u64>| cpu.map_or("mean".into(), |cpu| format!("cpu{cpu}"));
        let title = "The latest prediction, as the chance of each length in %";
        write!(f, "{title}:\n{}", matrix("from", &cells, name))
    }
}
