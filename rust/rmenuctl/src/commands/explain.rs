// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl explain`: rmenu's costliest decisions on a trace, with their inputs and reasons.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rmenu_policy::{Cause, Forecast, Rule};
use rmenu_replay::builtin::{Step, Traced};
use rmenu_replay::model::{Cpus, Machine};
use serde::Serialize;

use super::scenario::{self, Scenario, ENERGY_NOTE};
use crate::present::output::{self, duration};

/// A period with more has only been polling over and over.
const STEPS_SHOWN: usize = 6;

/// List rmenu's costliest decisions on a trace, each with its inputs and its reason
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl explain --table spr --top 5 idle.csv")]
pub struct Args {
    #[command(flatten)]
    scenario: scenario::Args,

    /// How many idle periods to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    top: u16,

    /// A trace from `record` or `import`; - is standard input
    trace: PathBuf,
}

#[derive(Serialize)]
struct Report {
    trace: String,
    table: String,
    periods: u64,
    /// Energy and latency beyond the oracle's, over the whole trace.
    cost_ns: f64,
    decisions: Vec<Costly>,
}

/// An idle period, and all that was decided in it.
#[derive(Serialize)]
struct Costly {
    cpu: u32,
    start_ns: u64,
    idle_ns: u64,
    next_timer_ns: Option<u64>,
    /// The work before it, and the sleep before that.
    busy_ns: Option<u64>,
    previous_idle_ns: Option<u64>,
    ideal_state: String,
    cost_ns: f64,
    excess_latency_ns: u64,
    selects: u64,
    steps: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    /// `None` if the timer went unasked.
    timer_ns: Option<u64>,
    tick_stopped: bool,
    predicted_ns: u64,
    forecast: Vec<Chance>,
    state: String,
    stop_tick: bool,
    reason: &'static str,
    #[serde(skip)]
    why: Rule,
    residency_ns: Option<u64>,
    ended_by: Option<&'static str>,
}

#[derive(Serialize)]
struct Chance {
    from_ns: u32,
    chance: f64,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let scenario = Scenario::new(args.scenario)?;
    let (reader, machine) = scenario.open(&args.trace)?;
    let mut report = Report {
        trace: args.trace.to_string_lossy().into_owned(),
        table: machine.table().name.clone(),
        periods: 0,
        cost_ns: 0.0,
        decisions: Vec::new(),
    };
    let mut cpus = Cpus::default();
    let mut latest = std::collections::HashMap::new();

    scenario::stream(&args.trace, reader, |periods| {
        for period in periods {
            let cpu = cpus.get(period.cpu, || Traced::new(&machine, &scenario.settings));
            cpu.governor().steps.clear();
            let tally = cpu.play(&machine, period);
            let previous = latest.insert(period.cpu, *period);
            let cost_ns = tally.regret_ns();
            report.periods += 1;
            report.cost_ns += cost_ns;

            let rank = report
                .decisions
                .partition_point(|other| other.cost_ns >= cost_ns);
            if cost_ns > 0.0 && rank < args.top.into() {
                let traced = &*cpu.governor();
                let steps = traced.steps.iter().take(STEPS_SHOWN);
                let costly = Costly {
                    cpu: period.cpu,
                    start_ns: period.start_ns,
                    idle_ns: period.idle_ns,
                    next_timer_ns: period.next_timer_ns,
                    busy_ns: previous.map(|p| period.start_ns - p.start_ns - p.idle_ns),
                    previous_idle_ns: previous.map(|p| p.idle_ns),
                    ideal_state: state_name(&machine, machine.ideal_state(period.idle_ns)),
                    cost_ns,
                    excess_latency_ns: tally.excess_latency_ns,
                    selects: tally.selects,
                    steps: steps.map(|step| show(step, traced, &machine)).collect(),
                };
                report.decisions.insert(rank, costly);
                report.decisions.truncate(args.top.into());
            }
        }
    })?;
    output::report(&report, json)?;
    Ok(ExitCode::SUCCESS)
}

fn state_name(machine: &Machine, state: usize) -> String {
    machine.table().states[state].name.clone()
}

