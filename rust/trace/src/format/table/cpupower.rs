// SPDX-License-Identifier: GPL-2.0

//! The output of `cpupower idle-info`, for one CPU or many.

use super::listing::{parse_cpu, Listing, ASK_FOR_GREP};

/// How far the output has been read.
#[derive(Default)]
pub(super) struct IdleInfo {
    cpu: Option<u32>,
    /// How many states it says that the CPU has, and how many it has shown.
    expected: Option<usize>,
    shown: usize,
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
        if let Some(cpu) = key.strip_prefix("analyzing CPU ") {
            self.finish()?;
            self.cpu = Some(parse_cpu(cpu)?);
            return Ok(());
        }
        match key {
            "CPUidle driver" => listing.driver = Some(value.into()),
            "Number of idle states" => {
                self.finish()?;
                self.expected = value.parse().ok();
            }
            "Latency" if self.described => self.add_state(value, listing)?,
            "Residency" if self.shown != 0 => {
                listing.set(self.cpu, self.shown - 1, "residency", value)?
            }
            "Flags/Description" => self.described = true,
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

    /// Ends a CPU's states.
    pub fn finish(&mut self) -> Result<(), String> {
        let shown = std::mem::take(&mut self.shown);
        match self.expected.take() {
            Some(expected) if expected != shown => Err(format!(
                "it shows only {shown} of {expected} idle states: {ASK_FOR_GREP}"
            )),
            _ => Ok(()),
        }
    }
}
