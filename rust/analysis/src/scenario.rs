// SPDX-License-Identifier: GPL-2.0

//! A trace, and the machine that each of its CPUs is replayed on. That is as it was recorded, then
//! as the options say, and then as an entry's knobs do. Nothing comes from the host.

use std::iter;

use anyhow::{anyhow, ensure, Context, Result};
use rmenu_policy::{Settings, Tunable};
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Conditions, Machine, DEFAULT_HZ};
use rmenu_trace::assignment::Assignment;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::format::{Header, LatencyLimit, Period, State, Table, Tables, MAX_CPU};
use rmenu_trace::setting::{Knob, Setting, Switch};

/// Periods are replayed this many at a time, which keeps each governor's data in the cache.
const BATCH: usize = 16_384;

/// A trace that has no tick rate is replayed at each of these. Its figures are those of the first.
const USUAL_HZ: [u32; 3] = [DEFAULT_HZ, 100, 1000];

/// What the user says in place of the trace.
#[derive(Default)]
pub struct Options {
    pub tables: Option<Tables>,
    pub hz: Option<u32>,
    /// `None` is all.
    pub cpus: Option<CpuList>,
    pub polls_overrun: Option<bool>,
    pub latency_limit: Option<LatencyLimit>,
    pub disable: Vec<String>,
    pub tunables: Vec<Assignment>,
}

/// One trace, and what it is replayed under.
pub struct Scenario<'a> {
    /// What the user calls it.
    pub name: String,
    pub header: Header,
    pub tables: Tables,
    /// Whether those are the ones that it was recorded on.
    pub has_own_tables: bool,
    /// Whether its rows also say which of those states they entered.
    pub has_entered_states: bool,
    /// One, unless neither the trace nor the user gives it.
    pub tick_rates: Vec<u32>,
    pub options: &'a Options,
}

/// The rows of the chosen CPUs, some thousands at a time. No batch is empty.
pub type Batches<'a> = Box<dyn Iterator<Item = Result<Vec<Period>>> + 'a>;

/// An entry of `--governors`, checked against a scenario.
#[derive(Clone)]
pub struct Entry {
    pub setting: Setting,
    pub kind: Kind,
    pub settings: Settings,
    /// Keeps it to so many states, and enables those of them that advice may enable.
    pub depth: Option<usize>,
    /// The options' knobs, and then its own.
    knobs: Setting,
    limit: Limit,
}

#[derive(Clone, Copy)]
enum Limit {
    Recorded,
    /// In place of the header's. A row's own limit still counts if it is lower.
    Ns(u64),
    Lifted,
}

impl<'a> Scenario<'a> {
    pub fn open(
        name: String,
        header: Header,
        rows: impl Iterator<Item = Result<Period>> + 'a,
        options: &'a Options,
    ) -> Result<(Self, Batches<'a>)> {
        let own = header.tables();
        let mut tables = (options.tables.clone().or_else(|| own.clone())).with_context(|| {
            format!(
                "{name} has no state table, so it cannot be replayed. Give --table the output of \
                 `grep . /sys/devices/system/cpu/cpu*/cpuidle/state*/*` on the traced machine, or \
                 one of {}",
                Vec::from_iter(Table::all_names()).join(", ")
            )
        })?;
        if let Some(own) = own.as_ref().filter(|_| options.tables.is_some()) {
            keep_firmware_s_choices(&mut tables, own);
        }
        let has_own_tables = own.is_some_and(|own| are_alike(&own, &tables));

        let is_chosen = |row: &Period| (options.cpus.iter()).all(|cpus| cpus.contains(row.cpu));
        let mut rows = rows.filter(move |row| row.as_ref().map_or(true, is_chosen));
        let mut batches = iter::from_fn(move || {
            let batch = Result::<Vec<_>>::from_iter(rows.by_ref().take(BATCH));
            (!batch.as_ref().is_ok_and(Vec::is_empty)).then_some(batch)
        });
        let first = batches.next().with_context(|| match &options.cpus {
            Some(cpus) => format!("{name}: the trace has no rows for CPU {cpus}"),
            None => format!("{name}: the trace has no rows"),
        })??;
        let scenario = Self {
            has_entered_states: has_own_tables
                && first.iter().any(|row| row.entered_state.is_some()),
            tick_rates: (options.hz.or(header.hz)).map_or(USUAL_HZ.into(), |hz| vec![hz]),
            name,
            header,
            tables,
            has_own_tables,
            options,
        };
        Ok((scenario, Box::new(iter::once(Ok(first)).chain(batches))))
    }

    /// `setting` under the options, replayed by the governor that it names.
    pub fn entry(&self, setting: &Setting) -> Result<Entry> {
        self.entry_with(setting, kind_of(setting)?, self.options)
    }

