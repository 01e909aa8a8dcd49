// SPDX-License-Identifier: GPL-2.0

//! The wake-up experiment: one thread sleeps and is woken to a plan, and we see how its CPU idled.

pub mod plan;
pub mod sibling;
pub mod threads;

use anyhow::Result;
use indicatif::ProgressBar;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::energy::Energy;
use super::statistics::{percent, Latency, Sample};
use crate::selection;
use crate::sysfs::{self, Counters};
use plan::{Label, Plan};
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
    pub latency: Latency,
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
    /// The footnote for rows that [`Self::fell_behind`].
    pub const FELL_BEHIND: &str =
        "* The CPUs could not keep up: over a tenth of the sleeps were late or missed.";

    /// Whether the governor saw another pattern than was asked for: too many wake-ups were late,
    /// or came before the CPU had reached an idle state.
    pub fn fell_behind(&self) -> bool {
        let missed = self.wakeups.saturating_sub(self.total.usage as usize);
        self.late.max(missed) > self.wakeups / 10
    }
}

/// Plays `plan` under each governor in turn, with a thread at work on the `busy` CPU if there is
/// one. After an error, `outcomes` has the runs before it.
pub fn measure_each(
    plan: &Plan,
    cpus: Cpus,
    busy: Option<u32>,
    governors: &[Setting],
    progress: &ProgressBar,
    outcomes: &mut Vec<Outcome>,
) -> Result<()> {
    for governor in governors {
        outcomes.push(measure(plan, cpus, busy, governor, progress)?);
    }
    Ok(())
}

fn measure(
    plan: &Plan,
    cpus: Cpus,
    busy: Option<u32>,
    governor: &Setting,
    progress: &ProgressBar,
) -> Result<Outcome> {
    progress.set_message(format!("{}, {governor}", plan.label));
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
        latency: Sample::new(played.latencies_ns).latency(),
        states: states
            .map(|(name, counters)| StateCounters { name, counters })
            .collect(),
    })
}
