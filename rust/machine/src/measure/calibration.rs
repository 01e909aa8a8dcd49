// SPDX-License-Identifier: GPL-2.0

//! Timing wake-ups from each idle state. The wakee is held in one state at a time, and the states
//! take turns in rounds.

use anyhow::Result;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::State;
use serde::Serialize;

use super::hold::{hold, usable_states};
use super::wakeup::plan::{Mode, Pattern, Plan, MAX_INTERVAL_US};
use super::wakeup::threads::{self, Cpus};
use crate::progress::Progress;
use crate::watch::GovernorWatch;
use crate::{changes, sysfs};

const WARMUP: u32 = 5;

/// How the wake-ups are made.
#[derive(Serialize)]
pub struct Setup {
    pub driver: String,
    #[serde(flatten)]
    pub cpus: Cpus,
    pub mode: Mode,
    pub interval_us: u32,
}

/// The wake-ups from one state in one round.
pub struct Round {
    pub latencies_ns: Vec<u64>,
    /// The CPU's entries to that state, and to any.
    pub own_entries: u64,
    pub entries: u64,
}

/// Long enough for the hardware to settle in any of the states.
fn default_interval_us(states: &[State]) -> u32 {
    let states = states.iter().filter(|state| !state.is_for_suspend());
    let settled_us =
        |state: &State| state.target_residency_ns / 1000 + state.exit_latency_ns / 1000;
    let longest_us = states.map(settled_us).max().unwrap_or(0);
    (2 * longest_us).clamp(1000, MAX_INTERVAL_US.into()) as u32
}

impl Setup {
    pub fn new(cpus: Cpus, mode: Mode, interval_us: Option<u32>) -> Result<Self> {
        let states = sysfs::states(cpus.wakee)?;
        Ok(Self {
            driver: sysfs::driver()?,
            cpus,
            mode,
            interval_us: interval_us.unwrap_or(default_interval_us(&states)),
        })
    }

    /// Gives each of the wakee's states with its `rounds` of `count` wake-ups, or with none if it
    /// may not be used. `keep` reduces a round to what is needed of it.
    pub fn measure<T>(
        &self,
        rounds: usize,
        count: u32,
        progress: &dyn Progress,
        keep: impl Fn(Round) -> T,
    ) -> Result<Vec<(State, Vec<T>)>> {
        changes::claim()?;
        let watch = GovernorWatch::read()?;
        let states = sysfs::states(self.cpus.wakee)?;
        let usable = usable_states(self.cpus.wakee, &states)?;
        let pattern = Pattern::fixed(&[self.interval_us]);
        let plan = Plan::from_pattern(self.mode, &pattern, WARMUP, count);

        progress.expect(rounds * usable.len() * plan.steps.len());
        let mut states = Vec::from_iter(states.into_iter().map(|state| (state, Vec::new())));
        for index in usable.repeat(rounds) {
            let round = self.round(&plan, index, progress);
            watch.check()?;
            states[index].1.push(keep(round?));
        }
        Ok(states)
    }

    fn round(&self, plan: &Plan, state: usize, progress: &dyn Progress) -> Result<Round> {
        let held = hold(&CpuList::from_iter([self.cpus.wakee]), state)?;
        let played = threads::play(plan, self.cpus, progress)?;
        held.check()?;
        Ok(Round {
            latencies_ns: played.latencies_ns,
            own_entries: played.counters.get(state).map_or(0, |own| own.usage),
            entries: played.counters.iter().map(|any| any.usage).sum(),
        })
    }
}
