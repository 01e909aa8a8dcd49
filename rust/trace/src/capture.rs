// SPDX-License-Identifier: GPL-2.0

//! From the kernel's trace events to a trace of whole idle periods.
//!
//! ```text
//! record: tracefs ─► recording ─► page, layout, binary ─┐
//!                                                       ├─► event ─► joiner ─► rows
//! import: a file ───────────────────────────────────────┘            (timers, chain)
//! ```

pub mod binary;
mod chain;
pub mod event;
pub mod import;
pub mod joiner;
mod layout;
mod merge;
mod page;
pub mod recording;
pub mod rows;
mod spool;
pub mod text;
mod tick;
pub mod timers;

#[cfg(test)]
mod tests;
