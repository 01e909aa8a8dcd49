// SPDX-License-Identifier: GPL-2.0

//! What sysfs says of idle states, in whatever order it comes, and the tables that it makes.

use std::collections::BTreeMap;

use super::file::parse_default_status;
use super::{PollTimeout, State, Table, Tables, MAX_STATES, MAX_STATE_US};
use crate::format::columns::number;
use crate::format::MAX_CPU;

/// The files of a state's directory, in the order in which a shell lists them.
pub(super) const FILES: [&str; 12] = [
    "above",
    "below",
    "default_status",
    "desc",
    "disable",
    "latency",
    "name",
    "power",
    "rejected",
    "residency",
    "time",
    "usage",
];

/// Those that go into a table. `power` is never a measurement.
pub(super) const USED_FILES: [&str; 5] =
    ["name", "latency", "residency", "disable", "default_status"];

/// The kernel's names have 15 bytes at most, and its descriptions 31.
pub(super) const MAX_VALUE_BYTES: usize = 64;

pub(super) const ASK_FOR_GREP: &str =
    "give the output of `grep . /sys/devices/system/cpu/cpu*/cpuidle/state*/*`";

/// The contents of one state's [`FILES`]. One that is not used reads as empty.
#[derive(Default)]
struct Files([Option<Box<str>>; FILES.len()]);

impl Files {
    fn get(&self, file: &str) -> Option<&str> {
        self.0[FILES.iter().position(|&known| known == file)?].as_deref()
    }

    fn is_like(&self, other: &Self) -> bool {
        (["name", "latency", "residency"].iter()).all(|file| self.get(file) == other.get(file))
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub driver: Option<String>,
    /// `None` is a CPU that the source does not name.
    cpus: BTreeMap<Option<u32>, Vec<Files>>,
    /// The CPU and the state that were mentioned last.
    last: Option<(Option<u32>, usize)>,
}

pub(super) fn parse_cpu(digits: &str) -> Result<u32, String> {
    Ok(number("the CPU", digits.as_bytes(), MAX_CPU.into())? as u32)
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of a directory such as `state1`.
pub(super) fn numbered<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|digits| is_number(digits))
}

/// Whether `value` is of the kind that `file` holds.
pub(super) fn fits(file: &str, value: &str) -> bool {
    match file {
        "name" | "desc" => !is_number(value),
        "default_status" => value == "enabled" || value == "disabled",
        _ => is_number(value),
    }
}

impl Listing {
    pub fn is_empty(&self) -> bool {
        self.cpus.is_empty()
    }

