// SPDX-License-Identifier: GPL-2.0

//! Replays each governor with each cut-off in depth, and works out what each setting would cost.
//!
//! CPUs are replayed one by one, so a setting that gives each its own depth needs no replay of its
//! own: it is put together from theirs.

use std::collections::BTreeMap;
use std::ptr;

use anyhow::Result;
use rmenu_replay::builtin::Kind;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{LatencyLimit, State, Tables};
use rmenu_trace::open::Periods;
use rmenu_trace::setting::{Knob, Setting, Switch};
use serde::Serialize;

use super::offer::{Governor, Offer};
use super::pace::{Cost, Pace};
use crate::commands::conditions::{self, Replayed, Survey};
use crate::commands::contest::{self, Lane, Run};
use crate::commands::scenario::Scenario;

/// Each CPU's depth is chosen at each of these prices of latency in energy: powers of two, from
/// one at which latency is as good as free to one at which energy is.
const PRICE_EXPONENTS: std::ops::RangeInclusive<i32> = -10..=10;

/// A setting, and what the replay says of it.
#[derive(Clone, Serialize)]
pub struct Candidate {
    pub setting: Setting,
    /// Whether it works on a kernel without rmenu.
    pub stock: bool,
    pub replayed_as: Kind,
    /// These four are those of `compare`.
    pub energy_ns: f64,
    pub latency_ns: f64,
    pub p99_latency_ns: u64,
    pub latency_share: f64,
    /// What all the recorded work would take.
    pub run: Cost,
    #[serde(skip)]
    pub is_usable: bool,
    /// Whether CPUs have different depths.
    #[serde(skip)]
    pub is_mixed: bool,
    /// Whether it needs states that the latency limit in force rules out.
    #[serde(skip)]
    pub lifts_limit: bool,
    #[serde(skip)]
    pub states: Vec<StateUse>,
}

/// A state that some CPUs have disabled now, or would have.
#[derive(Clone)]
pub struct StateUse {
    pub index: usize,
    pub name: String,
    /// `None` is every CPU.
    pub cpus: Option<CpuList>,
    pub was_disabled: bool,
    pub disabled: bool,
}

pub struct Found {
    pub replayed: Replayed,
    /// The current setting, and then the others from the least change to the most.
    pub candidates: Vec<Candidate>,
}

pub fn run(
    scenario: &Scenario<'_>,
    reader: Periods,
    rows: Option<u64>,
    offer: &Offer,
    is_partial: bool,
) -> Result<Found> {
    let current = &offer.governors[0];
    let states = scenario
        .tables
        .iter()
        .map(|table| table.states.len())
        .max()
        .unwrap_or(1);
    let as_it_is = scenario.contestant(&Setting::named(current.name.clone()), current.kind)?;
    let mut runs = vec![Run::new(as_it_is)];
    for governor in &offer.governors {
        for depth in (1..=states).rev() {
            let setting = cut_off(&governor.name, depth, states);
            runs.push(Run::new(scenario.contestant(&setting, governor.kind)?));
        }
    }
    let mut survey = Survey::default();
    scenario.stream(reader, rows, |periods| {
        contest::play(scenario, &mut runs, periods);
        survey.add(periods);
    })?;

    let (cpus, now): (Vec<u32>, Vec<&Lane>) = runs[0].lanes().unzip();
    let assessor = Assessor {
        pace: Pace::of(&now, scenario.has_own_tables),
        cpus,
        now,
        tables: &scenario.tables,
        is_partial,
    };
    let (mut candidates, mut mixed) = (vec![assessor.current(current)], Vec::new());
    for (governor, runs) in offer.governors.iter().zip(runs[1..].chunks(states)) {
        let depths = runs
            .iter()
            .map(|run| Vec::from_iter(run.lanes().map(|lane| lane.1)));
        let depths = Vec::from_iter(depths.filter(|lanes| !lanes.iter().copied().any(disobeys)));
        candidates.extend(depths.iter().map(|lanes| assessor.assess(governor, lanes)));
        let mixes = mixes(&depths, &assessor.pace)
            .into_iter()
            .map(|lanes| assessor.assess(governor, &lanes));
        mixed.extend(mixes.map(|candidate| Candidate {
            is_mixed: true,
            ..candidate
        }));
    }
    candidates.append(&mut mixed);
    Ok(Found {
        replayed: survey.finish(scenario)?,
        candidates,
    })
}

/// The first `depth` of `states` states, and no other limit.
fn cut_off(governor: &str, depth: usize, states: usize) -> Setting {
    let mut setting = Setting::named(governor.into());
    setting.knobs.push(Knob::LatencyLimit(no_limit()));
    for (disable, states) in [(false, 0..depth), (true, depth..states)] {
        let states = states.map(|index| format!("state{index}")).collect();
        setting.knobs.push(Knob::Switch(Switch {
            disable,
            states,
            cpus: None,
        }));
    }
    setting
}

fn no_limit() -> LatencyLimit {
    "none".parse().expect("it is one of the forms")
}

/// Whether the governor slept with only polling left to it. ladder starts in the first physical
/// state, and stays there even if that is disabled.
fn disobeys(lane: &Lane) -> bool {
    let deepest = &states_of(lane)[lane.machine.ideal_state(u64::MAX)];
    deepest.polling && lane.totals.latency_ns != 0
}

