// SPDX-License-Identifier: GPL-2.0

//! The throughput, latency and misses of real programs, under each governor and control.

use anyhow::Result;
use serde::Deserialize;

use super::results::{each_governor, mean, Report};
use super::scorecard::{print_table, Scorecard};
use crate::{guest::Guest, host};

/// The functions of `guest/programs.sh`.
pub const PROGRAMS: &[&str] = &["pgbench_select", "sync_writes", "ping_pong"];

const GOVERNORS: &str = "menu,teo,rmenu,rmenu:polling_bias=1,rmenu:latency_weight=0,\
    rmenu:latency_weight=2000,rmenu:latency_multiplier=10,rmenu:io_boost=1";

/// Each table, and an override that makes its deepest state wait for a longer sleep.
const TABLES: [(&str, &str); 2] = [
    ("power10", "state1_residency_us=600"),
    ("spr", "state3_residency_us=2900"),
];

const MAX_SLOWDOWN_PERCENT: f64 = 1.0;
const MAX_SPREAD_PERCENT: f64 = 2.0;

const LEGEND: &str = "
Each program has one operation in flight, so its mean latency is the inverse of its
throughput. \"vs best\" is against the faster of menu and teo, and \"spread\" is the range of
the runs over their mean. Above and below are of the entries to a state, and
\"polling\" and \"deepest\" are the shares of the time spent in those states.";

#[derive(Deserialize)]
struct Benchmark {
    program: String,
    table: String,
    /// In each run.
    operations: f64,
    stat: Report<Runs>,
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
    fn report(&self, card: &mut Scorecard) -> Result<()> {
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
        card.at_most(
            format!("{name}: % slower than best"),
            slowdown,
            MAX_SLOWDOWN_PERCENT,
        );
        card.at_most(
            format!("{name}: widest spread, %"),
            spread,
            MAX_SPREAD_PERCENT,
        );
        Ok(())
    }
}

pub fn run(card: &mut Scorecard, programs: &[&str]) -> Result<()> {
    let mut guest = Guest::x86();
    for directory in host::set_up(&["postgres_files"])?.lines() {
        guest = guest.with("--add", directory);
    }
    for (table, setting) in TABLES {
        for program in programs {
            let script =
                format!("sh /guest/programs.sh {program} {table} {GOVERNORS},rmenu:{setting}");
            guest.json::<Benchmark>(&script)?[0].report(card)?;
        }
    }
    println!("{LEGEND}");
    Ok(())
}
