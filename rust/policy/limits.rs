// SPDX-License-Identifier: GPL-2.0

//! What can hold a CPU above its plan for a while: two tunables, and the driver's rejections.

use super::host::{Reason, MAX_STATES};
use super::states::{StateSet, States};
use super::tunables::{Settings, Tunable};

/// How long `io_boost` outlasts the latest early wake-up: a slow flash write.
const BOOST_HOLD_NS: u64 = 3_000_000;

/// One or two rejections in a row are common where a state needs other CPUs to be idle too.
const TOLERATED_REJECTIONS: u8 = 2;

/// After more, the state is left alone for about a millisecond. Each further one doubles that, up
/// to about a second.
const FIRST_BACKOFF_NS: u64 = 1 << 20;
const MOST_DOUBLINGS: u8 = 10;

pub(super) struct Limits {
    multiplier: u32,
    /// For `latency_multiplier`. Each period makes up a quarter of it.
    mean_idle_ns: u64,

    io_boost: bool,
    /// By how many states it holds the CPU up, and when the latest early wake-up was.
    boost_steps: u8,
    early_ns: Option<u64>,

    /// How many entries the driver has rejected since it last took one to `rejected_state`.
    rejections: u8,
    rejected_state: usize,
    /// The states that are left alone, and until when.
    avoided: StateSet,
    retry_ns: u64,
}

impl Limits {
    pub(super) const OFF: Self = Self {
        multiplier: 0,
        mean_idle_ns: 0,
        io_boost: false,
        boost_steps: 0,
        early_ns: None,
        rejections: 0,
        rejected_state: 0,
        avoided: 0,
        retry_ns: 0,
    };

    pub(super) fn configure(&mut self, settings: &Settings) {
        self.multiplier = settings.value(Tunable::LatencyMultiplier);
        self.io_boost = settings.value(Tunable::IoBoost) != 0;
    }

    /// Whether any is in force. The other methods are not needed until then.
    #[inline]
    pub(super) fn any(&self) -> bool {
        self.multiplier | u32::from(self.io_boost) | u32::from(self.rejections) != 0
    }

    fn mean_with(&self, idle_ns: u64) -> u64 {
        (self.mean_idle_ns - self.mean_idle_ns / 4).saturating_add(idle_ns / 4)
    }

    fn boost_steps(&self, now_ns: u64) -> u8 {
        let is_recent = |early_ns| now_ns.wrapping_sub(early_ns) < BOOST_HOLD_NS;
        match self.io_boost && self.early_ns.is_some_and(is_recent) {
            true => self.boost_steps,
            false => 0,
        }
    }

    fn backoff_ns(&self) -> u64 {
        let doublings = self.rejections.saturating_sub(TOLERATED_REJECTIONS + 1);
        FIRST_BACKOFF_NS << doublings.min(MOST_DOUBLINGS)
    }

    /// Notes a period that has ended in `state`.
    #[cold]
    pub(super) fn period_ended(&mut self, state: usize, idle_ns: u64) {
        self.mean_idle_ns = self.mean_with(idle_ns);
        if state >= self.rejected_state {
            self.rejections = 0;
        }
        // Beside periods as long as this, one more try costs next to nothing.
        if idle_ns > self.backoff_ns() || self.rejections == 0 {
            self.avoided = 0;
        }
    }

    /// Notes a wake-up before the timer. Returns whether it took `io_boost` a step further.
    #[cold]
    pub(super) fn woke_early(&mut self, now_ns: u64, states: &States) -> bool {
        let held = self.boost_steps(now_ns);
        let is_close = |early_ns| now_ns.wrapping_sub(early_ns) / 2 <= states.tick_ns;
        let is_repeated = self.io_boost && self.early_ns.replace(now_ns).is_some_and(is_close);
        let most = states.all().len().saturating_sub(1) as u8;
        self.boost_steps = held.saturating_add(is_repeated.into()).min(most);
        self.boost_steps > held
    }

    /// Notes that the driver would not enter `state`.
    #[cold]
    pub(super) fn rejected(&mut self, state: usize, now_ns: u64) {
        self.rejected_state = match self.rejections {
            0 => state,
            _ => state.max(self.rejected_state),
        };
        self.rejections = self.rejections.saturating_add(1);
        if self.rejections > TOLERATED_REJECTIONS {
            self.avoided |= 1 << (state % MAX_STATES);
            self.retry_ns = now_ns.saturating_add(self.backoff_ns());
        }
    }

    /// If a limit rules out `state` for a period that has lasted `elapsed_ns`, gives the state to
    /// enter in its place, the reason, and when the CPU should look again.
    #[cold]
    pub(super) fn overrule(
        &mut self,
        state: usize,
        states: &States,
        now_ns: u64,
        elapsed_ns: u64,
    ) -> Option<(usize, Reason, u64)> {
        if now_ns >= self.retry_ns {
            self.avoided = 0;
        }
        // The period in progress counts too, so that a long one goes deep in the end.
        let mean_ns = self.mean_idle_ns.max(self.mean_with(elapsed_ns));
        let multiplied = states.deepest(state, |costs| {
            u64::from(costs.exit_latency_ns) * u64::from(self.multiplier) <= mean_ns
        });
        let one_up = |state: usize, _| states.deepest(state.saturating_sub(1), |_| true);
        let boosted = (0..self.boost_steps(now_ns)).fold(state, one_up);
        let accepted = match states.allowed & !self.avoided {
            0 => state,
            others => states.deepest_of(others, state, |_| true),
        };

        let review_ns = states.tick_ns.max(elapsed_ns);
        let rulings = [
            (multiplied, Reason::LatencyMultiplier, review_ns),
            (boosted, Reason::IoBoost, review_ns),
            (
                accepted,
                Reason::Rejected,
                self.retry_ns.saturating_sub(now_ns),
            ),
        ];
        let strictest = rulings.into_iter().min_by_key(|ruling| ruling.0);
        strictest.filter(|ruling| ruling.0 < state)
    }
}
