// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl wakeup`: the waker and wakee benchmark.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{fmt, iter};

use anyhow::Result;
use clap::value_parser;
use rmenu_machine::measure::energy;
use rmenu_machine::measure::statistics::Latency;
use rmenu_machine::measure::wakeup::plan::{
    Distribution, Mode, Pattern, Plan, MAX_INTERVAL_US, MAX_WAKEUPS, WARMUP,
};
use rmenu_machine::measure::wakeup::threads::{CpuArgs, Cpus};
use rmenu_machine::measure::wakeup::{self, sibling, Outcome};
use rmenu_machine::selection;
use rmenu_machine::{interrupt, sysfs};
use rmenu_trace::number;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::passages::{self, count, share};
use super::stamp;
use crate::present::output;
use crate::present::table::TextTable;
use crate::present::Show;

const COUNT: u32 = 10_000;
const MAX_SWEEP: usize = 1000;

const EXAMPLE: &str = "Example:
  rmenuctl wakeup --mode pipe,timer --interval 50 --governors menu,teo,rmenu,rmenu:polling_bias=1
  rmenuctl wakeup --interval 50-300:50 --distribution exponential
  rmenuctl wakeup --sibling-load --interval 50,100,300 --governors menu,teo
  rmenuctl wakeup --trace idle.csv --governors menu,rmenu";

/// Wake a thread by pipe or timer, and report its latency and the governor's misses
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// What wakes the thread; a list runs each in turn
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "pipe"
    )]
    mode: Vec<Mode>,

    #[command(flatten)]
    cpus: CpuArgs,

    /// Microseconds between wake-ups. A list is a sweep, and may hold FROM-TO:STEP, or FROM-TO to double
    #[arg(long, value_name = "US", value_delimiter = ',', default_value = "50", value_parser = sweep)]
    interval: Vec<Sweep>,

    /// Intervals that take turns within one run, such as 50,1000
    #[arg(long, value_name = "US", value_delimiter = ',', value_parser = interval_us, conflicts_with = "interval")]
    phases: Vec<u32>,

    /// Wake-ups in each phase
    #[arg(long, value_name = "N", default_value_t = Pattern::PHASE_LENGTH, value_parser = value_parser!(u32).range(1..), requires = "phases")]
    phase_length: u32,

    /// How the times between wake-ups vary around the interval
    #[arg(long, value_name = "NAME", default_value = "fixed")]
    distribution: Distribution,

    /// The seed of the distribution. Every governor gets the same times
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Play the idle periods of one CPU in a trace, and spin for the time between them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["mode", "interval", "phases", "distribution", "seed"])]
    trace: Option<PathBuf>,

    /// The CPU of the trace to play [default: that of its first row]
    #[arg(long, value_name = "CPU", requires = "trace")]
    trace_cpu: Option<u32>,

    /// Wake-ups to measure in each run [default: 10000, or the whole trace]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_WAKEUPS.into()))]
    count: Option<u32>,

    /// Wake-ups before those [default: 200, or 0 for a trace]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(MAX_WAKEUPS)))]
    warmup: Option<u32>,

    /// Keep an SMT sibling of the wakee busy, or this CPU, and measure how much it is slowed
    #[arg(long, value_name = "CPU", num_args = 0..=1)]
    sibling_load: Option<Option<u32>>,

    /// Governors to run under; each may carry knobs, as in teo:latency_limit=20:disable=C6 or rmenu:io_boost=1 [default: the one in use]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    governors: Vec<Setting>,
}

/// The intervals that one entry of `--interval` stands for.
type Sweep = Vec<u32>;

fn interval_us(text: &str) -> Result<u32, String> {
    number::parse(text, 1..=MAX_INTERVAL_US).ok_or_else(|| {
        format!("{text:?} is not a whole number of microseconds from 1 to {MAX_INTERVAL_US}")
    })
}

fn sweep(text: &str) -> Result<Sweep, String> {
    let Some((first, rest)) = text.split_once('-') else {
        return Ok(vec![interval_us(text)?]);
    };
    let (last, step) = match rest.split_once(':') {
        Some((last, step)) => (last, Some(interval_us(step)?)),
        None => (rest, None),
    };
    let (first, last) = (interval_us(first)?, interval_us(last)?);
    let all = iter::successors(Some(first), |us| Some(us + step.unwrap_or(*us)));
    let all: Vec<_> = all
        .take_while(|&us| us <= last)
        .take(MAX_SWEEP + 1)
        .collect();
    match all.len() {
        0 => Err("the range runs backwards".into()),
        1..=MAX_SWEEP => Ok(all),
        _ => Err(format!("a range has at most {MAX_SWEEP} intervals")),
    }
}

impl Args {
    fn patterns(&self) -> Vec<Pattern> {
        let pattern = |intervals_us| Pattern {
            intervals_us,
            phase_length: self.phase_length,
            distribution: self.distribution,
            seed: self.seed,
        };
        if self.phases.is_empty() {
            (self.interval.iter().flatten().map(|&us| pattern(vec![us]))).collect()
        } else {
            vec![pattern(self.phases.clone())]
        }
    }

