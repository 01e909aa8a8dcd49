// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl report`: the wake-up experiment under every governor, written up for a mailing list.

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitCode;

use anyhow::{Error, Result};
use clap::value_parser;
use serde::Serialize;

use super::passages::{self, share, WIDTH};
use crate::machine::cpulist::CpuList;
use crate::machine::kernel::{self, Config};
use crate::machine::setting::Setting;
use crate::machine::{attribute, debugfs, interrupt, number, sysfs};
use crate::measure::conditions::{Conditions, SharedState};
use crate::measure::energy;
use crate::measure::statistics::Latency;
use crate::measure::wakeup::plan::{Distribution, Mode, Pattern, Plan, MAX_WAKEUPS, WARMUP};
use crate::measure::wakeup::threads::{CpuArgs, Cpus};
use crate::measure::wakeup::{self, Outcome};
use crate::present::output;
use crate::present::table::{row, TextTable};

/// Kernel arguments that hold one of these bear on idling. Others may be private.
const IDLE_ARGUMENTS: [&str; 6] = ["idle", "cstate", "nohz", "highres", "isolcpus", "powersave"];

const EXAMPLE: &str = "Example:
  rmenuctl report > reply.txt";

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
        true => Setting::resolve(&all_governors()?)?,
        false => Setting::resolve(&args.governors)?,
    };
    let mut report = Report::new(&args.cpus)?;
    interrupt::guarded(|| {
        let experiments = experiments();
        let wakeups = experiments.len() * governors.len() * (WARMUP + args.count) as usize;
        let progress = output::progress("wake-ups", Some(wakeups as u64));
        let measured = experiments.iter().try_for_each(|(mode, pattern)| {
            let plan = Plan::from_pattern(*mode, pattern, WARMUP, args.count);
            wakeup::measure_each(
                &plan,
                report.cpus,
                &governors,
                &progress,
                &mut report.results,
            )
        });
        drop(progress);
        report.energy_note = energy::note();
        if !report.results.is_empty() {
            output::report(&report, json)?;
        }
        measured.map(|()| ExitCode::SUCCESS)
    })
}

#[derive(Serialize)]
struct Report {
    kernel: Option<String>,
    hz: Option<u32>,
    arguments: Vec<String>,
    processor: Option<String>,
    online: CpuList,
    driver: String,
    /// rmenu's tunables that are not 0.
    tunables: BTreeMap<String, u64>,
    #[serde(flatten)]
    cpus: Cpus,
    states: Vec<SharedState>,
    #[serde(flatten)]
    conditions: Conditions,
    energy_note: Option<&'static str>,
    results: Vec<Outcome>,
}

impl Report {
    /// Describes the machine, with no results yet.
    fn new(cpus: &CpuArgs) -> Result<Self> {
        let (driver, cpus) = (sysfs::driver()?, cpus.resolve()?);
        let conditions = Conditions::read(&CpuList::from_iter([cpus.wakee]))?;
        let mut arguments = kernel::arguments();
        arguments.retain(|word| {
            let name = word.split('=').next().unwrap_or("");
            IDLE_ARGUMENTS.iter().any(|part| name.contains(part))
        });
        let mut tunables = BTreeMap::new();
        for name in debugfs::tunables().unwrap_or_default() {
            let value = attribute::read_number(&debugfs::directory().join(&name));
            tunables.extend(
                value
                    .ok()
                    .filter(|&value| value != 0)
                    .map(|value| (name, value)),
            );
        }
        Ok(Self {
            kernel: kernel::release(),
            hz: Config::read().and_then(|config| number::parse(config.value("HZ")?, ..)),
            arguments,
            processor: processor(),
            online: sysfs::online_cpus()?,
            driver,
            tunables,
            cpus,
            states: conditions.states.clone(),
            conditions,
            energy_note: None,
            results: Vec::new(),
        })
    }

    fn write_machine(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = |text: &Option<String>| text.clone().unwrap_or_else(|| "unknown".into());
        let hz = self.hz.map(|hz| format!(", HZ={hz}")).unwrap_or_default();
        let tunables = self
            .tunables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        for (name, text) in [
            ("Kernel:", known(&self.kernel) + &hz),
            ("Booted:", self.arguments.join(" ")),
            (
                "CPU:",
                format!("{}; {} online", known(&self.processor), self.online.len()),
            ),
            ("Driver:", self.driver.clone()),
            ("rmenu:", tunables.collect::<Vec<_>>().join(" ")),
        ] {
            let (name, blank) = (format!("{name:8}"), " ".repeat(8));
            let layout = textwrap::Options::new(WIDTH)
                .initial_indent(&name)
                .subsequent_indent(&blank);
            if !text.is_empty() {
                writeln!(f, "{}", textwrap::fill(&text, layout))?;
            }
        }
        let note = passages::energy_note(self.energy_note);
        writeln!(f, "\n{}{note}", self.conditions)
    }

    fn write_method(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cpus { waker, wakee } = self.cpus;
        let count = self.results.first().map_or(0, |outcome| outcome.wakeups);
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

/// The model, as x86 or POWER names it.
fn processor() -> Option<String> {
    kernel::file("/proc/cpuinfo")?.lines().find_map(|line| {
        let (key, value) = line.split_once(':')?;
        matches!(key.trim(), "model name" | "cpu").then(|| value.trim().to_owned())
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_machine(f)?;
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
        Ok(())
    }
}
