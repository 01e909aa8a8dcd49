// SPDX-License-Identifier: GPL-2.0

//! What the replay itself takes: instructions under callgrind, time and memory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::scorecard::{print_table, Scorecard};

const GOVERNORS: [&str; 3] = ["rmenu", "menu", "teo"];

/// Reads what scripts/bench/cost has left in a directory
#[derive(clap::Args)]
pub struct Args {
    directory: PathBuf,
}

fn read(directory: &Path, name: &str) -> Result<String> {
    fs::read_to_string(directory.join(name)).with_context(|| name.to_owned())
}

/// The sum of `field` over all the periods in a `compare --json`, or their number.
fn total(directory: &Path, run: &str, field: Option<&str>) -> Result<f64> {
    let report: Value = serde_json::from_str(&read(directory, &format!("{run}.json"))?)?;
    let sum = |result: &Value| {
        Some(result["periods"].as_f64()? * field.map_or(Some(1.0), |f| result[f].as_f64())?)
    };
    let sums = report["results"]
        .as_array()
        .and_then(|results| results.iter().map(sum).sum());
    sums.with_context(|| format!("{run}.json is not from compare"))
}

fn instructions(directory: &Path, run: &str) -> Result<f64> {
    let profile = read(directory, &format!("{run}.callgrind"))?;
    let summary = profile
        .lines()
        .find_map(|line| line.strip_prefix("summary: "));
    let count: f64 = summary.context("callgrind wrote no summary")?.parse()?;
    anyhow::ensure!(
        count > 0.0,
        "{run}: callgrind never saw the governor's functions"
    );
    Ok(count / total(directory, run, Some("selects"))?)
}

/// The CPU time for each period of the long trace, and the peak memory in MB.
fn usage(directory: &Path, governor: &str) -> Result<(f64, f64)> {
    let run = format!("long-{governor}");
    let text = read(directory, &format!("{run}.time"))?;
    let usage = text
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<f64>, _>>()?;
    let [user_s, system_s, peak_kib] = usage[..] else {
        anyhow::bail!("{run}.time is not from time(1)");
    };
    let period_ns = (user_s + system_s) * 1e9 / total(directory, &run, None)?;
    Ok((period_ns, peak_kib * 1024.0 / 1e6))
}

pub fn run(Args { directory }: &Args) -> Result<()> {
    let mut card = Scorecard::default();
    let mut rows = Vec::new();
    for table in ["power10", "skx"] {
        let counts = GOVERNORS
            .iter()
            .map(|governor| instructions(directory, &format!("{table}-{governor}")));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        card.at_most(
            format!("{table}: instructions / menu's"),
            counts[0] / counts[1],
            1.0,
        );
        rows.push(
            [table.into()]
                .into_iter()
                .chain(counts.iter().map(|n| format!("{n:.0}")))
                .collect(),
        );
    }
    let title = "Instructions for a select and its reflect, in replay, on the sample traces";
    print_table(title, 1, &["table", "rmenu", "menu", "teo"], rows);

    // The oracle does next to nothing, so its run is the time that reading takes.
    let (reading_ns, _) = usage(directory, "oracle")?;
    for governor in GOVERNORS {
        let (period_ns, megabytes) = usage(directory, governor)?;
        card.at_most(
            format!("{governor}: ns to replay a period"),
            period_ns - reading_ns,
            200.0,
        );
        card.at_most(
            format!("{governor}: ns to read and replay one"),
            period_ns,
            200.0,
        );
        card.at_most(
            format!("{governor}: MB for 10 million periods"),
            megabytes,
            100.0,
        );
    }
    card.print("Targets");
    Ok(())
}
