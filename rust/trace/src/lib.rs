// SPDX-License-Identifier: GPL-2.0

//! Traces and state tables, and every file or paste that becomes one.
//!
//! It knows no machine: all that it reads is a file or a stream that the caller names.

pub mod assignment;
pub mod capture;
pub mod cpulist;
pub mod format;
pub mod input;
pub mod number;
pub mod open;
pub mod setting;
