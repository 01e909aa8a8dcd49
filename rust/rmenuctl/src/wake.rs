// SPDX-License-Identifier: GPL-2.0

//! The wake-up experiment: one thread sleeps and is woken to a plan, and we see how its CPU idled.

pub mod plan;
pub mod threads;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;

use crate::governor::Governor;
use crate::statistics::{percent, Latency, Sample};
use crate::sysfs::{self, Counters};
use plan::{Label, Plan};
use threads::Cpus;

/// The result of one plan under one governor. The counters are those of the wakee's CPU.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub label: Label,
    pub governor: Governor,
    pub wakeups: usize,
    /// Wake-ups that were put off, because they were due before the wakee could go to sleep.
    pub late: usize,
    pub elapsed_ns: u64,
    #[serde(flatten)]
    pub total: Counters,
    pub above_percent: f64,
    pub below_percent: f64,
    pub latency: Latency,
    pub states: Vec<StateCounters>,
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
        "* Over a tenth of the wake-ups were put off: the wakee could not keep up.";

    /// Whether so many wake-ups were late that the CPU did not see the pattern that was asked for.
    pub fn fell_behind(&self) -> bool {
        self.late > self.wakeups / 10
    }
}

/// Plays `plan` under `governor`, and counts the wake-ups on `progress`.
pub fn measure(
    plan: &Plan,
    cpus: Cpus,
    governor: &Governor,
    progress: &ProgressBar,
) -> Result<Outcome> {
    progress.set_message(format!("{}, {governor}", plan.label));
    let _selected = governor.select()?;
    let states = sysfs::states(cpus.wakee)?;
    let played = threads::play(plan, cpus, progress)?;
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
        above_percent: percent(total.above, total.usage),
        below_percent: percent(total.below, total.usage),
        latency: Sample::new(played.latencies_ns).latency(),
        states: states
            .map(|(name, counters)| StateCounters { name, counters })
            .collect(),
    })
}
