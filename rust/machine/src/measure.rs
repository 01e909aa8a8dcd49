// SPDX-License-Identifier: GPL-2.0

//! Measurements of the running machine, as plain data.

pub mod benchmark;
pub mod calibration;
pub mod conditions;
pub mod energy;
mod hold;
pub mod loads;
pub mod meter;
pub mod metric;
pub mod platform;
pub mod power;
pub mod stat;
pub mod suite;
pub mod trial;
pub mod wakeup;

/// `part` as a percentage of `whole`, and 0 of nothing.
pub fn percent(part: u64, whole: u64) -> f64 {
    match whole {
        0 => 0.0,
        _ => 100.0 * part as f64 / whole as f64,
    }
}
