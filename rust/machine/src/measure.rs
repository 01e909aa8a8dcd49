// SPDX-License-Identifier: GPL-2.0

//! Measurements of the running machine, as plain data.

pub mod benchmark;
pub mod conditions;
pub mod energy;
pub mod loads;
pub mod meter;
pub mod metric;
pub mod platform;
pub mod spread;
pub mod stat;
pub mod statistics;
pub mod suite;
pub mod wakeup;
