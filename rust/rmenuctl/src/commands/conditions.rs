// SPDX-License-Identifier: GPL-2.0

//! What a replay ran under, and what stands between it and a verdict, for the user to read.

use std::fmt;

use anyhow::Result;
use indexmap::IndexMap;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Conditions, Machine};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{Period, MAX_CPU};
use serde::Serialize;

use super::fidelity::Fidelity;
use super::scenario::Scenario;

/// A governor starts cold, and spends its first hundred periods or so learning.
const ENOUGH_PERIODS: u64 = 500;

/// What is seen of a trace as it goes by.
#[derive(Default)]
pub struct Survey {
    periods: u64,
    /// By CPU number.
    is_seen: Vec<bool>,
    has_timers: bool,
    fidelity: Fidelity,
}

impl Survey {
    pub fn add(&mut self, periods: &[Period]) {
        self.periods += periods.len() as u64;
        self.is_seen.resize(MAX_CPU as usize + 1, false);
        for period in periods {
            self.is_seen[period.cpu as usize] = true;
        }
        self.has_timers |= periods.iter().any(|period| period.next_timer_ns.is_some());
        periods.iter().for_each(|period| self.fidelity.add(period));
    }

    pub fn finish(self, scenario: &Scenario<'_>) -> Result<Replayed> {
        let plain = scenario.plain()?;
        let mut kinds: IndexMap<Limits, Vec<u32>> = IndexMap::new();
        let cpus = (0..).zip(&self.is_seen).filter(|(_, &is_seen)| is_seen);
        let cpus = CpuList::from_iter(cpus.map(|(cpu, _)| cpu));
        for cpu in cpus.iter() {
            kinds
                .entry(Limits::of(&scenario.machine(cpu, &plain)))
                .or_default()
                .push(cpu);
        }
        let first = scenario.machine(cpus.iter().next().unwrap_or(0), &plain);
        let group = |(limits, cpus)| Group {
            cpus: CpuList::from_iter(cpus),
            limits,
        };
        Ok(Replayed {
            trace: scenario.name.clone(),
            periods: self.periods,
            table: first.table().name.clone(),
            hz: first.conditions().hz,
            polls_overrun: first.conditions().polls_overrun,
            kernel: scenario.header.kernel.clone(),
            governor: scenario.header.governor.clone(),
            groups: kinds.into_iter().map(group).collect(),
            timers_unknown: scenario.header.timers_unknown,
            has_timers: self.has_timers,
            doubts: self.fidelity.doubts(&first, self.periods),
        })
    }
}

/// One trace's conditions.
#[derive(Serialize)]
pub struct Replayed {
    pub trace: String,
    pub periods: u64,
    pub table: String,
    pub hz: u32,
    polls_overrun: bool,
    /// The release and the governor that it was recorded under.
    kernel: Option<String>,
    governor: Option<String>,
    pub groups: Vec<Group>,
    #[serde(skip)]
    timers_unknown: bool,
    #[serde(skip)]
    has_timers: bool,
    #[serde(skip)]
    doubts: Vec<String>,
}

/// CPUs that are alike.
#[derive(Serialize)]
pub struct Group {
    pub cpus: CpuList,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct Limits {
    states: Vec<String>,
    disabled: Vec<String>,
    pub latency_limit_us: Option<u64>,
    nohz_full: bool,
    /// Kinds of core may differ in nothing else.
    #[serde(skip)]
    times_ns: Vec<[u64; 2]>,
}

impl Limits {
    fn of(machine: &Machine) -> Self {
        let (states, conditions) = (&machine.table().states, machine.conditions());
        let disabled = (0..states.len()).filter(|&state| conditions.is_disabled(state));
        Self {
            states: states.iter().map(|state| state.name.clone()).collect(),
            disabled: disabled.map(|state| states[state].name.clone()).collect(),
            latency_limit_us: latency_limit_us(machine),
            nohz_full: conditions.tickless,
            times_ns: states
                .iter()
                .map(|s| [s.exit_latency_ns, s.target_residency_ns])
                .collect(),
        }
    }
}

/// `None` if there is no limit.
pub fn latency_limit_us(machine: &Machine) -> Option<u64> {
    let limit_ns = machine.conditions().latency_limit_ns;
    (limit_ns < Conditions::default().latency_limit_ns).then_some(limit_ns / 1000)
}

impl Replayed {
    /// Why the trace cannot carry a verdict, if it cannot.
    pub fn flaw(&self) -> Option<String> {
        let Self { trace, periods, .. } = self;
        let short = format!("is too short ({periods} periods, where {ENOUGH_PERIODS} are needed)");
        let untimed = "has no timers (record the timer:hrtimer_* events too)";
        let flaws = [
            (*periods < ENOUGH_PERIODS, &*short),
            (self.timers_unknown, untimed),
        ];
        let flaws = Vec::from_iter(flaws.iter().filter(|flaw| flaw.0).map(|flaw| flaw.1));
        (!flaws.is_empty()).then(|| format!("{trace} {}.", flaws.join(", and ")))
    }

    /// What else to know before trusting the results of these governors.
    pub fn warnings(&self, kinds: &[Kind]) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.other_menu(kinds));
        warnings.extend(
            self.doubts
                .iter()
                .map(|text| format!("{} {text}", self.trace)),
        );
        if !self.has_timers && !self.timers_unknown {
            warnings.push(format!(
                "{} has no timers in any row. A real CPU has some, and governors rely on them.",
                self.trace
            ));
        }
        warnings
    }

    fn other_menu(&self, kinds: &[Kind]) -> Option<String> {
        let kernel = self.kernel.as_deref()?;
        let (nearest, is_exact) = Kind::menu_of(kernel)?;
        let menus = Vec::from_iter(kinds.iter().filter(|kind| kind.series().is_some()));
        let replayed = menus
            .iter()
            .find(|&&&kind| kind == nearest)
            .or(menus.first())?;
        let ((major, minor), trace) = (replayed.series()?, &self.trace);
        let advice = match **replayed == nearest {
            true if is_exact => return None,
            true => "it is the nearest that the replay has".into(),
            false if nearest == Kind::Menu => "use --governors menu".into(),
            false => format!("{nearest} has its polling bias, so add it with --governors"),
        };
        Some(format!(
            "{trace} is from Linux {kernel}, which has another menu than the one replayed, \
             {major}.{minor}'s: {advice}."
        ))
    }
}

/// Lines, with no newline after the last.
impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            periods, table, hz, ..
        } = self;
        write!(f, "{periods} periods, table {table}, HZ {hz}")?;
        if !self.polls_overrun {
            f.write_str(", polls tie with their timers")?;
        }
        if self.kernel.is_some() || self.governor.is_some() {
            f.write_str("\nRecorded")?;
            self.kernel
                .iter()
                .try_for_each(|kernel| write!(f, " on Linux {kernel}"))?;
            self.governor
                .iter()
                .try_for_each(|governor| write!(f, " under {governor}"))?;
        }
        for Group { cpus, limits } in &self.groups {
            write!(f, "\nCPU {cpus}: {}; ", limits.states.join(", "))?;
            if !limits.disabled.is_empty() {
                write!(f, "{} disabled; ", limits.disabled.join(", "))?;
            }
            match limits.latency_limit_us {
                Some(limit_us) => write!(f, "latency limit {limit_us} us")?,
                None => f.write_str("no latency limit")?,
            }
            if limits.nohz_full {
                f.write_str("; nohz_full")?;
            }
        }
        Ok(())
    }
}
