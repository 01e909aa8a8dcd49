// SPDX-License-Identifier: GPL-2.0

//! What a replay ran under, and what stands between it and a verdict.

use anyhow::Result;
use indexmap::IndexMap;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Conditions, Machine};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{Period, State, MAX_CPU};
use rmenu_trace::setting::{Knob, Setting};
use serde::Serialize;

use crate::fidelity::Fidelity;
use crate::recording::{self, Fit, Recording};
use crate::scenario::Scenario;

/// A governor starts cold, and spends its first hundred periods or so learning.
const ENOUGH_PERIODS: u64 = 500;

/// What is seen of a trace as it goes by.
pub struct Survey<'a> {
    scenario: &'a Scenario<'a>,
    /// What it was recorded under, if that is known.
    under: Option<Setting>,
    recording: Option<Recording>,
    periods: u64,
    /// By CPU number.
    is_seen: Vec<bool>,
    /// From the first row's start to the last one's end.
    from_ns: u64,
    to_ns: u64,
    has_timers: bool,
    row_limits: Option<RowLimits>,
    fidelity: Fidelity,
}

impl<'a> Survey<'a> {
    /// Of a trace that was recorded under the governor in its header.
    pub fn new(scenario: &'a Scenario<'a>) -> Result<Self> {
        Self::under(
            scenario,
            scenario.header.governor.clone().map(Setting::named),
        )
    }

    pub fn under(scenario: &'a Scenario<'a>, under: Option<Setting>) -> Result<Self> {
        let recording = under.as_ref().map(|under| Recording::new(scenario, under));
        Ok(Self {
            scenario,
            under,
            recording: recording.transpose()?.flatten(),
            periods: 0,
            is_seen: vec![false; MAX_CPU as usize + 1],
            from_ns: u64::MAX,
            to_ns: 0,
            has_timers: false,
            row_limits: None,
            fidelity: Fidelity::default(),
        })
    }

    pub fn add(&mut self, periods: &[Period]) {
        self.periods += periods.len() as u64;
        for period in periods {
            self.is_seen[period.cpu as usize] = true;
            self.from_ns = self.from_ns.min(period.start_ns);
            self.to_ns = self.to_ns.max(period.end_ns());
            self.has_timers |= period.next_timer_ns.is_some();
            self.fidelity.add(period);
            if let Some(lowest_us) = period.latency_limit_us {
                let limits = self.row_limits.get_or_insert(RowLimits {
                    periods: 0,
                    lowest_us,
                });
                limits.periods += 1;
                limits.lowest_us = limits.lowest_us.min(lowest_us);
            }
        }
        if let Some(recording) = &mut self.recording {
            recording.add(self.scenario, periods);
        }
    }

    /// How long the trace is.
    pub fn span_ns(&self) -> u64 {
        self.to_ns.saturating_sub(self.from_ns)
    }

    /// `None` unless the trace has entered states, and its governor is known.
    pub fn fit(&self) -> Option<Fit<'_>> {
        self.recording.as_ref().map(Recording::fit)
    }

    /// The replay's governor for the one that the traced kernel calls `name`. `None` if there is
    /// none, or the recording shows that none will do.
    pub fn kind_for(&self, name: &str) -> Option<Kind> {
        let was_recorded = self.under.as_ref().is_some_and(|under| under.name == name);
        match self.fit().filter(|_| was_recorded) {
            Some(fit) => fit.kind,
            None => recording::kinds_for(self.scenario, name).first().copied(),
        }
    }

    /// `knobs` are those that hold for every governor, besides the options.
    pub fn finish(&self, knobs: &[Knob]) -> Result<Replayed> {
        let Scenario {
            name,
            header,
            tables,
            tick_rates,
            ..
        } = self.scenario;
        let seen = (0..).zip(&self.is_seen).filter(|(_, &is_seen)| is_seen);
        let cpus = CpuList::from_iter(seen.map(|(cpu, _)| cpu));
        tables.ensure_covers(cpus.iter())?;

        let plain = self.scenario.entry(&Setting {
            name: Kind::Oracle.to_string(),
            knobs: knobs.to_vec(),
        })?;
        let machine = |cpu| self.scenario.machine(cpu, &plain, tick_rates[0]);
        let mut groups = IndexMap::<Limits, Vec<u32>>::new();
        for cpu in cpus.iter() {
            groups
                .entry(Limits::of(&machine(cpu)))
                .or_default()
                .push(cpu);
        }
        let group = |(limits, cpus)| Group {
            cpus: CpuList::from_iter(cpus),
            limits,
        };
        let first = machine(cpus.iter().next().unwrap_or(0));

        let flaws = self.flaws();
        let mut warnings = flaws.clone();
        let about = self.doubts(&first).into_iter();
        warnings.extend(about.map(|text| format!("{name} {text}")));
        warnings.extend(header.warnings.iter().map(|text| format!("{name}: {text}")));
        warnings.extend(tables.warnings());
        Ok(Replayed {
            trace: name.clone(),
            periods: self.periods,
            table: first.table().name.clone(),
            hz: tick_rates[0],
            tick_rates: tick_rates.clone(),
            polls_overrun: first.conditions().polls_overrun,
            kernel: header.kernel.clone(),
            governor: header.governor.clone(),
            groups: groups.into_iter().map(group).collect(),
            row_limits: self
                .row_limits
                .filter(|_| first.conditions().heeds_row_limits),
            misplaced: self.fit().and_then(|fit| fit.misplaced),
            flaws,
            warnings,
            menu: self.kind_for("menu"),
            cpus,
        })
    }

    /// Why the trace cannot carry a verdict, in whole sentences.
    fn flaws(&self) -> Vec<String> {
        let Scenario {
            name,
            header,
            tables,
            ..
        } = self.scenario;
        let stored = header.flaws.iter().map(|flaw| flaw.trim_end_matches('.'));
        let mut flaws = Vec::from_iter(stored.map(|flaw| format!("{name}: {flaw}.")));
        if self.periods < ENOUGH_PERIODS {
            let periods = self.periods;
            flaws.push(format!(
                "{name} is too short ({periods} periods, where {ENOUGH_PERIODS} are needed)."
            ));
        }
        if header.timers_unknown {
            flaws.push(format!(
                "{name} has no timer events, so no governor sees a timer coming. Record the \
                 timer:hrtimer_* events too."
            ));
        }
        if (tables.iter().flat_map(|table| &table.states)).any(is_unmeasured_halt) {
            flaws.push(format!(
                "{name} is replayed on the haltpoll driver, whose halt claims 1 us and leaves out \
                 the VM exit that polling is there to avoid. Measure it with `rmenuctl calibrate`, \
                 and give --table a table with that latency."
            ));
        }
        flaws
    }

    /// What else to know before trusting its figures. Each goes on from the trace's name.
    fn doubts(&self, machine: &Machine) -> Vec<String> {
        let mut doubts = self.fidelity.doubts(machine, self.periods);
        if !self.has_timers && !self.scenario.header.timers_unknown {
            doubts.push(
                "has no timers in any row. A real CPU has some, and governors rely on them.".into(),
            );
        }
        let unexplained = self.fit().filter(|fit| fit.kind.is_none());
        if let Some((fit, Setting { name, .. })) = unexplained.zip(self.under.as_ref()) {
            doubts.push(match fit.misplaced {
                Some(share) => format!(
                    "is not explained by any replay of {name}: the nearest ends {:.0}% of the \
                     periods, by number or by length, in other states. The kernel's {name} is \
                     another, or goes by something that a trace lacks, such as I/O waiters.",
                    100.0 * share
                ),
                None => format!("was recorded under {name:?}, which the replay does not know."),
            });
        }
        doubts
    }
}