    /// Runs everything, and keeps in `report` what was done before an error.
    fn measure(
        &self,
        trace: Option<Plan>,
        governors: &[Setting],
        report: &mut Report,
    ) -> Result<()> {
        let (warmup, count) = (self.warmup.unwrap_or(WARMUP), self.count.unwrap_or(COUNT));
        let patterns = self.patterns();
        let busy = self
            .sibling_load
            .map(|cpu| sibling::place(cpu, report.cpus));
        let busy = busy.transpose()?;
        let wakeups = match &trace {
            Some(plan) => plan.steps.len(),
            None => self.mode.len() * patterns.len() * (warmup + count) as usize,
        };
        let progress = output::progress("wake-ups", Some((wakeups * governors.len()) as u64));
        let mut run = |plan| {
            wakeup::measure_each(
                &plan,
                report.cpus,
                busy,
                governors,
                &progress,
                &mut report.results,
            )
        };
        if let Some(plan) = trace {
            return run(plan);
        }
        (self.mode.iter())
            .flat_map(|&mode| patterns.iter().map(move |pattern| (mode, pattern)))
            .try_for_each(|(mode, pattern)| run(Plan::from_pattern(mode, pattern, warmup, count)))
    }
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let mut report = Report {
        driver: sysfs::driver()?,
        cpus: args.cpus.resolve()?,
        results: Vec::new(),
        missing: Vec::new(),
        energy_note: None,
    };
    let governors = selection::resolve(&args.governors)?;
    let trace = (args.trace.as_deref())
        .map(|path| Plan::from_trace(path, args.trace_cpu, args.warmup.unwrap_or(0), args.count))
        .transpose()?;
    interrupt::guarded(|| {
        let measured = args.measure(trace, &governors, &mut report);
        if let Some(first) = report.results.first() {
            (report.missing, report.energy_note) = (first.total.missing(), energy::note());
            stamp::report(&report, json)?;
        }
        measured.map(|()| ExitCode::SUCCESS)
    })
}

#[derive(Serialize)]
struct Report {
    driver: String,
    #[serde(flatten)]
    cpus: Cpus,
    results: Vec<Outcome>,
    missing: Vec<&'static str>,
    energy_note: Option<&'static str>,
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.results.first() else {
            return Ok(());
        };
        let source = |outcome: &Outcome| outcome.label.source.to_string();
        let is_sweep = self
            .results
            .iter()
            .any(|outcome| source(outcome) != source(first));
        write!(
            f,
            "{} wake-ups of CPU {} ({})",
            first.wakeups, self.cpus.wakee, self.driver
        )?;
        match first.label.mode {
            Mode::Trace => write!(f, ", playing {}", source(first))?,
            _ if is_sweep => {}
            _ => write!(f, ", every {}", source(first))?,
        }
        writeln!(f, ". Latency is in us.\n")?;

        let labels = ["mode", "interval", "governor"].into_iter();
        let labels: Vec<_> = labels
            .filter(|&name| is_sweep || name != "interval")
            .collect();
        let misses = ["usage", "above", "%", "below", "%"];
        let header = labels.iter().chain(&misses).chain(&Latency::COLUMNS);
        let mut table = TextTable::new(labels.len(), header);
        let label = |outcome: &Outcome| {
            let mut cells = vec![outcome.label.mode.to_string()];
            cells.extend(is_sweep.then(|| source(outcome)));
            cells.push(outcome.governor.to_string());
            cells
        };
        for outcome in &self.results {
            let mut row = label(outcome);
            row.extend([
                outcome.total.usage.to_string(),
                count(outcome.total.above),
                share(outcome.above_percent),
                count(outcome.total.below),
                share(outcome.below_percent),
            ]);
            row.extend(outcome.latency.cells());
            row.extend(outcome.fell_behind().then(|| "*".into()));
            table.row(row);
        }
        write!(f, "{table}")?;
        if self.results.iter().any(Outcome::fell_behind) {
            writeln!(f, "\n{}", Outcome::FELL_BEHIND)?;
        }
        if let Some(sibling) = &first.sibling {
            let figures = ["polling %", "work/s", "alone", "loss %"];
            let mut table = TextTable::new(labels.len(), labels.iter().chain(&figures));
            for (outcome, one) in self
                .results
                .iter()
                .filter_map(|o| Some((o, o.sibling.as_ref()?)))
            {
                table.row(label(outcome).into_iter().chain([
                    format!("{:.1}", one.polling_percent),
                    format!("{:.0}", one.work_per_second),
                    format!("{:.0}", one.alone_per_second),
                    format!("{:.1}", one.loss_percent),
                ]));
            }
            let (wakee, cpu) = (self.cpus.wakee, sibling.cpu);
            write!(
                f,
                "\nCPU {wakee}'s polling, and the work of a busy thread on CPU {cpu}:\n\n{table}"
            )?;
        }
        let energy = (self.results.iter()).map(|outcome| (label(outcome), &outcome.energy[..]));
        let notes = passages::missing(&self.missing) + &passages::energy_note(self.energy_note);
        write!(f, "{}\n{notes}", passages::energy(&labels, energy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_steps_or_doubles() {
        assert_eq!(sweep("50").unwrap(), [50]);
        assert_eq!(sweep("50-170:50").unwrap(), [50, 100, 150]);
        assert_eq!(sweep("10-80").unwrap(), [10, 20, 40, 80]);
        for text in ["0", "9-3", "1-9:0", "1-2000:1", "1.5", "10000001", "-"] {
            assert!(sweep(text).is_err(), "{text}");
        }
    }
}
