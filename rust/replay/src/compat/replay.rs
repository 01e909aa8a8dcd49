// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's replay. See [`crate::model`].

use std::collections::BTreeMap;

use rmenu_policy::Settings;

use super::governors::Kind;
use super::idle_loop::{Governor, IdleLoop};
use super::machine::Machine;
use super::tally::Tally;
use super::trace::Period;
use crate::model;

/// An idle loop for each CPU that has been seen.
pub struct Cpus<G>(BTreeMap<u32, Box<IdleLoop<G>>>);

impl<G> Default for Cpus<G> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<G: Governor> Cpus<G> {
    /// That of `cpu`, which gets its governor from `enable` the first time.
    pub fn get(&mut self, cpu: u32, enable: impl FnOnce() -> G) -> &mut IdleLoop<G> {
        (self.0.entry(cpu)).or_insert_with(|| Box::new(IdleLoop::new(enable())))
    }
}

/// Takes a trace a piece at a time, and keeps none of it.
pub struct Replay<'a>(model::Replay<'a>, Tally);

impl<'a> Replay<'a> {
    /// `None` if this build does not have that governor. Only rmenu has `settings`.
    pub fn new(kind: Kind, machine: &'a Machine, settings: Settings) -> Option<Self> {
        let replay = kind.upgrade().replay(&machine.inner, settings)?;
        Some(Self(replay, Tally::default()))
    }

    /// Plays the next periods, and returns the sums so far.
    pub fn play(&mut self, periods: &[Period]) -> &Tally {
        for period in periods {
            self.0.play(&[period.upgrade()]);
        }
        self.1 = Tally::downgrade(self.0.totals());
        &self.1
    }

    /// The sums so far.
    pub fn tally(&self) -> &Tally {
        &self.1
    }
}
