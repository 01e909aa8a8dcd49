// SPDX-License-Identifier: GPL-2.0

//! Whether `rmenuctl advise` is right: what it recommends for a live load, measured beside every
//! stock governor at every depth.

use anyhow::{ensure, Result};
use clap::Parser;
use serde::Deserialize;

use super::live::runs::{Job, Outcome, Platform, Runner, PIN_RCU};
use super::live::LOADS;
use super::scorecard::{print_table, Scorecard};

pub const TABLES: &[&str] = &["spr", "adl"];

/// Those of the guest's kernel.
const GOVERNORS: [&str; 3] = ["menu", "teo", "ladder"];

const GOALS: [&str; 3] = ["energy", "balanced", "latency"];

const MAX_OVER_BEST: f64 = 1.05;

/// The goal `latency` is the least energy among the settings this close to the fastest.
const NEARLY_FASTEST: f64 = 1.02;

/// The time of `forks` differs from one process to the next by as much as that. The other loads
/// repeat.
const FORKS_RUNS: u32 = 8;

#[derive(Deserialize)]
struct Advice {
    recommended: Recommended,
}

#[derive(Deserialize)]
struct Recommended {
    setting: String,
}

pub fn run(card: &mut Scorecard, tables: &[&str]) -> Result<()> {
    let runner = Runner::parse_from(["advice"]);
    for table in tables {
        let platform = &Platform::new(table)?;
        let (stock, advice) = (stock_settings(platform), ask(&runner, platform)?);
        let mut rows = Vec::new();
        for (load, advice) in LOADS.into_iter().zip(advice.chunks(GOALS.len())) {
            let job = |governor| Job {
                platform,
                load,
                governor,
            };
            let jobs = Vec::from_iter(stock.iter().chain(advice).map(String::as_str).map(job));
            let outcomes = measure(&jobs, if load == "forks" { FORKS_RUNS } else { 1 })?;
            let (stock, advised) = outcomes.split_at(stock.len());
            for (goal, advised) in GOALS.into_iter().zip(advised) {
                let (best, ratio) = judge(goal, stock, advised);
                card.at_most(
                    format!("{} on {table}, goal {goal}", advised.load),
                    ratio,
                    MAX_OVER_BEST,
                );
                let mut row = Vec::from(
                    [&advised.load, goal, &advised.governor, &best.governor].map(String::from),
                );
                let ratios = [
                    advised.energy_ns / best.energy_ns,
                    advised.elapsed_ns / best.elapsed_ns,
                    ratio,
                ];
                row.extend(ratios.map(|ratio| format!("{ratio:.3}")));
                rows.push(row);
            }
        }
        let header = [
            "load",
            "goal",
            "recommended",
            "best",
            "energy\n/ best",
            "time\n/ best",
            "figure\n/ best",
        ];
        print_table(
            &format!(
                "Advice, measured in the emulated x86 kernel, {}",
                platform.label()
            ),
            4,
            &header,
            rows,
        );
    }
    Ok(())
}

/// Each job's mean energy and time over `runs` runs.
fn measure(jobs: &[Job<'_>], runs: u32) -> Result<Vec<Outcome>> {
    let run = |seed: u32| Runner::parse_from(["advice", "--seed", &seed.to_string()]).measure(jobs);
    let mut means = run(1)?;
    for count in 2..=runs {
        for (mean, outcome) in means.iter_mut().zip(run(count)?) {
            mean.energy_ns += (outcome.energy_ns - mean.energy_ns) / f64::from(count);
            mean.elapsed_ns += (outcome.elapsed_ns - mean.elapsed_ns) / f64::from(count);
        }
    }
    Ok(means)
}

/// Each governor, with each number of its deepest states disabled.
fn stock_settings(platform: &Platform) -> Vec<String> {
    let names = Vec::from_iter(
        platform
            .table
            .states
            .iter()
            .map(|state| state.name.as_str()),
    );
    let mut settings = Vec::new();
    for governor in GOVERNORS {
        settings.push(governor.into());
        let depths = (1..names.len()).rev();
        settings
            .extend(depths.map(|depth| format!("{governor}:disable={}", names[depth..].join("+"))));
    }
    settings
}

/// The setting for each load and goal, from a recording under the kernel's default governor.
fn ask(runner: &Runner, platform: &Platform) -> Result<Vec<String>> {
    let mut script = String::from(PIN_RCU);
    for load in LOADS {
        script += &format!(
            "rmenuctl record -o /tmp/{load}.csv -- {} >/dev/null\n",
            runner.command(load)
        );
        script.extend(
            GOALS.map(|goal| format!("rmenuctl advise --json --goal {goal} /tmp/{load}.csv\n")),
        );
    }
    let advice = runner
        .guest(platform)
        .json::<Advice>(&platform.script(&script))?;
    ensure!(
        advice.len() == LOADS.len() * GOALS.len(),
        "some advice is missing"
    );
    Ok(advice
        .into_iter()
        .map(|advice| advice.recommended.setting)
        .collect())
}

/// The best of `stock` for a goal, and the goal's figure for `advised` over that. For latency it is
/// the worse of energy and time, so that neither can be bought with the other.
fn judge<'a>(goal: &str, stock: &'a [Outcome], advised: &Outcome) -> (&'a Outcome, f64) {
    let figure = |run: &Outcome| {
        if goal == "balanced" {
            run.product()
        } else {
            run.energy_ns
        }
    };
    let fastest_ns = stock
        .iter()
        .map(|run| run.elapsed_ns)
        .fold(f64::INFINITY, f64::min);
    let competes =
        |run: &&Outcome| goal != "latency" || run.elapsed_ns <= fastest_ns * NEARLY_FASTEST;
    let best = stock
        .iter()
        .filter(competes)
        .min_by(|a, b| figure(a).total_cmp(&figure(b)));
    let best = best.expect("the fastest competes");
    let slowdown = if goal == "latency" {
        advised.elapsed_ns / best.elapsed_ns
    } else {
        0.0
    };
    (best, (figure(advised) / figure(best)).max(slowdown))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_goal_has_its_own_best() {
        let outcome = |(energy_ns, elapsed_ns)| Outcome {
            energy_ns,
            elapsed_ns,
            ..Outcome::default()
        };
        let stock = [(10.0, 202.0), (12.0, 110.0), (20.0, 101.0), (40.0, 100.0)].map(outcome);
        let judged = GOALS
            .map(|goal| judge(goal, &stock, &stock[0]))
            .map(|(best, ratio)| (best.energy_ns, ratio));
        assert_eq!(judged, [(10.0, 1.0), (12.0, 2020.0 / 1320.0), (20.0, 2.0)]);
    }
}