    /// How many CPUs it has the states of.
    pub fn cpu_count(&self) -> usize {
        self.cpus.len()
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
        self.last = Some((cpu, state));
        let Some(index) = FILES.iter().position(|&known| known == file) else {
            return Ok(());
        };
        let value = match file {
            _ if !USED_FILES.contains(&file) => "",
            _ if value.len() > MAX_VALUE_BYTES => {
                return Err(format!("{file} is longer than {MAX_VALUE_BYTES} bytes"))
            }
            "name" => value,
            "default_status" => parse_default_status(value).map(|_| value)?,
            _ => number(file, value.as_bytes(), u64::MAX).map(|_| value)?,
        };
        match states[state].0[index].replace(value.into()) {
            Some(old) if *old != *value => Err(format!(
                "state {state}'s {file} is both {old:?} and {value:?}, as if it held two machines, \
                 two runs or two kinds of core: {ASK_FOR_GREP}, once"
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a listing whose last state or last CPU has less than those before it.
    pub fn ensure_whole(&self) -> Result<(), String> {
        let Some((cpu, index)) = self.last else {
            return Ok(());
        };
        let (own, whose) = (&self.cpus[&cpu], whose(cpu));
        let (state, all) = (&own[index], self.cpus.values().flatten());
        let others: Vec<_> = all.filter(|&other| !std::ptr::eq(other, state)).collect();
        let is_lost = |file: &&str| {
            state.get(file).is_none() && others.iter().all(|other| other.get(file).is_some())
        };
        let lost: Vec<_> = FILES.into_iter().filter(is_lost).collect();
        if !lost.is_empty() && !others.is_empty() {
            return Err(format!(
                "{whose}it is cut short within state {index}, which lacks {}, and deeper states may \
                 be missing: {ASK_FOR_GREP}",
                lost.join(", ")
            ));
        }
        let starts_alike = |other: &&Vec<Files>| {
            other.len() >= own.len() && own.iter().zip(*other).all(|(a, b)| a.is_like(b))
        };
        let others = self.cpus.iter().filter(|(&other, _)| other != cpu);
        let alike = others.map(|(_, states)| states).filter(starts_alike);
        match alike.map(Vec::len).min() {
            Some(count) if count > own.len() => Err(format!(
                "{whose}it is cut short after {} of the {count} states that like CPUs have: \
                 {ASK_FOR_GREP}",
                own.len()
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a listing that stops in its last state's latency or residency, at the end of
    /// `open_line`, if that is less than the state before it has, or than its own latency. Such a
    /// number has probably lost digits.
    pub fn ensure_whole_number(&self, open_line: &str) -> Result<(), String> {
        let Some((cpu, index @ 1..)) = self.last else {
            return Ok(());
        };
        let number = open_line.rsplit([':', ' ']).next();
        for file in ["latency", "residency"] {
            let [before, own] = [index - 1, index].map(|state| self.cpus[&cpu][state].get(file));
            let value = |text: Option<&str>| text?.parse::<u64>().ok();
            let latency = self.cpus[&cpu][index].get("latency");
            if own.is_some() && own == number && value(own) < value(before).max(value(latency)) {
                return Err(format!(
                    "{}it seems to be cut short within state {index}'s {file}. If that is whole, \
                     end the last line with a newline",
                    whose(cpu)
                ));
            }
        }
        Ok(())
    }

    pub fn tables(&self) -> Result<Tables, String> {
        let table = |(&cpu, states): (&Option<u32>, &Vec<Files>)| {
            let table = self.table(states).map_err(|cause| whose(cpu) + &cause)?;
            Ok((cpu.unwrap_or(0), table))
        };
        if self.cpus.len() > 1 && self.cpus.contains_key(&None) {
            return Err(format!(
                "only some of its lines name their CPU: {ASK_FOR_GREP}"
            ));
        }
        let tables = (self.cpus.iter().map(table)).collect::<Result<Vec<_>, String>>()?;
        Tables::of_cpus(tables).ok_or_else(|| format!("it lists no idle states: {ASK_FOR_GREP}"))
    }

    fn table(&self, states: &[Files]) -> Result<Table, String> {
        let lacks = |file| states.iter().all(|state| state.get(file).is_none());
        let rule = ResidencyRule::of(self.driver.as_deref(), states).filter(|_| lacks("residency"));
        let mut table = Table {
            residency_rule: rule.map(ResidencyRule::describe),
            lacks_names: lacks("name"),
            ..Table::default()
        };
        for (index, files) in states.iter().enumerate() {
            let text = |file| {
                let missing = || format!("state {index} has no {file}: {ASK_FOR_GREP}");
                files.get(file).ok_or_else(missing)
            };
            let value = |file| number(file, text(file)?.as_bytes(), u64::MAX);
            let latency_us = value("latency")?;
            let residency_us = match rule {
                Some(rule) => latency_us.saturating_mul(rule.factor(text("name")?)),
                None => value("residency")?,
            };
            let name = match (index, latency_us, residency_us) {
                _ if !lacks("name") => text("name")?.to_owned(),
                (0, 0, 0) => "POLL".into(),
                _ => format!("state{index}"),
            };
            let default_disabled = files.get("default_status") == Some("disabled");
            let ns = |us: u64| us.min(MAX_STATE_US) * 1000;
            let polling = State::polls(index, &name);
            table.push(State {
                disabled: value("disable").map_or(default_disabled, |flag| flag != 0),
                default_disabled,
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

fn whose(cpu: Option<u32>) -> String {
    cpu.map_or_else(String::new, |cpu| format!("CPU {cpu}: "))
}

/// ACPI gives a C-state only a latency, from which each driver makes the residency in its own way.
#[derive(Clone, Copy)]
enum ResidencyRule {
    AcpiIdle,
    IntelIdle,
}

impl ResidencyRule {
    /// Goes by the names, since both drivers can also have states with residencies of their own.
    fn of(driver: Option<&str>, states: &[Files]) -> Option<Self> {
        let are_named = |suffix| {
            let is_named = |name: &str| {
                name.strip_suffix(suffix)
                    .and_then(|n| numbered(n, "C"))
                    .is_some()
            };
            (states.iter()).all(|state| {
                state
                    .get("name")
                    .is_some_and(|n| n == "POLL" || is_named(n))
            })
        };
        match driver {
            Some("acpi_idle") if are_named("") => Some(Self::AcpiIdle),
            Some("intel_idle") | None if are_named("_ACPI") => Some(Self::IntelIdle),
            _ => None,
        }
    }

    fn factor(self, name: &str) -> u64 {
        match self {
            Self::AcpiIdle => 2,
            Self::IntelIdle if name == "C1_ACPI" => 1,
            Self::IntelIdle => 3,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::AcpiIdle => {
                "has no residencies, so each is assumed to be twice the latency, as acpi_idle makes \
                 it by default"
            }
            Self::IntelIdle => {
                "has no residencies, so each is assumed to be three times the latency, and C1_ACPI's \
                 to equal it, as intel_idle makes them"
            }
        }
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
