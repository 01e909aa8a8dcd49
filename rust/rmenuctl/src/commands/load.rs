// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl load`: built-in loads under each governor, by energy and time.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use rmenu_machine::measure::loads::{self, Load, Outcome};
use rmenu_machine::measure::wakeup::threads::Cpus;
use rmenu_machine::selection;
use rmenu_machine::{interrupt, sysfs};
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::flags::CpuArgs;
use super::stamp;
use crate::present::output;
use crate::present::table::TextTable;
use crate::present::text::count;
use crate::present::Show;

const EXAMPLE: &str =
    "A call is a pipe round trip from a client on the waker's CPU to a server on the wakee's.

Example:
  rmenuctl load --governors menu,teo,rmenu
  rmenuctl load poisson,web
  rmenuctl record -o web.csv -- rmenuctl load web";

/// Run built-in loads, and show the time and the idle energy that each takes
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The loads [default: all, which take about 25 s for each governor]
    #[arg(value_name = "NAME,...", value_delimiter = ',')]
    loads: Vec<Load>,

    /// Run each load under each of these in turn [default: the governor in use]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    governors: Vec<Setting>,

    /// The seed of the random pauses, which are the same under every governor
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    #[command(flatten)]
    cpus: CpuArgs,
}

#[derive(Serialize)]
struct Report {
    driver: String,
    #[serde(flatten)]
    cpus: Cpus,
    seed: u64,
    results: Vec<Outcome>,
}

/// The runs before a failure or a signal are still reported.
pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let mut report = Report {
        driver: sysfs::driver()?,
        cpus: args.cpus.resolve()?,
        seed: args.seed,
        results: Vec::new(),
    };
    let governors = selection::resolve(&args.governors)?;
    let loads = match &args.loads[..] {
        [] => Load::value_variants(),
        loads => loads,
    };
    interrupt::guarded(|| {
        let progress = output::progress("loads", Some((loads.len() * governors.len()) as u64));
        let finished: Result<()> = loads.iter().try_for_each(|&load| {
            for governor in &governors {
                progress.set_message(format!("{load}, {governor}"));
                (report.results).push(loads::measure(load, governor, report.cpus, args.seed)?);
                progress.inc(1);
            }
            Ok(())
        });
        drop(progress);
        if !report.results.is_empty() {
            stamp::report(&report, json)?;
        }
        finished.map(|()| ExitCode::SUCCESS)
    })
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cpus { waker, wakee } = self.cpus;
        writeln!(f, "{}, CPUs {waker} and {wakee}\n", self.driver)?;
        let header = [
            "load",
            "governor",
            "energy ms",
            "time ms",
            "product",
            "busy ms",
            "usage",
            "above",
            "below",
        ];
        let mut table = TextTable::new(2, header);
        let product = |run: &Outcome| run.metered.energy_ns * run.metered.elapsed_ns as f64;
        let ms = |ns: f64| format!("{:.1}", ns / 1e6);
        for runs in self.results.chunk_by(|a, b| a.load == b.load) {
            let least = runs.iter().map(product).fold(f64::INFINITY, f64::min);
            for run in runs {
                table.row([
                    run.load.to_string(),
                    run.governor.to_string(),
                    ms(run.metered.energy_ns),
                    ms(run.metered.elapsed_ns as f64),
                    match product(run) / least {
                        ratio if ratio.is_finite() => format!("{ratio:.3}"),
                        _ => "-".into(),
                    },
                    ms(run.metered.busy_ns as f64),
                    run.metered.total.usage.to_string(),
                    count(run.metered.total.above),
                    count(run.metered.total.below),
                ]);
            }
        }
        writeln!(f, "{table}")?;
        f.write_str(
            "Energy is a model, in ms at polling power. It leaves out the busy time, outside the\n\
             idle states. The product is energy x time, over the least for that load.",
        )
    }
}
