// SPDX-License-Identifier: GPL-2.0

//! The replay's model of energy, applied to what the kernel counted in a live run.

use rmenu_machine::measure::meter::{CpuMetered, Metered};
use rmenu_machine::sysfs::Counters;
use rmenu_replay::model::Curve;
use serde::Serialize;

/// A metered run with its energy, in nanoseconds at polling power.
#[derive(Serialize)]
pub struct Modelled {
    pub elapsed_ns: u64,
    /// In the idle states.
    pub energy_ns: f64,
    /// Time outside the idle states.
    pub busy_ns: u64,
    #[serde(flatten)]
    pub total: Counters,
    per_cpu: Vec<CpuModelled>,
}

#[derive(Serialize)]
struct CpuModelled {
    #[serde(flatten)]
    metered: CpuMetered,
    energy_ns: f64,
}

impl Modelled {
    /// With the time outside the idle states, which draws as much as polling.
    pub fn total_energy_ns(&self) -> f64 {
        self.energy_ns + self.busy_ns as f64
    }
}

impl From<Metered> for Modelled {
    fn from(run: Metered) -> Self {
        let with_energy = |metered| CpuModelled {
            energy_ns: in_idle_states(&metered),
            metered,
        };
        let per_cpu = Vec::from_iter(run.per_cpu.into_iter().map(with_energy));
        Self {
            elapsed_ns: run.elapsed_ns,
            energy_ns: per_cpu.iter().map(|cpu| cpu.energy_ns).sum(),
            busy_ns: run.busy_ns,
            total: run.total,
            per_cpu,
        }
    }
}

fn in_idle_states(cpu: &CpuMetered) -> f64 {
    let counters = (cpu.states.iter()).map(|state| (state.usage, state.time_us * 1000));
    Curve::Halving.energy_ns(&cpu.table.states, counters, 0)
}
