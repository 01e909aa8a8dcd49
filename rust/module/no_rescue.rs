// SPDX-License-Identifier: GPL-2.0

//! The rescue from a shallow state, on a kernel where only a running tick can provide it.

#![forbid(unsafe_code)]

use crate::cpuidle::Idle;

/// Whether the policy can count on [`limit_sleep_length`].
pub(crate) const AVAILABLE: bool = false;

/// Does nothing, since a governor cannot wake a CPU whose tick is stopped.
#[inline]
pub(crate) fn limit_sleep_length(_idle: &Idle<'_>, _ns: u32) {}
