// SPDX-License-Identifier: GPL-2.0

//! The wake-up experiment: one thread sleeps and is woken to a plan, and we see how its CPU idled.

pub mod plan;
pub mod sibling;
pub mod threads;

use anyhow::Result;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::energy::Energy;
use super::percent;
use crate::progress::Progress;
use crate::selection;
use crate::sysfs::{self, Counters};
use plan::{Distribution, Label, Mode, Pattern, Plan};
use sibling::Sibling;
use threads::Cpus;

/// The result of one plan under one governor. The counters are those of the wakee's CPU.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub label: Label,
    pub governor: Setting,
    pub wakeups: usize,
    /// Wake-ups that were put off, because the waker or the wakee had fallen behind.
    pub late: usize,
    pub elapsed_ns: u64,
    #[serde(flatten)]
    pub total: Counters,
    pub above_percent: Option<f64>,
    pub below_percent: Option<f64>,
    /// From each write to the pipe, or expiry of the timer, until the wakee ran.
    #[serde(skip)]
    pub latencies_ns: Vec<u64>,
    pub states: Vec<StateCounters>,
    /// Of the whole machine.
    pub energy: Vec<Energy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sibling: Option<Sibling>,
}

#[derive(Serialize)]
pub struct StateCounters {
    name: String,
    #[serde(flatten)]
    counters: Counters,
}

impl Outcome {
    /// Whether the governor saw another pattern than was asked for: too many wake-ups were late,
    /// or came before the CPU had reached an idle state.
    pub fn fell_behind(&self) -> bool {
        let missed = self.wakeups.saturating_sub(self.total.usage as usize);
        self.late.max(missed) > self.wakeups / 10
    }
}

/// What `report` runs.
pub fn usual_patterns() -> [(Mode, Pattern); 5] {
    let random = Pattern {
        distribution: Distribution::Exponential,
        ..Pattern::fixed(&[300])
    };
    [
        (Mode::Pipe, Pattern::fixed(&[50])),
        (Mode::Timer, Pattern::fixed(&[50])),
        (Mode::Pipe, Pattern::fixed(&[300])),
        (Mode::Pipe, Pattern::fixed(&[50, 1000])),
        (Mode::Pipe, random),
    ]
}

pub struct Experiment<'a> {
    pub cpus: Cpus,
    /// A CPU on which a thread works meanwhile.
    pub busy: Option<u32>,
    pub governors: &'a [Setting],
    pub progress: &'a dyn Progress,
}

impl Experiment<'_> {
    /// Plays each of `patterns` under each governor, and hands `each` the outcome of every run.
    pub fn play_patterns(
        &self,
        patterns: &[(Mode, Pattern)],
        warmup: u32,
        count: u32,
        mut each: impl FnMut(Outcome),
    ) -> Result<()> {
        let runs = patterns.len() * self.governors.len();
        self.progress.expect(runs * (warmup + count) as usize);
        patterns.iter().try_for_each(|(mode, pattern)| {
            self.take_turns(
                &Plan::from_pattern(*mode, pattern, warmup, count),
                &mut each,
            )
        })
    }

    /// The same for one plan.
    pub fn play(&self, plan: &Plan, each: impl FnMut(Outcome)) -> Result<()> {
        self.progress
            .expect(self.governors.len() * plan.steps.len());
        self.take_turns(plan, each)
    }

    fn take_turns(&self, plan: &Plan, mut each: impl FnMut(Outcome)) -> Result<()> {
        (self.governors.iter()).try_for_each(|governor| self.measure(plan, governor).map(&mut each))
    }

    fn measure(&self, plan: &Plan, governor: &Setting) -> Result<Outcome> {
        let Self {
            cpus,
            busy,
            progress,
            ..
        } = *self;
        progress.begin(format!("{}, {governor}", plan.label));
        let selected = selection::select(governor)?;
        let states = sysfs::states(cpus.wakee)?;
        let played = match busy {
            Some(cpu) => sibling::play_beside(cpu, plan, cpus, progress).map(|(p, s)| (p, Some(s))),
            None => threads::play(plan, cpus, progress).map(|played| (played, None)),
        };
        // A switch may also be why the counters could not be read.
        selected.check()?;
        let (played, sibling) = played?;
        let mut total = Counters::default();
        played.counters.iter().for_each(|&state| total += state);
        let states = states
            .into_iter()
            .map(|state| state.name)
            .zip(played.counters);
        Ok(Outcome {
            label: plan.label.clone(),
            governor: governor.clone(),
            wakeups: played.latencies_ns.len(),
            late: played.late,
            elapsed_ns: played.elapsed_ns,
            total,
            above_percent: total.above.map(|above| percent(above, total.usage)),
            below_percent: total.below.map(|below| percent(below, total.usage)),
            energy: played.energy,
            sibling,
            latencies_ns: played.latencies_ns,
            states: states
                .map(|(name, counters)| StateCounters { name, counters })
                .collect(),
        })
    }
}
