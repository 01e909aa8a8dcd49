// SPDX-License-Identifier: GPL-2.0

//! Whether `rmenuctl advise` is right: what it recommends for a live load, measured beside the
//! current setting and every stock governor at every depth.

mod case;
mod recordings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use serde::Deserialize;
use xshell::cmd;

use super::live::platform::Platform;
use super::live::runs::{Job, Runner};
use super::scorecard::{print_table, Scorecard};
use crate::host;
use case::{Case, Goal};

pub const TABLES: &[&str] = &["spr", "adl"];

/// Beside the live benchmark's: a chain that hops among four CPUs, and a load that holds a limit.
const MORE_LOADS: [&str; 2] = ["relay", "limited"];

/// Those of the guest's kernel.
const GOVERNORS: [&str; 3] = ["menu", "teo", "ladder"];

#[derive(Parser)]
pub struct Args {
    /// Tables of samples/tables/ or table files, each with its tick rate if that is not 250
    #[arg(long, value_name = "TABLE[@HZ],...", value_delimiter = ',', default_values = TABLES)]
    tables: Vec<String>,

    /// The loads [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values = loads())]
    #[arg(value_parser = loads(), hide_default_value = true)]
    loads: Vec<String>,

    /// The governor to record under
    #[arg(long, default_value = "menu", value_parser = GOVERNORS)]
    current: String,

    /// Keep the recordings here, and use those that it has even if the recorder has changed
    #[arg(long, value_name = "DIR")]
    traces: Option<PathBuf>,

    /// Ask this rmenuctl for the advice, and build none for that
    #[arg(long, value_name = "FILE")]
    rmenuctl: Option<PathBuf>,

    /// Also show what every stock setting measured
    #[arg(long)]
    settings: bool,

    #[command(flatten)]
    runner: Runner,
}

fn loads() -> Vec<&'static str> {
    [&super::live::LOADS[..], &MORE_LOADS].concat()
}

/// What `rmenuctl advise --json` prints.
#[derive(Deserialize)]
struct Advice {
    recommended: Recommended,
    cannot_tell: bool,
}

#[derive(Deserialize)]
struct Recommended {
    setting: String,
}

/// The part `advice` of `make bench`.
pub fn run(card: &mut Scorecard, tables: &[&str]) -> Result<()> {
    Args::try_parse_from(["advice", "--tables", &tables.join(",")])?.run(card)
}

impl Args {
    pub fn run(&self, card: &mut Scorecard) -> Result<()> {
        let platforms = self.tables.iter().map(|table| Platform::new(table));
        let platforms = platforms.collect::<Result<Vec<_>>>()?;
        let governor = &self.current;
        let current = Vec::from_iter(platforms.iter().flat_map(|platform| {
            (self.loads.iter()).map(move |load| Job {
                platform,
                load,
                governor,
            })
        }));
        let advice = self.ask(&current)?;

        // For each recording: the advice for each goal, and then the stock settings.
        let settings = Vec::from_iter(current.iter().zip(&advice).map(|(job, advice)| {
            let advised = advice
                .iter()
                .map(|advice| advice.recommended.setting.clone());
            Vec::from_iter(advised.chain(job.platform.stock_settings(&GOVERNORS)))
        }));
        let jobs = current.iter().zip(&settings).flat_map(|(&job, settings)| {
            settings.iter().map(move |governor| Job { governor, ..job })
        });
        let outcomes = self.runner.measure(&Vec::from_iter(jobs))?;

        let (mut outcomes, mut cases) = (&outcomes[..], Vec::new());
        for ((job, advice), settings) in current.iter().zip(&advice).zip(&settings) {
            let own = outcomes
                .split_off(..settings.len())
                .expect("each job has an outcome");
            let (advised, stock) = own.split_at(advice.len());
            let place = format!("{} on {}", job.load, job.platform.table.name);
            if self.settings {
                case::show_settings(&place, stock);
            }
            let current = stock.iter().find(|run| run.governor == *governor);
            let current = current.expect("it is one of the stock settings");
            for ((goal, advice), advised) in Goal::ALL.into_iter().zip(advice).zip(advised) {
                let (place, cannot_tell) = (place.clone(), advice.cannot_tell);
                cases.push(Case {
                    place,
                    goal,
                    cannot_tell,
                    advised,
                    current,
                    stock,
                });
            }
        }
        let title =
            format!("Advice from recordings under {governor}, measured in the emulated x86 kernel");
        print_table(
            &title,
            4,
            &Case::HEADER,
            cases.iter().map(Case::row).collect(),
        );
        case::targets(card, &cases);
        Ok(())
    }

    /// The advice for each goal, from a recording of each job.
    fn ask(&self, jobs: &[Job<'_>]) -> Result<Vec<Vec<Advice>>> {
        let traces = recordings::of(&self.runner, jobs, self.traces.as_deref())?;
        let rmenuctl = match &self.rmenuctl {
            Some(file) => std::path::absolute(file)?,
            None => host::rmenuctl()?.into(),
        };
        let sh = host::shell()?;
        let ask = |trace: &Path, goal: Goal| {
            let goal = goal.name();
            let json = cmd!(sh, "{rmenuctl} advise --json --goal {goal} {trace}").read()?;
            serde_json::from_str(&json)
                .with_context(|| format!("cannot read the advice {json:.200}"))
        };
        let for_each_goal =
            |trace: &PathBuf| Goal::ALL.iter().map(|&goal| ask(trace, goal)).collect();
        traces.iter().map(for_each_goal).collect()
    }
}
