// SPDX-License-Identifier: GPL-2.0

//! The governors that come with the replay.

#[cfg(baselines)]
mod bindings;
mod rmenu;
mod traced;

use std::fmt;
use std::str::FromStr;

use rmenu_policy::Settings;
use serde::Serialize;

use crate::model::{Governor, Machine, Replay};

#[cfg(baselines)]
pub use bindings::Baseline;
pub use rmenu::{Host, Rmenu};
pub use traced::{Step, Traced};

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
    /// The `menu.c` of Linux 6.1, which leaves polling whenever the timer is far.
    #[serde(rename = "menu-6.1")]
    Menu6_1,
    /// The kernel's `ladder.c`.
    Ladder,
    /// The kernel's `haltpoll.c`, with the defaults of its parameters.
    Haltpoll,
    /// The one that knows the future.
    Oracle,
}

impl Kind {
    /// Every one, whether or not this build has it.
    pub const ALL: &[Self] = &[
        Self::Rmenu,
        Self::Menu,
        Self::Teo,
        Self::Menu6_1,
        Self::Ladder,
        Self::Haltpoll,
        Self::Oracle,
    ];

    /// Whether it is one of the kernel's own.
    pub fn is_baseline(self) -> bool {
        !matches!(self, Self::Rmenu | Self::Oracle)
    }

    /// The kernel's own are missing from a build that had no kernel source.
    pub fn is_built(self) -> bool {
        let has_source = cfg!(baselines) && (cfg!(old_baselines) || self != Self::Menu6_1);
        has_source || !self.is_baseline()
    }

    /// One CPU's instance. `None` for the oracle, and for one that this build does not have.
    pub fn governor(
        self,
        machine: &Machine,
        settings: &Settings,
    ) -> Option<Box<dyn Governor + Send>> {
        match self {
            Self::Rmenu => Some(Box::new(Rmenu::new(machine, settings))),
            #[cfg(baselines)]
            Self::Menu => Some(Box::new(Baseline::menu(machine))),
            #[cfg(baselines)]
            Self::Teo => Some(Box::new(Baseline::teo(machine))),
            #[cfg(all(baselines, old_baselines))]
            Self::Menu6_1 => Some(Box::new(Baseline::menu_6_1(machine))),
            #[cfg(baselines)]
            Self::Ladder => Some(Box::new(Baseline::ladder(machine))),
            #[cfg(baselines)]
            Self::Haltpoll => Some(Box::new(Baseline::haltpoll(machine))),
            _ => None,
        }
    }

    /// `None` if this build does not have the governor. Only rmenu has `settings`.
    pub fn replay(self, machine: &Machine, settings: Settings) -> Option<Replay<'_>> {
        let enable =
            move |machine: &Machine| self.governor(machine, &settings).expect("it is built");
        self.is_built().then(|| match self {
            Self::Oracle => Replay::oracle(machine),
            _ => Replay::new(machine, enable),
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rmenu => "rmenu",
            Self::Menu => "menu",
            Self::Teo => "teo",
            Self::Menu6_1 => "menu-6.1",
            Self::Ladder => "ladder",
            Self::Haltpoll => "haltpoll",
            Self::Oracle => "oracle",
        })
    }
}

impl FromStr for Kind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL
            .iter()
            .copied()
            .find(|kind| kind.to_string() == name);
        known.ok_or("the replay knows rmenu, menu, teo, menu-6.1, ladder, haltpoll and oracle")
    }
}
