// SPDX-License-Identifier: GPL-2.0

//! The loaded rmenu's tunables: reading them all, and setting some for good.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{ensure, Result};
use rmenu_trace::assignment::{overridden_state, Assignment, Tunable};
use rmenu_trace::cpulist::CpuList;
use serde::Serialize;

use crate::presence::Presence;
use crate::{attribute, changes, debugfs, selection};

#[derive(Serialize)]
pub struct Value {
    pub name: String,
    pub value: u64,
    pub default: u64,
    pub max: u32,
    #[serde(skip)]
    pub is_override: bool,
}

#[derive(Serialize)]
pub struct Tunables {
    pub tunables: Vec<Value>,
    /// The CPUs whose `latency_weight` is not the general one.
    pub cpu_latency_weights: BTreeMap<u32, u64>,
    pub modprobe: String,
    /// The same settings for a built-in rmenu.
    pub kernel_arguments: String,
    pub built_in: bool,
}

/// Sets `settings`, for `cpus` only if there are any. If `reset`, it first restores the defaults.
pub fn set(reset: bool, settings: &[Assignment], cpus: Option<&CpuList>) -> Result<()> {
    debugfs::require()?;
    // Every file is found before any is written, so that a mistake changes nothing.
    let writes = writes(reset, settings, cpus)?;
    if !writes.is_empty() {
        // These are meant to stay, so they are not noted. But another run would put back over them.
        changes::claim()?;
    }
    for (file, value) in writes {
        attribute::write(&file, value)?;
    }
    settings
        .iter()
        .for_each(|&setting| selection::warn_of_missing_state(setting));
    Ok(())
}

fn writes(
    reset: bool,
    settings: &[Assignment],
    cpus: Option<&CpuList>,
) -> Result<Vec<(PathBuf, u32)>> {
    let defaults = Tunable::all().filter(|_| reset);
    let mut writes: Vec<_> = defaults.map(|t| (t.to_string(), t.initial())).collect();
    for &Assignment { tunable, value } in settings {
        let Some(cpus) = cpus else {
            writes.push((tunable.to_string(), value));
            continue;
        };
        ensure!(
            tunable == Tunable::LatencyWeight,
            "{tunable} is the same for all CPUs: leave out --cpu"
        );
        let possible = debugfs::cpu_files(&tunable.to_string()).count();
        for cpu in cpus.iter() {
            ensure!((cpu as usize) < possible, "there is no CPU {cpu}");
            writes.push((format!("cpu{cpu}/{tunable}"), value));
        }
    }
    let locate = |(name, value): (String, u32)| Ok((debugfs::tunable_file(&name)?, value));
    writes.into_iter().map(locate).collect()
}

impl Tunables {
    pub fn read() -> Result<Self> {
        let read = |tunable: Tunable| {
            attribute::read_number(&debugfs::directory().join(tunable.to_string()))
        };
        let mut tunables = Vec::new();
        let mut kept = Vec::new();
        for tunable in Tunable::all() {
            let (value, default) = (read(tunable)?, tunable.initial().into());
            // The line always names one, since modprobe wants at least one option.
            if value != default || tunable == Tunable::LatencyWeight {
                kept.push(format!("{tunable}={value}"));
            }
            tunables.push(Value {
                name: tunable.to_string(),
                value,
                default,
                max: tunable.max(),
                is_override: overridden_state(tunable).is_some(),
            });
        }

        let general = read(Tunable::LatencyWeight)?;
        let mut cpu_latency_weights = BTreeMap::new();
        for (cpu, file) in (0..).zip(debugfs::cpu_files(&Tunable::LatencyWeight.to_string())) {
            let weight = attribute::read_number(&file)?;
            if weight != general {
                cpu_latency_weights.insert(cpu, weight);
            }
        }
        Ok(Self {
            tunables,
            cpu_latency_weights,
            modprobe: format!("options rmenu {}", kept.join(" ")),
            kernel_arguments: format!("rmenu.{}", kept.join(" rmenu.")),
            built_in: Presence::read() == Presence::BuiltIn,
        })
    }
}
