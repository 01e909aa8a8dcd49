// SPDX-License-Identifier: GPL-2.0

//! What sysfs says of idle states, in whatever order it comes, and the tables that it makes.

use std::collections::BTreeMap;

use super::{PollTimeout, State, Table, Tables, MAX_STATES, MAX_STATE_US};
use crate::format::columns::number;
use crate::format::MAX_CPU;

/// The files of a state's directory that go into a table. Its `power` is never a measurement.
pub(super) const FILES: [&str; 4] = ["name", "latency", "residency", "disable"];

/// The kernel's names have 15 bytes at most.
const MAX_VALUE_BYTES: usize = 64;

pub(super) const ASK_FOR_GREP: &str =
    "give the output of `grep . /sys/devices/system/cpu/cpu*/cpuidle/state*/*`";

/// The contents of one state's [`FILES`].
type Files = [Option<String>; FILES.len()];

#[derive(Default)]
pub(super) struct Listing {
    pub driver: Option<String>,
    /// `None` is a CPU that a relative path does not name.
    cpus: BTreeMap<Option<u32>, Vec<Files>>,
}

pub(super) fn parse_cpu(digits: &str) -> Result<u32, String> {
    Ok(number("the CPU", digits.as_bytes(), MAX_CPU.into())? as u32)
}

impl Listing {
    pub fn is_empty(&self) -> bool {
        self.cpus.is_empty()
    }

    /// Notes what a file of a state's directory holds.
    pub fn set(
        &mut self,
        cpu: Option<u32>,
        state: usize,
        file: &str,
        value: &str,
    ) -> Result<(), String> {
        if state >= MAX_STATES {
            return Err(format!("a table has at most {MAX_STATES} states"));
        }
        // Even a file that is of no use shows that the state exists.
        let states = self.cpus.entry(cpu).or_default();
        states.resize_with(states.len().max(state + 1), Files::default);
        let Some(index) = FILES.iter().position(|&known| known == file) else {
            return Ok(());
        };
        if value.len() > MAX_VALUE_BYTES {
            return Err(format!("{file} is longer than {MAX_VALUE_BYTES} bytes"));
        }
        if index != 0 {
            number(file, value.as_bytes(), u64::MAX)?;
        }
        match states[state][index].replace(value.into()) {
            Some(old) if old != value => Err(format!(
                "state {state}'s {file} is both {old:?} and {value:?}: give one listing, with paths that name the CPUs"
            )),
            _ => Ok(()),
        }
    }

    pub fn tables(&self) -> Result<Tables, String> {
        let table = |(cpu, states): (&Option<u32>, &Vec<Files>)| {
            let whose = cpu.map_or_else(String::new, |cpu| format!("CPU {cpu}: "));
            let table = self.table(states).map_err(|cause| whose + &cause)?;
            Ok((cpu.unwrap_or(0), table))
        };
        if self.cpus.len() > 1 && self.cpus.contains_key(&None) {
            return Err("only some of its lines name their CPU: give one whole listing".into());
        }
        let tables = self
            .cpus
            .iter()
            .map(table)
            .collect::<Result<Vec<_>, String>>()?;
        Tables::of_cpus(tables).ok_or_else(|| "it lists no idle states".into())
    }

    fn table(&self, states: &[Files]) -> Result<Table, String> {
        let mut table = Table {
            residencies_assumed: self.driver.as_deref() == Some("acpi_idle")
                && states
                    .iter()
                    .all(|[_, _, residency, _]| residency.is_none()),
            ..Table::default()
        };
        for (index, files) in states.iter().enumerate() {
            let text = |file: usize| {
                let missing = || format!("state {index} has no {}: {ASK_FOR_GREP}", FILES[file]);
                files[file].as_deref().ok_or_else(missing)
            };
            let value = |file| number(FILES[file], text(file)?.as_bytes(), u64::MAX);
            let (name, latency_us) = (text(0)?, value(1)?);
            let residency_us = if table.residencies_assumed {
                latency_us.saturating_mul(2)
            } else {
                value(2)?
            };
            let ns = |us: u64| us.min(MAX_STATE_US) * 1000;
            let polling = State::polls(index, name);
            table.push(State {
                disabled: value(3).is_ok_and(|flag| flag != 0),
                ..State::new(name, ns(latency_us), ns(residency_us), polling)
            })?;
        }
        table.poll_timeout = match &self.driver {
            Some(driver) => PollTimeout::of_driver(driver),
            None => poll_timeout_by_names(&table.states),
        };
        Ok(table)
    }
}

/// Only POWER snoozes, and only a partition cedes its CPUs to a hypervisor.
fn poll_timeout_by_names(states: &[State]) -> PollTimeout {
    let has = |word| {
        states
            .iter()
            .any(|state| state.name.to_ascii_lowercase().contains(word))
    };
    match (has("snooze"), has("cede")) {
        (false, _) => PollTimeout::Generic,
        (true, true) => PollTimeout::Pseries,
        (true, false) => PollTimeout::Powernv,
    }
}
