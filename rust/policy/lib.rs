// SPDX-License-Identifier: GPL-2.0

//! The policy.

mod host;
pub use host::*;
