// SPDX-License-Identifier: GPL-2.0

//! The loads of `rmenuctl load` in the real kernel: time, delay and energy, beside menu and teo.

pub mod cache;
pub mod outcome;
pub mod platform;
pub mod runs;
mod score;
mod show;

use anyhow::Result;
use clap::Parser;

use super::scorecard::Scorecard;
use platform::Platform;
use runs::{Job, Runner};
use score::{Cell, PEERS};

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

pub const LOADS: [&str; 12] = [
    "idle", "forks", "churn", "periodic", "tickers", "poisson", "bursts", "disk", "web", "commits",
    "timeouts", "arrivals",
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

    /// What to hold against menu and teo, such as rmenu,rmenu:latency_budget_ppm=1000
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

    /// Also compare with the best of menu and teo with any of the deepest states disabled
    #[arg(long)]
    tuned: bool,

    #[command(flatten)]
    runner: Runner,
}

/// The part `live` of `make bench`.
pub fn run(card: &mut Scorecard, tables: &[&str]) -> Result<()> {
    let args = |tables: &[&str]| Args::try_parse_from(["live", "--tables", &tables.join(",")]);
    args(tables)?.run(card)?;
    // The part `advice` measures the same settings, so on its tables they cost nothing more.
    let mut tuned = tables.to_vec();
    tuned.retain(|table| super::advice::TABLES.contains(table));
    match tuned[..] {
        [] => Ok(()),
        _ => args(&tuned)?.compare_with_tuned(),
    }
}

impl Args {
    pub fn run(&self, card: &mut Scorecard) -> Result<()> {
        let platforms = self.platforms()?;
        let cells = self.measure(&platforms, |_| PEERS.map(String::from).into())?;
        show::runs(&cells, self.states);
        for judged in 0..self.governors.len() {
            show::summary(&cells, judged);
            score::targets(card, &cells, judged);
        }
        match self.tuned {
            true => self.compare_with_tuned(),
            false => Ok(()),
        }
    }

    fn compare_with_tuned(&self) -> Result<()> {
        let platforms = self.platforms()?;
        let cells = self.measure(&platforms, |platform| platform.stock_settings(&PEERS))?;
        (0..self.governors.len()).for_each(|judged| show::tuned(&cells, judged));
        Ok(())
    }

    fn platforms(&self) -> Result<Vec<Platform>> {
        self.tables
            .iter()
            .map(|table| Platform::new(table))
            .collect()
    }

    /// Each load on each platform, under that platform's `peers` and the governors to judge.
    fn measure<'a>(
        &self,
        platforms: &'a [Platform],
        peers: impl Fn(&Platform) -> Vec<String>,
    ) -> Result<Vec<Cell<'a>>> {
        let peers = Vec::from_iter(platforms.iter().map(peers));
        let places = platforms.iter().zip(&peers);
        let places = places.flat_map(|place| self.loads.iter().map(move |load| (place, load)));
        let jobs = places.clone().flat_map(|((platform, peers), load)| {
            let governors = peers.iter().chain(&self.governors);
            governors.map(move |governor| Job {
                platform,
                load,
                governor,
            })
        });
        let mut outcomes = self.runner.measure(&Vec::from_iter(jobs))?.into_iter();
        let cells = places.map(|((platform, peers), _)| Cell {
            platform,
            peers: outcomes.by_ref().take(peers.len()).collect(),
            judged: outcomes.by_ref().take(self.governors.len()).collect(),
        });
        Ok(cells.collect())
    }
}
