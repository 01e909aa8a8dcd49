// SPDX-License-Identifier: GPL-2.0

//! Holding CPUs in one idle state, by disabling the others.

use anyhow::{ensure, Result};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::State;

use crate::changes::Changes;
use crate::sysfs;

/// The states to measure, the shallowest first. A state may be disabled for a fault, so only
/// polling is ever enabled against the user's wish, and never against the firmware's.
pub fn usable_states(cpu: u32, states: &[State]) -> Result<Vec<usize>> {
    let mut usable = Vec::new();
    for (index, state) in states.iter().enumerate() {
        let is_off = state.is_for_suspend() || state.disabled;
        let may_be_forced = state.polling && !state.default_disabled;
        usable.extend((may_be_forced || !is_off).then_some(index));
    }
    ensure!(
        usable.len() > 1,
        "CPU {cpu} needs two enabled idle states to compare"
    );
    Ok(usable)
}

/// Leaves `cpus` no state but `state`, until the result is dropped.
pub fn hold(cpus: &CpuList, state: usize) -> Result<Changes> {
    Changes::apply(cpus.iter().flat_map(|cpu| {
        let switch = move |other| {
            (
                sysfs::state_file(cpu, other, "disable"),
                u8::from(other != state),
            )
        };
        (0..sysfs::state_count(cpu)).map(switch)
    }))
}
