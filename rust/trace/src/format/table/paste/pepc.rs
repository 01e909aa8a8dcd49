// SPDX-License-Identifier: GPL-2.0

//! The output of `pepc cstates info`. Some of its versions put every value in quotation marks.
//!
//! ```text
//!  - C6: 'on' for CPUs 0-7 (P-cores)
//!  - C6: 'off' for CPUs 8-15 (E-cores)
//!     - expected latency: 170 us
//!     - target residency: 600 us
//! ```

use std::collections::BTreeSet;

use super::{ensure_first, is_c_state};
use crate::cpulist::CpuList;
use crate::format::table::listing::{Listing, ASK_FOR_GREP};
use crate::format::MAX_STATES;

/// Far more than there are kinds of core.
const MAX_VALUES: usize = 64;

/// What a file of sysfs holds on some CPUs, or on all.
struct Value {
    file: &'static str,
    text: String,
    cpus: Option<CpuList>,
}

impl Value {
    fn holds_on(&self, cpu: Option<u32>) -> bool {
        (self.cpus.as_ref().zip(cpu)).is_none_or(|(cpus, cpu)| cpus.contains(cpu))
    }
}

/// Something that is on or off: a state, or a feature such as C1 demotion.
struct Item {
    name: String,
    values: Vec<Value>,
}

impl Item {
    fn first(&self, file: &str) -> Option<&str> {
        let value = self.values.iter().find(|value| value.file == file);
        value.map(|value| &*value.text)
    }

    fn is_state(&self) -> bool {
        is_c_state(&self.name) || self.first("latency").is_some()
    }
}

/// The states so far, and perhaps one more item at the end.
#[derive(Default)]
pub(super) struct Info(Vec<Item>);

impl Info {
    pub fn read_line(&mut self, line: &str) -> Result<(), String> {
        let line = line.trim_start_matches(['-', '*', ' ']);
        // A second value may stand under the first, with no name.
        let (key, rest) = line.split_once(": ").unwrap_or(("", line));
        let (text, cpus) = rest.split_once(" for ").unwrap_or((rest, ""));
        let text = text.trim_end_matches("us").trim_matches([' ', '\'']);
        let (file, text) = match (&*key.to_ascii_lowercase(), text) {
            ("expected latency", _) => ("latency", text.trim_end_matches("us").trim_end()),
            ("target residency", _) => ("residency", text.trim_end_matches("us").trim_end()),
            (_, "on") if cpus.contains("CPU") => ("disable", "0"),
            (_, "off") if cpus.contains("CPU") => ("disable", "1"),
            _ => return Ok(()),
        };
        if file == "disable" && !key.is_empty() {
            self.start(key)?;
        }
        let Some(item) = self.0.last_mut() else {
            return Ok(());
        };
        if item.values.len() == MAX_VALUES {
            return Err(format!("{} has over {MAX_VALUES} values", item.name));
        }
        let cpus = match parse_cpus(cpus) {
            Err(_) if item.name.contains(' ') && !item.is_state() => None,
            cpus => cpus?,
        };
        let text = text.into();
        item.values.push(Value { file, text, cpus });
        Ok(())
    }

    fn start(&mut self, name: &str) -> Result<(), String> {
        if self.0.last().is_some_and(|item| item.name == name) {
            return Ok(());
        }
        self.0.retain(Item::is_state);
        if self.0.iter().any(|state| state.name == name) {
            return Err("it holds two runs of pepc, as of two machines: give one".into());
        }
        if self.0.len() > MAX_STATES {
            return Err(format!("a table has at most {MAX_STATES} states"));
        }
        let (name, values) = (name.into(), Vec::new());
        self.0.push(Item { name, values });
        Ok(())
    }

    pub fn has_states(&self) -> bool {
        self.0.iter().any(Item::is_state)
    }

    pub fn finish(mut self, listing: &mut Listing) -> Result<(), String> {
        self.0.retain(Item::is_state);
        let Some(first) = self.0.first() else {
            return Ok(());
        };
        let no_latency = || format!("{:.20} has no latency: {ASK_FOR_GREP}", first.name);
        ensure_first(&first.name, first.first("latency").ok_or_else(no_latency)?)?;
        let values = self.0.iter().flat_map(|state| &state.values);
        let lists = values.filter_map(|value| value.cpus.as_ref());
        let mut cpus: BTreeSet<_> = lists.flat_map(CpuList::iter).map(Some).collect();
        if cpus.is_empty() {
            cpus.insert(None);
        }
        for cpu in cpus {
            let has = |state: &&Item| {
                (state.values.iter()).any(|value| value.file == "disable" && value.holds_on(cpu))
            };
            for (index, state) in self.0.iter().filter(has).enumerate() {
                listing.set(cpu, index, "name", &state.name)?;
                for value in state.values.iter().filter(|value| value.holds_on(cpu)) {
                    listing.set(cpu, index, value.file, &value.text)?;
                }
            }
        }
        Ok(())
    }
}

/// Parses `CPUs 0-3,8 (package 0)`. `None` stands for all.
fn parse_cpus(text: &str) -> Result<Option<CpuList>, String> {
    if text.is_empty() || text.contains("all CPUs") {
        return Ok(None);
    }
    let list = text.split_whitespace().nth(1).unwrap_or_default();
    let cpus = list.parse().map_err(|e| format!("{e}: {ASK_FOR_GREP}"))?;
    Ok(Some(cpus))
}
