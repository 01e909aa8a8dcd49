// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl compare`: replays traces under each governor.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rmenu_analysis::compare::{Comparison, Governors, Report};
use rmenu_trace::setting::Setting;

use super::replaying::{self, Overrides, Platform};
use crate::present::file::{Content, Output};
use crate::present::{output, Show};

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
    /// teo:latency_limit=20:disable=C6 or rmenu:latency_weight=800 [default: rmenu,menu,teo,oracle,
    /// and menu-6.1 if a traced kernel's menu has its polling bias]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = replaying::parse_entry)]
    governors: Vec<Setting>,

    /// Also write the comparison as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Traces from `record`, or any file that `import` reads; - is standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let governors = Governors::new(&args.governors)?;
    let inputs = args
        .traces
        .iter()
        .map(PathBuf::as_path)
        .chain(args.platform.input());
    let page = (args.html.as_deref()).map(|page| Output::open(Some(page), Content::Other, inputs));
    let page = page.transpose()?;
    let options = args.platform.options(args.overrides)?;

    let compare = |path: &PathBuf| {
        let (scenario, batches) = replaying::open(path, &options)?;
        Comparison::run(&scenario, batches, &governors, page.is_some())
    };
    let comparisons = args.traces.iter().map(compare).collect::<Result<_>>()?;
    let report = Report::new(comparisons, governors);
    if let Some(page) = page {
        page.write(|out| out.write_all(report.page().as_bytes()))?;
    }
    output::report(&report, json)?;
    Ok(ExitCode::SUCCESS)
}
