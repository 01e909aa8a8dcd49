// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl advise`: which governor and which states suit a workload, on the kernel that it has.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure, Result};
use clap::builder::TypedValueParser;
use rmenu_analysis::advice::{Advice, Cost, Goal, Question, Wishes};
use rmenu_analysis::scenario::Scenario;
use rmenu_machine::measure::trial;
use rmenu_machine::recorder::{Plan, BUFFER_KB};
use rmenu_machine::{changes, interrupt, selection};
use rmenu_trace::number;
use rmenu_trace::open::Periods;
use rmenu_trace::setting::Setting;

use super::replaying::{self, Overrides, Platform};
use super::{flags, record};
use crate::present::emit::{self, Change, Form};
use crate::present::file::{Content, Output};
use crate::present::modelled::Modelled;
use crate::present::{output, Show};

/// How long to record, given neither a trace, a duration nor a command.
const DEFAULT_DURATION: Duration = Duration::from_secs(10);

const RECORDING: &str = "The recording";

/// Work out which governor and which idle states suit a workload
#[derive(clap::Args)]
#[command(
    after_help = "It changes nothing, except under --verify, which puts everything back.

Example:
  rmenuctl advise --duration 10
  rmenuctl advise --goal latency --verify -- pgbench -S -t 20000
  rmenuctl advise --goal energy --max-p99 50 --emit tuned idle.csv > tuned.conf"
)]
pub struct Args {
    /// A trace from `record`, or any file that `import` reads [default: record one]
    trace: Option<PathBuf>,

    /// Record for this many seconds [default: while the command runs, or else 10]
    #[arg(long, value_name = "S", value_parser = number::seconds, conflicts_with = "trace")]
    duration: Option<Duration>,

    /// What matters
    #[arg(long, default_value = "balanced", value_parser = goal())]
    goal: Goal,

    /// Only settings under which 99% of each CPU's wake-ups pay at most this exit latency, in
    /// microseconds [default: 50 for the goal latency, and otherwise no limit]
    #[arg(long, value_name = "US", value_parser = parse_microseconds)]
    max_p99: Option<f64>,

    /// The setting in use, such as teo:disable=C6 [default: the trace's, or else menu]
    #[arg(long, value_name = "SETTING")]
    current: Option<Setting>,

    /// The governors that the traced kernel has [default: as the trace says, or else menu,teo]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_governor)]
    governors: Vec<String>,

    /// Print what applies the advice, with the way back in comments
    #[arg(long, value_enum, value_name = "FORM")]
    emit: Option<Form>,

    /// Run the command under the current and the recommended setting, and withdraw advice whose
    /// gain does not appear
    #[arg(long, requires = "command")]
    verify: bool,

    /// How often --verify runs the command under each
    #[arg(long, value_name = "N", default_value_t = 3, requires = "verify")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,

    /// Also draw the trade-off, on one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    platform: Platform,

    /// The workload
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn goal() -> impl TypedValueParser<Value = Goal> {
    flags::one_of([
        ("energy", "The least energy", Goal::Energy),
        ("balanced", "The least energy x time", Goal::Balanced),
        (
            "latency",
            "The least energy among the settings within 2% of the fastest",
            Goal::Latency,
        ),
    ])
}

fn parse_microseconds(text: &str) -> Result<f64, &'static str> {
    number::parse(text, 0.0..=f64::MAX).ok_or("expected microseconds, such as 50")
}

fn parse_governor(text: &str) -> Result<String, String> {
    let Setting { name, knobs } = text.parse()?;
    let refusal = "expected a governor's name alone: advise chooses the knobs";
    knobs.is_empty().then_some(name).ok_or(refusal.into())
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    ensure!(
        args.trace.is_none() || args.command.is_empty() || args.verify,
        "give a trace or a command to record, not both, unless the command is for --verify"
    );
    // A run that has nothing to tidy up must not put off a signal while it waits for its input.
    match args.trace.is_none() || args.verify {
        true => interrupt::guarded(|| advise(&args, json)),
        false => advise(&args, json),
    }
}

fn advise(args: &Args, json: bool) -> Result<ExitCode> {
    let inputs = args
        .trace
        .as_deref()
        .into_iter()
        .chain(args.platform.input());
    let page = (args.html.as_deref()).map(|page| Output::open(Some(page), Content::Other, inputs));
    let page = page.transpose()?;
    let options = args.platform.options(Overrides::default())?;
    if args.verify {
        changes::claim()?;
    }
    let (scenario, batches) = match &args.trace {
        Some(path) => replaying::open(path, &options)?,
        None => {
            let recorded = record::record(&Plan {
                cpus: options.cpus.as_ref(),
                duration: (args.duration).or(args.command.is_empty().then_some(DEFAULT_DURATION)),
                buffer_kb: BUFFER_KB,
                command: &args.command,
                stdout_is_ours: true,
            })?;
            interrupt::check()?;
            if recorded.status != ExitCode::SUCCESS {
                output::note("the command failed, so there is no advice");
                return Ok(recorded.status);
            }
            let periods = Periods::new(recorded.trace.into_reader(RECORDING)?, None);
            replaying::scenario_of(RECORDING, periods, &options)?
        }
    };
    let question = Question {
        wishes: Wishes::new(args.goal, args.max_p99),
        current: args.current.clone(),
        governors: args.governors.clone(),
    };
    let mut advice = Advice::new(&scenario, batches, &question)?;

    // The advice is still worth showing if it cannot be verified or emitted.
    let outcome = verify(args, &mut advice).and_then(|()| emit(args, &scenario, &mut advice));
    if let Some(page) = page {
        page.write(|out| out.write_all(advice.page().as_bytes()))?;
    }
    let printed = match args.emit.filter(|_| !json) {
        Some(_) => print_emitted(&advice),
        None => output::report(&advice, json),
    };
    outcome.and(printed).map(|()| ExitCode::SUCCESS)
}

fn verify(args: &Args, advice: &mut Advice) -> Result<()> {
    if !args.verify {
        return Ok(());
    }
    let settings = [&advice.current, &advice.recommended].map(|one| one.setting.clone());
    for setting in &settings {
        selection::check_advised(setting, args.current.as_ref())?;
    }
    let runs = trial::run(
        &settings,
        &advice.conditions.cpus,
        &args.command,
        args.repeat,
    )?;
    let cost = |run: Modelled| Cost {
        energy_ns: run.total_energy_ns(),
        time_ns: run.elapsed_ns as f64,
    };
    advice.verify(runs.map(|runs| runs.into_iter().map(Modelled::from).map(cost).collect()));
    Ok(())
}

fn emit(args: &Args, scenario: &Scenario<'_>, advice: &mut Advice) -> Result<()> {
    let Some(form) = args.emit else {
        return Ok(());
    };
    if let Some(objection) = &advice.objection {
        bail!("nothing is emitted: {objection}");
    }
    let change = Change {
        current: &advice.current.setting,
        recommended: &advice.recommended.setting,
        tables: &scenario.tables,
        cpus: &advice.conditions.cpus,
        advice: &advice.advice,
    };
    advice.emitted = Some(emit::text(form, &change)?);
    Ok(())
}

/// Standard output may be a script, so all else goes to standard error.
fn print_emitted(advice: &Advice) -> Result<()> {
    if let Some(verified) = &advice.verify {
        output::note(format_args!("\n{}", verified.text()));
    }
    output::warn(advice);
    advice
        .emitted
        .iter()
        .try_for_each(|text| output::line(text.trim_end()))
}
