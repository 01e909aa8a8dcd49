// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl report`: the wake-up experiment under every governor, written up for a mailing list.

mod platform;
mod suite;

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, Result};
use clap::value_parser;
use rmenu_machine::measure::conditions::{Conditions, SharedState};
use rmenu_machine::measure::energy;
use rmenu_machine::measure::platform::Platform;
use rmenu_machine::measure::statistics::Latency;
use rmenu_machine::measure::suite::{Case, Suite};
use rmenu_machine::measure::wakeup::plan::{
    Distribution, Mode, Pattern, Plan, MAX_WAKEUPS, WARMUP,
};
use rmenu_machine::measure::wakeup::threads::{CpuArgs, Cpus};
use rmenu_machine::measure::wakeup::{self, Outcome};
use rmenu_machine::qos::Limits;
use rmenu_machine::selection;
use rmenu_machine::{debugfs, interrupt, sysfs};
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::passages::{self, share, WIDTH};
use super::stamp;
use crate::present::output;
use crate::present::table::{row, TextTable};
use crate::present::Show;

const REPEAT: u32 = 5;

const EXAMPLE: &str = "The suite has the loads of `rmenuctl load`, and:
  ping-10us ... ping-3000us  Calls back to back, in which the server waits so long; 0.5 s each
  threads                    300 threads, each with its own period of 10 to 40 ms, for 2 s
  messages                   As hackbench: 40 senders, 40 receivers and 200,000 messages
  reads                      As fio at a queue depth of 1: 4,000 direct reads of 4 KiB

Example:
  rmenuctl report > reply.txt
  rmenuctl report --suite > reply.txt";

/// Run the wake-up experiment under every governor, and write a report fit for a mailing list
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    cpus: CpuArgs,

    /// Wake-ups to measure in each run
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = value_parser!(u32).range(1..=MAX_WAKEUPS.into()))]
    count: u32,

    /// Governors to run under, each perhaps with knobs, as in teo:disable=C6 [default: all, and rmenu:polling_bias=1 if rmenu is loaded]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    governors: Vec<Setting>,

    /// Also run what a governor's reviewers ask for, in rounds of about 35 s for each governor
    #[arg(long)]
    suite: bool,

    /// The suite's rounds [default: 5]
    #[arg(long, value_name = "N", requires = "suite", value_parser = value_parser!(u32).range(1..=1000))]
    repeat: Option<u32>,

    /// Run only these of the suite's loads
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "suite")]
    loads: Vec<Case>,

    /// A directory on a disk, for the 64 MiB file that the suite reads [default: /var/tmp]
    #[arg(long, value_name = "DIR", requires = "suite")]
    directory: Option<PathBuf>,
}

fn experiments() -> [(Mode, Pattern); 5] {
    let random = Pattern {
        distribution: Distribution::Exponential,
        ..Pattern::fixed(&[300])
    };
    [
        (Mode::Pipe, Pattern::fixed(&[50])),
        (Mode::Timer, Pattern::fixed(&[50])),
        (Mode::Pipe, Pattern::fixed(&[300])),
        (Mode::Pipe, Pattern::fixed(&[50, 1000])),
        (Mode::Pipe, random),
    ]
}

fn all_governors() -> Result<Vec<Setting>> {
    let mut names = sysfs::available_governors()?;
    // Changes are against the first.
    names.sort_by_key(|name| (name != "menu", name != "teo"));
    if debugfs::tunable_file("polling_bias").is_ok() {
        names.push("rmenu:polling_bias=1".into());
    }
    names
        .iter()
        .map(|name| name.parse().map_err(Error::msg))
        .collect()
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    sysfs::driver()?;
    let governors = match args.governors.is_empty() {
        true => selection::resolve(&all_governors()?)?,
        false => selection::resolve(&args.governors)?,
    };
    let mut report = Report::new(&args.cpus)?;
    interrupt::guarded(|| {
        // The suite comes first, as the wake-ups leave this thread on the waker's CPU.
        let measured = (report.run_suite(&args, &governors))
            .and_then(|()| report.run_wakeups(args.count, &governors));
        report.energy_note = energy::note();
        if !report.results.is_empty() || report.suite.as_ref().is_some_and(Suite::has_runs) {
            stamp::report(&report, json)?;
        }
        measured.map(|()| ExitCode::SUCCESS)
    })
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    platform: Platform,
    #[serde(flatten)]
    cpus: Cpus,
    states: Vec<SharedState>,
    #[serde(flatten)]
    conditions: Conditions,
    energy_note: Option<&'static str>,
    results: Vec<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suite: Option<Suite>,
}

