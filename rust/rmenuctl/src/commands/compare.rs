// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl compare`: replays traces under each governor.

mod comparison;
mod html;
mod verdict;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{ensure, Result};
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::Figures;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::conditions::Replayed;
use super::scenario::{self, Overrides, Platform, Scenario, ENERGY_NOTE};
use crate::present::file::{Content, Output};
use crate::present::output;
use crate::present::table::{row, TextTable};
use crate::present::Show;
use comparison::{Comparison, Score, CAUSES, PAID};

/// Replay traces under rmenu, menu, teo and an oracle, and say what each would cost
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl compare idle.csv
  rmenuctl compare --governors menu-6.1,teo,teo:disable=C6,rmenu:latency_weight=800 idle.csv
  rmenuctl compare --table spr --cpu 4-7 --html report.html idle.csv")]
pub struct Args {
    #[command(flatten)]
    platform: Platform,

    #[command(flatten)]
    overrides: Overrides,

    /// Of rmenu, menu, teo, menu-6.1, ladder, haltpoll and oracle. Each may carry knobs, as in
    /// teo:latency_limit=20:disable=C6 or rmenu:latency_weight=800
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = scenario::parse_entry)]
    #[arg(default_value = "rmenu,menu,teo,oracle")]
    governors: Vec<Setting>,

    /// Also write the comparison as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Traces from `record`, or any file that `import` reads; - is standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Row<'a> {
    trace: &'a str,
    table: &'a str,
    hz: u32,
    governor: &'a str,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Report<'a> {
    results: Vec<Row<'a>>,
    conditions: Vec<&'a Replayed>,
    absent: Vec<Kind>,
    verdict: String,
    warnings: Vec<&'a str>,
    note: &'static str,
    #[serde(skip)]
    comparisons: &'a [Comparison],
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let (entries, absent) = sort_out(&args.governors)?;
    let absence = scenario::absence(&absent);
    ensure!(!entries.is_empty(), absence.unwrap_or_default());
    let open_page = |page: &Path| {
        let table = args.platform.table.iter().map(Path::new);
        Output::open(
            Some(page),
            Content::Other,
            args.traces.iter().map(PathBuf::as_path).chain(table),
        )
    };
    let page = args.html.as_deref().map(open_page).transpose()?;

    let tables = args.platform.tables()?;
    let compare = |path: &PathBuf| {
        let (scenario, reader) = Scenario::open(
            path,
            &args.platform,
            &args.overrides,
            [tables.as_ref(), None],
        )?;
        Comparison::run(&scenario, reader, &entries, page.is_some())
    };
    let comparisons = args
        .traces
        .iter()
        .map(compare)
        .collect::<Result<Vec<_>>>()?;

    let flaws = Vec::from_iter(comparisons.iter().map(|c| c.replayed.flaw()));
    let warnings = comparisons.iter().flat_map(|c| &c.warnings);
    let report = Report {
        results: comparisons.iter().flat_map(rows).collect(),
        conditions: comparisons.iter().map(|c| &c.replayed).collect(),
        absent,
        verdict: verdict::verdict(&comparison::means(&comparisons), &flaws),
        warnings: warnings.map(String::as_str).collect(),
        note: ENERGY_NOTE,
        comparisons: &comparisons,
    };
    if let Some(page) = page {
        let warnings = report.warnings.iter().copied().chain(absence.as_deref());
        let text = html::page(&comparisons, &report.verdict, &Vec::from_iter(warnings));
        page.write(|out| out.write_all(text.as_bytes()))?;
    }
    absence.iter().filter(|_| json).for_each(output::note);
    output::report(&report, json)?;
    report
        .warnings
        .iter()
        .for_each(|warning| log::warn!("warning: {warning}"));
    Ok(ExitCode::SUCCESS)
}

/// The entries to replay, each once and in the order of their governors, and the governors that
/// this build lacks.
fn sort_out(asked: &[Setting]) -> Result<(Vec<Setting>, Vec<Kind>)> {
    let (mut entries, mut absent) = (Vec::new(), Vec::new());
    for &kind in Kind::ALL {
        for entry in asked {
            if scenario::kind_of(entry)? != kind || entries.contains(entry) {
            } else if kind.is_built() {
                entries.push(entry.clone());
            } else if !absent.contains(&kind) {
                absent.push(kind);
            }
        }
    }
    Ok((entries, absent))
}

fn rows(comparison: &Comparison) -> impl Iterator<Item = Row<'_>> {
    let Replayed {
        trace, table, hz, ..
    } = &comparison.replayed;
    comparison.scores.iter().map(move |score| Row {
        trace,
        table,
        hz: *hz,
        governor: &score.name,
        figures: score.figures,
    })
}

fn write_tables(f: &mut fmt::Formatter<'_>, scores: &[Score]) -> fmt::Result {
    for columns in [PAID, CAUSES] {
        let heading = |line: usize| columns.iter().map(move |column| column.0[line]);
        let mut table = TextTable::new(1, ["governor"].into_iter().chain(heading(0)));
        row!(table, ""; heading(1));
        scores
            .iter()
            .for_each(|score| row!(table, score.name; score.cells(columns)));
        writeln!(f, "{table}")?;
    }
    Ok(())
}

impl Show for Report<'_> {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Comparison {
            replayed, scores, ..
        } in self.comparisons
        {
            writeln!(f, "{}: {replayed}\n", replayed.trace)?;
            write_tables(f, scores)?;
        }
        if self.comparisons.len() > 1 {
            writeln!(f, "Mean of {} traces\n", self.comparisons.len())?;
            write_tables(f, &comparison::means(self.comparisons))?;
        }
        writeln!(f, "From a replay, per idle period. {ENERGY_NOTE}")?;
        if let Some(absence) = scenario::absence(&self.absent) {
            writeln!(f, "{absence}")?;
        }
        writeln!(f, "\nVerdict: {}", self.verdict)
    }
}
