// SPDX-License-Identifier: GPL-2.0

//! The table format: a platform's idle states.

use std::fmt;

use serde::Serialize;

use super::columns::{is_padding, number, Columns};
use crate::input::{Error, Lines};

pub use rmenu_policy::MAX_STATES;

/// The largest exit latency or target residency in a table: one second.
pub const MAX_STATE_US: u64 = 1_000_000;

const COLUMNS: [&str; 4] = ["name", "exit_latency_us", "target_residency_us", "polling"];

/// One idle state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct State {
    /// The driver's name for it.
    pub name: String,
    /// How long waking from it takes.
    pub exit_latency_ns: u64,
    /// The shortest sleep for which it pays off.
    pub target_residency_ns: u64,
    /// Whether the CPU spins in it.
    pub polling: bool,
}

impl State {
    /// A state with these figures.
    pub fn new(
        name: impl Into<String>,
        exit_latency_ns: u64,
        target_residency_ns: u64,
        polling: bool,
    ) -> Self {
        Self {
            name: name.into(),
            exit_latency_ns,
            target_residency_ns,
            polling,
        }
    }

    /// Parses the fields of [`COLUMNS`], in that order.
    fn parse(fields: [&str; 4]) -> Result<Self, String> {
        let value =
            |column: usize, max: u64| number(COLUMNS[column], fields[column].as_bytes(), max);
        Ok(Self {
            name: fields[0].replace(char::is_control, " "),
            exit_latency_ns: value(1, MAX_STATE_US)? * 1000,
            target_residency_ns: value(2, MAX_STATE_US)? * 1000,
            polling: value(3, 1)? == 1,
        })
    }

    /// Parses the value of a trace's `# state:` line.
    fn parse_setting(mut text: &str) -> Result<Self, String> {
        let mut fields = [""; 4];
        // The name comes last, so that it may hold spaces.
        for column in [1, 2, 3, 0] {
            let key = COLUMNS[column];
            let rest = text.strip_prefix(key).and_then(|t| t.strip_prefix('='));
            let rest = rest.ok_or_else(|| format!("expected {key}= in the state line"))?;
            (fields[column], text) = match column {
                0 => (rest, ""),
                _ => rest.split_once(' ').unwrap_or((rest, "")),
            };
        }
        Self::parse(fields)
    }
}

/// When a platform gives up polling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PollTimeout {
    /// At the first enabled residency of 10 µs or more, and a sixteenth of a tick at most.
    #[default]
    Generic,
    /// At the residency of state 1.
    Pseries,
    /// At the next enabled residency.
    Powernv,
}

impl PollTimeout {
    const ALL: [Self; 3] = [Self::Generic, Self::Pseries, Self::Powernv];

    /// The word for it in a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Pseries => "pseries",
            Self::Powernv => "powernv",
        }
    }
}

/// A platform's idle states, from shallow to deep.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// What reports call it.
    pub name: String,
    /// At most [`MAX_STATES`], in the order of their residencies. Only the first may poll.
    pub states: Vec<State>,
    /// When its polling state gives up.
    pub poll_timeout: PollTimeout,
}

impl Table {
    /// A table with no states yet.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Reads a table file.
    pub fn read(lines: Lines) -> Result<Self, Error> {
        let mut table = Self::named(lines.name());
        let mut rows = Columns::open(lines, COLUMNS, |key, value| table.set(key, value))?;
        while rows.advance()? {
            let fields = [0, 1, 2, 3].map(|column| rows.text(column));
            State::parse(fields.each_ref().map(AsRef::as_ref))
                .and_then(|state| table.push(state))
                .map_err(|e| rows.error(e))?;
        }
        if table.states.is_empty() {
            return Err(Error::new(&table.name, "the table has no states"));
        }
        Ok(table)
    }

    /// Adds the next deeper state, or says why it cannot be that.
    pub fn push(&mut self, state: State) -> Result<(), String> {
        let State { name, .. } = &state;
        match self.states.last() {
            _ if self.states.len() == MAX_STATES => {
                Err(format!("a table has at most {MAX_STATES} states"))
            }
            Some(_) if state.polling => Err(format!("{name} polls, but only the first state may")),
            Some(last) if state.target_residency_ns < last.target_residency_ns => Err(format!(
                "{name} has a shorter residency than {}: list states from shallow to deep",
                last.name
            )),
            _ => {
                self.states.push(state);
                Ok(())
            }
        }
    }

    /// Takes a `# key: value` line, if it is about the table.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "state" => self.push(State::parse_setting(value)?)?,
            "poll_timeout" => {
                let known = PollTimeout::ALL.into_iter().find(|t| t.name() == value);
                self.poll_timeout = known.ok_or_else(|| {
                    format!("poll_timeout must be generic, pseries or powernv, not {value:?}")
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Writes the lines that [`Table::set`] reads.
    pub(crate) fn write_settings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# poll_timeout: {}", self.poll_timeout.name())?;
        self.states.iter().try_for_each(|state| {
            writeln!(
                f,
                "# state: exit_latency_us={} target_residency_us={} polling={} name={}",
                state.exit_latency_ns / 1000,
                state.target_residency_ns / 1000,
                u8::from(state.polling),
                (state.name.replace(char::is_control, " ")).trim_end_matches(is_padding),
            )
        })
    }

    /// How long polling lasts, given a bit mask of the disabled states.
    pub fn poll_limit_ns(&self, tick_ns: u64, disabled: u16) -> u64 {
        const SHORTEST_NS: u64 = 10_000;
        let mut enabled = (self.states.iter().enumerate().skip(1))
            .filter(|(index, _)| disabled & 1 << index == 0)
            .map(|(_, state)| state.target_residency_ns);
        let limit_ns = match self.poll_timeout {
            PollTimeout::Pseries => self.states.get(1).map(|state| state.target_residency_ns),
            PollTimeout::Powernv => enabled.next(),
            PollTimeout::Generic => {
                let first_ns = enabled.find(|&ns| ns >= SHORTEST_NS);
                Some(first_ns.unwrap_or(u64::MAX).min(tick_ns / 16))
            }
        };
        limit_ns.unwrap_or(tick_ns)
    }
}
