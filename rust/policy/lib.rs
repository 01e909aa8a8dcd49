// SPDX-License-Identifier: GPL-2.0

//! The decisions of the rmenu cpuidle governor, as a crate for the host tools.
//!
//! The kernel module includes the same `mod.rs` by path. See [`Policy`].

#![no_std]

#[path = "mod.rs"]
mod policy;

pub use policy::*;
