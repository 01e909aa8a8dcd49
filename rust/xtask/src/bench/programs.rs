// SPDX-License-Identifier: GPL-2.0

//! The throughput, latency and misses of real programs, under each governor and control.

use anyhow::Result;
use serde::Deserialize;

use super::results::{each_governor, mean, Report, GOVERNORS};
use super::scorecard::{print_table, Scorecard};
use crate::{guest::Guest, host};

/// The functions of `guest/programs.sh`.
pub const PROGRAMS: &[&str] = &[
    "pgbench_select",
    "pgbench_read_write",
    "sync_writes",
    "ping_pong",
    MANY_CLIENTS,
];

/// Those that the part `controls` runs.
pub const WITH_CONTROLS: &[&str] = &["pgbench_select", "sync_writes", "ping_pong"];

/// It has no target: its four vCPUs share one clock, so each is charged for the others' work.
const MANY_CLIENTS: &str = "pgbench_clients";

const CONTROLS: [&str; 5] = [
    "polling_bias=1",
    "latency_weight=0",
    "latency_weight=2000",
    "latency_multiplier=10",
    "io_boost=1",
];

/// The runs under each governor. The controls have no target, and make do with fewer.
const RUNS: u32 = 5;
const RUNS_OF_CONTROLS: u32 = 2;

/// Each table, and an override that makes its deepest state wait for a longer sleep.
const TABLES: [(&str, &str); 2] = [
    ("power10", "state1_residency_us=600"),
    ("spr", "state3_residency_us=2900"),
];

/// Beyond the spread, which has a target of its own lest it hide a loss.
const MAX_SLOWDOWN_PERCENT: f64 = 1.0;
const MAX_SPREAD_PERCENT: f64 = 2.0;

const LEGEND: &str = "
Each client has one operation in flight, so its mean latency, with any think time, follows
from the throughput. \"vs best\" is against the faster of menu and teo, and \"spread\" is the
range of the runs over their mean. Above and below are of the entries to a state, and
\"polling\" and \"deepest\" are the shares of the time spent in those states.";

#[derive(Deserialize)]
struct Benchmark {
    program: String,
    table: String,
    /// In each run.
    operations: f64,
    clients: f64,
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

    fn row(&self, benchmark: &Benchmark, best_per_second: f64) -> Vec<String> {
        let per_second = self.per_second(benchmark.operations);
        vec![
            self.governor.clone(),
            format!("{per_second:.0}"),
            format!("{:+.1}", 100.0 * (per_second / best_per_second - 1.0)),
            format!("{:.1}", self.spread_percent()),
            format!("{:.1}", 1e6 * benchmark.clients / per_second),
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
        let of_each = |figure: &dyn Fn(&Runs) -> f64| {
            each_governor(|name| {
                results
                    .iter()
                    .find(|runs| runs.governor == name)
                    .map(figure)
            })
        };
        let [menu, teo, rmenu] = of_each(&|runs| runs.per_second(self.operations))?;
        let [menu_spread, teo_spread, rmenu_spread] = of_each(&Runs::spread_percent)?;
        let (best, best_spread) = if menu > teo {
            (menu, menu_spread)
        } else {
            (teo, teo_spread)
        };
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
            results.iter().map(|runs| runs.row(self, best)).collect(),
        );
        if self.program == MANY_CLIENTS {
            return Ok(());
        }
        let slowdown = 100.0 * (1.0 - rmenu / best);
        let spread = results.iter().map(Runs::spread_percent).fold(0.0, f64::max);
        card.at_most(
            format!("{name}: % slower than best, beyond the spread"),
            slowdown - rmenu_spread.max(best_spread),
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

/// Runs a program in a guest of its own, `runs` times under each of `governors`.
fn measure(program: &str, table: &str, governors: &[String], runs: u32) -> Result<Benchmark> {
    let cpus = if program == MANY_CLIENTS { "4" } else { "2" };
    let mut guest = Guest::x86().with("--cpus", cpus);
    if program.starts_with("pgbench") {
        let postgres = host::set_up(&["postgres_files"])?;
        guest = postgres
            .lines()
            .fold(guest, |guest, dir| guest.with("--add", dir));
    }
    let script = format!(
        "sh /guest/programs.sh {program} {table} {} {runs}",
        governors.join(",")
    );
    Ok(guest.json(&script)?.swap_remove(0))
}

/// The part `programs`: rmenu's defaults beside menu and teo.
pub fn run(card: &mut Scorecard, programs: &[&str]) -> Result<()> {
    for (table, _) in TABLES {
        for program in programs {
            measure(program, table, &GOVERNORS.map(String::from), RUNS)?.report(card)?;
        }
    }
    println!("{LEGEND}");
    Ok(())
}

/// The part `controls`: what each of rmenu's controls does to the programs. It has no target.
pub fn run_controls(_: &mut Scorecard, programs: &[&str]) -> Result<()> {
    for (table, longer_residency) in TABLES {
        let controls = CONTROLS.into_iter().chain([longer_residency]);
        let mut governors = Vec::from(GOVERNORS.map(String::from));
        governors.extend(controls.map(|control| format!("rmenu:{control}")));
        for program in programs {
            let benchmark = measure(program, table, &governors, RUNS_OF_CONTROLS)?;
            benchmark.report(&mut Scorecard::default())?;
        }
    }
    println!("{LEGEND}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The targets missed when teo takes 1 s, menu 2 s, and rmenu from `min` to `max`.
    fn missed(program: &str, min: f64, max: f64) -> usize {
        let figure = |min, max| Figure {
            mean: (min + max) / 2.0,
            min,
            max,
        };
        let runs = |(governor, min, max): (&str, f64, f64)| Runs {
            governor: governor.into(),
            metrics: Metrics { per_second: None },
            seconds: figure(min, max),
            above_percent: figure(0.0, 0.0),
            below_percent: figure(0.0, 0.0),
            runs: Vec::new(),
        };
        let results = [("menu", 1.99, 2.01), ("teo", 1.0, 1.0), ("rmenu", min, max)];
        let benchmark = Benchmark {
            program: program.into(),
            table: "power10".into(),
            operations: 1000.0,
            clients: 1.0,
            stat: Report {
                results: results.map(runs).into(),
            },
        };
        let mut card = Scorecard::default();
        benchmark.report(&mut card).unwrap();
        card.missed()
    }

    #[test]
    fn a_program_may_be_one_percent_slower_beyond_its_spread() {
        assert_eq!(missed("ping_pong", 1.009, 1.009), 0);
        assert_eq!(missed("ping_pong", 1.015, 1.015), 1);
        assert_eq!(missed("ping_pong", 1.01, 1.02), 0);
        assert_eq!(missed("ping_pong", 1.0, 1.1), 1, "too wide a spread");
        assert_eq!(missed(MANY_CLIENTS, 1.5, 2.0), 0);
    }
}
