// SPDX-License-Identifier: GPL-2.0

//! One idle period, from its first `select` to the real wake-up.
//!
//! A tick or a poll time-out ends a state but not the period: it only says "longer than this".

use super::{Bins, Cause, Forecast, Rule, Wakeup, EDGES};

/// A period may go on polling after one time-out, but not after two.
const POLLS_PER_PERIOD: u8 = 2;

/// A wake-up this close to the timer is the timer's.
const TIMER_SLACK_NS: u64 = 2_000;

/// How far a period has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// There is none.
    Blank,
    /// A state was chosen, and its `reflect` has not come.
    Selected,
    /// A tick or a time-out has ended the state.
    Interrupted,
    /// It is over, and yet to be learnt from.
    Ended,
}

pub(super) struct Period {
    pub(super) phase: Phase,
    start_ns: u64,
    /// The forecast and the timer of its first `select`.
    pub(super) forecast: Forecast,
    pub(super) timer_ns: Option<u64>,
    poll_timeouts: u8,
    /// How long polling lasts on this platform, once a time-out has shown it.
    poll_limit_ns: u64,
    /// The latest `select`, and the latest wake-up.
    pub(super) selected_ns: u64,
    pub(super) wakeup: Wakeup,
}

impl Period {
    pub(super) const fn new(poll_limit_ns: u64) -> Self {
        Self {
            phase: Phase::Blank,
            start_ns: 0,
            forecast: Forecast::NONE,
            timer_ns: None,
            poll_timeouts: 0,
            poll_limit_ns,
            selected_ns: 0,
            wakeup: Wakeup {
                state: 0,
                residency_ns: 0,
                cause: Cause::Event,
                task_woke: false,
            },
        }
    }

    /// How long it had lasted at the latest `select`.
    pub(super) fn elapsed_ns(&self) -> u64 {
        self.selected_ns.saturating_sub(self.start_ns)
    }

    pub(super) fn woke_ns(&self) -> u64 {
        self.selected_ns.wrapping_add(self.wakeup.residency_ns)
    }

    /// Notes a `select`. Returns how long the CPU was busy, unless it goes on with this period.
    #[inline]
    pub(super) fn select(&mut self, now_ns: u64) -> Option<u64> {
        let busy_ns = now_ns.saturating_sub(self.woke_ns());
        let resumed = self.phase == Phase::Interrupted;
        (self.phase, self.selected_ns) = (Phase::Selected, now_ns);
        if resumed {
            return None;
        }
        (self.start_ns, self.timer_ns, self.poll_timeouts) = (now_ns, None, 0);
        Some(busy_ns)
    }

    /// Notes a `reflect`, if a `select` is waiting for one.
    #[inline]
    pub(super) fn reflect(&mut self, wakeup: &Wakeup) {
        if self.phase != Phase::Selected {
            return;
        }
        (self.phase, self.wakeup) = (Phase::Ended, *wakeup);
        if wakeup.cause != Cause::Event && !wakeup.task_woke {
            self.phase = Phase::Interrupted;
            if wakeup.cause == Cause::PollTimeout {
                self.poll_limit_ns = wakeup.residency_ns;
                self.poll_timeouts = self.poll_timeouts.saturating_add(1);
            }
        }
    }

    /// How much longer it may poll.
    #[inline]
    pub(super) fn poll_budget_ns(&self) -> u64 {
        let polls_left = POLLS_PER_PERIOD.saturating_sub(self.poll_timeouts);
        self.poll_limit_ns.wrapping_mul(polls_left.into())
    }

    /// Its length, once it has ended in a state with that exit latency.
    #[inline]
    pub(super) fn idle_ns(&self, exit_latency_ns: u64) -> u64 {
        // A table gives the worst latency, which can be more than the whole residency.
        let latency_ns = if exit_latency_ns <= self.wakeup.residency_ns {
            exit_latency_ns
        } else {
            self.wakeup.residency_ns / 2
        };
        let whole_ns = self.woke_ns().saturating_sub(self.start_ns);
        let idle_ns = whole_ns.saturating_sub(latency_ns);
        // The same doubt must not make a sleep that its timer ended look shorter than that.
        match self.timer_ns {
            Some(timer_ns) if timer_ns <= whole_ns => idle_ns.max(timer_ns),
            _ => idle_ns,
        }
    }

    /// Whether something other than a timer or the tick has ended it.
    pub(super) fn ended_early(&self) -> bool {
        let whole_ns = self.woke_ns().saturating_sub(self.start_ns);
        let early = |timer_ns: u64| whole_ns.saturating_add(TIMER_SLACK_NS) < timer_ns;
        self.wakeup.cause == Cause::Event && self.timer_ns.is_none_or(early)
    }

    /// The forecast for the rest of it, and whether it has outlasted the first forecast.
    #[cold]
    pub(super) fn remainder(&self, bins: &Bins, tick_ns: u64) -> (Forecast, Rule) {
        let elapsed_ns = self.elapsed_ns();
        // A sleep that has lasted a whole tick is a long one, whatever history says.
        match (self.forecast.after(bins, elapsed_ns), elapsed_ns >= tick_ns) {
            (Some(rest), false) => (rest, Rule::Forecast),
            (Some(rest), true) => (rest.at_least(bins.find(tick_ns)), Rule::Forecast),
            (None, false) => (Forecast::exactly(bins.find(elapsed_ns)), Rule::Overdue),
            (None, true) => (Forecast::exactly(EDGES), Rule::Overdue),
        }
    }
}
