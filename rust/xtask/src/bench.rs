// SPDX-License-Identifier: GPL-2.0

//! `make bench`: each part measures, prints its tables, and puts its figures beside their targets.

mod advice;
mod cost;
mod instructions;
mod kernel;
pub mod live;
mod programs;
mod replay;
mod results;
mod scorecard;
mod synthetic;

use anyhow::{ensure, Context, Result};

use scorecard::Scorecard;

/// Measures the cases that it is given.
type Measure = fn(&mut Scorecard, &[&str]) -> Result<()>;

/// Each part's name, the cases that `PART:CASE,...` may choose from, and its function.
const PARTS: &[(&str, &[&str], Measure)] = &[
    ("live", live::TABLES, live::run),
    ("advice", advice::TABLES, advice::run),
    ("replay", &[], replay::run),
    ("ablation", &[], replay::ablation::run),
    ("cost", &[], cost::run),
    ("instructions", instructions::TRACES, instructions::run),
    ("kernel", kernel::CASES, kernel::run),
    ("programs", programs::PROGRAMS, programs::run),
];

type Job<'a> = (&'a str, Vec<&'a str>, Measure);

fn parse(word: &str) -> Result<Job<'_>> {
    let mut words = word.split([':', ',']);
    let (wanted, chosen) = (words.next(), words.collect::<Vec<_>>());
    let part = PARTS.iter().find(|part| Some(part.0) == wanted);
    let &(name, cases, measure) = part.with_context(|| {
        let names: Vec<_> = PARTS.iter().map(|part| part.0).collect();
        format!("unknown part '{word}': there are {}", names.join(" "))
    })?;
    ensure!(
        chosen.iter().all(|case| cases.contains(case)),
        "unknown case in '{word}': {name} has {cases:?}"
    );
    let cases = if chosen.is_empty() { cases } else { &chosen };
    Ok((name, cases.into(), measure))
}

/// Runs every job, whatever became of those before it, and says what went wrong.
fn run_all(jobs: &[Job<'_>], show: fn(&Scorecard, &str)) -> Vec<String> {
    let mut faults = Vec::new();
    for (name, cases, measure) in jobs {
        eprintln!("==> Benchmark: {name}");
        let mut card = Scorecard::default();
        if let Err(error) = measure(&mut card, cases) {
            faults.push(format!("{name} failed: {error:#}"));
        }
        show(&card, &format!("Targets: {name}"));
        if card.missed() > 0 {
            faults.push(format!("{name} missed {} target(s)", card.missed()));
        }
    }
    faults
}

/// Returns whether every part ran and met its targets.
pub fn run(words: &[String]) -> Result<bool> {
    let jobs: Result<Vec<_>> = match words {
        [] => PARTS.iter().map(|part| parse(part.0)).collect(),
        _ => words.iter().map(|word| parse(word)).collect(),
    };
    let faults = run_all(&jobs?, Scorecard::print);
    faults.iter().for_each(|fault| eprintln!("==> {fault}"));
    Ok(faults.is_empty())
}

/// The part `live`, narrowed or widened. Returns whether it met its targets.
pub fn run_live(args: &live::Args) -> Result<bool> {
    let mut card = Scorecard::default();
    args.run(&mut card)?;
    card.print("Targets: live");
    Ok(card.missed() == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_runs_and_each_miss_or_failure_is_reported() {
        let score: Measure = |card, cases| {
            card.at_most("figure", cases[0].parse()?, 1.0);
            Ok(())
        };
        let jobs = ["1.1", "x", "1", "NaN"].map(|figure| (figure, vec![figure], score));
        let faults = [
            "1.1 missed 1 target(s)",
            "x failed: invalid float literal",
            "NaN missed 1 target(s)",
        ];
        assert_eq!(run_all(&jobs, |_, _| ()), faults);
    }
}
