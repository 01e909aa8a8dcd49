// SPDX-License-Identifier: GPL-2.0

//! The instructions of `select` and `reflect` in the kernel, as the meter counted them.

use anyhow::Result;
use serde::Deserialize;

use super::results::{each_governor, mean, GOVERNORS};
use super::scorecard::{print_table, row, Scorecard};
use crate::guest::Guest;

/// The database servers, the caches and the synchronous writers among the samples.
pub const TRACES: &[&str] = &[
    "dd-sync-4k",
    "memcached-poisson3000",
    "pgbench-select-1c",
    "pgbench-tpcb-2c",
    "redis-get-1c",
    "sqlite-insert",
];

#[derive(Deserialize)]
struct Run {
    table: String,
    trace: String,
    governor: String,
    meter: Meter,
}

#[derive(Deserialize)]
struct Meter {
    select: Tally,
    reflect: Tally,
}

#[derive(Deserialize)]
struct Tally {
    calls: f64,
    instructions: f64,
    /// Calls that are in neither of the others, since another vCPU ran during them.
    dropped: f64,
}

impl Tally {
    fn per_call(&self) -> f64 {
        self.instructions / self.calls
    }
}

impl Meter {
    fn per_pair(&self) -> f64 {
        self.select.per_call() + self.reflect.per_call()
    }

    fn dropped_percent(&self) -> f64 {
        let dropped = self.select.dropped + self.reflect.dropped;
        100.0 * dropped / (dropped + self.select.calls + self.reflect.calls)
    }
}

fn means(runs: &[Run], figure: impl Fn(&Meter) -> f64) -> Result<[f64; 3]> {
    each_governor(|governor| {
        let runs = runs.iter().filter(|run| run.governor == governor);
        mean(runs.map(|run| figure(&run.meter)))
    })
}

pub fn run(card: &mut Scorecard, traces: &[&str]) -> Result<()> {
    let script = format!("sh /guest/instructions.sh {}", traces.join(" "));
    let runs: Vec<Run> = Guest::x86().json(&script)?;
    for runs in runs.chunk_by(|a, b| a.table == b.table) {
        let table = &runs[0].table;
        let mut rows = Vec::new();
        for runs in runs.chunk_by(|a, b| a.trace == b.trace) {
            rows.push(row(&runs[0].trace, means(runs, Meter::per_pair)?, 0));
        }
        let overall @ [_, teo, rmenu] = means(runs, Meter::per_pair)?;
        let reflects @ [.., reflect] = means(runs, |m| m.reflect.per_call())?;
        rows.extend([
            row("mean", overall, 0),
            row("  in select", means(runs, |m| m.select.per_call())?, 0),
            row("  in reflect", reflects, 0),
            row("calls dropped, %", means(runs, Meter::dropped_percent)?, 2),
        ]);
        print_table(
            &format!("Instructions of select plus reflect in the emulated x86 kernel, {table}"),
            1,
            &[&["trace"], &GOVERNORS[..]].concat(),
            rows,
        );
        card.at_most(format!("{table}: rmenu over teo"), rmenu / teo, 1.0);
        card.at_most(format!("{table}: rmenu's reflect"), reflect, 40.0);
    }
    Ok(())
}
