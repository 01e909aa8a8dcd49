// SPDX-License-Identifier: GPL-2.0

//! The short cut for a CPU that wakes often: repeat a choice that has nearly always been right.

use super::bins::{Bins, BINS};
use super::host::{Decision, Reason, SleepLength};
use super::states::States;

/// The share of right choices, in 256ths, from which a habit is followed. It survives one small
/// mistake, but not two close together.
const SURE: u8 = 216;

/// menu and teo do not ask for the sleep length below this residency either: the query would cost
/// about as much as a wrong entry.
const CHEAP_RESIDENCY_NS: u64 = 15_000;

/// The state that the recent periods have been given.
pub(super) struct Habit {
    state: usize,
    /// The share of them for which it was right, in 256ths.
    share: u8,
    /// The bin of the latest one that it was right for.
    pub(super) bin: usize,
}

impl Habit {
    pub(super) const NONE: Self = Self {
        state: 0,
        share: 0,
        bin: 0,
    };

    /// Notes a period that ended in `bin` and in `state`. It makes up an eighth of the share.
    #[inline(always)]
    pub(super) fn learn(&mut self, bin: usize, state: usize, was_right: bool) {
        if was_right && state == self.state {
            (self.share, self.bin) = (self.share.wrapping_add(!self.share / 8), bin);
        } else if was_right && self.share < 128 {
            (self.state, self.share) = (state, 128);
        } else if bin.saturating_sub(self.bin) > 3 {
            // A period over eight times as long loses more than many short cuts have saved.
            self.share /= 2;
        } else {
            self.share -= self.share / 8;
        }
    }

    /// The same state again, unless there is doubt, or a timer or a tick is in the way.
    #[inline(always)]
    pub(super) fn repeat(
        &self,
        states: &States,
        bins: &Bins,
        tick_stopped: bool,
        sleep_length: impl FnOnce() -> SleepLength,
    ) -> Option<Decision> {
        let costs = states.get(self.state);
        // Only a time-out or the tick can end a mistake, and a slow state has a budget.
        let is_safe = costs.polling || (!tick_stopped && self.state < states.first_slow);
        if self.share < SURE || !is_safe {
            return None;
        }
        let mut decision = Decision::new(self.state, Reason::Repeat);
        if costs.polling || costs.residency_ns < CHEAP_RESIDENCY_NS {
            return Some(decision);
        }
        let sleep = sleep_length();
        decision.timer_ns = Some(sleep.timer_ns);
        // Whether to stop a tick that could cut the period short is for the plan to say.
        let end_ns = bins.start_ns(self.bin.min(BINS - 2) + 1);
        let is_tick_near = sleep.next_event_ns < end_ns.min(sleep.timer_ns);
        (sleep.timer_ns >= costs.residency_ns && !is_tick_near).then_some(decision)
    }
}
