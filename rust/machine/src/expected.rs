// SPDX-License-Identifier: GPL-2.0

//! The idle states that a setting was chosen for, and whether this machine has them.

use std::fmt;
use std::str::FromStr;

use anyhow::{ensure, Result};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::State;
use rmenu_trace::number;

use super::sysfs;

/// All the states of some CPUs, in order, as in `POLL=0/0,C1=1/1,C6=290/800@0-3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedStates {
    pub states: Vec<ExpectedState>,
    /// `None` is each CPU that no other list is for.
    pub cpus: Option<CpuList>,
}

/// A state's name, exit latency and target residency. What is `None` may be anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedState {
    pub name: Option<String>,
    pub latency_us: Option<u64>,
    pub residency_us: Option<u64>,
}

impl From<&State> for ExpectedState {
    fn from(state: &State) -> Self {
        Self {
            name: Some(state.name.clone()),
            latency_us: Some(state.exit_latency_ns / 1000),
            residency_us: Some(state.target_residency_ns / 1000),
        }
    }
}

impl ExpectedState {
    fn fits(&self, state: &State) -> bool {
        (self.name.as_ref()).is_none_or(|name| name.eq_ignore_ascii_case(&state.name))
            && (self.latency_us).is_none_or(|us| us == state.exit_latency_ns / 1000)
            && (self.residency_us).is_none_or(|us| us == state.target_residency_ns / 1000)
    }
}

/// Fails, and shows the difference, unless each CPU has the states that are expected of it.
pub fn check(all: &[ExpectedStates]) -> Result<()> {
    let machine = sysfs::cpus_with_states()?;
    let named = CpuList::from_iter(all.iter().flat_map(|one| &one.cpus).flat_map(CpuList::iter));
    for ExpectedStates { states, cpus } in all {
        let is_meant = |&cpu: &u32| match cpus {
            Some(cpus) => cpus.contains(cpu),
            None => !named.contains(cpu),
        };
        let meant = Vec::from_iter(machine.iter().filter(is_meant));
        ensure!(
            !meant.is_empty(),
            "this machine has none of the CPUs that should have {}",
            list(states)
        );
        for cpu in meant {
            let found = sysfs::states(cpu)?;
            let fits = |(expected, state): (&ExpectedState, _)| expected.fits(state);
            ensure!(
                found.len() == states.len() && states.iter().zip(&found).all(fits),
                "this machine's idle states differ: CPU {cpu} has {}, but the setting is for {} \
                 (name=latency/residency)",
                list(&Vec::from_iter(found.iter().map(ExpectedState::from))),
                list(states)
            );
        }
    }
    Ok(())
}

fn list(states: &[ExpectedState]) -> String {
    match states {
        [] => "none".into(),
        _ => Vec::from_iter(states.iter().map(ExpectedState::to_string)).join(","),
    }
}

/// Stands for any name.
const ANY: &str = "*";

impl fmt::Display for ExpectedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.as_deref().unwrap_or(ANY))?;
        (self.latency_us.iter()).try_for_each(|us| write!(f, "={us}"))?;
        (self.residency_us.iter()).try_for_each(|us| write!(f, "/{us}"))
    }
}

impl fmt::Display for ExpectedStates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&list(&self.states))?;
        self.cpus.iter().try_for_each(|cpus| write!(f, "@{cpus}"))
    }
}

/// What comes before `separator`, and what comes after it if it is there.
fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    (text.split_once(separator)).map_or((text, None), |(before, after)| (before, Some(after)))
}

impl FromStr for ExpectedState {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a state, such as C6 or C6=290/800");
        let microseconds = |text| number::parse(text, ..).ok_or_else(wrong);
        let (name, figures) = split(text.trim(), '=');
        let (latency, residency) = figures.map(|figures| split(figures, '/')).unzip();
        if name.is_empty() {
            return Err(wrong());
        }
        Ok(Self {
            name: (name != ANY).then(|| name.into()),
            latency_us: latency.map(microseconds).transpose()?,
            residency_us: residency.flatten().map(microseconds).transpose()?,
        })
    }
}

impl FromStr for ExpectedStates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (states, cpus) = split(text, '@');
        Ok(Self {
            states: states
                .split(',')
                .map(str::parse)
                .collect::<Result<_, _>>()?,
            cpus: cpus.map(str::parse).transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_prints_as_it_is_typed() {
        for text in ["POLL", "snooze=0/0,Shared Cede=10,*=1/2@0-3,8"] {
            assert_eq!(text.parse::<ExpectedStates>().unwrap().to_string(), text);
        }
        for text in ["", "C1,", "C1=", "C1=1/", "C1=x", "=1/1", "C1@", "C1=1/2/3"] {
            assert!(text.parse::<ExpectedStates>().is_err(), "{text:?}");
        }
    }
}
