// SPDX-License-Identifier: GPL-2.0

//! What a CPU has just been doing, boiled down to a few small numbers: its contexts.

use super::constants::FAR_TIMER_NS;
use super::mode::Run;
use super::Part;

/// How many contexts [`History::contexts`] gives.
pub(super) const CONTEXTS: usize = 3;

/// The context of a timer that was not asked for.
pub(super) const TIMER_UNASKED: u32 = 0;

/// A duration on a log scale. Less than 256 ns is too little to measure.
#[inline]
fn doublings(ns: u64) -> u8 {
    (ns | 256).ilog2() as u8
}

pub(super) struct History {
    /// The last sleep.
    idle: u8,
    /// The work that has just ended, and the work before the last sleep.
    busy: [u8; 2],
}

impl History {
    pub(super) const EMPTY: Self = Self {
        idle: 0,
        busy: [0; 2],
    };

    #[inline]
    pub(super) fn worked(&mut self, busy_ns: u64) {
        self.busy = [doublings(busy_ns), self.busy[0]];
    }

    #[inline]
    pub(super) fn slept(&mut self, idle_ns: u64) {
        self.idle = doublings(idle_ns);
    }

    /// Each is a different guess at what this moment has in common with earlier ones.
    #[inline]
    pub(super) fn contexts(&self, run: &Run) -> [(Part, u32); CONTEXTS] {
        let (idle, [busy, busy_before]) = (self.idle, self.busy);
        [
            // How long the CPU worked tells which request it has sent, and so what it waits for.
            (Part::Work, busy.into()),
            (
                Part::EarlierWork,
                u16::from_le_bytes([idle, busy_before]).into(),
            ),
            (Part::Run, run.context()),
        ]
    }
}

/// A near timer is often the wake-up, and a far one is often the time-out of a known call.
#[inline]
pub(super) fn timer_context(timer_ns: u64) -> u32 {
    // Squaring gives two steps to a doubling.
    let ns = timer_ns.min(FAR_TIMER_NS);
    doublings(ns * ns).into()
}