impl Report {
    /// Describes the machine, with no results yet.
    fn new(cpus: &CpuArgs) -> Result<Self> {
        let (platform, cpus) = (Platform::read()?, cpus.resolve()?);
        let mut conditions = Conditions::read(&CpuList::from_iter([cpus.wakee]))?;
        conditions.limits = Limits::read(&platform.online);
        Ok(Self {
            platform,
            cpus,
            states: conditions.states.clone(),
            conditions,
            energy_note: None,
            results: Vec::new(),
            suite: None,
        })
    }

    fn run_suite(&mut self, args: &Args, governors: &[Setting]) -> Result<()> {
        if !args.suite {
            return Ok(());
        }
        let is_wanted = |case: &Case| args.loads.is_empty() || args.loads.contains(case);
        let cases: Vec<_> = Case::all().filter(is_wanted).collect();
        let suite = Suite::new(&cases, governors, args.repeat.unwrap_or(REPEAT));
        let directory = args.directory.as_deref().unwrap_or("/var/tmp".as_ref());
        let progress = output::progress("runs", Some(0));
        self.suite
            .insert(suite)
            .run(self.cpus, directory, &progress)
    }

    fn run_wakeups(&mut self, count: u32, governors: &[Setting]) -> Result<()> {
        let experiments = experiments();
        let wakeups = experiments.len() * governors.len() * (WARMUP + count) as usize;
        let progress = output::progress("wake-ups", Some(wakeups as u64));
        experiments.iter().try_for_each(|(mode, pattern)| {
            let plan = Plan::from_pattern(*mode, pattern, WARMUP, count);
            wakeup::measure_each(
                &plan,
                self.cpus,
                None,
                governors,
                &progress,
                &mut self.results,
            )
        })
    }

    fn write_method(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cpus { waker, wakee } = self.cpus;
        let Some(count) = self.results.first().map(|outcome| outcome.wakeups) else {
            return Ok(());
        };
        let method = format!(
            "Method: rmenuctl {} report. A thread on CPU {wakee} sleeps, and is woken {count} times \
             after {WARMUP} to warm up, through a pipe from CPU {waker} or by its own timer, with a \
             timer slack of 1 ns. Two intervals take turns every {} wake-ups. Usage, above (too \
             deep) and below (too shallow) are the rise of CPU {wakee}'s counters in sysfs. \
             Latency is in us, from the write or the timer's expiry until the thread runs. Each \
             row is one run.",
            env!("CARGO_PKG_VERSION"),
            Pattern::PHASE_LENGTH,
        );
        writeln!(f, "{}", textwrap::fill(&method, WIDTH))
    }
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = passages::energy_note(self.energy_note);
        writeln!(
            f,
            "{}\n{}{note}",
            self.platform.text(),
            self.conditions.text()
        )?;
        self.write_method(f)?;
        for runs in self
            .results
            .chunk_by(|a, b| a.label.to_string() == b.label.to_string())
        {
            // The maximum is left to the JSON: it is noise, and would not always fit.
            let header = ["governor", "usage", "above%", "below%"].iter();
            let mut table = TextTable::new(1, header.chain(&Latency::COLUMNS[..3]));
            for outcome in runs {
                let misses = [outcome.above_percent, outcome.below_percent];
                row!(table, outcome.governor, outcome.total.usage;
                    misses.map(share);
                    outcome.latency.cells()[..3].iter(); outcome.fell_behind().then_some("*"));
            }
            let label = &runs[0].label;
            write!(f, "\nBy {}, every {}:\n\n{table}", label.mode, label.source)?;
            let energy = runs
                .iter()
                .map(|run| (vec![run.governor.to_string()], &run.energy[..]));
            f.write_str(&passages::energy(&["governor"], energy))?;
        }
        if self.results.iter().any(Outcome::fell_behind) {
            writeln!(f, "\n{}", Outcome::FELL_BEHIND)?;
        }
        self.suite.iter().try_for_each(|suite| suite.write(f))
    }
}
