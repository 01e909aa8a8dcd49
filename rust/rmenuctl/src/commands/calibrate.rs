// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl calibrate`: what each idle state's exit latency really is.
//!
//! The wakee is held in one state at a time, by disabling the others. A round times wake-ups from
//! the reference state, which polls, and then from each other state, and takes the differences
//! of the medians. So drift cancels within a round, and the rounds show how far to trust it.

use std::fmt;
use std::process::ExitCode;

use anyhow::{ensure, Result};
use clap::value_parser;
use indicatif::ProgressBar;
use rmenu_replay::table::State;
use serde::Serialize;

use crate::attribute::Changes;
use crate::output::{self, TextTable};
use crate::statistics::{percent, Sample};
use crate::wake::plan::{Mode, Pattern, Plan, MAX_INTERVAL_US};
use crate::wake::threads::{self, CpuArgs, Cpus};
use crate::{interrupt, sysfs};

/// Of nine rounds, the second and the eighth in order hold the true median with a chance of
/// 96%, whatever the distribution.
const ROUNDS: usize = 9;

const WARMUP: u32 = 5;

/// Figures agree if they are within a fifth of each other, or within this.
const RESOLUTION_NS: u64 = 1000;

/// The least share of the entries that must go to the state being measured.
const MIN_ENTERED_PERCENT: f64 = 90.0;

const EXAMPLE: &str = "Example:
  rmenuctl calibrate --wakee 8 | grep ^options > /etc/modprobe.d/rmenu-states.conf";

/// Measure each idle state's real wake-up latency against polling, and print overrides for rmenu
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    cpus: CpuArgs,

    /// What wakes the CPU. A pipe adds the cost of an IPI; some CPUs wake early for a timer
    #[arg(long, default_value = "timer")]
    mode: Mode,

    /// Microseconds between wake-ups [default: twice the deepest state's residency and latency, at least 1000]
    #[arg(long, value_name = "US", value_parser = value_parser!(u32).range(1..=MAX_INTERVAL_US.into()))]
    interval: Option<u32>,

    /// Wake-ups for each state in each of the nine rounds
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..=100_000))]
    count: u32,
}

/// The wake-ups from one state in one round.
#[derive(Clone, Copy)]
struct Reading {
    median_ns: u64,
    /// Whether the CPU really used the state.
    entered: bool,
}

fn read_state(plan: &Plan, cpus: Cpus, state: usize, progress: &ProgressBar) -> Result<Reading> {
    let mut changes = Changes::default();
    for other in 0..sysfs::state_count(cpus.wakee) {
        let file = sysfs::state_file(cpus.wakee, other, "disable");
        changes.set(&file, u8::from(other != state))?;
    }
    let played = threads::play(plan, cpus, progress)?;
    let entries = played.counters.iter().map(|counters| counters.usage).sum();
    let own_entries = played
        .counters
        .get(state)
        .map_or(0, |counters| counters.usage);
    // A busy CPU enters no state at all for most wake-ups.
    let expected = u64::max(entries, played.latencies_ns.len() as u64);
    Ok(Reading {
        entered: percent(own_entries, expected) >= MIN_ENTERED_PERCENT,
        median_ns: Sample::new(played.latencies_ns).percentile(50),
    })
}

fn agree(ns: u64, truth_ns: u64) -> bool {
    ns.abs_diff(truth_ns) <= RESOLUTION_NS.max(truth_ns / 5)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Reference,
    Disabled,
    NotEntered,
    Unsure,
    AsAdvertised,
    Differs,
}

