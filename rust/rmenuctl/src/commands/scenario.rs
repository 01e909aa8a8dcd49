// SPDX-License-Identifier: GPL-2.0

//! What `compare`, `explain` and `advise` share: a trace, and the machine that each of its CPUs is
//! replayed on. That is as it was recorded, then as the options say, then as a contestant's knobs do.

use std::path::Path;

use anyhow::{anyhow, ensure, Result};
use rmenu_machine::interrupt;
use rmenu_policy::{Param, Settings};
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Conditions, Machine};
use rmenu_trace::assignment::Assignment;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{parse_hz, Header, LatencyLimit, Period, Table, Tables, MAX_CPU};
use rmenu_trace::open::Periods;
use rmenu_trace::setting::{Knob, Setting, Switch};

use crate::present::output;

/// It goes with every figure of energy.
pub const ENERGY_NOTE: &str = "Energy is a model, in time at polling power.";

/// For a trace that does not say what it was recorded on.
const DEFAULT_TABLE: &str = "power10";

/// Periods are replayed this many at a time, which keeps each governor's data in the cache.
const BATCH: usize = 16_384;

/// The options that say where a trace comes from.
#[derive(clap::Args)]
pub struct Platform {
    /// The idle states: a built-in table such as power10, spr, adl or amd, a table file, a sysfs
    /// cpuidle directory, the output of `grep .` over one or of `cpupower idle-info`, or a recorded
    /// trace [default: the trace's own, or else power10]
    #[arg(long, value_name = "NAME|FILE")]
    pub table: Option<String>,

    /// The tick rate [default: the trace's own, or else 250]
    #[arg(long, value_name = "N", value_parser = parse_hz)]
    hz: Option<u32>,

    /// Only these CPUs, such as 0-3,8 [default: all]
    #[arg(long, value_name = "LIST")]
    pub cpu: Option<CpuList>,
}

/// The options that change the conditions for every governor.
#[derive(clap::Args, Default)]
pub struct Overrides {
    /// A PM QoS limit on exit latency: microseconds, a state's name, or none [default: as recorded]
    #[arg(long, value_name = "US|STATE")]
    latency_limit: Option<LatencyLimit>,

    /// Disable these states, besides those that were disabled in the recording
    #[arg(long, value_name = "STATE,...", value_delimiter = ',')]
    disable: Vec<String>,

    /// Let a poll outlast the timer that ends it by 1 ns, as a real one does; it helps teo
    /// [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(hide_possible_values = true)]
    polls_overrun: Option<bool>,

    /// Set one of rmenu's tunables; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,
}

impl Platform {
    pub fn has(&self, cpu: u32) -> bool {
        self.cpu.as_ref().is_none_or(|cpus| cpus.contains(cpu))
    }

    /// Those of `--table`.
    pub fn tables(&self) -> Result<Option<Tables>> {
        Ok(self.table.as_deref().map(Tables::load).transpose()?)
    }
}

/// One trace, and what it is replayed under.
pub struct Scenario<'a> {
    /// The path as given.
    pub name: String,
    pub header: Header,
    pub tables: Tables,
    /// Whether those are the ones that it was recorded on.
    pub has_own_tables: bool,
    platform: &'a Platform,
    overrides: &'a Overrides,
}

/// An entry of `--governors`, checked against a scenario.
#[derive(Clone)]
pub struct Contestant {
    pub setting: Setting,
    pub kind: Kind,
    pub settings: Settings,
    /// The options' knobs, and then its own.
    knobs: Setting,
    /// `None` leaves the recorded limit.
    latency_limit_ns: Option<u64>,
}

impl<'a> Scenario<'a> {
    /// Opens a trace. `tables` take the place of its own, and `spare` are for one that has none.
    pub fn open(
        path: &Path,
        platform: &'a Platform,
        overrides: &'a Overrides,
        [tables, spare]: [Option<&Tables>; 2],
    ) -> Result<(Self, Periods)> {
        let reader = super::import::open(path, tables, platform.hz)?;
        let (header, name) = (reader.header().clone(), path.to_string_lossy().into_owned());
        for warning in header.flaws.iter().chain(&header.warnings) {
            log::warn!("{name}: warning: {warning}");
        }
        if header.timers_unknown {
            log::warn!(
                "warning: {name} has no timer events, so no governor sees a timer coming: all \
                 will miss more than they would on the machine, and menu most of all"
            );
        }
        let has_own_tables = tables.is_none() && header.table.is_some();
        let tables = match (tables.cloned().or_else(|| header.tables()), spare) {
            (Some(tables), _) => tables,
            (None, Some(spare)) => {
                log::warn!("{name} has no state table: using this machine's; choose with --table");
                spare.clone()
            }
            (None, None) => {
                log::warn!("{name} has no state table: using {DEFAULT_TABLE}; choose with --table");
                Tables::load(DEFAULT_TABLE)?
            }
        };
        for warning in tables.warnings() {
            log::warn!("warning: {warning}");
        }
        Ok((
            Self {
                name,
                header,
                tables,
                has_own_tables,
                platform,
                overrides,
            },
            reader,
        ))
    }

