// SPDX-License-Identifier: GPL-2.0

//! The rules that hold a CPU in shallower states than the forecast would.

use super::period::Period;
use super::states::{StateSet, States};
use super::{Rule, MAX_STATES};

/// How long the I/O boost outlasts the latest early wake-up.
const BOOST_HOLD_NS: u64 = 3_000_000;

/// Each sleep makes up one part in this many of the mean.
const MEAN_DECAY: u64 = 4;

/// Each run of this many entries that never happened moves the choice a state shallower.
const REJECTIONS_PER_STEP: u8 = 3;

pub(super) struct Brakes {
    multiplier: LatencyMultiplier,
    boost: IoBoost,
    /// Calls of `select` in a row that no `reflect` followed.
    pub(super) rejections: u8,
    /// Whether the user has turned on either control.
    pub(super) armed: bool,
}

impl Brakes {
    pub(super) const OFF: Self = Self {
        multiplier: LatencyMultiplier::OFF,
        boost: IoBoost::OFF,
        rejections: 0,
        armed: false,
    };

    pub(super) fn configure(&mut self, latency_multiplier: u32, io_boost: bool) {
        self.multiplier.factor = latency_multiplier;
        self.boost.enabled = io_boost;
        self.armed = latency_multiplier != 0 || io_boost;
    }

    /// Notes a period that has ended. Returns whether that took the boost a step further.
    #[cold]
    pub(super) fn observe(&mut self, period: &Period, idle_ns: u64, states: &States) -> bool {
        self.multiplier.observe(idle_ns);
        self.boost.enabled
            && period.ended_early()
            && self.boost.early_wakeup(period.woke_ns(), states)
    }

    /// Whether [`Brakes::hold`] can have anything to say.
    pub(super) fn may_hold(&self) -> bool {
        self.armed || self.rejections >= REJECTIONS_PER_STEP
    }

    /// What they ask of a period's latest `select`.
    #[cold]
    pub(super) fn hold(&self, states: &States, period: &Period) -> Hold {
        Hold {
            permitted: self.multiplier.permits(states, period.elapsed_ns()),
            boost_steps: self.boost.steps(period.selected_ns),
            rejection_steps: self.rejections / REJECTIONS_PER_STEP,
        }
    }
}

/// What the brakes ask of one choice.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    permitted: StateSet,
    boost_steps: u8,
    rejection_steps: u8,
}

impl Hold {
    /// A shallower one of `fitting` than `state`, if any rule asks for it, and the strictest rule.
    pub(super) fn apply(self, fitting: StateSet, state: usize) -> Option<(usize, Rule)> {
        let so_far = fitting & StateSet::up_to(state);
        let rules = [
            (so_far.narrow(self.permitted), Rule::LatencyMultiplier),
            (so_far.shallower_by(self.boost_steps), Rule::IoBoost),
            (so_far.shallower_by(self.rejection_steps), Rule::Rejected),
        ];
        let rulings = rules
            .into_iter()
            .map(|(held, reason)| (held.deepest(), reason));
        rulings
            .min_by_key(|ruling| ruling.0)
            .filter(|ruling| ruling.0 < state)
    }
}

/// Rules out states whose exit latency is large beside the CPU's recent idle times.
struct LatencyMultiplier {
    /// 0 is off.
    factor: u32,
    mean_idle_ns: u64,
}

impl LatencyMultiplier {
    const OFF: Self = Self {
        factor: 0,
        mean_idle_ns: 0,
    };

    fn mean_with(&self, idle_ns: u64) -> u64 {
        let kept_ns = self
            .mean_idle_ns
            .wrapping_sub(self.mean_idle_ns / MEAN_DECAY);
        kept_ns.saturating_add(idle_ns / MEAN_DECAY)
    }

    fn observe(&mut self, idle_ns: u64) {
        self.mean_idle_ns = self.mean_with(idle_ns);
    }

    /// A sleep that has lasted `elapsed_ns` counts as measured, so that a long one can go deep.
    fn permits(&self, states: &States, elapsed_ns: u64) -> StateSet {
        let mean_ns = self.mean_idle_ns.max(self.mean_with(elapsed_ns));
        states.matching(|state| state.exit_latency_ns.saturating_mul(self.factor.into()) <= mean_ns)
    }
}

/// Takes a run of wake-ups that come before their timers for I/O that a task is waiting on.
struct IoBoost {
    enabled: bool,
    latest_ns: Option<u64>,
    steps: u8,
}

impl IoBoost {
    const OFF: Self = Self {
        enabled: false,
        latest_ns: None,
        steps: 0,
    };

    /// Notes an early wake-up. Returns whether that took the boost a step further.
    fn early_wakeup(&mut self, now_ns: u64, states: &States) -> bool {
        let held = self.steps(now_ns);
        let since_ns = self
            .latest_ns
            .replace(now_ns)
            .map(|ns| now_ns.wrapping_sub(ns));
        let repeated = since_ns.is_some_and(|ns| ns <= states.tick_ns.saturating_mul(2));
        let most = states.all().len().min(MAX_STATES).saturating_sub(1) as u8;
        self.steps = held.saturating_add(repeated.into()).min(most);
        self.steps > held
    }

    /// How many states shallower to hold the CPU.
    fn steps(&self, now_ns: u64) -> u8 {
        let recent = self
            .latest_ns
            .is_some_and(|ns| now_ns.wrapping_sub(ns) < BOOST_HOLD_NS);
        if self.enabled && recent {
            self.steps
        } else {
            0
        }
    }
}
