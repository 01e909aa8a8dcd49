// SPDX-License-Identifier: GPL-2.0

//! A bound on a sleep during which the tick is stopped.

use super::Idle;
use kernel::bindings;

impl Idle<'_> {
    /// Has one tick come within `ns`, although the tick is stopped or is about to be.
    ///
    /// It does nothing unless it follows the last [`Idle::sleep_length`] of the same `select`, and
    /// it holds for this choice alone. A tick that keeps running, even one that the kernel holds
    /// against the governor's choice, is left as it is.
    #[inline]
    pub fn limit_sleep_length(&self, ns: u32) {
        // SAFETY: It changes per-CPU data, and by the invariant this is `select`, with interrupts
        // off. Any value is valid.
        unsafe { bindings::tick_nohz_limit_sleep_length(ns) }
    }
}
