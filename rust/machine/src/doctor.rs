// SPDX-License-Identifier: GPL-2.0

//! Whether this kernel can load rmenu, and if not, what is to be done.

mod checks;

use serde::Serialize;

use crate::measure::conditions::{Conditions, SharedState};
use crate::sysfs;
use checks::Machine;
pub use checks::{Finding, Status};

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
pub struct Diagnosis {
    /// `None` if nothing failed, but something could not be checked.
    pub can_load: Option<bool>,
    pub loaded: bool,
    pub built_in: bool,
    pub checks: Vec<Check>,
    pub states: Vec<SharedState>,
    #[serde(flatten)]
    pub conditions: Conditions,
}

pub fn diagnose() -> Diagnosis {
    let machine = Machine::read();
    let findings = machine.examine();
    let any = |status| findings.iter().any(|(_, finding)| finding.status == status);
    let failed = any(Status::Fail);
    // The checks say why there are no states, if there are none.
    let conditions = sysfs::online_cpus().and_then(|cpus| Conditions::read(&cpus));
    let conditions = conditions.unwrap_or_default();
    Diagnosis {
        states: conditions.states.clone(),
        conditions,
        can_load: (failed || !any(Status::Unknown)).then_some(!failed),
        loaded: machine.is_loaded(),
        built_in: machine.is_built_in(),
        checks: findings
            .map(|(name, finding)| Check { name, finding })
            .into(),
    }
}
