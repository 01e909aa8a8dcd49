// SPDX-License-Identifier: GPL-2.0

//! Where the bindings and the policy are, outside the kernel's tree.
//!
//! A module is one crate, so what it shares with other crates comes in by path.

#[path = "../cpuidle/mod.rs"]
pub(crate) mod cpuidle;
#[path = "../policy/mod.rs"]
pub mod policy;

#[cfg_attr(not(NO_RESCUE), path = "rescue.rs")]
#[cfg_attr(NO_RESCUE, path = "no_rescue.rs")]
pub(crate) mod rescue;
