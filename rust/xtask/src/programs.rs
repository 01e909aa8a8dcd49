// SPDX-License-Identifier: GPL-2.0

//! The throughput, latency and misses of real programs, under each governor and control.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::results::{self, each_governor, mean};
use crate::scorecard::{print_table, Scorecard};

const MAX_SLOWDOWN_PERCENT: f64 = 1.0;
const MAX_SPREAD_PERCENT: f64 = 2.0;

const LEGEND: &str = "
Each program has one operation in flight, so its mean latency is the inverse of its
throughput. \"vs best\" is against the faster of menu and teo, and \"spread\" is the range of
the runs over their mean. Above and below are of the entries to a state, and
\"polling\" and \"deepest\" are the shares of the time spent in those states.";

/// Real programs in the guest
#[derive(clap::Args)]
pub struct Args {
    /// The output of scripts/bench/guest/programs.sh
    runs: PathBuf,
}

#[derive(Deserialize)]
struct Benchmark {
    program: String,
    table: String,
    /// In each run.
    operations: f64,
    stat: Stat,
}

#[derive(Deserialize)]
struct Stat {
    results: Vec<Runs>,
}

/// Those under one governor.
#[derive(Deserialize)]
struct Runs {
    governor: String,
    metrics: Metrics,
    seconds: Figure,
    above_percent: Figure,
    below_percent: Figure,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Metrics {
    /// The program's own throughput, if it prints one.
    per_second: Option<Figure>,
}

#[derive(Deserialize)]
struct Figure {
    mean: f64,
    min: f64,
    max: f64,
}

#[derive(Deserialize)]
struct Run {
    states: Vec<State>,
}

#[derive(Deserialize)]
struct State {
    residency_percent: f64,
}

impl Runs {
    fn per_second(&self, operations: f64) -> f64 {
        let own = self.metrics.per_second.as_ref();
        own.map_or(operations / self.seconds.mean, |figure| figure.mean)
    }

    fn spread_percent(&self) -> f64 {
        let figure = self.metrics.per_second.as_ref().unwrap_or(&self.seconds);
        100.0 * (figure.max - figure.min) / figure.mean
    }

    fn residency_percent(&self, pick: fn(&[State]) -> Option<&State>) -> f64 {
        let states = self.runs.iter().filter_map(|run| pick(&run.states));
        mean(states.map(|state| state.residency_percent)).unwrap_or(f64::NAN)
    }

    fn row(&self, operations: f64, best_per_second: f64) -> Vec<String> {
        let per_second = self.per_second(operations);
        vec![
            self.governor.clone(),
            format!("{per_second:.0}"),
            format!("{:+.1}", 100.0 * (per_second / best_per_second - 1.0)),
            format!("{:.1}", self.spread_percent()),
            format!("{:.1}", 1e6 / per_second),
            format!("{:.1}", self.above_percent.mean),
            format!("{:.1}", self.below_percent.mean),
            format!("{:.1}", self.residency_percent(<[_]>::first)),
            format!("{:.1}", self.residency_percent(<[_]>::last)),
        ]
    }
}

impl Benchmark {
    fn report(&self, scorecard: &mut Scorecard) -> Result<()> {
        let name = format!("{} on {}", self.program, self.table);
        let results = &self.stat.results;
        let [menu, teo, rmenu] = each_governor(|governor| {
            let runs = results.iter().find(|runs| runs.governor == governor)?;
            Some(runs.per_second(self.operations))
        })?;
        let best = menu.max(teo);
        print_table(
            &format!(
                "{name}, {} operations a run, in the emulated x86 guest",
                self.operations
            ),
            1,
            &[
                "governor",
                "per\nsecond",
                "vs best\n%",
                "spread\n%",
                "latency\nus",
                "above\n%",
                "below\n%",
                "polling\n%",
                "deepest\n%",
            ],
            results
                .iter()
                .map(|runs| runs.row(self.operations, best))
                .collect(),
        );
        let slowdown = 100.0 * (1.0 - rmenu / best);
        let spread = results.iter().map(Runs::spread_percent).fold(0.0, f64::max);
        scorecard.at_most(
            format!("{name}: % slower than best"),
            slowdown,
            MAX_SLOWDOWN_PERCENT,
        );
        scorecard.at_most(
            format!("{name}: widest spread, %"),
            spread,
            MAX_SPREAD_PERCENT,
        );
        Ok(())
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut scorecard = Scorecard::default();
    for benchmark in results::read::<Benchmark>(&args.runs)? {
        benchmark.report(&mut scorecard)?;
    }
    println!("{LEGEND}");
    scorecard.print("Real programs");
    Ok(())
}
