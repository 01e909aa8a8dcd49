// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl explain`: a governor's costliest decisions on a trace, with their inputs and reasons.

mod watcher;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{ensure, Result};
use rmenu_policy::{Cause, Forecast, Rule};
use rmenu_replay::builtin::{Kind, Step, Traced};
use rmenu_replay::model::{IdleLoop, Machine};
use rmenu_trace::format::Period;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::conditions::{Replayed, Survey};
use super::scenario::{self, Overrides, Platform, Scenario, ENERGY_NOTE};
use crate::present::output::{self, duration};
use crate::present::Show;
use watcher::{Call, Watcher};

/// List a governor's costliest decisions on a trace, with their inputs and, for rmenu, reasons
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl explain --table spr --top 5 idle.csv
  rmenuctl explain --governor teo --cpu 3 idle.csv")]
pub struct Args {
    #[command(flatten)]
    platform: Platform,

    #[command(flatten)]
    overrides: Overrides,

    /// Any entry that `compare --governors` takes, but the oracle
    #[arg(long, value_name = "NAME", default_value = "rmenu", value_parser = scenario::parse_entry)]
    governor: Setting,

    /// How many idle periods to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    top: u16,

    /// A trace from `record`, or any file that `import` reads; - is standard input
    trace: PathBuf,
}

#[derive(Serialize)]
struct Report {
    trace: String,
    table: String,
    periods: u64,
    governor: Setting,
    conditions: Replayed,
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
    state: String,
    stop_tick: bool,
    #[serde(flatten)]
    reasons: Option<Reasons>,
    residency_ns: Option<u64>,
    ended_by: Option<&'static str>,
}

/// Only rmenu gives them.
#[derive(Serialize)]
struct Reasons {
    predicted_ns: u64,
    forecast: Vec<Chance>,
    reason: &'static str,
    #[serde(skip)]
    why: Rule,
}

#[derive(Serialize)]
struct Chance {
    from_ns: u32,
    chance: f64,
}

/// One CPU, and its latest period.
struct Lane {
    machine: Machine,
    idle_loop: IdleLoop<Watcher>,
    latest: Option<Period>,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let tables = args.platform.tables()?;
    let (scenario, reader) = Scenario::open(
        &args.trace,
        &args.platform,
        &args.overrides,
        [tables.as_ref(), None],
    )?;
    let contestant = scenario.entry(&args.governor)?;
    ensure!(
        contestant.kind != Kind::Oracle,
        "the oracle has nothing to explain: it is what the others are held against"
    );
    ensure!(
        contestant.kind.is_built(),
        scenario::absence(&[contestant.kind]).unwrap_or_default()
    );
    let (mut lanes, mut survey) = (BTreeMap::new(), Survey::default());
    let (mut decisions, mut total_ns) = (Vec::<Costly>::new(), 0.0);

    scenario.stream(reader, None, |periods| {
        survey.add(periods);
        for period in periods {
            let Lane {
                machine,
                idle_loop,
                latest,
            } = lanes.entry(period.cpu).or_insert_with(|| {
                let machine = scenario.machine(period.cpu, &contestant);
                let idle_loop = IdleLoop::new(Watcher::new(&machine, &contestant));
                Lane {
                    machine,
                    idle_loop,
                    latest: None,
                }
            });
            idle_loop.governor().clear();
            let tally = idle_loop.play(machine, period);
            let previous = latest.replace(*period);
            let cost_ns = tally.regret_ns();
            total_ns += cost_ns;

            let rank = decisions.partition_point(|other| other.cost_ns >= cost_ns);
            if cost_ns > 0.0 && rank < args.top.into() {
                let watcher = &*idle_loop.governor();
                let costly = Costly {
                    cpu: period.cpu,
                    start_ns: period.start_ns,
                    idle_ns: period.idle_ns,
                    next_timer_ns: period.next_timer_ns,
                    busy_ns: previous.map(|p| period.start_ns - p.start_ns - p.idle_ns),
                    previous_idle_ns: previous.map(|p| p.idle_ns),
                    ideal_state: state_name(machine, machine.ideal_state(period.idle_ns)),
                    cost_ns,
                    excess_latency_ns: tally.excess_latency_ns,
                    selects: tally.selects,
                    steps: (0..watcher.calls.len())
                        .map(|call| show(watcher, call, machine))
                        .collect(),
                };
                decisions.insert(rank, costly);
                decisions.truncate(args.top.into());
            }
        }
    })?;
    let conditions = survey.finish(&scenario)?;
    let report = Report {
        trace: conditions.trace.clone(),
        table: conditions.table.clone(),
        periods: conditions.periods,
        governor: args.governor.clone(),
        conditions,
        cost_ns: total_ns,
        decisions,
    };
    output::report(&report, json)?;
    let warnings = report.conditions.warnings(&[contestant.kind]);
    warnings
        .iter()
        .for_each(|warning| log::warn!("warning: {warning}"));
    Ok(ExitCode::SUCCESS)
}