/// The name and the latency are those that the driver gives it on every machine.
fn is_unmeasured_halt(state: &State) -> bool {
    state.name.starts_with("haltpoll") && state.exit_latency_ns <= 1000
}

/// One trace's conditions.
#[derive(Serialize)]
pub struct Replayed {
    pub trace: String,
    pub periods: u64,
    pub table: String,
    /// That of the figures.
    pub hz: u32,
    /// Those at which a verdict must hold.
    pub tick_rates: Vec<u32>,
    pub polls_overrun: bool,
    /// The release and the governor that it was recorded under.
    pub kernel: Option<String>,
    pub governor: Option<String>,
    pub groups: Vec<Group>,
    pub row_limits: Option<RowLimits>,
    /// See [`Fit::misplaced`].
    pub misplaced: Option<f64>,
    /// Why it cannot carry a verdict.
    pub flaws: Vec<String>,
    /// Its flaws, and what else to know of it.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// What stands for the traced kernel's menu.
    #[serde(skip)]
    pub menu: Option<Kind>,
    #[serde(skip)]
    pub cpus: CpuList,
}

/// The rows that had a lower latency limit than the header's.
#[derive(Clone, Copy, Serialize)]
pub struct RowLimits {
    pub periods: u64,
    pub lowest_us: u32,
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
    pub states: Vec<String>,
    pub disabled: Vec<String>,
    /// `None` if there is none.
    pub latency_limit_us: Option<u64>,
    pub nohz_full: bool,
    /// Kinds of core may differ in nothing else.
    #[serde(skip)]
    times_ns: Vec<[u64; 2]>,
}

impl Limits {
    fn of(machine: &Machine) -> Self {
        let (states, conditions) = (&machine.table().states, machine.conditions());
        let disabled = (0..states.len()).filter(|&state| conditions.is_disabled(state));
        let limit_ns = conditions.latency_limit_ns;
        let is_limited = limit_ns < Conditions::default().latency_limit_ns;
        let times_ns = |state: &State| [state.exit_latency_ns, state.target_residency_ns];
        Self {
            states: states.iter().map(|state| state.name.clone()).collect(),
            disabled: disabled.map(|state| states[state].name.clone()).collect(),
            latency_limit_us: is_limited.then_some(limit_ns / 1000),
            nohz_full: conditions.tickless,
            times_ns: states.iter().map(times_ns).collect(),
        }
    }
}

impl Replayed {
    /// Its warnings, for the results of these governors.
    pub fn warnings_for(&self, kinds: &[Kind]) -> Vec<String> {
        let has_other = |menu: &Kind| {
            !kinds.contains(menu)
                && [Kind::Menu, Kind::Menu6_1]
                    .iter()
                    .any(|one| kinds.contains(one))
        };
        let is_told = self.kernel.is_some() || self.misplaced.is_some();
        let other = self.menu.filter(|menu| is_told && has_other(menu)).map(|menu| {
            format!(
                "{} is from a kernel with another menu than the one replayed: {menu} stands for it.",
                self.trace
            )
        });
        self.warnings.iter().cloned().chain(other).collect()
    }
}
