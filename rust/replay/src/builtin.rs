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

use crate::model::{Machine, Replay};

#[cfg(baselines)]
pub use bindings::Baseline;
pub use rmenu::Rmenu;
pub use traced::{Step, Traced};

/// A governor, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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
    pub const ALL: &[Self] = &[Self::Rmenu, Self::Menu, Self::Teo, Self::Oracle];

    /// Whether it is one of the kernel's own.
    pub fn is_baseline(self) -> bool {
        matches!(self, Self::Menu | Self::Teo)
    }

    /// The kernel's own are missing from a build that had no kernel source.
    pub fn is_built(self) -> bool {
        cfg!(baselines) || !self.is_baseline()
    }

    /// `None` if this build does not have the governor. Only rmenu has `settings`.
    pub fn replay(self, machine: &Machine, settings: Settings) -> Option<Replay<'_>> {
        Some(match self {
            Self::Rmenu => Replay::new(machine, move |machine| Rmenu::new(machine, &settings)),
            #[cfg(baselines)]
            Self::Menu => Replay::new(machine, Baseline::menu),
            #[cfg(baselines)]
            Self::Teo => Replay::new(machine, Baseline::teo),
            #[cfg(not(baselines))]
            Self::Menu | Self::Teo => return None,
            Self::Oracle => Replay::oracle(machine),
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rmenu => "rmenu",
            Self::Menu => "menu",
            Self::Teo => "teo",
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
        known.ok_or("the replay knows rmenu, menu, teo and oracle")
    }
}
