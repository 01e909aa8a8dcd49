// SPDX-License-Identifier: GPL-2.0

//! From a forecast to a state, and to a decision on the tick.

use super::costs::Costs;
use super::states::{StateSet, States, CHEAP_RESIDENCY_NS};
use super::{Bins, Decision, Explanation, Forecast, Reason, SleepLength};

/// The timer goes unasked only if a sleep long enough to need it is less likely than this.
const SKIP_TIMER_UNDER: u32 = Forecast::CERTAIN / 10;

/// The tick is stopped if it is more likely than this to cut the sleep.
const STOP_TICK_OVER: u32 = Forecast::CERTAIN / 20;

/// What is known about a sleep, once the timer has been asked for.
pub(super) struct Situation {
    pub(super) forecast: Forecast,
    pub(super) sleep: SleepLength,
    pub(super) tick_stopped: bool,
    /// How much longer the CPU may poll in this sleep.
    pub(super) poll_budget_ns: u64,
    /// The states that some rule holds the CPU to, if one does.
    pub(super) hold: Option<(StateSet, Reason)>,
}

pub(super) struct Chooser {
    pub(super) states: States,
    pub(super) bins: Bins,
    pub(super) latency_weight: u32,
    pub(super) polling_bias: bool,
    costs: Costs,
    /// The first bin in which a state that is not cheap pays off.
    pub(super) costly_bin: usize,
}

impl Chooser {
    pub(super) const NONE: Self = Self {
        states: States::NONE,
        bins: Bins::NONE,
        latency_weight: 0,
        polling_bias: false,
        costs: Costs::NONE,
        costly_bin: 0,
    };

    pub(super) fn restrict(&mut self, disabled: u16, latency_limit_ns: u64) {
        if self.states.restrict(disabled, latency_limit_ns) {
            self.costs
                .work_out(&self.states, &self.bins, self.latency_weight);
            let residencies = self.states.all().iter().map(|s| s.target_residency_ns);
            let costly_ns = residencies.filter(|&ns| ns >= CHEAP_RESIDENCY_NS).min();
            self.costly_bin = self.bins.find(costly_ns.unwrap_or(self.states.tick_ns));
        }
    }

    pub(super) fn polls(&self, state: usize) -> bool {
        self.states.get(state).polling
    }

    fn is_cheap(&self, state: usize) -> bool {
        self.states.get(state).target_residency_ns < CHEAP_RESIDENCY_NS
    }

    /// A state for a sleep that is surely short, if no timer could speak against it.
    pub(super) fn without_timer(&self, forecast: Forecast) -> Option<usize> {
        if forecast.reaches(self.costly_bin) >= SKIP_TIMER_UNDER {
            return None;
        }
        let state = self.costs.cheapest(forecast, self.states.allowed);
        self.is_cheap(state).then_some(state)
    }

    /// Where the old rule would go in place of polling: it trusts the timer alone.
    pub(super) fn biased_from(&self, polling: usize, timer_ns: u64) -> Option<usize> {
        let next = self.states.allowed.without(polling);
        let fits = self.states.get(next.shallowest()).target_residency_ns <= timer_ns;
        (fits && !next.is_empty()).then_some(next.shallowest())
    }

