// SPDX-License-Identifier: GPL-2.0

//! The text of the debugfs tables: a header line of column names, then rows of numbers.

use core::fmt::{Result, Write};

use super::counters::{Counter, CPU_COLUMNS, STATE_COLUMNS};
use super::{Counters, Forecast};

/// One of the tables.
#[derive(Clone, Copy, Debug)]
pub enum Report {
    /// Entries and misses, for each CPU and state.
    Stats,
    /// Whole periods and what they took, for each CPU.
    Cpus,
    /// Whole periods by predicted and observed length. Empty cells are left out.
    Histogram,
    /// Each CPU's latest forecast.
    Predictor,
}

impl Report {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Stats, Self::Cpus, Self::Histogram, Self::Predictor];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stats => "stats",
            Self::Cpus => "cpus",
            Self::Histogram => "histogram",
            Self::Predictor => "predictor",
        }
    }

    /// Writes it, given the counters of CPU 0, CPU 1 and so on.
    pub fn write<'a>(
        self,
        out: &mut dyn Write,
        cpus: impl Iterator<Item = &'a Counters>,
    ) -> Result {
        let (keys, columns): (_, &[&str]) = match self {
            Self::Stats => ("cpu state", &STATE_COLUMNS),
            Self::Cpus => ("cpu", &CPU_COLUMNS),
            Self::Histogram => ("cpu predicted_ns observed_ns", &["count"]),
            Self::Predictor => ("cpu from_ns", &["permille"]),
        };
        out.write_str(keys)?;
        columns.iter().try_for_each(|name| write!(out, " {name}"))?;
        writeln!(out)?;

        let mut cpus = (0..=u32::MAX)
            .zip(cpus)
            .filter(|(_, counters)| counters.state_count() != 0);
        cpus.try_for_each(|(cpu, counters)| self.write_rows(out, cpu, counters))
    }

    fn write_rows(self, out: &mut dyn Write, cpu: u32, counters: &Counters) -> Result {
        match (self, counters.bins()) {
            (Self::Stats, _) => {
                let rows = counters.by_state.iter().take(counters.state_count());
                for (state, row) in rows.enumerate() {
                    write!(out, "{cpu} {state}")?;
                    write_counts(out, &row.each_ref().map(Counter::get))?;
                }
            }
            (Self::Cpus, _) => {
                write!(out, "{cpu}")?;
                write_counts(out, &counters.cpu_row())?;
            }
            (Self::Histogram, Some(bins)) => {
                for (predicted, row) in counters.histogram.iter().enumerate() {
                    let counts = row.iter().map(Counter::get).enumerate();
                    for (observed, count) in counts.filter(|&(_, count)| count != 0) {
                        let [predicted, observed] =
                            [predicted, observed].map(|bin| bins.start_ns(bin));
                        writeln!(out, "{cpu} {predicted} {observed} {count}")?;
                    }
                }
            }
            (Self::Predictor, Some(bins)) => {
                for (bin, chance) in counters.forecast().chances().into_iter().enumerate() {
                    let permille =
                        (u64::from(chance) * 2000 / u64::from(Forecast::CERTAIN)).div_ceil(2);
                    writeln!(out, "{cpu} {} {permille}", bins.start_ns(bin))?;
                }
            }
            (_, None) => {}
        }
        Ok(())
    }
}

fn write_counts(out: &mut dyn Write, row: &[u64]) -> Result {
    row.iter().try_for_each(|count| write!(out, " {count}"))?;
    writeln!(out)
}
