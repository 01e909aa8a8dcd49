// SPDX-License-Identifier: GPL-2.0

//! What `compare` and `explain` share: the machine to replay on, and streaming a trace to it.

use std::path::{Path, PathBuf};

use anyhow::{ensure, Result};
use rmenu_policy::{Param, Settings};
use rmenu_replay::format::{parse_hz, Period, Reader, Table};
use rmenu_replay::model::{Conditions, Machine, DEFAULT_HZ};

use crate::machine::assignment::Assignment;
use crate::present::output;

/// It goes with every figure of energy.
pub const ENERGY_NOTE: &str = "Energy is a model, since state tables carry no power figures.";

/// For a trace that does not say what it was recorded on.
const DEFAULT_TABLE: &str = "power10";

/// Periods are replayed this many at a time, which keeps each governor's data in the cache.
const BATCH: usize = 8192;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The idle states: power10, power10-shared, power9, skx, spr, gnr, adl, amd, rk3399, a table
    /// file or a recorded trace [default: the trace's own, or else power10]
    #[arg(long, value_name = "NAME|FILE")]
    table: Option<String>,

    /// The tick rate [default: the trace's own, or else 250]
    #[arg(long, value_name = "N", value_parser = parse_hz)]
    hz: Option<u32>,

    /// A PM QoS limit on exit latency, in microseconds
    #[arg(long, value_name = "US")]
    latency_limit: Option<u32>,

    /// Let a poll outlast the timer that ends it by 1 ns, as a real one does; it helps teo
    /// [default: yes for a trace with its own state table]
    #[arg(long, value_name = "yes|no", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    polls_overrun: Option<bool>,

    /// Set one of rmenu's tunables; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,
}

impl Args {
    /// An input that no output may replace, if there is such a file.
    pub fn table_file(&self) -> Option<PathBuf> {
        self.table.as_ref().map(PathBuf::from)
    }
}

/// The options, checked.
pub struct Scenario {
    args: Args,
    table: Option<Table>,
    pub settings: Settings,
}

impl Scenario {
    pub fn new(args: Args) -> Result<Self> {
        let set = |settings: Settings, s: &Assignment| settings.with_value(s.tunable, s.value);
        Ok(Self {
            table: args.table.as_deref().map(Table::load).transpose()?,
            settings: args.set.iter().fold(Settings::default(), set),
            args,
        })
    }

    /// Opens a trace, and works out the machine for it.
    pub fn open(&self, path: &Path) -> Result<(Reader, Machine)> {
        let reader = Reader::open(path)?;
        let (header, name) = (reader.header(), path.display());
        if header.timers_unknown {
            output::note(format_args!(
                "warning: {name} has no timer events, so no governor sees a timer coming: all \
                 will miss more than they would on the machine, and menu most of all"
            ));
        }
        let table = match self.table.as_ref().or(header.table.as_ref()) {
            Some(table) => table.clone(),
            None => {
                output::note(format_args!(
                    "{name} has no state table: using {DEFAULT_TABLE}; choose with --table"
                ));
                Table::load(DEFAULT_TABLE)?
            }
        };
        for Assignment { tunable, .. } in &self.args.set {
            if let Param::LatencyUs(state) | Param::ResidencyUs(state) = tunable {
                let known = usize::from(*state) < table.states.len();
                ensure!(
                    known,
                    "{tunable}: table {} has no state {state}",
                    table.name
                );
            }
        }

        let mut conditions =
            Conditions::default().with_hz(self.args.hz.or(header.hz).unwrap_or(DEFAULT_HZ));
        conditions.polls_overrun = self.args.polls_overrun.unwrap_or(header.table.is_some());
        if let Some(limit_us) = self.args.latency_limit {
            conditions.latency_limit_ns = u64::from(limit_us) * 1000;
        }
        Ok((reader, Machine::new(table, conditions)))
    }
}

/// Gives `take` the whole trace, a batch at a time.
pub fn stream(path: &Path, mut reader: Reader, mut take: impl FnMut(&[Period])) -> Result<()> {
    let progress = output::progress(path.display(), None).with_message("periods");
    let mut batch = Vec::with_capacity(BATCH);
    loop {
        batch.clear();
        for period in reader.by_ref().take(BATCH) {
            batch.push(period?);
        }
        take(&batch);
        progress.inc(batch.len() as u64);
        if batch.len() < BATCH {
            ensure!(
                progress.position() != 0,
                "{}: the trace has no rows",
                path.display()
            );
            return Ok(());
        }
    }
}
