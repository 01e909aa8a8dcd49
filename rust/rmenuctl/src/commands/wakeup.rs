// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl wakeup`: the waker and wakee benchmark.

use std::iter;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::TypedValueParser;
use clap::value_parser;
use rmenu_machine::measure::energy;
use rmenu_machine::measure::wakeup::plan::{
    Distribution, Mode, Pattern, Plan, MAX_INTERVAL_US, MAX_WAKEUPS, WARMUP,
};
use rmenu_machine::measure::wakeup::{sibling, Experiment};
use rmenu_machine::{interrupt, selection, sysfs};
use rmenu_trace::number;
use rmenu_trace::setting::Setting;

use super::flags::{self, CpuArgs};
use super::stamp;
use crate::present::output::Bar;
use crate::present::wakeup::{Run, Wakeups};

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
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "pipe", value_parser = flags::mode())]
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
    #[arg(long, value_name = "NAME", default_value = "fixed", value_parser = distribution())]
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

fn distribution() -> impl TypedValueParser<Value = Distribution> {
    use Distribution::{Exponential, Fixed, LogUniform, Uniform};
    let exponential = "With the interval as its mean, as between independent requests";
    let log_uniform = "From a tenth of the interval to ten times it, evenly on a log scale";
    flags::one_of([
        ("fixed", "Exactly the interval", Fixed),
        ("uniform", "From nothing to twice the interval", Uniform),
        ("exponential", exponential, Exponential),
        ("log-uniform", log_uniform, LogUniform),
    ])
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
    /// Each mode with each interval, or with the phases.
    fn patterns(&self) -> Vec<(Mode, Pattern)> {
        let intervals = match self.phases.is_empty() {
            true => self.interval.iter().flatten().map(|&us| vec![us]).collect(),
            false => vec![self.phases.clone()],
        };
        let pattern = |intervals_us: &Vec<u32>| Pattern {
            intervals_us: intervals_us.clone(),
            phase_length: self.phase_length,
            distribution: self.distribution,
            seed: self.seed,
        };
        (self.mode.iter())
            .flat_map(|&mode| intervals.iter().map(move |us| (mode, pattern(us))))
            .collect()
    }
}

/// The runs before a failure or a signal are still reported.
pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let (driver, cpus) = (sysfs::driver()?, args.cpus.resolve()?);
    let governors = selection::resolve(&args.governors)?;
    let trace = (args.trace.as_deref())
        .map(|path| Plan::from_trace(path, args.trace_cpu, args.warmup.unwrap_or(0), args.count))
        .transpose()?;
    let busy = args.sibling_load.map(|cpu| sibling::place(cpu, cpus));
    interrupt::guarded(|| {
        let (bar, mut results) = (Bar::new("wake-ups"), Vec::new());
        let experiment = Experiment {
            cpus,
            busy: busy.transpose()?,
            governors: &governors,
            progress: &bar,
        };
        let keep = |outcome| results.push(Run::from(outcome));
        let (warmup, count) = (args.warmup.unwrap_or(WARMUP), args.count.unwrap_or(COUNT));
        let measured = match &trace {
            Some(plan) => experiment.play(plan, keep),
            None => experiment.play_patterns(&args.patterns(), warmup, count, keep),
        };
        drop(bar);
        if let Some(first) = results.first() {
            let report = Wakeups {
                driver,
                cpus,
                missing: first.outcome.total.missing(),
                energy_note: energy::note(),
                results,
            };
            stamp::report(&report, json)?;
        }
        measured.map(|()| ExitCode::SUCCESS)
    })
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
