// SPDX-License-Identifier: GPL-2.0

//! The output of `cpupower idle-info`, for one CPU or many, in English or German.

use std::collections::BTreeSet;

use crate::format::table::listing::{is_number, parse_cpu, Listing, ASK_FOR_GREP};
use crate::format::Tables;

const TWO_RUNS: &str =
    "it holds two runs of cpupower that differ, as those of two machines would: \
    give one, such as that of `cpupower -c all idle-info`";

/// How far the output has been read.
#[derive(Default)]
pub(super) struct IdleInfo {
    driver: Option<String>,
    /// Whether the output has started anew.
    ran_again: bool,
    cpu: Option<u32>,
    /// How many states it says that the CPU has, and how many it has shown.
    expected: Option<usize>,
    shown: usize,
    /// How many each CPU so far had.
    counts: BTreeSet<usize>,
    /// The last line that may be a state's heading.
    heading: Option<String>,
    /// Whether a description has shown that it is.
    described: bool,
}

impl IdleInfo {
    pub fn read_line(&mut self, line: &str, listing: &mut Listing) -> Result<(), String> {
        let Some((key, value)) = line.split_once(':') else {
            return Ok(());
        };
        let (key, value) = (key.trim(), value.trim());
        if let Some(cpu) = analysed_cpu(key).filter(|_| value.is_empty()) {
            self.end_cpu()?;
            let cpu = Some(parse_cpu(cpu)?);
            self.ran_again |= cpu <= std::mem::replace(&mut self.cpu, cpu);
            return Ok(());
        }
        match key {
            "CPUidle driver" | "CPUidle-Treiber" => {
                self.ran_again |= self.driver.is_some() || self.cpu.is_some();
                if *self.driver.get_or_insert_with(|| value.into()) != value {
                    return Err(TWO_RUNS.into());
                }
                listing.driver = Some(value.into());
            }
            "Number of idle states" | "Anzahl der Ruhezustände" => {
                self.end_cpu()?;
                self.expected = value.parse().ok();
            }
            "Flags/Description" | "Merker/Beschreibung" => self.described = true,
            "Latency" | "Latenz" if self.described => self.add_state(value, listing)?,
            "Residency" if self.shown != 0 => {
                listing.set(self.cpu, self.shown - 1, "residency", value)?
            }
            _ => (self.heading, self.described) = (value.is_empty().then(|| key.into()), false),
        }
        Ok(())
    }

    fn add_state(&mut self, latency: &str, listing: &mut Listing) -> Result<(), String> {
        let Some(heading) = self.heading.take() else {
            return Ok(());
        };
        let (name, disable) = heading
            .strip_suffix("(DISABLED)")
            .map_or((&*heading, "0"), |name| (name, "1"));
        for (file, value) in [
            ("name", name.trim()),
            ("latency", latency),
            ("disable", disable),
        ] {
            listing.set(self.cpu, self.shown, file, value)?;
        }
        self.shown += 1;
        Ok(())
    }

    pub fn has_states(&self) -> bool {
        self.expected.is_some()
    }

    /// Ends a CPU's states.
    pub fn end_cpu(&mut self) -> Result<(), String> {
        let shown = std::mem::take(&mut self.shown);
        self.counts.extend((shown != 0).then_some(shown));
        match self.expected.take() {
            Some(expected) if expected != shown => Err(format!(
                "it shows only {shown} of {expected} idle states: {ASK_FOR_GREP}"
            )),
            _ => Ok(()),
        }
    }

    /// Nothing says whether several runs are of one machine, so they must all agree.
    pub fn ensure_one_machine(&self, tables: &Tables) -> Result<(), String> {
        if self.ran_again && (tables.iter().len() > 1 || self.counts.len() > 1) {
            return Err(TWO_RUNS.into());
        }
        Ok(())
    }
}

/// The number in `analyzing CPU 3`, which every translation has after the word `CPU`.
fn analysed_cpu(key: &str) -> Option<&str> {
    let (_, rest) = key.split_once("CPU ")?;
    let number = rest.split(' ').next().filter(|word| is_number(word));
    number.filter(|_| key.to_lowercase().contains("anal"))
}
