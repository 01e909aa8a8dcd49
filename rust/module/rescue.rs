// SPDX-License-Identifier: GPL-2.0

//! The rescue from a shallow state, on a kernel that can limit the sleep length.

#![forbid(unsafe_code)]

use crate::cpuidle::Idle;

/// Whether the policy can count on [`limit_sleep_length`].
pub(crate) const AVAILABLE: bool = true;

/// Has one tick come within `ns`, although the tick is stopped.
#[inline]
pub(crate) fn limit_sleep_length(idle: &Idle<'_>, ns: u32) {
    idle.limit_sleep_length(ns);
}
