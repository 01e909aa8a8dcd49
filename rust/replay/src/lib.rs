// SPDX-License-Identifier: GPL-2.0

//! Idle traces, and a model of the idle loop that replays them.
//!
//! Each module uses only those before it: [`input`], [`format`](mod@format), [`model`] and
//! [`builtin`]. The others are the interface of version 0.1, for programs written against it.

pub mod builtin;
mod compat;
pub mod format;
pub mod input;
pub mod model;

pub use compat::{governors, idle_loop, machine, replay, table, tally, trace, witness};
