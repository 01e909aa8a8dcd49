// SPDX-License-Identifier: GPL-2.0

//! Idle traces, and a model of the idle loop that replays them.

mod columns;
pub mod input;
pub mod table;
pub mod trace;