impl Verdict {
    fn text(self) -> &'static str {
        match self {
            Self::Reference => "the reference",
            Self::Disabled => "disabled, so not measured",
            Self::NotEntered => "unsure: seldom entered",
            Self::Unsure => "unsure: too noisy",
            Self::AsAdvertised => "as advertised",
            Self::Differs => "differs",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
struct Estimate {
    latency_ns: u64,
    low_ns: u64,
    high_ns: u64,
}

/// Judges a state from its readings, each paired with the reference's in the same round.
fn judge(
    rounds: &[(Reading, Reading)],
    reference_ns: u64,
    advertised_ns: u64,
) -> (Estimate, Verdict) {
    let latency = |(own, reference): &(Reading, Reading)| {
        (own.median_ns.saturating_add(reference_ns)).saturating_sub(reference.median_ns)
    };
    let sample = Sample::new(rounds.iter().map(latency).collect());
    let [low_ns, latency_ns, high_ns] =
        [2, ROUNDS.div_ceil(2), ROUNDS - 1].map(|rank| sample.at_rank(rank));
    let spoilt = rounds
        .iter()
        .filter(|(own, reference)| !(own.entered && reference.entered));
    // The interval leaves out one round at each end, so it can bear one that is spoilt.
    let verdict = if spoilt.count() > 1 {
        Verdict::NotEntered
    } else if !(agree(low_ns, latency_ns) && agree(high_ns, latency_ns)) {
        Verdict::Unsure
    } else if agree(advertised_ns, latency_ns) {
        Verdict::AsAdvertised
    } else {
        Verdict::Differs
    };
    (
        Estimate {
            latency_ns,
            low_ns,
            high_ns,
        },
        verdict,
    )
}

#[derive(Serialize)]
struct Finding {
    state: usize,
    name: String,
    advertised_ns: u64,
    #[serde(flatten)]
    estimate: Option<Estimate>,
    verdict: Verdict,
}

impl Finding {
    /// The module parameter that corrects it. 0 would mean no override.
    fn correction(&self) -> Option<String> {
        let estimate = self.estimate.filter(|_| self.verdict == Verdict::Differs)?;
        let us = ((estimate.latency_ns + 500) / 1000).max(1);
        Some(format!("state{}_latency_us={us}", self.state))
    }
}

#[derive(Serialize)]
struct Calibration {
    driver: String,
    #[serde(flatten)]
    cpus: Cpus,
    mode: Mode,
    interval_us: u32,
    /// If not, the reference state's advertised latency is taken on trust.
    reference_polls: bool,
    states: Vec<Finding>,
    /// The line for `modprobe.d`, if any state differs.
    options: Option<String>,
}

/// The states to measure, the reference first. A state may be disabled for a fault, so only
/// polling is ever enabled against the user's wish.
fn usable_states(cpu: u32, states: &[State]) -> Result<Vec<usize>> {
    let mut usable = Vec::new();
    for (index, state) in states.iter().enumerate() {
        usable.extend((state.polling || !sysfs::is_disabled(cpu, index)?).then_some(index));
    }
    ensure!(
        usable.len() > 1,
        "CPU {cpu} needs two enabled idle states to compare"
    );
    Ok(usable)
}

/// Long enough for the hardware to settle in any of the states.
fn default_interval_us(states: &[State]) -> u32 {
    let settled_us =
        |state: &State| state.target_residency_ns / 1000 + state.exit_latency_ns / 1000;
    let longest_us = states.iter().map(settled_us).max().unwrap_or(0);
    (2 * longest_us).clamp(1000, MAX_INTERVAL_US.into()) as u32
}

fn calibrate(args: &Args) -> Result<Calibration> {
    let (driver, cpus) = (sysfs::driver()?, args.cpus.resolve()?);
    let states = sysfs::states(cpus.wakee)?;
    let usable = usable_states(cpus.wakee, &states)?;
    let interval_us = args.interval.unwrap_or(default_interval_us(&states));
    let plan = Plan::from_pattern(
        args.mode,
        &Pattern::fixed(&[interval_us]),
        WARMUP,
        args.count,
    );

    let progress = output::progress(
        "wake-ups",
        Some((ROUNDS * usable.len() * plan.steps.len()) as u64),
    );
    let mut readings = vec![Vec::new(); states.len()];
    for &index in usable.iter().cycle().take(ROUNDS * usable.len()) {
        readings[index].push(read_state(&plan, cpus, index, &progress)?);
    }

    let reference = &states[usable[0]];
    let reference_ns = if reference.polling {
        0
    } else {
        reference.exit_latency_ns
    };
    let finding = |(index, state): (usize, &State)| {
        let rounds = readings[index]
            .iter()
            .copied()
            .zip(readings[usable[0]].iter().copied());
        let (estimate, verdict) = match rounds.collect::<Vec<_>>() {
            _ if index == usable[0] => (None, Verdict::Reference),
            rounds if rounds.is_empty() => (None, Verdict::Disabled),
            rounds => {
                let (estimate, verdict) = judge(&rounds, reference_ns, state.exit_latency_ns);
                (Some(estimate), verdict)
            }
        };
        Finding {
            state: index,
            name: state.name.clone(),
            advertised_ns: state.exit_latency_ns,
            estimate,
            verdict,
        }
    };
    let findings: Vec<_> = states.iter().enumerate().map(finding).collect();
    let corrections: Vec<_> = findings.iter().filter_map(Finding::correction).collect();
    Ok(Calibration {
        driver,
        cpus,
        mode: args.mode,
        interval_us,
        reference_polls: reference.polling,
        states: findings,
        options: (!corrections.is_empty())
            .then(|| format!("options rmenu {}", corrections.join(" "))),
    })
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    interrupt::guarded(|| output::report(&calibrate(&args)?, json).map(|()| ExitCode::SUCCESS))
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            driver,
            mode,
            interval_us,
            ..
        } = self;
        let cpu = self.cpus.wakee;
        writeln!(
            f,
            "Exit latency in us of CPU {cpu} ({driver}), woken by {mode} every {interval_us} us\n"
        )?;
        let us = |ns: u64| format!("{:.1}", ns as f64 / 1000.0);
        let mut table = TextTable::new(
            1,
            ["state", "advertised", "measured", "96% interval", "verdict"],
        );
        for finding in &self.states {
            table.row([
                format!("{} {}", finding.state, finding.name),
                us(finding.advertised_ns),
                finding.estimate.map_or("-".into(), |e| us(e.latency_ns)),
                finding.estimate.map_or("-".into(), |e| {
                    format!("{} to {}", us(e.low_ns), us(e.high_ns))
                }),
                finding.verdict.text().into(),
            ]);
        }
        writeln!(f, "{table}")?;
        let any = |verdict| self.states.iter().any(|finding| finding.verdict == verdict);
        if !self.reference_polls {
            writeln!(
                f,
                "No state polls, so the reference's advertised latency is taken on trust."
            )?;
        }
        if any(Verdict::NotEntered) {
            writeln!(
                f,
                "A state was seldom entered: look for other work on CPU {cpu}, or a latency limit."
            )?;
        }
        if any(Verdict::Unsure) {
            writeln!(
                f,
                "For a narrower interval, quieten the machine or raise --count."
            )?;
        }
        let none = "No overrides: no state is surely off by more than 20% and 1 us.";
        writeln!(f, "{}", self.options.as_deref().unwrap_or(none))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds in which the reference drifts, and the state takes `extra_us` longer.
    fn rounds(extra_us: [u64; ROUNDS]) -> Vec<(Reading, Reading)> {
        let reading = |us| Reading {
            median_ns: us * 1000,
            entered: true,
        };
        let pair = |(extra_us, drift_us)| (reading(drift_us + extra_us), reading(drift_us));
        extra_us.into_iter().zip(5..).map(pair).collect()
    }

    #[test]
    fn a_wild_round_at_each_end_is_ignored() {
        let rounds = rounds([60, 900, 58, 61, 0, 60, 63, 59, 60]);
        let estimate = Estimate {
            latency_ns: 60_000,
            low_ns: 58_000,
            high_ns: 63_000,
        };
        assert_eq!(judge(&rounds, 0, 10_000), (estimate, Verdict::Differs));
        assert_eq!(judge(&rounds, 0, 55_000).1, Verdict::AsAdvertised);
        assert_eq!(judge(&rounds, 2000, 10_000).0.latency_ns, 62_000);
    }

    #[test]
    fn doubt_is_owned_up_to() {
        let noisy = rounds([60, 90, 58, 61, 95, 60, 63, 59, 60]);
        assert_eq!(judge(&noisy, 0, 10_000).1, Verdict::Unsure);
        let mut limited = rounds([60; ROUNDS]);
        limited[0].0.entered = false;
        limited[1].1.entered = false;
        assert_eq!(judge(&limited, 0, 10_000).1, Verdict::NotEntered);
    }
}
