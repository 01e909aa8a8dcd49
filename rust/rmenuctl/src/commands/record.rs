// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl record`: a trace of this machine's idle periods.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sched::{sched_getaffinity, sched_setaffinity};
use nix::time::ClockId;
use nix::unistd::Pid;
use rmenu_machine::interrupt::{self, Child};
use rmenu_machine::qos::Limits;
use rmenu_machine::tracefs::Instance;
use rmenu_machine::{kernel, sysfs, sysroot};
use rmenu_trace::capture::binary::{self, Decoder, Tracepoint, TRACEPOINTS};
use rmenu_trace::capture::joiner::{Evidence, Joiner};
use rmenu_trace::capture::recording::Recording;
use rmenu_trace::capture::rows::{Rows, Totals};
use rmenu_trace::capture::timers::Clocks;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{CpuRange, Header, HZ_RANGE};
use rmenu_trace::number;
use serde::Serialize;

use crate::present::file::Output;
use crate::present::output;

/// How often the buffers are emptied.
const DRAIN_INTERVAL: Duration = Duration::from_millis(100);

/// Record this machine's idle periods, for `compare` to replay
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl record --duration 10 > idle.csv
  rmenuctl record --cpu 4-7 -o idle.csv.gz -- pgbench -S -T 10

It ends with the duration, the command or Ctrl-C, whichever comes first.
The summary goes to standard error, also with --json.")]
pub struct Args {
    /// The CPUs to record, such as 0-3,8 [default: all]
    #[arg(long, value_name = "LIST")]
    cpu: Option<CpuList>,

    /// Stop after this many seconds
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    duration: Option<Duration>,

    /// The size of each CPU's trace buffer; raise it if events are lost
    #[arg(long, value_name = "N", default_value_t = BUFFER_KB)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    buffer_kb: u32,

    /// Write the trace here, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Record while this runs
    #[arg(last = true)]
    command: Vec<OsString>,

    /// Whether the caller's own report will go to standard output.
    #[arg(skip)]
    stdout_is_taken: bool,
}

const BUFFER_KB: u32 = 2048;

/// Records to `path`, for another command to read. Returns the status of `command`.
pub fn to_file(
    path: &Path,
    cpu: Option<CpuList>,
    duration: Option<Duration>,
    command: &[OsString],
) -> Result<ExitCode> {
    let (output, command) = (Some(path.into()), command.to_vec());
    run(
        Args {
            cpu,
            duration,
            buffer_kb: BUFFER_KB,
            output,
            command,
            stdout_is_taken: true,
        },
        false,
    )
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    number::parse(text, ..)
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number of seconds above 0, such as 2.5")
}

/// What a recording cost.
#[derive(Serialize)]
struct Cost {
    duration_ns: u64,
    lost_events: u64,
    /// Our own CPU time while it ran.
    recorder_cpu_ns: u64,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    cost: Cost,
    #[serde(flatten)]
    totals: Totals,
}

impl Summary {
    fn print(&self, json: bool) -> Result<()> {
        if json {
            return output::json(io::stderr(), self);
        }
        output::note(format_args!(
            "recorded {} idle periods in {}; lost {} events; the recorder used {} of CPU time",
            self.totals.periods,
            output::duration(self.cost.duration_ns),
            self.cost.lost_events,
            output::duration(self.cost.recorder_cpu_ns),
        ));
        for warning in &self.totals.warnings {
            output::note(format_args!("warning: {warning}"));
        }
        Ok(())
    }
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    let mut warnings = Vec::new();
    sysfs::driver()?;
    let cpus = sysfs::select_cpus(args.cpu.as_ref())?;
    let (hz, clocks) = read_clocks()?;
    let header = describe(&cpus, hz)?;

