// SPDX-License-Identifier: GPL-2.0

//! A [`model`] of the idle loop, and the [`builtin`] governors that it can run.

#![warn(missing_docs)]

pub mod builtin;
pub mod model;
