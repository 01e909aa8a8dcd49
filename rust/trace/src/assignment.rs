// SPDX-License-Identifier: GPL-2.0

//! `NAME=VALUE` on the command line, checked against the policy's own list of tunables.

use std::str::FromStr;

use anyhow::{anyhow, Context, Error, Result};
pub use rmenu_policy::Tunable;
use rmenu_policy::MAX_STATES;

use super::number;

/// A value for a tunable, within its range.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    pub tunable: Tunable,
    pub value: u32,
}

/// The state whose latency or residency `tunable` replaces, if it is such a one.
pub fn overridden_state(tunable: Tunable) -> Option<usize> {
    match tunable {
        Tunable::LatencyUs(state) | Tunable::ResidencyUs(state) => Some(state.into()),
        _ => None,
    }
}

impl FromStr for Assignment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
        let tunable = Tunable::all().find(|tunable| tunable.to_string() == name);
        let tunable = tunable.ok_or_else(|| {
            let general = Tunable::all().filter(|&tunable| overridden_state(tunable).is_none());
            anyhow!(
                "rmenu has no tunable {name:?}: it has {}, and stateN_latency_us and \
                 stateN_residency_us for N from 0 to {}",
                Vec::from_iter(general.map(|tunable| tunable.to_string())).join(", "),
                MAX_STATES - 1
            )
        })?;
        let max = tunable.max();
        let value = number::parse(value, ..=max)
            .with_context(|| format!("{name} must be a whole number from 0 to {max}"))?;
        Ok(Self { tunable, value })
    }
}
