// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's governors. See [`crate::builtin`].

use std::fmt;
use std::str::FromStr;

use rmenu_policy::{Decision, Policy, Settings, Wakeup};
use serde::Serialize;

use super::idle_loop::{Choice, Governor, Idle};
use super::machine::Machine;
use super::table::State;
use crate::{builtin, model};

/// A governor, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The policy that the module ships.
    Rmenu,
    /// The kernel's `menu.c`.
    Menu,
    /// The kernel's `teo.c`.
    Teo,
    /// The one that knows the future.
    Oracle,
}

impl Kind {
    /// Every one, whether or not this build has it.
    pub const ALL: [Self; 4] = [Self::Rmenu, Self::Menu, Self::Teo, Self::Oracle];

    /// Whether it is one of the kernel's own.
    pub fn is_baseline(self) -> bool {
        matches!(self, Self::Menu | Self::Teo)
    }

    /// The kernel's own are missing from a build that had no kernel source.
    pub fn is_built(self) -> bool {
        self.upgrade().is_built()
    }

    pub(super) fn upgrade(self) -> builtin::Kind {
        match self {
            Self::Rmenu => builtin::Kind::Rmenu,
            Self::Menu => builtin::Kind::Menu,
            Self::Teo => builtin::Kind::Teo,
            Self::Oracle => builtin::Kind::Oracle,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.upgrade().fmt(f)
    }
}

impl FromStr for Kind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.into_iter().find(|kind| kind.to_string() == name);
        known.ok_or("the replay knows rmenu, menu, teo and oracle")
    }
}

/// One CPU's instance of rmenu.
pub struct Rmenu(builtin::Rmenu);

impl Rmenu {
    /// rmenu, just enabled.
    pub fn new(machine: &Machine, settings: &Settings) -> Self {
        Self(builtin::Rmenu::new(&machine.inner, settings))
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        self.0.policy()
    }

    /// [`Governor::select`], with all that the policy says.
    pub fn decide(&mut self, idle: &mut Idle) -> Decision {
        self.0.decide(idle)
    }
}

impl From<&State> for rmenu_policy::State {
    fn from(state: &State) -> Self {
        Self::from(&state.upgrade())
    }
}

impl From<&Decision> for Choice {
    fn from(decision: &Decision) -> Self {
        Self::downgrade(&decision.into())
    }
}

/// One CPU's instance of menu or teo.
#[cfg(baselines)]
pub struct Baseline(builtin::Baseline);

#[cfg(baselines)]
impl Baseline {
    /// menu, just enabled.
    pub fn menu(machine: &Machine) -> Self {
        Self(builtin::Baseline::menu(&machine.inner))
    }

    /// teo, just enabled.
    pub fn teo(machine: &Machine) -> Self {
        Self(builtin::Baseline::teo(&machine.inner))
    }
}

impl Governor for Rmenu {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        Choice::from(&self.decide(idle))
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        model::Governor::reflect(&mut self.0, wakeup, got_tick);
    }
}

#[cfg(baselines)]
impl Governor for Baseline {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        let mut new = idle.upgrade();
        let choice = model::Governor::select(&mut self.0, &mut new);
        idle.queries = new.queries;
        Choice::downgrade(&choice)
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        model::Governor::reflect(&mut self.0, wakeup, got_tick);
    }
}
