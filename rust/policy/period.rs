// SPDX-License-Identifier: GPL-2.0

//! One idle period, from its first `select` to the real wake-up.
//!
//! A tick or a poll time-out ends a state but not the period: it only says "longer than this".

use super::bins::{clamp_ns, SLOTS};
use super::constants::{EXIT_LATENCY_DECAY, POLLS_PER_TICK, TIMER_SLACK_NS};
use super::costs::Costs;
use super::states::States;
use super::{Cause, Forecast, SleepLength, Wakeup};

/// The sleep length of a `select` that did not ask for it.
pub(super) const UNASKED: SleepLength = SleepLength {
    timer_ns: u64::MAX,
    next_event_ns: u64::MAX,
};

/// How far a period has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// There is none.
    Blank,
    /// A state was chosen, and its `reflect` has not come.
    Selected,
    /// That `reflect` has come.
    Woken,
}

pub(super) struct Period {
    pub(super) phase: Phase,
    /// The forecast of its first `select`. No timer cuts it, since that may be a held tick.
    pub(super) forecast: Forecast,
    /// The clock at the latest `select` that read it.
    pub(super) selected_ns: u64,
    /// How long it had lasted at the latest `select`, and what that was told.
    pub(super) elapsed_ns: u64,
    pub(super) sleep: SleepLength,
    /// What [`Period::age`] took off that timer.
    aged_ns: u64,
    pub(super) wakeup: Wakeup,

    // What periods have shown of the platform.
    pub(super) poll_limit_ns: u64,
    /// A table gives the worst exit latency, and the usual one can be a tenth of that.
    exit_latency_ns: [u32; SLOTS],
}

impl Period {
    pub(super) const NONE: Self = Self {
        phase: Phase::Blank,
        forecast: Forecast::NONE,
        selected_ns: 0,
        elapsed_ns: 0,
        sleep: UNASKED,
        aged_ns: 0,
        wakeup: Wakeup {
            state: 0,
            residency_ns: 0,
            cause: Cause::Event,
            task_woke: false,
        },
        poll_limit_ns: 0,
        exit_latency_ns: [0; SLOTS],
    };

    pub(super) fn new(states: &States) -> Self {
        Self {
            poll_limit_ns: states.tick_ns / POLLS_PER_TICK,
            exit_latency_ns: core::array::from_fn(|state| {
                clamp_ns(states.get(state).exit_latency_ns)
            }),
            ..Self::NONE
        }
    }

    /// Notes the time of a `select`. Returns how long it is since the latest wake-up.
    #[inline]
    pub(super) fn select(&mut self, now_ns: u64) -> u64 {
        let busy_ns = now_ns.wrapping_sub(self.woke_ns());
        self.selected_ns = now_ns;
        busy_ns
    }

    /// Notes a `reflect`, if a `select` is waiting for one.
    #[inline]
    pub(super) fn reflect(&mut self, wakeup: &Wakeup) {
        if self.phase == Phase::Selected {
            (self.phase, self.wakeup) = (Phase::Woken, *wakeup);
        }
    }

    /// Whether the latest wake-up left the CPU with nothing to do but sleep on.
    #[inline]
    pub(super) fn goes_on(&self) -> bool {
        self.wakeup.cause != Cause::Event && !self.wakeup.task_woke
    }

    /// Takes it up again. Returns whether the kernel is holding the tick: it then gives the next
    /// tick as the sleep length, and the CPU sleeps on past that "timer".
    pub(super) fn resume(&mut self) -> bool {
        if self.elapsed_ns == 0 || self.wakeup.cause != Cause::PollTimeout {
            self.aged_ns = 0;
        }
        self.elapsed_ns = self.elapsed_ns.saturating_add(self.wakeup.residency_ns);
        if self.wakeup.cause == Cause::PollTimeout {
            self.poll_limit_ns = self.wakeup.residency_ns;
        }
        let asked = self.sleep != UNASKED;
        self.wakeup.cause == Cause::Tick && asked && self.sleep.timer_ns <= self.sleep.next_event_ns
    }

    /// Corrects the sleep length after a poll time-out, given the one `before` it. The kernel
    /// counts from the idle entry or the last interrupt, and so leaves out the time polled.
    pub(super) fn age(&mut self, before: SleepLength, gap_ns: u64) {
        let since_ns = self.wakeup.residency_ns.saturating_add(gap_ns);
        let aged = |before_ns: u64, told_ns: u64| match before_ns.checked_sub(since_ns) {
            _ if before == UNASKED => told_ns.saturating_sub(since_ns),
            Some(left_ns) => left_ns.min(told_ns),
            None => told_ns,
        };
        // An interrupt during the poll may have put the timer off. To count on the old one could
        // then leave the CPU in a shallow state with nothing to wake it.
        let told_ns = self.sleep.timer_ns;
        let is_put_off =
            told_ns > before.timer_ns && told_ns != before.timer_ns.wrapping_add(self.aged_ns);
        if !is_put_off {
            self.sleep = SleepLength {
                timer_ns: aged(before.timer_ns, told_ns),
                next_event_ns: aged(before.next_event_ns, self.sleep.next_event_ns),
            };
        }
        self.aged_ns = told_ns.wrapping_sub(self.sleep.timer_ns);
    }

    /// Ends it at its latest `select`, which a waking task has aborted.
    pub(super) fn abort(&mut self) {
        (self.wakeup, self.sleep) = (Self::NONE.wakeup, UNASKED);
    }

    pub(super) fn woke_ns(&self) -> u64 {
        self.selected_ns.wrapping_add(self.wakeup.residency_ns)
    }

    /// Its length without the last exit, once it has ended, and whether its timer ended it.
    #[inline]
    pub(super) fn measure(&mut self, costs: &Costs) -> (u32, bool) {
        let (residency_ns, timer_ns) = (self.wakeup.residency_ns, self.sleep.timer_ns);
        let latency_ns = &mut self.exit_latency_ns[self.wakeup.state % SLOTS];
        let mut stay_ns =
            (residency_ns.checked_sub((*latency_ns).into())).unwrap_or(residency_ns / 2);
        let mut by_timer = false;
        // How late the CPU was for its timer is the one measure of its real exit latency.
        if let Some(late_ns) = residency_ns.checked_sub(timer_ns) {
            let late_ns = clamp_ns(late_ns).min(costs.of(self.wakeup.state).exit_latency_ns);
            let sooner_ns = latency_ns.saturating_sub(late_ns);
            if sooner_ns <= *latency_ns / 4 {
                (stay_ns, by_timer) = (timer_ns, true);
            }
            *latency_ns = late_ns.max(latency_ns.wrapping_sub(sooner_ns / EXIT_LATENCY_DECAY));
        }
        (clamp_ns(self.elapsed_ns.wrapping_add(stay_ns)), by_timer)
    }

    /// When, from its start, a timer would have ended it.
    #[inline]
    pub(super) fn timer_ns(&self) -> u64 {
        self.elapsed_ns.saturating_add(self.sleep.timer_ns)
    }

    /// Whether something other than a timer or the tick has ended it.
    pub(super) fn ended_early(&self) -> bool {
        let woke_ns = self.wakeup.residency_ns.saturating_add(TIMER_SLACK_NS);
        self.wakeup.cause == Cause::Event && woke_ns < self.sleep.timer_ns
    }
}