    /// `setting` under the recorded conditions, replayed by `kind`.
    pub fn entry_as_recorded(&self, setting: &Setting, kind: Kind) -> Result<Entry> {
        self.entry_with(setting, kind, &Options::default())
    }

    fn entry_with(&self, setting: &Setting, kind: Kind, options: &Options) -> Result<Entry> {
        ensure!(kind.is_built(), absence(&[kind]).unwrap_or_default());
        let disable = Knob::Switch(Switch {
            disable: true,
            states: options.disable.clone(),
            cpus: None,
        });
        let mut knobs = Setting::named(setting.name.clone());
        knobs.knobs = (options
            .latency_limit
            .clone()
            .map(Knob::LatencyLimit)
            .into_iter())
        .chain((!options.disable.is_empty()).then_some(disable))
        .chain(setting.knobs.iter().cloned())
        .collect();
        knobs.check_states((0..=MAX_CPU).map(|cpu| (cpu, self.tables.of(cpu))))?;

        let mut settings = Settings::default();
        for &Assignment { tunable, value } in options.tunables.iter().chain(&setting.assignments()?)
        {
            if let Tunable::LatencyUs(state) | Tunable::ResidencyUs(state) = tunable {
                let table = &self.tables.first().name;
                let is_known = usize::from(state) < self.most_states();
                ensure!(is_known, "{tunable}: table {table} has no state {state}");
            }
            settings = settings.with_value(tunable, value);
        }

        let has_limit = (knobs.knobs.iter()).any(|knob| matches!(knob, Knob::LatencyLimit(_)));
        let limit = match knobs.latency_limit_us(self.tables.iter())? {
            Some(us) => Limit::Ns(u64::from(us) * 1000),
            None if has_limit => Limit::Lifted,
            None => Limit::Recorded,
        };
        Ok(Entry {
            setting: setting.clone(),
            kind,
            settings,
            depth: None,
            knobs,
            limit,
        })
    }

    /// The number of states in its longest table.
    pub fn most_states(&self) -> usize {
        let counts = self.tables.iter().map(|table| table.states.len());
        counts.max().unwrap_or(1)
    }

    /// Whether `state` is known not to have been turned off by firmware or a boot option. Only
    /// `record` lists the governors, and it stores each state's `default_status` with them.
    pub fn may_enable(&self, state: &State) -> bool {
        let knows_defaults = self.has_own_tables && !self.header.available_governors.is_empty();
        !state.disabled || (knows_defaults && !state.default_disabled)
    }

    /// What `cpu` is for `entry`, at one of the tick rates.
    pub fn machine(&self, cpu: u32, entry: &Entry, hz: u32) -> Machine {
        let recorded = self.tables.of(cpu);
        let mut table = recorded.clone();
        for (state, disable) in entry.knobs.switched(cpu, recorded) {
            table.states[state].disabled = disable;
        }
        if let Some(depth) = entry.depth {
            for (index, state) in table.states.iter_mut().enumerate() {
                let stays_off = state.disabled && !self.may_enable(&recorded.states[index]);
                state.disabled = index >= depth || stays_off;
            }
        }
        let mut conditions = Conditions::recorded(&self.header, cpu).with_hz(hz);
        conditions.polls_overrun = self.options.polls_overrun.unwrap_or(true);
        match entry.limit {
            Limit::Recorded => {}
            Limit::Ns(ns) => conditions.latency_limit_ns = ns,
            Limit::Lifted => {
                conditions.latency_limit_ns = Conditions::default().latency_limit_ns;
                conditions.heeds_row_limits = false;
            }
        }
        Machine::new(table, conditions)
    }
}

/// Another table does not bring back a state that the traced machine's firmware has turned off.
fn keep_firmware_s_choices(tables: &mut Tables, own: &Tables) {
    let own = own.iter().flat_map(|table| &table.states);
    let off = Vec::from_iter(own.filter(|state| state.disabled && state.default_disabled));
    for state in tables.iter_mut().flat_map(|table| &mut table.states) {
        if off.iter().any(|other| other.name == state.name) {
            (state.disabled, state.default_disabled) = (true, true);
        }
    }
}

/// Whether governors could not tell the two apart. Measured powers are hidden from them.
fn are_alike(one: &Tables, other: &Tables) -> bool {
    let seen = |state: &State| {
        (
            state.exit_latency_ns,
            state.target_residency_ns,
            state.disabled,
        )
    };
    (0..=MAX_CPU).all(|cpu| {
        let [one, other] = [one, other].map(|tables| tables.of(cpu).states.iter().map(seen));
        one.eq(other)
    })
}

/// The governor that `setting` names.
pub fn kind_of(setting: &Setting) -> Result<Kind> {
    (setting.name.parse()).map_err(|cause| anyhow!("no governor {:?}: {cause}", setting.name))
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