    /// `setting`, replayed by the governor `kind`.
    pub fn contestant(&self, setting: &Setting, kind: Kind) -> Result<Contestant> {
        let Overrides {
            latency_limit,
            disable,
            set,
            ..
        } = self.overrides;
        let mut knobs = Setting::named(setting.name.clone());
        knobs
            .knobs
            .extend(latency_limit.clone().map(Knob::LatencyLimit));
        let switch = Switch {
            disable: true,
            states: disable.clone(),
            cpus: None,
        };
        knobs
            .knobs
            .extend((!disable.is_empty()).then_some(Knob::Switch(switch)));
        knobs.knobs.extend(setting.knobs.iter().cloned());
        knobs.check_states(self.cpus_by_table())?;

        let mut settings = Settings::default();
        for &Assignment { tunable, value } in set.iter().chain(&setting.assignments()?) {
            if let Param::LatencyUs(state) | Param::ResidencyUs(state) = tunable {
                let known = self
                    .tables
                    .iter()
                    .any(|table| usize::from(state) < table.states.len());
                ensure!(
                    known,
                    "{tunable}: table {} has no state {state}",
                    self.tables.first().name
                );
            }
            settings = settings.with_value(tunable, value);
        }

        let is_limited = knobs
            .knobs
            .iter()
            .any(|knob| matches!(knob, Knob::LatencyLimit(_)));
        let limit_ns = match knobs.latency_limit_us(self.tables.iter())? {
            Some(limit_us) => u64::from(limit_us) * 1000,
            None => Conditions::default().latency_limit_ns,
        };
        Ok(Contestant {
            setting: setting.clone(),
            kind,
            settings,
            knobs,
            latency_limit_ns: is_limited.then_some(limit_ns),
        })
    }

    /// `setting`, replayed by the governor that it names.
    pub fn entry(&self, setting: &Setting) -> Result<Contestant> {
        self.contestant(setting, kind_of(setting)?)
    }

    /// The conditions alone, with no knobs of a governor's own.
    pub fn plain(&self) -> Result<Contestant> {
        self.entry(&Setting::named(Kind::Oracle.to_string()))
    }

    /// Every CPU that a trace could have, with its table.
    fn cpus_by_table(&self) -> impl Iterator<Item = (u32, &Table)> + Clone {
        (0..=MAX_CPU).map(|cpu| (cpu, self.tables.of(cpu)))
    }

    /// What `cpu` is for `contestant`.
    pub fn machine(&self, cpu: u32, contestant: &Contestant) -> Machine {
        let mut table = self.tables.of(cpu).clone();
        for (state, disable) in contestant.knobs.switched(cpu, &table) {
            table.states[state].disabled = disable;
        }
        let mut conditions = Conditions::recorded(&self.header, cpu);
        conditions.hz = self.platform.hz.unwrap_or(conditions.hz);
        conditions.polls_overrun = self.overrides.polls_overrun.unwrap_or(true);
        conditions.latency_limit_ns =
            (contestant.latency_limit_ns).unwrap_or(conditions.latency_limit_ns);
        Machine::new(table, conditions)
    }

    /// Gives `take` all the rows of the chosen CPUs, a batch at a time. There are `count`, if known.
    pub fn stream(
        &self,
        reader: Periods,
        count: Option<u64>,
        mut take: impl FnMut(&[Period]),
    ) -> Result<()> {
        let (name, chosen) = (&self.name, self.platform.cpu.as_ref());
        let progress = output::progress(name, count).with_message("periods");
        let is_chosen = |period: &Period| self.platform.has(period.cpu);
        let mut rows = reader.filter(|row| row.as_ref().map_or(true, is_chosen));
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            batch.clear();
            for period in rows.by_ref().take(BATCH) {
                batch.push(period?);
            }
            interrupt::check()?;
            take(&batch);
            progress.inc(batch.len() as u64);
            if batch.len() < BATCH {
                let which = chosen
                    .map(|cpus| format!(" for CPU {cpus}"))
                    .unwrap_or_default();
                ensure!(
                    progress.position() != 0,
                    "{name}: the trace has no rows{which}"
                );
                return Ok(());
            }
        }
    }
}

/// The governor that `setting` names.
pub fn kind_of(setting: &Setting) -> Result<Kind> {
    (setting.name.parse()).map_err(|cause| anyhow!("no governor {:?}: {cause}", setting.name))
}

/// A value parser for an entry of `--governors` that can be replayed.
pub fn parse_entry(text: &str) -> Result<Setting> {
    let setting = text.parse().map_err(anyhow::Error::msg)?;
    kind_of(&setting)?;
    Ok(setting)
}

/// What to say of governors that this build lacks, if there are any.
pub fn absence(absent: &[Kind]) -> Option<String> {
    let names = Vec::from_iter(absent.iter().map(Kind::to_string)).join(" and ");
    let verb = if absent.len() == 1 { "is" } else { "are" };
    (!absent.is_empty()).then(|| {
        format!(
            "{names} {verb} absent: this rmenuctl was built without the kernel's source. Build it \
             with RMENU_KERNEL_SOURCE set to a Linux 7.3 tree and, for menu-6.1, \
             RMENU_OLD_KERNEL_SOURCE to a 6.1 tree."
        )
    })
}
