// SPDX-License-Identifier: GPL-2.0

//! `NAME=VALUE` on the command line, checked against the policy's own list of tunables.

use std::str::FromStr;

use anyhow::{anyhow, Context, Error, Result};
use rmenu_policy::{Param, MAX_STATES};

use super::number;

/// A value for a tunable, within its range.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    pub tunable: Param,
    pub value: u32,
}

impl FromStr for Assignment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
        let tunable = Param::all().find(|tunable| tunable.to_string() == name);
        let tunable = tunable.ok_or_else(|| {
            anyhow!(
                "rmenu has no tunable {name:?}: it has polling_bias, latency_weight, \
                 latency_multiplier, io_boost, and stateN_latency_us and stateN_residency_us \
                 for N from 0 to {}",
                MAX_STATES - 1
            )
        })?;
        let max = tunable.max();
        let value = number::parse(value, ..=max)
            .with_context(|| format!("{name} must be a whole number from 0 to {max}"))?;
        Ok(Self { tunable, value })
    }
}
