// SPDX-License-Identifier: GPL-2.0

//! Comparison, advice and statistics.
//!
//! Plain data goes in and comes out. It prints nothing, and reads no sysfs.

pub mod advice;
pub mod calibration;
mod chains;
pub mod compare;
pub mod conditions;
pub mod explain;
mod fidelity;
pub mod power;
mod recording;
mod runs;
pub mod scenario;
pub mod spread;
pub mod statistics;