/// From a lane for each depth and CPU, the choices of a lane for each CPU that are best at some
/// price of latency, and are not of one depth throughout.
fn mixes<'a>(depths: &[Vec<&'a Lane>], pace: &Pace) -> Vec<Vec<&'a Lane>> {
    let mut mixes: Vec<Vec<usize>> = Vec::new();
    for price in PRICE_EXPONENTS.map(|exponent| 2_f64.powi(exponent)) {
        let cost = |lane: &Lane| lane.totals.counted_energy + price * pace.latency_ns(lane);
        let best = |cpu: usize| {
            let by_cost =
                |&a: &usize, &b: &usize| cost(depths[a][cpu]).total_cmp(&cost(depths[b][cpu]));
            (0..depths.len()).min_by(by_cost).unwrap_or(0)
        };
        mixes.push((0..depths.first().map_or(0, Vec::len)).map(best).collect());
    }
    mixes.dedup();
    mixes.retain(|mix| mix.iter().any(|&depth| depth != mix[0]));
    let lanes = |mix: &Vec<usize>| {
        mix.iter()
            .enumerate()
            .map(|(cpu, &depth)| depths[depth][cpu])
            .collect()
    };
    mixes.iter().map(lanes).collect()
}

/// Makes candidates of lanes, of which each list has one for each of `cpus`.
struct Assessor<'a> {
    cpus: Vec<u32>,
    now: Vec<&'a Lane>,
    pace: Pace,
    tables: &'a Tables,
    /// Whether the user left CPUs out, which the advice must then leave alone.
    is_partial: bool,
}

fn states_of(lane: &Lane) -> &[State] {
    &lane.machine.table().states
}

impl Assessor<'_> {
    fn current(&self, governor: &Governor) -> Candidate {
        let mut current = self.assess(governor, &self.now);
        // A setting has one limit for all CPUs.
        let mut limits = self
            .now
            .iter()
            .map(|lane| conditions::latency_limit_us(&lane.machine));
        let shared = limits
            .next()
            .flatten()
            .filter(|&us| limits.all(|other| other == Some(us)));
        let limit = shared.map(|us| Knob::LatencyLimit(LatencyLimit::from(us as u32)));
        current.setting.knobs.extend(limit);
        current
    }

    fn assess(&self, governor: &Governor, lanes: &[&Lane]) -> Candidate {
        let lifts_limit = lanes.iter().zip(&self.now).any(|(&lane, &now)| {
            let limit_ns = now.machine.conditions().latency_limit_ns;
            let deepest = &states_of(lane)[lane.machine.ideal_state(u64::MAX)];
            !ptr::eq(lane, now) && deepest.exit_latency_ns > limit_ns
        });
        let states = self.state_uses(lanes);
        let mut setting = Setting::named(governor.name.clone());
        setting
            .knobs
            .extend(lifts_limit.then(|| Knob::LatencyLimit(no_limit())));
        for state in &states {
            let (disable, cpus, name) = (state.disabled, state.cpus.clone(), self.word_for(state));
            let alike = setting.knobs.iter_mut().find_map(|knob| match knob {
                Knob::Switch(switch) if switch.disable == disable && switch.cpus == cpus => {
                    Some(switch)
                }
                _ => None,
            });
            match alike {
                Some(switch) => switch.states.push(name),
                None => setting.knobs.push(Knob::Switch(Switch {
                    disable,
                    states: vec![name],
                    cpus,
                })),
            }
        }
        let figures = contest::sum(lanes.iter().copied()).figures();
        Candidate {
            setting,
            stock: governor.kind != Kind::Rmenu,
            replayed_as: governor.kind,
            energy_ns: figures.energy_ns,
            latency_ns: figures.latency_ns,
            p99_latency_ns: figures.p99_latency_ns,
            latency_share: figures.latency_share,
            run: self.pace.cost(lanes),
            is_usable: governor.is_usable,
            is_mixed: false,
            lifts_limit,
            states,
        }
    }

    fn state_uses(&self, lanes: &[&Lane]) -> Vec<StateUse> {
        let mut groups: BTreeMap<_, Vec<u32>> = BTreeMap::new();
        for ((&cpu, lane), now) in self.cpus.iter().zip(lanes).zip(&self.now) {
            for (index, (state, was)) in states_of(lane).iter().zip(states_of(now)).enumerate() {
                if state.disabled || was.disabled {
                    groups
                        .entry((index, &state.name, was.disabled, state.disabled))
                        .or_default()
                        .push(cpu);
                }
            }
        }
        let state_use =
            |((index, name, was_disabled, disabled), cpus): ((usize, &String, _, _), Vec<u32>)| {
                let mut kinds = self.tables.iter().map(|table| table.states.get(index));
                let is_everywhere =
                    kinds.all(|state| state.is_some_and(|state| state.name == *name));
                let is_all = is_everywhere && !self.is_partial && cpus.len() == self.cpus.len();
                let cpus = (!is_all).then(|| CpuList::from_iter(cpus));
                StateUse {
                    index,
                    name: name.clone(),
                    cpus,
                    was_disabled,
                    disabled,
                }
            };
        groups.into_iter().map(state_use).collect()
    }

    /// The state's name, if a setting can hold it and it means no other state.
    fn word_for(&self, StateUse { index, name, .. }: &StateUse) -> String {
        let is_word = name.starts_with(char::is_alphabetic)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let mut all = self
            .tables
            .iter()
            .flat_map(|table| table.states.iter().enumerate());
        match is_word
            && all.all(|(at, state)| at == *index || !state.name.eq_ignore_ascii_case(name))
        {
            true => name.clone(),
            false => format!("state{index}"),
        }
    }
}
