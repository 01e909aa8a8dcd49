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
use serde::Serialize;

use super::scenario::{self, Scenario, ENERGY_NOTE};
use crate::present::file::Output;
use crate::present::output;
use crate::present::table::{row, TextTable};
use comparison::{Comparison, COLUMNS};
use verdict::verdict;

const ABSENT: &str = "menu and teo are absent: this rmenuctl was built without the kernel's \
                      source. Build it with RMENU_KERNEL_SOURCE set to a Linux 7.3 tree.";

/// Replay traces under rmenu, menu, teo and an oracle, and say which is best
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl compare idle.csv
  rmenuctl compare --table spr --set latency_weight=800 --html report.html idle.csv")]
pub struct Args {
    #[command(flatten)]
    scenario: scenario::Args,

    /// The governors to replay
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "rmenu,menu,teo,oracle"
    )]
    governors: Vec<Kind>,

    /// Also write the comparison as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Traces from `record` or `import`; - is standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Row<'a> {
    trace: &'a str,
    table: &'a str,
    hz: u32,
    governor: Kind,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Report<'a> {
    results: Vec<Row<'a>>,
    absent: Vec<Kind>,
    verdict: String,
    note: &'static str,
    #[serde(skip)]
    comparisons: &'a [Comparison],
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let inputs = args
        .traces
        .iter()
        .cloned()
        .chain(args.scenario.table_file());
    let open = |page| ensure_not_a_trace(page).and_then(|()| Output::open(Some(page), inputs));
    let page = args.html.as_deref().map(open).transpose()?;
    let scenario = Scenario::new(args.scenario)?;
    let asked = Kind::ALL
        .iter()
        .copied()
        .filter(|kind| args.governors.contains(kind));
    let (kinds, absent): (Vec<_>, Vec<_>) = asked.partition(|kind| kind.is_built());
    ensure!(!kinds.is_empty(), ABSENT);

    let compare = |path: &PathBuf| Comparison::run(path, &scenario, &kinds, args.html.is_some());
    let comparisons = args
        .traces
        .iter()
        .map(compare)
        .collect::<Result<Vec<_>>>()?;

    if let Some(page) = page {
        let text = html::page(&comparisons, (!absent.is_empty()).then_some(ABSENT));
        page.write(|out| out.write_all(text.as_bytes()))?;
    }
    if json && !absent.is_empty() {
        output::note(ABSENT);
    }
    let report = Report {
        results: comparisons.iter().flat_map(rows).collect(),
        absent,
        verdict: verdict(&comparison::means(&comparisons)),
        note: ENERGY_NOTE,
        comparisons: &comparisons,
    };
    output::report(&report, json)?;
    Ok(ExitCode::SUCCESS)
}

/// `--html *.csv` would otherwise write the page over the first trace.
fn ensure_not_a_trace(page: &Path) -> Result<()> {
    let is_trace = page.is_file() && rmenu_replay::format::Reader::open(page).is_ok();
    ensure!(
        !is_trace,
        "{} is a trace: --html takes the name of the page to write",
        page.display()
    );
    Ok(())
}

fn rows(comparison: &Comparison) -> impl Iterator<Item = Row<'_>> {
    comparison.results.iter().map(|&(governor, figures)| Row {
        trace: &comparison.trace,
        table: &comparison.machine.table().name,
        hz: comparison.machine.conditions().hz,
        governor,
        figures,
    })
}

fn table(results: &[(Kind, Figures)]) -> TextTable {
    // Each heading is folded before its last word, to stay within 80 columns.
    let folded = COLUMNS.map(|column| column.rsplit_once(' ').unwrap_or((column, "")));
    let mut table = TextTable::new(1, ["governor"].into_iter().chain(folded.map(|f| f.0)));
    table.row([""].into_iter().chain(folded.map(|f| f.1)));
    for (kind, figures) in results {
        row!(table, kind; comparison::cells(figures));
    }
    table
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for comparison in self.comparisons {
            let name = comparison.trace.replace(char::is_control, "?");
            writeln!(f, "{name}: {}", comparison.conditions())?;
            writeln!(f, "{}", table(&comparison.results))?;
        }
        if self.comparisons.len() > 1 {
            writeln!(f, "Mean of {} traces", self.comparisons.len())?;
            writeln!(f, "{}", table(&comparison::means(self.comparisons)))?;
        }
        writeln!(f, "From a replay, per idle period. {ENERGY_NOTE}")?;
        if !self.absent.is_empty() {
            writeln!(f, "{ABSENT}")?;
        }
        writeln!(f, "\nVerdict: {}", self.verdict)
    }
}
