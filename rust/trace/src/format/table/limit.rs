// SPDX-License-Identifier: GPL-2.0

//! A limit on exit latency, given as a time or by a state.

use std::fmt;
use std::slice;
use std::str::FromStr;

use super::{Table, Tables};
use crate::format::columns::number;

/// Microseconds, a state's name, or anything that tuned's `force_latency` takes: alternatives such
/// as `cstate.name:C1|cstate.id_no_zero:1|70`, of which the first that applies counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LatencyLimit {
    text: String,
    alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Alternative {
    Microseconds(u32),
    Unlimited,
    /// The latency of a state, unless it is under `least_us`.
    Of {
        state: Which,
        least_us: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Which {
    Name(String),
    Index(u64),
}

impl Alternative {
    fn parse(text: &str) -> Result<Self, String> {
        let named = |name: &str| Which::Name(name.into());
        let index =
            |digits: &str| number("a state's id", digits.as_bytes(), u64::MAX).map(Which::Index);
        let (state, least_us) = match text.split_once(':') {
            Some(("cstate.name", name)) => (named(name), 0),
            Some(("cstate.name_no_zero", name)) => (named(name), 1),
            Some(("cstate.id", id)) => (index(id)?, 0),
            Some(("cstate.id_no_zero", id)) => (index(id)?, 1),
            Some(_) => {
                return Err(format!(
                    "expected cstate.name:, cstate.id: or their _no_zero forms, not {text:?}"
                ))
            }
            None if text == "none" || text == "None" => return Ok(Self::Unlimited),
            None if text.starts_with(char::is_alphabetic) => (named(text), 0),
            None => {
                let digits = text.strip_prefix('+').unwrap_or(text);
                let us = number(
                    "a latency in microseconds",
                    digits.as_bytes(),
                    u32::MAX.into(),
                )?;
                return Ok(Self::Microseconds(us as u32));
            }
        };
        Ok(Self::Of { state, least_us })
    }
}

impl Which {
    fn latency_us(&self, table: &Table) -> Option<u32> {
        let state = match self {
            Self::Name(name) => table
                .states
                .iter()
                .find(|state| state.name.eq_ignore_ascii_case(name)),
            Self::Index(index) => table.states.get(usize::try_from(*index).ok()?),
        };
        Some(
            state?
                .exit_latency_ns
                .div_ceil(1000)
                .try_into()
                .unwrap_or(u32::MAX),
        )
    }
}

impl LatencyLimit {
    /// The limit in microseconds on a machine with `table`, or `None` for no limit.
    pub fn resolve(&self, table: &Table) -> Result<Option<u32>, String> {
        self.among(slice::from_ref(table))
    }

    /// The same for a machine with several kinds of core. The first that has the state counts.
    pub fn resolve_in(&self, tables: &Tables) -> Result<Option<u32>, String> {
        self.among(tables.iter().as_slice())
    }

    fn among(&self, tables: &[Table]) -> Result<Option<u32>, String> {
        let applies = |alternative: &Alternative| match alternative {
            Alternative::Microseconds(us) => Some(Some(*us)),
            Alternative::Unlimited => Some(None),
            Alternative::Of { state, least_us } => {
                let latency_us = tables.iter().find_map(|table| state.latency_us(table));
                latency_us.filter(|us| us >= least_us).map(Some)
            }
        };
        self.alternatives.iter().find_map(applies).ok_or_else(|| {
            let mut names = Vec::new();
            for state in tables.iter().flat_map(|table| &table.states) {
                if !names.contains(&&*state.name) {
                    names.push(&*state.name);
                }
            }
            format!(
                "no state fits the latency limit {:?}: the states are {}",
                self.text,
                names.join(", ")
            )
        })
    }
}

impl From<u32> for LatencyLimit {
    fn from(us: u32) -> Self {
        Self {
            text: us.to_string(),
            alternatives: vec![Alternative::Microseconds(us)],
        }
    }
}

impl FromStr for LatencyLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alternatives = text.split('|').map(str::trim).map(Alternative::parse);
        Ok(Self {
            text: text.into(),
            alternatives: alternatives.collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for LatencyLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
