// SPDX-License-Identifier: GPL-2.0

//! The instructions of `select` and `reflect` in the kernel, as the meter counted them.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::results::{self, each_governor, mean, GOVERNORS};
use crate::scorecard::{print_table, Scorecard};

/// Instructions in the kernel
#[derive(clap::Args)]
pub struct Args {
    /// The output of scripts/bench/guest/instructions.sh
    counts: PathBuf,
}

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

fn row(label: &str, figures: [f64; 3], decimals: usize) -> Vec<String> {
    let figures = figures.map(|figure| format!("{figure:.decimals$}"));
    [label.into()].into_iter().chain(figures).collect()
}

pub fn run(args: &Args) -> Result<()> {
    let runs: Vec<Run> = results::read(&args.counts)?;
    let mut scorecard = Scorecard::default();
    for runs in runs.chunk_by(|a, b| a.table == b.table) {
        let table = &runs[0].table;
        let mut rows = Vec::new();
        for runs in runs.chunk_by(|a, b| a.trace == b.trace) {
            rows.push(row(&runs[0].trace, means(runs, Meter::per_pair)?, 0));
        }
        let overall @ [menu, _, rmenu] = means(runs, Meter::per_pair)?;
        rows.extend([
            row("mean", overall, 0),
            row("  in select", means(runs, |m| m.select.per_call())?, 0),
            row("  in reflect", means(runs, |m| m.reflect.per_call())?, 0),
            row("calls dropped, %", means(runs, Meter::dropped_percent)?, 2),
        ]);
        print_table(
            &format!("Instructions of select plus reflect in the emulated x86 kernel, {table}"),
            1,
            &[&["trace"], &GOVERNORS[..]].concat(),
            rows,
        );
        scorecard.at_most(format!("{table}: rmenu over menu"), rmenu / menu, 1.0);
    }
    scorecard.print("Instructions in the kernel, with the sleep-length query");
    Ok(())
}
