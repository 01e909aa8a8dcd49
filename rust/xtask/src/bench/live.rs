// SPDX-License-Identifier: GPL-2.0

//! The loads of `rmenuctl load` in the real kernel: energy times time, beside menu and teo.

pub mod runs;
mod score;

use anyhow::Result;
use clap::Parser;

use super::results::GOVERNORS;
use super::scorecard::Scorecard;
use runs::{Job, Platform, Runner};

/// The tables that the targets hold on.
pub const TABLES: &[&str] = &[
    "power10",
    "power9",
    "spr",
    "adl",
    "amd",
    "wildcat-lake-acpi@1000",
    "skylake-client@1000",
    "mt8196@1000",
];

pub const LOADS: [&str; 9] = [
    "idle", "forks", "churn", "periodic", "tickers", "poisson", "bursts", "disk", "web",
];

#[derive(Parser)]
pub struct Args {
    /// Tables of samples/tables/ or table files, each with its tick rate if that is not 250
    #[arg(long, value_name = "TABLE[@HZ],...", value_delimiter = ',', default_values = TABLES)]
    tables: Vec<String>,

    /// The loads [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values = LOADS)]
    #[arg(value_parser = LOADS, hide_default_value = true)]
    loads: Vec<String>,

    /// What to hold against menu and teo, such as rmenu,rmenu:latency_weight=600
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "rmenu"
    )]
    governors: Vec<String>,

    /// Also show each CPU's entries to each state, and its time there
    #[arg(long)]
    states: bool,

    #[command(flatten)]
    runner: Runner,
}

/// The part of `make bench`.
pub fn run(card: &mut Scorecard, tables: &[&str]) -> Result<()> {
    Args::try_parse_from(["live", "--tables", &tables.join(",")])?.run(card)
}

impl Args {
    pub fn run(&self, card: &mut Scorecard) -> Result<()> {
        let platforms =
            Result::<Vec<_>>::from_iter(self.tables.iter().map(|table| Platform::new(table)))?;
        let mut governors = GOVERNORS[..2].to_vec();
        governors.extend(self.governors.iter().map(String::as_str));
        let mut jobs = Vec::new();
        for platform in &platforms {
            for load in &self.loads {
                jobs.extend(governors.iter().map(|governor| Job {
                    platform,
                    load,
                    governor,
                }));
            }
        }
        let outcomes = self.runner.measure(&jobs)?;
        let cells = jobs
            .chunks(governors.len())
            .zip(outcomes.chunks(governors.len()));
        let cells = cells.map(|(jobs, runs)| score::Cell {
            platform: jobs[0].platform,
            runs,
        });
        score::report(card, &Vec::from_iter(cells), self.states);
        Ok(())
    }
}