    interrupt::install()?;
    let destination = Output::open(args.output.as_deref(), None::<PathBuf>)?;
    let rows = Rows::new(Some(cpus.iter().collect()))?;
    let mut instance = Instance::create(args.buffer_kb)?;
    let kallsyms = File::open(sysroot::path("/proc/kallsyms")).map(BufReader::new);
    let mut decoder = Decoder::new(kallsyms.map(binary::tick_functions).unwrap_or_default());
    let format = |path: &str| instance.read(&format!("events/{path}/format"));
    for tracepoint in learn(&mut decoder, format, &mut warnings)? {
        let only = args.cpu.is_some().then_some(&cpus);
        instance.enable(
            tracepoint.path,
            tracepoint.filter,
            tracepoint.cpu_field.zip(only),
        )?;
    }
    let recording = Recording::new(&instance.read("events/header_page")?, decoder)?;
    let mut session = Session {
        instance,
        recording,
        sources: sysfs::online_cpus()?,
    };
    let (cost, status) = session.run(
        &args,
        &cpus,
        args.stdout_is_taken || destination.is_stdout(),
    )?;
    drop(session.instance);

    if !describe(&cpus, hz).is_ok_and(|now| now == header) {
        warnings.push("the governor, a limit or a state changed: the trace has the first".into());
    }

    let mut joiner = Joiner::new(&[], clocks, Evidence::RECORDED, rows);
    for cpu in cpus.iter() {
        joiner.set_states(cpu, header.table_of(cpu).map_or(&[], |table| &table.states));
    }
    let progress = output::progress("events joined", None);
    session.recording.replay(|event| {
        progress.inc(1);
        joiner.push(event)
    })?;
    drop(progress);
    let (rows, _) = joiner.finish()?;
    if rows.is_empty() {
        warnings.push("no idle period began and ended: the CPUs were busy, or never woke".into());
    }
    if cost.lost_events > 0 {
        warnings.push("periods were lost with the events: raise --buffer-kb".into());
    }
    let mut totals = destination.write(|out| rows.write(&header, out))?;
    totals.warnings.append(&mut warnings);
    let summary = Summary { cost, totals };
    summary.print(json)?;
    Ok(status)
}

/// Learns the tracepoints that this kernel has, given each one's `format`, and returns them.
fn learn(
    decoder: &mut Decoder,
    format: impl Fn(&str) -> Result<String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<&'static Tracepoint>> {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for tracepoint in TRACEPOINTS.iter().filter(|tracepoint| tracepoint.recorded) {
        let path = tracepoint.path;
        match format(path).and_then(|format| decoder.learn(tracepoint, &format)) {
            Ok(()) => found.push(tracepoint),
            Err(error) if tracepoint.required => {
                let need =
                    format!("a kernel with CONFIG_EVENT_TRACING and the event {path} is needed");
                return Err(error.context(need));
            }
            // A kernel without this one lets such a timer fire like any other.
            Err(_) if path == "timer/hrtimer_start_expired" => {}
            Err(_) => missing.push(path),
        }
    }
    if !missing.is_empty() {
        warnings.push(format!(
            "this kernel lacks {}, so some wake-ups are dated late, or not seen while a CPU polls",
            missing.join(" and ")
        ));
    }
    Ok(found)
}

/// The machine, and what a governor has to obey on each of `cpus`.
fn describe(cpus: &CpuList, hz: Option<u32>) -> Result<Header> {
    let mut header = Header::new(None, hz);
    (header.kernel, header.governor) = (kernel::release(), sysfs::current_governor().ok());
    let limits = Limits::read(cpus);
    let nohz_full = kernel::file("/sys/devices/system/cpu/nohz_full");
    let nohz_full = nohz_full.and_then(|list| list.parse::<CpuList>().ok());
    for cpu in cpus.iter() {
        let mut range = CpuRange::new(cpu..=cpu);
        range.table = Some(sysfs::table(cpu)?);
        range.latency_limit_ns = limits.of(cpu).map(|us| u64::from(us) * 1000);
        range.nohz_full = nohz_full.as_ref().is_some_and(|list| list.contains(cpu));
        header.push(range);
    }
    Ok(header)
}

fn now_ns(clock: ClockId) -> Result<u64> {
    Ok(Duration::from(clock.now()?).as_nanos() as u64)
}

