// SPDX-License-Identifier: GPL-2.0

//! The governors that a trace can be replayed under.

#[cfg(baselines)]
mod bindings;
#[cfg(baselines)]
pub use bindings::Baseline;
mod rmenu;
pub use rmenu::Rmenu;
