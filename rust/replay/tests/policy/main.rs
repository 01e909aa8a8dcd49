// SPDX-License-Identifier: GPL-2.0

//! Tests of the policy and of the model, which need each other.

mod bound;
mod budget;
mod cases;
mod controls;
mod counters;
mod model;
mod own_cases;
mod reasons;
mod rig;
mod rules;

/// The statistics are the module's, but need nothing of the kernel.
#[path = "../../../module"]
mod module {
    pub mod counters;
    pub mod tables;
}

use rmenu_policy as policy;