/// The tick rate, and how timers relate to the trace's clock.
fn read_clocks() -> Result<(Option<u32>, Clocks)> {
    // The coarse clock advances once a tick.
    let tick = Duration::from(ClockId::CLOCK_MONOTONIC_COARSE.res()?);
    let hz = Some(tick.as_secs_f64().recip().round() as u32).filter(|hz| HZ_RANGE.contains(hz));
    let date_ns = now_ns(ClockId::CLOCK_REALTIME)?;
    let boot_ns = date_ns.saturating_sub(now_ns(ClockId::CLOCK_MONOTONIC)?);
    Ok((hz, Clocks::monotonic(boot_ns, tick.as_nanos() as u64)))
}

/// Moves us off `cpus`. Where that leaves none, the kernel refuses and we stay.
fn keep_off(cpus: &CpuList) {
    let us = Pid::from_raw(0);
    if let Ok(mut allowed) = sched_getaffinity(us) {
        cpus.iter().for_each(|cpu| _ = allowed.unset(cpu as usize));
        let _ = sched_setaffinity(us, &allowed);
    }
}

struct Session {
    instance: Instance,
    recording: Recording,
    /// Every CPU's buffer is read, because a wake-up is logged where it is sent.
    sources: CpuList,
}

impl Session {
    /// Traces until the duration, the command or a signal ends it.
    fn run(&mut self, args: &Args, cpus: &CpuList, on_stdout: bool) -> Result<(Cost, ExitCode)> {
        let cpu_before_ns = now_ns(ClockId::CLOCK_PROCESS_CPUTIME_ID)?;
        let start = Instant::now();
        self.instance.set_tracing(true)?;
        let mut child = (!args.command.is_empty())
            .then(|| Child::spawn(&mut interrupt::command(&args.command, on_stdout)))
            .transpose()?;
        // Only now, or the command would inherit it.
        keep_off(cpus);

        // A command's own output would run into the progress line.
        let progress = (child.is_none())
            .then(|| output::progress("seconds recorded", args.duration.map(|d| d.as_secs())));
        let left = || (args.duration.unwrap_or(Duration::MAX)).saturating_sub(start.elapsed());
        let mut status = None;
        loop {
            let wait = Some(left().min(DRAIN_INTERVAL));
            match &mut child {
                Some(child) => status = child.wait_for(wait, &[])?,
                None => _ = interrupt::sleep(wait)?,
            }
            if status.is_some() || interrupt::signal().is_some() || left().is_zero() {
                break;
            }
            self.drain()?;
            if let Some(progress) = &progress {
                progress.set_position(start.elapsed().as_secs());
            }
        }
        self.instance.set_tracing(false)?;
        let duration_ns = start.elapsed().as_nanos() as u64;
        self.drain()?;
        let lost = (self.sources.iter()).map(|cpu| self.instance.lost_events(cpu));
        let cost = Cost {
            duration_ns,
            lost_events: lost.sum::<Result<_>>()?,
            recorder_cpu_ns: now_ns(ClockId::CLOCK_PROCESS_CPUTIME_ID)? - cpu_before_ns,
        };
        Ok((cost, status.map_or(ExitCode::SUCCESS, interrupt::exit_code)))
    }

    fn drain(&mut self) -> Result<()> {
        (self.sources.iter())
            .try_for_each(|cpu| self.recording.drain(cpu, self.instance.pipe(cpu)?))
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    #[test]
    fn an_old_kernel_is_recorded_with_the_events_that_it_has() {
        let fields =
            "state target_cpu dest_cpu vec cpu hrtimer timer function expires now flags".split(' ');
        let fields =
            String::from_iter(fields.map(|name| format!("field:long {name}; offset:8; size:8;\n")));
        let without = |absent: &[&str]| {
            let format = |path: &str| {
                (!absent.contains(&path))
                    .then(|| format!("ID: 1\n{fields}"))
                    .context("absent")
            };
            let mut warnings = Vec::new();
            learn(&mut Decoder::new(Vec::new()), format, &mut warnings)
                .map(|found| (found.len(), warnings))
        };
        let (found, warnings) =
            without(&["ipi/ipi_send_cpu", "timer/hrtimer_start_expired"]).unwrap();
        assert_eq!((found, warnings.len()), (TRACEPOINTS.len() - 3, 1));
        assert!(warnings[0].starts_with("this kernel lacks ipi/ipi_send_cpu, so"));
        assert!(without(&["power/cpu_idle"]).is_err());
    }
}
