// SPDX-License-Identifier: GPL-2.0

//! Comparison, advice and statistics.
//!
//! Plain data goes in and comes out. It prints nothing, and reads no sysfs.

pub mod calibration;
pub mod power;
pub mod spread;
pub mod statistics;
