// SPDX-License-Identifier: GPL-2.0

//! The rules that overrule the plan: three that the user can turn on, and the driver's rejections.

use super::constants::{BOOST_HOLD_NS, MULTIPLIER_SLEEPS, REJECTIONS_PER_STEP};
use super::period::Period;
use super::states::{StateSet, States};
use super::{Param, Rule, Settings, MAX_STATES};

pub(super) struct Limits {
    multiplier: LatencyMultiplier,
    boost: IoBoost,
    pub(super) polling_bias: bool,
    /// Whether the user has turned on any of them. They need the timer and every period.
    pub(super) any: bool,
}

impl Limits {
    pub(super) const OFF: Self = Self {
        multiplier: LatencyMultiplier::OFF,
        boost: IoBoost::OFF,
        polling_bias: false,
        any: false,
    };

    pub(super) fn configure(&mut self, settings: &Settings) {
        self.multiplier.factor = settings.value(Param::LatencyMultiplier);
        self.boost.enabled = settings.value(Param::IoBoost) != 0;
        self.polling_bias = settings.value(Param::PollingBias) != 0;
        self.any = self.multiplier.factor != 0 || self.boost.enabled || self.polling_bias;
    }

    /// Notes a period that has ended. Returns whether that took the boost a step further.
    #[cold]
    pub(super) fn observe(&mut self, period: &Period, idle_ns: u64, states: &States) -> bool {
        self.multiplier.observe(idle_ns);
        self.boost.enabled
            && period.ended_early()
            && self.boost.early_wakeup(period.woke_ns(), states)
    }

    /// Another state than `state`, if any rule asks for one, and the strictest such rule.
    #[cold]
    pub(super) fn overrule(
        &self,
        states: &States,
        period: &Period,
        rejections: u8,
        state: usize,
    ) -> Option<(usize, Rule)> {
        let timer_ns = period.sleep.timer_ns;
        let so_far = (states.before(timer_ns) & StateSet::under(state)).with(state);
        let permitted = self.multiplier.permits(states, period.elapsed_ns);
        let boost_steps = self.boost.steps(period.selected_ns);
        let rules = [
            (so_far.narrow(permitted), Rule::LatencyMultiplier),
            (so_far.shallower_by(boost_steps), Rule::IoBoost),
            (
                so_far.shallower_by(rejections / REJECTIONS_PER_STEP),
                Rule::Rejected,
            ),
        ];
        let rulings = rules.into_iter().map(|(left, rule)| (left.deepest(), rule));
        let shallower = rulings.min_by_key(|ruling| ruling.0);
        shallower.filter(|ruling| ruling.0 < state).or_else(|| {
            let biased = states.biased_from(state, timer_ns)?;
            self.polling_bias.then_some((biased, Rule::PollingBias))
        })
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
            .wrapping_sub(self.mean_idle_ns / MULTIPLIER_SLEEPS);
        kept_ns.saturating_add(idle_ns / MULTIPLIER_SLEEPS)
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
