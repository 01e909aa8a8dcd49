// SPDX-License-Identifier: GPL-2.0

//! The governors that there are to choose from, and the one in use.

use anyhow::{ensure, Result};
use rmenu_machine::{kernel, sysfs};
use rmenu_replay::builtin::Kind;
use rmenu_trace::format::{Header, Tables};

use crate::commands::scenario;

/// What to assume where this machine cannot be the trace's.
const USUAL: [&str; 2] = ["menu", "teo"];

#[derive(Clone)]
pub struct Governor {
    /// What the kernel calls it.
    pub name: String,
    /// What replays it.
    pub kind: Kind,
    /// Whether the machine has it, and the replay knows it.
    pub is_usable: bool,
}

pub struct Offer {
    /// The one in use comes first. rmenu is always among them.
    pub governors: Vec<Governor>,
    pub warnings: Vec<String>,
}

/// Those of this machine, if it has idle states.
pub fn own_tables() -> Option<Tables> {
    let cpus = sysfs::online_cpus().ok()?;
    Tables::of_cpus(
        cpus.iter()
            .filter_map(|cpu| Some((cpu, sysfs::table(cpu).ok()?))),
    )
}

impl Offer {
    /// What the trace does not say is taken from this machine.
    pub fn find(header: &Header) -> Result<Self> {
        let mut warnings = Vec::new();
        let (mut current, mut release) = (header.governor.clone(), header.kernel.clone());
        let mut available = Vec::from_iter(USUAL.map(String::from));
        if sysfs::driver().is_ok() {
            available = sysfs::available_governors()?;
            current = current.or(Some(sysfs::current_governor()?));
            release = release.or_else(kernel::release);
        } else {
            available.extend(current.clone());
            warnings.push(
                "This machine has no idle driver, so the trace's is taken to offer menu and teo."
                    .into(),
            );
        }
        let current = current.unwrap_or_else(|| USUAL[0].into());
        let menu = release
            .as_deref()
            .and_then(Kind::menu_of)
            .map(|menu| menu.0);
        let menu = menu.filter(|menu| menu.is_built()).unwrap_or(Kind::Menu);

        let (mut governors, rmenu) = (Vec::<Governor>::new(), Kind::Rmenu.to_string());
        for name in [&current].into_iter().chain(&available).chain([&rmenu]) {
            if governors.iter().any(|governor| governor.name == *name) {
                continue;
            }
            let known = match name.parse() {
                Ok(Kind::Menu) => Some(menu),
                Ok(Kind::Oracle) | Err(_) => None,
                Ok(kind) => Some(kind),
            };
            if known.is_none() {
                let stand_in = if *name == current {
                    ": menu stands in for it"
                } else {
                    ""
                };
                warnings.push(format!(
                    "The replay does not know the governor {name:?}{stand_in}."
                ));
            }
            let is_usable = known.is_some() && available.contains(name);
            let kind = known.or((*name == current).then_some(menu));
            governors.extend(kind.map(|kind| Governor {
                name: name.clone(),
                kind,
                is_usable,
            }));
        }

        let absent = governors
            .iter()
            .map(|governor| governor.kind)
            .filter(|kind| !kind.is_built());
        let absence = scenario::absence(&Vec::from_iter(absent));
        ensure!(absence.is_none(), absence.unwrap_or_default());
        ensure!(
            governors.iter().any(|governor| governor.is_usable),
            "the replay knows none of this machine's governors: {}",
            available.join(", ")
        );
        Ok(Self {
            governors,
            warnings,
        })
    }
}
