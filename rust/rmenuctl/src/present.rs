// SPDX-License-Identifier: GPL-2.0

//! The forms that results take. Nothing here knows what was measured.

pub mod capture;
pub mod chart;
pub mod file;
pub mod output;
pub mod prometheus;
mod show;
pub mod table;

pub use show::Show;
