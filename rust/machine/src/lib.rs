// SPDX-License-Identifier: GPL-2.0

//! The running kernel: its files, and the changes that we make to them and put back.

pub mod applied;
pub mod attribute;
pub mod changes;
pub mod debugfs;
pub mod doctor;
pub mod expected;
mod family;
pub mod interrupt;
pub mod journal;
pub mod kernel;
pub mod measure;
pub mod presence;
pub mod progress;
pub mod qos;
pub mod recorder;
pub mod selection;
pub mod sensors;
mod spinners;
mod switch;
pub mod sysfs;
pub mod sysroot;
pub mod tracefs;
pub mod tunables;
pub mod watch;
