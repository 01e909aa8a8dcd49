// SPDX-License-Identifier: GPL-2.0

//! Idle traces, and a model of the idle loop that replays them.

mod columns;
pub mod governors;
pub mod idle_loop;
pub mod input;
pub mod machine;
pub mod replay;
pub mod table;
pub mod tally;
pub mod trace;
pub mod witness;
