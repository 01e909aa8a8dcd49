// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl load`: built-in loads under each governor, by energy, time and delay.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::TypedValueParser;
use rmenu_machine::measure::loads::{self, Load};
use rmenu_machine::progress::Progress;
use rmenu_machine::{interrupt, selection, sysfs};
use rmenu_trace::setting::Setting;

use super::flags::{one_of, CpuArgs};
use super::stamp;
use crate::present::load::{Outcome, Report};
use crate::present::output::Bar;

const EXAMPLE: &str =
    "A call is a pipe round trip from a client on the waker's CPU to a server on the wakee's.
Its delay is how much longer it took than the server's work or wait.

Example:
  rmenuctl load --governors menu,teo,rmenu
  rmenuctl load poisson,web
  rmenuctl record -o web.csv -- rmenuctl load web";

/// Run built-in loads, and show the energy and time of each, and the delay of its calls
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The loads [default: idle to arrivals, which take about 30 s for each governor]
    #[arg(value_name = "NAME,...", value_delimiter = ',', value_parser = load_parser())]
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

fn load_parser() -> impl TypedValueParser<Value = Load> {
    one_of(Load::ALL.map(|load| (load.name(), about(load), load)))
}

fn about(load: Load) -> &'static str {
    match load {
        Load::Idle => "Nothing, for 5 s",
        Load::Forks => "Fork a child that sleeps for 3 ms, and wait for it; 300 times",
        Load::Churn => "Create and remove a file, which makes RCU hold the tick, and pause about 20 ms; 300 times",
        Load::Periodic => "100 us of work at 73, 113, 211, 347 and 401 Hz; 150 times each",
        Load::Tickers => "24 threads, each with its own period of 4 to 27 ms, for 1.5 s",
        Load::Poisson => "2,000 short calls at random, 700 us apart on average",
        Load::Bursts => "40 calls back to back, then 15 ms of quiet; 60 times",
        Load::Disk => "1,500 calls in which the server waits about 100 us or, one time in five, about 3.5 ms",
        Load::Web => "Touch a file, make four calls of which one waits 1.2 ms, and pause about 8 ms; 300 times",
        Load::Commits => "2 to 6 calls of 25 us of work, one that waits about 310 us, and a pause of about 1.5 ms; 400 times",
        Load::Timeouts => "1,200 calls in which the server waits about 600 us, and the client polls with a time-out of 2 ms",
        Load::Arrivals => "1,500 calls of 15 us of work that come by the clock, at random, 900 us apart on average",
        Load::Relay => "300 us of work on each of four CPUs in turn; 300 times. Runs only if it is named",
        Load::Limited => "The calls of poisson, while it holds a latency limit of 2 us. Runs only if it is named",
    }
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
        [] => Load::USUAL,
        loads => loads,
    };
    let places = loads.iter().map(|&load| loads::place(load, report.cpus));
    let places = places.collect::<Result<Vec<_>>>()?;
    interrupt::guarded(|| {
        let progress = Bar::new("loads");
        progress.expect(loads.len() * governors.len());
        let finished: Result<()> = loads.iter().zip(&places).try_for_each(|(&load, cpus)| {
            for governor in &governors {
                progress.begin(format!("{load}, {governor}"));
                let played = loads::measure(load, governor, cpus, args.seed)?;
                report.results.push(Outcome::new(load, governor, played));
                progress.advance(1);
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