fn show(step: &Step, traced: &Traced, machine: &Machine) -> Shown {
    let chances = step.decision.forecast.chances().into_iter().enumerate();
    let forecast = chances
        .filter(|&(_, chance)| chance != 0)
        .map(|(bin, chance)| Chance {
            from_ns: traced.bins().start_ns(bin),
            chance: f64::from(chance) / f64::from(Forecast::CERTAIN),
        });
    Shown {
        timer_ns: step.decision.timer_ns,
        tick_stopped: step.idle.tick_stopped,
        predicted_ns: step.rationale.predicted_ns,
        forecast: forecast.collect(),
        state: state_name(machine, step.decision.state),
        stop_tick: step.decision.stop_tick,
        reason: step.rationale.rule.name(),
        why: step.rationale.rule,
        residency_ns: step.wakeup.map(|wakeup| wakeup.residency_ns),
        ended_by: step.wakeup.map(|wakeup| match wakeup.cause {
            Cause::Event => "wakeup",
            Cause::Tick => "tick",
            Cause::PollTimeout => "poll_timeout",
        }),
    }
}

fn in_words(reason: Rule) -> &'static str {
    match reason {
        Rule::Forecast => "it had the least expected cost",
        Rule::Timer => "nothing deeper pays off before the timer",
        Rule::LatencyLimit => "the latency limit rules out a deeper state",
        Rule::TickNear => "the tick would have cut a deeper state short",
        Rule::TickStopped => "with no tick, a shallow state could strand the CPU",
        Rule::Overdue => "the sleep had outlasted its forecast",
        Rule::PollingBias => "the old rule leaves polling when the timer is far",
        Rule::IoBoost => "early wake-ups hold the CPU in shallower states",
        Rule::LatencyMultiplier => "a deeper state wakes too slowly for the mean idle time",
        Rule::Rejected => "the driver kept rejecting a deeper state",
        _ => reason.name(),
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timer = self.timer_ns.map_or("not asked".into(), duration);
        let tick = if self.tick_stopped {
            "stopped"
        } else {
            "running"
        };
        writeln!(
            f,
            "   - predicted {}; timer {timer}; tick {tick}",
            duration(self.predicted_ns)
        )?;

        let likely = self.forecast.iter().filter(|bin| bin.chance >= 0.005);
        let bins = likely.map(|bin| {
            format!(
                "{:.0}% from {}",
                bin.chance * 100.0,
                duration(bin.from_ns.into())
            )
        });
        writeln!(f, "     forecast: {}", bins.collect::<Vec<_>>().join(", "))?;

        let stop = if self.stop_tick && !self.tick_stopped {
            " and stopped the tick"
        } else {
            ""
        };
        writeln!(
            f,
            "     chose {}{stop}; reason {}: {}",
            self.state,
            self.reason,
            in_words(self.why)
        )?;
        match self.residency_ns.zip(self.ended_by) {
            Some((ns, cause)) => writeln!(f, "     ended by {cause} after {}", duration(ns)),
            None => writeln!(f, "     went on polling through an interrupt"),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = duration(self.cost_ns as u64);
        writeln!(
            f,
            "{}: {} periods on {}, costing {total} in all.",
            self.trace, self.periods, self.table
        )?;
        writeln!(f, "Cost is energy, as time spent polling, and latency beyond the oracle's.\n{ENERGY_NOTE}")?;
        for (rank, costly) in (1..).zip(&self.decisions) {
            writeln!(
                f,
                "\n{rank}. CPU {} at start_ns {}: idle for {}, which called for {}; cost {}",
                costly.cpu,
                costly.start_ns,
                duration(costly.idle_ns),
                costly.ideal_state,
                duration(costly.cost_ns as u64),
            )?;
            if let Some((busy_ns, idle_ns)) = costly.busy_ns.zip(costly.previous_idle_ns) {
                writeln!(
                    f,
                    "   after a sleep of {} and {} of work",
                    duration(idle_ns),
                    duration(busy_ns)
                )?;
            }
            costly.steps.iter().try_for_each(|step| step.fmt(f))?;
            let more = costly.selects - costly.steps.len() as u64;
            if more != 0 {
                writeln!(f, "   - and {more} more")?;
            }
        }
        Ok(())
    }
}