    pub(super) fn choose(&self, situation: &Situation) -> Decision {
        let Situation {
            forecast, sleep, ..
        } = *situation;
        let mut fitting = self.states.before(sleep.timer_ns);
        if situation.poll_budget_ns == 0 && self.polls(0) {
            fitting = fitting.narrow(StateSet::from(1));
        }
        let mut choice = (self.costs.cheapest(forecast, fitting), Reason::Forecast);

        let resting = fitting
            .narrow(StateSet::up_to(self.states.resting))
            .deepest();
        let timer_near = sleep.timer_ns <= self.states.tick_ns.saturating_mul(2);
        if situation.tick_stopped && !timer_near && choice.0 < resting {
            choice = (self.never_stranded(situation, resting), Reason::TickStopped);
        }
        if let Some((held, reason)) = situation.hold.filter(|(held, _)| !held.contains(choice.0)) {
            // A poll ends by itself, so it is the one way to hold a CPU that has no tick.
            let poll = situation.tick_stopped && !timer_near && self.may_poll();
            let held = self
                .states
                .before(sleep.timer_ns)
                .narrow(held & StateSet::up_to(choice.0));
            choice = (if poll { 0 } else { held.deepest() }, reason);
        }

        let mut stop_tick = situation.tick_stopped;
        if !stop_tick && !self.polls(choice.0) && sleep.next_event_ns < sleep.timer_ns {
            let safe = choice.0 >= resting || (timer_near && !self.is_cheap(choice.0));
            stop_tick = safe && forecast.outlasts(&self.bins, sleep.next_event_ns) > STOP_TICK_OVER;
            if let Some(state) = self
                .before_tick(choice.0, fitting, sleep)
                .filter(|_| !stop_tick)
            {
                choice = (state, Reason::TickNear);
            }
        }

        let biased = self
            .polls(choice.0)
            .then(|| self.biased_from(choice.0, sleep.timer_ns))
            .flatten();
        if let Some(state) = biased.filter(|_| self.polling_bias && situation.hold.is_none()) {
            choice = (state, Reason::PollingBias);
        }
        Decision {
            state: choice.0,
            stop_tick,
            timer_ns: Some(sleep.timer_ns),
            forecast,
            bias_fixed: biased.is_some() && !self.polling_bias,
            rule: choice.1,
        }
    }

    pub(super) fn may_poll(&self) -> bool {
        self.polls(0) && self.states.allowed.contains(0)
    }

    /// With no tick and no timer to end it, a short sleep is polled, since polling times out, and
    /// any other is taken for a long one.
    fn never_stranded(&self, situation: &Situation, resting: usize) -> usize {
        let outlasts = situation
            .forecast
            .outlasts(&self.bins, situation.poll_budget_ns);
        if self.may_poll() && situation.poll_budget_ns != 0 && outlasts < Forecast::CERTAIN / 2 {
            0
        } else {
            resting
        }
    }

    /// A shallower physical state, if the tick would make a miss of `state`.
    fn before_tick(&self, state: usize, fitting: StateSet, sleep: SleepLength) -> Option<usize> {
        let pays_off = |state: &super::State| {
            state.target_residency_ns <= sleep.next_event_ns.saturating_add(state.exit_latency_ns)
        };
        if pays_off(self.states.get(state)) {
            return None;
        }
        let physical = fitting & StateSet::up_to(state) & self.states.matching(|s| !s.polling);
        Some(physical.narrow(self.states.matching(pays_off)).deepest()).filter(|&s| s != state)
    }

    pub(super) fn explain(&self, decision: &Decision) -> Explanation {
        let bin = decision.forecast.median_bin();
        let timer_ns = decision.timer_ns.unwrap_or(u64::MAX);
        let at_timer = decision.timer_ns.is_some() && self.bins.find(timer_ns) == bin;
        let predicted_ns = u64::from(self.bins.typical_ns(bin)).min(timer_ns);

        let deeper = StateSet::from(decision.state).without(decision.state);
        let called_for = self
            .states
            .matching(|s| s.target_residency_ns <= predicted_ns);
        let reason = match decision.rule {
            Reason::Forecast | Reason::Overdue
                if !(deeper & called_for & self.states.too_slow).is_empty() =>
            {
                Reason::LatencyLimit
            }
            Reason::Forecast
                if at_timer
                    && self.states.before(timer_ns).deepest() == decision.state
                    && !(deeper & self.states.allowed).is_empty() =>
            {
                Reason::Timer
            }
            rule => rule,
        };
        Explanation {
            predicted_ns: if reason == Reason::Timer {
                timer_ns
            } else {
                predicted_ns
            },
            reason,
        }
    }
}
