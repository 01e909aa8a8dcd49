// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl tune`: shows and sets the loaded module's tunables.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{ensure, Result};
use rmenu_machine::presence::Presence;
use rmenu_machine::selection;
use rmenu_machine::{attribute, changes, debugfs};
use rmenu_policy::Param;
use rmenu_trace::assignment::{overridden_state, Assignment};
use rmenu_trace::cpulist::CpuList;
use serde::Serialize;

use super::stamp;
use crate::present::table::{row, TextTable};
use crate::present::Show;

/// Show or set rmenu's tunables, and print the line that keeps them across boots
#[derive(clap::Args)]
#[command(after_help = "Example:
  rmenuctl tune
  rmenuctl tune latency_weight=800 state1_latency_us=2
  rmenuctl tune --cpu 0-3 latency_weight=4000")]
pub struct Args {
    /// Set latency_weight for these CPUs only
    #[arg(long, value_name = "LIST", requires = "settings")]
    cpu: Option<CpuList>,

    /// Go back to the defaults first
    #[arg(long)]
    reset: bool,

    /// What to set. If one is refused, none is set
    #[arg(value_name = "NAME=VALUE")]
    settings: Vec<Assignment>,
}

#[derive(Serialize)]
struct Value {
    name: String,
    value: u64,
    default: u64,
    max: u32,
    #[serde(skip)]
    is_override: bool,
}

#[derive(Serialize)]
struct Report {
    tunables: Vec<Value>,
    /// The CPUs whose `latency_weight` is not the general one.
    cpu_latency_weights: BTreeMap<u32, u64>,
    modprobe: String,
    /// The same settings for a built-in rmenu.
    kernel_arguments: String,
    built_in: bool,
}

pub fn run(args: Args, json: bool) -> Result<ExitCode> {
    debugfs::require()?;
    // Every file is found before any is written, so that a mistake changes nothing.
    let writes = writes(&args)?;
    if !writes.is_empty() {
        // These are meant to stay, so they are not noted. But another run would put back over them.
        changes::claim()?;
    }
    for (file, value) in writes {
        attribute::write(&file, value)?;
    }
    args.settings
        .iter()
        .for_each(|&setting| selection::warn_of_missing_state(setting));
    stamp::report(&Report::read()?, json)?;
    Ok(ExitCode::SUCCESS)
}

/// The loaded module may be older than we are.
fn loaded_tunables() -> impl Iterator<Item = Param> {
    Param::all().filter(|tunable| debugfs::directory().join(tunable.to_string()).exists())
}

fn writes(args: &Args) -> Result<Vec<(PathBuf, u32)>> {
    let defaults = loaded_tunables().filter(|_| args.reset);
    let mut writes: Vec<_> = defaults.map(|t| (t.to_string(), t.initial())).collect();
    for &Assignment { tunable, value } in &args.settings {
        let Some(cpus) = &args.cpu else {
            writes.push((tunable.to_string(), value));
            continue;
        };
        ensure!(
            tunable == Param::LatencyWeight,
            "{tunable} is the same for all CPUs: leave out --cpu"
        );
        let possible = debugfs::cpu_files(&tunable.to_string()).count();
        for cpu in cpus.iter() {
            ensure!((cpu as usize) < possible, "there is no CPU {cpu}");
            writes.push((format!("cpu{cpu}/{tunable}"), value));
        }
    }
    let locate = |(name, value): (String, u32)| Ok((debugfs::tunable_file(&name)?, value));
    writes.into_iter().map(locate).collect()
}

impl Report {
    fn read() -> Result<Self> {
        let read = |tunable: Param| {
            attribute::read_number(&debugfs::directory().join(tunable.to_string()))
        };
        let mut tunables = Vec::new();
        let mut kept = Vec::new();
        for tunable in loaded_tunables() {
            let (value, default) = (read(tunable)?, tunable.initial().into());
            // The line always names one, since modprobe wants at least one option.
            if value != default || tunable == Param::LatencyWeight {
                kept.push(format!("{tunable}={value}"));
            }
            tunables.push(Value {
                name: tunable.to_string(),
                value,
                default,
                max: tunable.max(),
                is_override: overridden_state(tunable).is_some(),
            });
        }

        let general = read(Param::LatencyWeight)?;
        let mut cpu_latency_weights = BTreeMap::new();
        for (cpu, file) in (0..).zip(debugfs::cpu_files(&Param::LatencyWeight.to_string())) {
            let weight = attribute::read_number(&file)?;
            if weight != general {
                cpu_latency_weights.insert(cpu, weight);
            }
        }
        Ok(Self {
            tunables,
            cpu_latency_weights,
            modprobe: format!("options rmenu {}", kept.join(" ")),
            kernel_arguments: format!("rmenu.{}", kept.join(" rmenu.")),
            built_in: Presence::read() == Presence::BuiltIn,
        })
    }
}

impl Show for Report {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(1, ["tunable", "value", "default", "max"]);
        for shown in self
            .tunables
            .iter()
            .filter(|t| !t.is_override || t.value != 0)
        {
            row!(table, shown.name, shown.value, shown.default, shown.max);
        }
        for (cpu, weight) in &self.cpu_latency_weights {
            table.row([format!("cpu{cpu}/latency_weight"), weight.to_string()]);
        }
        writeln!(
            f,
            "{table}stateN_latency_us and stateN_residency_us are listed once they are set."
        )?;
        let (place, line) = match self.built_in {
            true => ("on the kernel's command line", &self.kernel_arguments),
            false => ("in /etc/modprobe.d/rmenu.conf", &self.modprobe),
        };
        writeln!(f, "\n# To keep these, put this line {place}:\n{line}")?;
        if !self.cpu_latency_weights.is_empty() {
            writeln!(
                f,
                "# A CPU's own weight has no module parameter: set it again after loading."
            )?;
        }
        Ok(())
    }
}
