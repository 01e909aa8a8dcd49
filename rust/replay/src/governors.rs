// SPDX-License-Identifier: GPL-2.0

//! The governors that a trace can be replayed under.

#[cfg(baselines)]
mod bindings;
mod rmenu;

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

#[cfg(baselines)]
pub use bindings::Baseline;
pub use rmenu::Rmenu;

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
        cfg!(baselines) || !self.is_baseline()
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
        let known = Self::ALL.into_iter().find(|kind| kind.to_string() == name);
        known.ok_or("the replay knows rmenu, menu, teo and oracle")
    }
}
