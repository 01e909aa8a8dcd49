// SPDX-License-Identifier: GPL-2.0

//! The flags that `compare`, `explain` and `advise` share, and the opening of their traces.

use std::path::Path;

use anyhow::Result;
use rmenu_analysis::scenario::{self, Batches, Options, Scenario};
use rmenu_machine::interrupt;
use rmenu_trace::assignment::Assignment;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{parse_hz, LatencyLimit, Tables};
use rmenu_trace::open::Periods;
use rmenu_trace::setting::Setting;

use crate::present::output;

/// The options that say where a trace comes from.
#[derive(clap::Args)]
pub struct Platform {
    /// The idle states: a built-in table such as power10, spr, adl or amd, a table file, a sysfs
    /// cpuidle directory, the output of `grep .` over one or of `cpupower idle-info`, or a recorded
    /// trace [default: the trace's own]
    #[arg(long, value_name = "NAME|FILE")]
    table: Option<String>,

    /// The tick rate [default: the trace's own, or else each of 100, 250 and 1000]
    #[arg(long, value_name = "N", value_parser = parse_hz)]
    hz: Option<u32>,

    /// Only these CPUs, such as 0-3,8 [default: all]
    #[arg(long, value_name = "LIST")]
    cpu: Option<CpuList>,
}

/// The options that change the conditions for every governor.
#[derive(clap::Args, Default)]
pub struct Overrides {
    /// A PM QoS limit on exit latency: microseconds, a state's name, or none [default: as recorded]
    #[arg(long, value_name = "US|STATE")]
    latency_limit: Option<LatencyLimit>,

    /// Disable these states, besides those that were disabled in the recording
    #[arg(long, value_name = "STATE,...", value_delimiter = ',')]
    disable: Vec<String>,

    /// Let a poll outlast the timer that ends it by 1 ns, as a real one does; it helps teo
    /// [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(hide_possible_values = true)]
    polls_overrun: Option<bool>,

    /// Set one of rmenu's tunables; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,
}

impl Platform {
    /// The file that `--table` may name.
    pub fn input(&self) -> Option<&Path> {
        self.table.as_deref().map(Path::new)
    }

    pub fn options(&self, overrides: Overrides) -> Result<Options> {
        Ok(Options {
            tables: self.table.as_deref().map(Tables::load).transpose()?,
            hz: self.hz,
            cpus: self.cpu.clone(),
            polls_overrun: overrides.polls_overrun,
            latency_limit: overrides.latency_limit,
            disable: overrides.disable,
            tunables: overrides.set,
        })
    }
}

/// A value parser for an entry of `--governors` that can be replayed.
pub fn parse_entry(text: &str) -> Result<Setting> {
    let setting = text.parse().map_err(anyhow::Error::msg)?;
    scenario::kind_of(&setting)?;
    Ok(setting)
}

/// Opens a trace, or any file that `import` reads.
pub fn open<'a>(path: &Path, options: &'a Options) -> Result<(Scenario<'a>, Batches<'a>)> {
    let periods = super::import::open(path, options.tables.as_ref(), options.hz)?;
    scenario_of(&path.to_string_lossy(), periods, options)
}

/// Its batches show the progress, and end in an error once a signal asks us to stop.
pub fn scenario_of<'a>(
    name: &str,
    periods: Periods,
    options: &'a Options,
) -> Result<(Scenario<'a>, Batches<'a>)> {
    let header = periods.header().clone();
    let (scenario, batches) =
        Scenario::open(name.into(), header, periods.map(|row| Ok(row?)), options)?;
    let progress = output::progress(name, None).with_message("periods");
    let watched = batches.map(move |batch| {
        interrupt::check()?;
        batch.inspect(|batch| progress.inc(batch.len() as u64))
    });
    Ok((scenario, Box::new(watched)))
}
