// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's state tables. See [`crate::format`].

use serde::Serialize;

use super::convert;
use crate::format;
use crate::input::{Error, Lines};

pub use crate::format::{PollTimeout, MAX_STATES, MAX_STATE_US};

/// One idle state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

convert!(State, format::State = format::State::new("", 0, 0, false); name, exit_latency_ns, target_residency_ns, polling);

/// A platform's idle states, from shallow to deep.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    /// What reports call it.
    pub name: String,
    /// At most [`MAX_STATES`], in the order of their residencies. Only the first may poll.
    pub states: Vec<State>,
    /// When its polling state gives up.
    pub poll_timeout: PollTimeout,
}

impl Table {
    pub(super) fn upgrade(&self) -> format::Table {
        let mut new = format::Table::named(&self.name);
        new.states = self.states.iter().map(State::upgrade).collect();
        new.poll_timeout = self.poll_timeout;
        new
    }

    pub(super) fn downgrade(new: &format::Table) -> Self {
        Self {
            name: new.name.clone(),
            states: new.states.iter().map(State::downgrade).collect(),
            poll_timeout: new.poll_timeout,
        }
    }

    /// The names of the built-in tables.
    pub fn names() -> impl Iterator<Item = &'static str> {
        format::Table::names()
    }

    /// A built-in table by its name, or else the table in a file or in a trace's header.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        Ok(Self::downgrade(&format::Table::load(name_or_path)?))
    }

    /// Reads a table file.
    pub fn read(lines: Lines) -> Result<Self, Error> {
        Ok(Self::downgrade(&format::Table::read(lines)?))
    }

    /// Adds the next deeper state, or says why it cannot be that.
    pub fn push(&mut self, state: State) -> Result<(), String> {
        self.upgrade().push(state.upgrade())?;
        self.states.push(state);
        Ok(())
    }

    /// How long polling lasts, given a bit mask of the disabled states.
    pub fn poll_limit_ns(&self, tick_ns: u64, disabled: u16) -> u64 {
        self.upgrade().poll_limit_ns(tick_ns, disabled)
    }
}