fn state_name(machine: &Machine, state: usize) -> String {
    machine.table().states[state].name.clone()
}

fn show(watcher: &Watcher, call: usize, machine: &Machine) -> Shown {
    let Call {
        idle,
        choice,
        wakeup,
    } = &watcher.calls[call];
    Shown {
        timer_ns: (idle.queries > 0).then_some(idle.sleep_length.timer_ns),
        tick_stopped: idle.tick_stopped,
        state: state_name(machine, choice.state),
        stop_tick: choice.stop_tick,
        reasons: watcher
            .traced()
            .map(|traced| reasons(&traced.steps[call], traced)),
        residency_ns: wakeup.map(|wakeup| wakeup.residency_ns),
        ended_by: wakeup.map(|wakeup| match wakeup.cause {
            Cause::Event => "wakeup",
            Cause::Tick => "tick",
            Cause::PollTimeout => "poll_timeout",
        }),
    }
}

fn reasons(step: &Step, traced: &Traced) -> Reasons {
    let chances = step.decision.forecast.chances().into_iter().enumerate();
    let forecast = chances
        .filter(|&(_, chance)| chance != 0)
        .map(|(bin, chance)| Chance {
            from_ns: traced.bins().start_ns(bin),
            chance: f64::from(chance) / f64::from(Forecast::CERTAIN),
        });
    Reasons {
        predicted_ns: step.rationale.predicted_ns,
        forecast: forecast.collect(),
        reason: step.rationale.rule.name(),
        why: step.rationale.rule,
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
        writeln!(f, "   - timer {timer}; tick {tick}")?;
        if let Some(Reasons {
            predicted_ns,
            forecast,
            ..
        }) = &self.reasons
        {
            let likely = forecast.iter().filter(|bin| bin.chance >= 0.005);
            let bins = likely.map(|bin| {
                format!(
                    "{:.0}% from {}",
                    bin.chance * 100.0,
                    duration(bin.from_ns.into())
                )
            });
            writeln!(
                f,
                "     predicted {}; forecast: {}",
                duration(*predicted_ns),
                Vec::from_iter(bins).join(", ")
            )?;
        }
        write!(f, "     chose {}", self.state)?;
        if self.stop_tick && !self.tick_stopped {
            f.write_str(" and stopped the tick")?;
        }
        if let Some(Reasons { reason, why, .. }) = self.reasons {
            write!(f, "; reason {reason}: {}", in_words(why))?;
        }
        match self.residency_ns.zip(self.ended_by) {
            Some((ns, cause)) => writeln!(f, "\n     ended by {cause} after {}", duration(ns)),
            None => writeln!(f, "\n     went on polling through an interrupt"),
        }
    }
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}\n", self.trace, self.conditions)?;
        writeln!(
            f,
            "{} costs {} in all: its energy and latency beyond the oracle's.",
            self.governor,
            duration(self.cost_ns as u64)
        )?;
        writeln!(f, "{ENERGY_NOTE}")?;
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
            costly
                .steps
                .iter()
                .try_for_each(|step| write!(f, "{step}"))?;
            let more = costly.selects - costly.steps.len() as u64;
            if more != 0 {
                writeln!(f, "   - and {more} more")?;
            }
        }
        Ok(())
    }
}
