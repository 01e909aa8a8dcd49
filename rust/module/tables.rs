// SPDX-License-Identifier: GPL-2.0

//! The text of the debugfs tables: a header line of column names, then rows of numbers.

#![forbid(unsafe_code)]

use super::counters::{
    Counter,
    Counters,
    Word,
    COLUMNS, //
};
use core::fmt::{
    Result,
    Write, //
};

/// One of the tables.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Table {
    /// Entries and misses, for each CPU and state.
    Stats,
    /// Whole periods and what they took, for each CPU.
    Cpus,
    /// Whole periods by predicted and observed length. Empty cells are left out.
    Histogram,
    /// Each CPU's latest forecast.
    Predictor,
}

impl Table {
    /// Every one.
    pub(crate) const ALL: [Self; 4] = [Self::Stats, Self::Cpus, Self::Histogram, Self::Predictor];

    /// The name of its file.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stats => "stats",
            Self::Cpus => "cpus",
            Self::Histogram => "histogram",
            Self::Predictor => "predictor",
        }
    }

    /// Its first line. Columns are only ever appended.
    fn header(self) -> &'static str {
        match self {
            Self::Stats => {
                "cpu state usage above below latency_limited poll_timeout tick \
                            bias_fixed"
            }
            Self::Cpus => {
                "cpu periods timer_queries tick_stops boosts resets latency_ppm \
                           latency_ns rescues"
            }
            Self::Histogram => "cpu predicted_ns observed_ns count",
            Self::Predictor => "cpu from_ns permille",
        }
    }

    /// Writes it, given the counters of CPU 0, CPU 1 and so on.
    pub(crate) fn write<'a>(
        self,
        out: &mut dyn Write,
        cpus: impl Iterator<Item = &'a Counters>,
    ) -> Result {
        writeln!(out, "{}", self.header())?;
        for (cpu, counters) in cpus.enumerate().filter(|(_, cpu)| cpu.state_count() != 0) {
            self.rows(counters, |row| {
                write!(out, "{cpu}")?;
                row.iter().try_for_each(|figure| write!(out, " {figure}"))?;
                writeln!(out)
            })?;
        }
        Ok(())
    }

    /// Hands each of a CPU's rows to `write`.
    fn rows(self, counters: &Counters, mut write: impl FnMut(&[u64]) -> Result) -> Result {
        let starts_ns = counters.bin_starts_ns.each_ref().map(Word::get);
        match self {
            Self::Stats => (0..)
                .zip(counters.state_rows())
                .try_for_each(|(state, counts)| {
                    let mut row = [state; 1 + COLUMNS];
                    row[1..].copy_from_slice(&counts);
                    write(&row)
                }),
            Self::Cpus => {
                let (latency_ns, time_ns) = (counters.latency_ns.get(), counters.time_ns.get());
                let ppm = match latency_ns.checked_mul(1_000_000) {
                    Some(scaled) => scaled / time_ns.max(1),
                    None => latency_ns / (time_ns / 1_000_000).max(1),
                };
                write(&[
                    counters.periods.get(),
                    counters.timer_queries.get(),
                    counters.tick_stops.get(),
                    counters.boosts.get(),
                    counters.resets.get(),
                    ppm.min(1_000_000),
                    latency_ns,
                    counters.rescues.get(),
                ])
            }
            _ if !counters.has_bins() => Ok(()),
            Self::Histogram => {
                for (predicted_ns, row) in starts_ns.into_iter().zip(&counters.histogram) {
                    let cells = starts_ns.into_iter().zip(row.iter().map(Counter::get));
                    for (observed_ns, count) in cells.filter(|&(_, count)| count != 0) {
                        write(&[predicted_ns, observed_ns, count])?;
                    }
                }
                Ok(())
            }
            Self::Predictor => {
                let forecast = counters.forecast().map(u64::from);
                let total = forecast.iter().sum::<u64>().max(1);
                starts_ns
                    .into_iter()
                    .zip(forecast)
                    .try_for_each(|(from_ns, count)| {
                        write(&[from_ns, (count * 2000 / total).div_ceil(2)])
                    })
            }
        }
    }
}
