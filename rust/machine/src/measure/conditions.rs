// SPDX-License-Identifier: GPL-2.0

//! What explains a machine's figures: its states, which of them are ruled out, and what its
//! kernel does not count.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::State;
use serde::Serialize;

use crate::qos::Limits;
use crate::sysfs::{self, Counters, States};

/// A state, over some CPUs. Where their times differ, these are the longest.
#[derive(Clone, Default, Serialize)]
pub struct Facts {
    pub exit_latency_ns: u64,
    pub target_residency_ns: u64,
    pub polling: bool,
    /// On any of them.
    pub disabled: bool,
    pub disabled_cpus: CpuList,
}

impl Facts {
    pub fn add(&mut self, cpu: u32, state: &State) {
        self.exit_latency_ns = self.exit_latency_ns.max(state.exit_latency_ns);
        self.target_residency_ns = self.target_residency_ns.max(state.target_residency_ns);
        self.polling |= state.polling;
        self.disabled |= state.disabled;
        self.disabled_cpus.extend(state.disabled.then_some(cpu));
    }
}

/// A state, over the CPUs on which it has the same name and times.
#[derive(Clone, Default, Serialize)]
pub struct SharedState {
    pub name: String,
    pub cpus: CpuList,
    #[serde(flatten)]
    pub facts: Facts,
    pub rejected: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct Conditions {
    /// Each report has its own `states`.
    #[serde(skip)]
    pub states: Vec<SharedState>,
    #[serde(flatten)]
    pub limits: Limits,
    /// The counters that this kernel is too old to have.
    pub missing: Vec<&'static str>,
}

impl Conditions {
    /// As they are now, with the rejections since boot.
    pub fn read(cpus: &CpuList) -> Result<Self> {
        let states = cpus
            .iter()
            .map(|cpu| Ok((cpu, sysfs::counted_states(cpu)?)));
        Ok(Self::new(
            &states.collect::<Result<_>>()?,
            Limits::read(cpus),
        ))
    }

    pub fn new(cpus: &BTreeMap<u32, States>, limits: Limits) -> Self {
        let mut shared = IndexMap::<_, SharedState>::new();
        let mut total = Counters::default();
        for (&cpu, states) in cpus {
            for (state, counters) in states {
                let key = (
                    &state.name,
                    state.exit_latency_ns,
                    state.target_residency_ns,
                );
                let shared = shared.entry(key).or_default();
                shared.name.clone_from(&state.name);
                shared.cpus.extend([cpu]);
                shared.facts.add(cpu, state);
                shared.rejected = sysfs::sum(shared.rejected, counters.rejected);
                total += *counters;
            }
        }
        Self {
            missing: if shared.is_empty() {
                Vec::new()
            } else {
                total.missing()
            },
            states: shared.into_values().collect(),
            limits,
        }
    }
}
