// SPDX-License-Identifier: GPL-2.0

//! From a forecast to a state, and to a decision on the tick.

use super::brakes::Hold;
use super::costs::Costs;
use super::states::{StateSet, States, CHEAP_RESIDENCY_NS};
use super::{Bins, Decision, Forecast, Rationale, Rule, SleepLength, State};

/// The timer goes unasked only if a sleep long enough to need it is less likely than this.
const SKIP_TIMER_UNDER: u32 = Forecast::CERTAIN / 10;

/// The tick is stopped if it is more likely than this to cut the sleep.
const STOP_TICK_OVER: u32 = Forecast::CERTAIN / 20;

/// Another state than the one that was chosen so far, and why; or `None` to let that stand.
type Ruling = Option<(usize, Rule)>;

/// What is known about a sleep, once the timer has been asked for.
pub(super) struct Situation {
    pub(super) forecast: Forecast,
    /// What to say if no rule overrides it.
    pub(super) reason: Rule,
    pub(super) sleep: SleepLength,
    pub(super) tick_stopped: bool,
    /// How much longer the CPU may poll in this sleep.
    pub(super) poll_budget_ns: u64,
    pub(super) hold: Option<Hold>,
}

pub(super) struct Chooser {
    pub(super) states: States,
    pub(super) bins: Bins,
    pub(super) latency_weight: u32,
    pub(super) polling_bias: bool,
    pub(super) costs: Costs,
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

    /// Takes the restrictions that are in force. Returns whether they allow other states now.
    #[inline]
    pub(super) fn restrict(&mut self, disabled: u16, latency_limit_ns: u64) -> bool {
        let changed = self.states.restrict(disabled, latency_limit_ns);
        if changed {
            self.costs
                .work_out(&self.states, &self.bins, self.latency_weight);
            let residencies = self.states.all().iter().map(|s| s.target_residency_ns);
            let costly_ns = residencies.filter(|&ns| ns >= CHEAP_RESIDENCY_NS).min();
            self.costly_bin = self.bins.find(costly_ns.unwrap_or(self.states.tick_ns));
        }
        changed
    }

    pub(super) fn polls(&self, state: usize) -> bool {
        self.states.get(state).polling
    }

    pub(super) fn can_only_poll(&self) -> bool {
        self.states.allowed == StateSet::only(0) && self.polls(0)
    }

    pub(super) fn is_cheap(&self, state: usize) -> bool {
        self.states.get(state).target_residency_ns < CHEAP_RESIDENCY_NS
    }

    /// A state for a sleep that is surely short, if no timer could speak against it.
    #[inline]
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

    #[inline]
    pub(super) fn choose(&self, situation: &Situation) -> Decision {
        let mut fitting = self.states.before(situation.sleep.timer_ns);
        if situation.poll_budget_ns == 0 && self.polls(0) {
            fitting = fitting.narrow(StateSet::from(1));
        }
        let mut decision = Decision {
            state: self.costs.cheapest(situation.forecast, fitting),
            stop_tick: false,
            timer_ns: Some(situation.sleep.timer_ns),
            forecast: situation.forecast,
            bias_fixed: false,
            rule: situation.reason,
        };
        let mut overrule = |ruling: Ruling| {
            (decision.state, decision.rule) = ruling.unwrap_or((decision.state, decision.rule));
            decision.state
        };

        let mut state = overrule(None);
        if situation.tick_stopped {
            state = overrule(self.never_stranded(situation, fitting, state));
        }
        let held = situation
            .hold
            .and_then(|hold| self.held(situation, hold, state));
        state = overrule(held);
        if self.polls(state) {
            let biased = self.biased_from(state, situation.sleep.timer_ns);
            if self.polling_bias && held.is_none() {
                overrule(biased.map(|state| (state, Rule::PollingBias)));
            }
            decision.bias_fixed = biased.is_some() && !self.polling_bias;
        } else if !situation.tick_stopped
            && situation.sleep.next_event_ns < situation.sleep.timer_ns
        {
            let stop_tick = self.worth_stopping_tick(situation, fitting, state);
            if !stop_tick {
                overrule(self.before_tick(situation, fitting, state));
            }
            decision.stop_tick = stop_tick;
        }
        decision
    }

    /// The shallowest state in which the CPU may be left with no tick and no timer in sight.
    fn resting(&self, fitting: StateSet) -> usize {
        fitting
            .narrow(StateSet::up_to(self.states.resting))
            .deepest()
    }

    fn timer_is_near(&self, situation: &Situation) -> bool {
        situation.sleep.timer_ns / 2 <= self.states.tick_ns
    }

    fn may_poll(&self) -> bool {
        self.polls(0) && self.states.allowed.contains(0)
    }

    /// With no tick and no timer to end it, a short sleep is polled, since polling times out, and
    /// any other is taken for a long one.
    #[cold]
    fn never_stranded(&self, situation: &Situation, fitting: StateSet, state: usize) -> Ruling {
        let resting = self.resting(fitting);
        if state >= resting || self.timer_is_near(situation) {
            return None;
        }
        let outlasts = situation
            .forecast
            .outlasts(&self.bins, situation.poll_budget_ns);
        let poll =
            self.may_poll() && situation.poll_budget_ns != 0 && outlasts < Forecast::CERTAIN / 2;
        Some((if poll { 0 } else { resting }, Rule::TickStopped))
    }

    #[cold]
    fn held(&self, situation: &Situation, hold: Hold, state: usize) -> Ruling {
        // A hold outranks the limit on polling.
        let (state, reason) = hold.apply(self.states.before(situation.sleep.timer_ns), state)?;
        // A poll ends by itself, so it is the one way to hold a CPU that has no tick.
        let poll = situation.tick_stopped && !self.timer_is_near(situation) && self.may_poll();
        Some((if poll { 0 } else { state }, reason))
    }

    /// Whether the tick may well cut this sleep, and the CPU does not need it to be rescued.
    #[inline]
    fn worth_stopping_tick(&self, situation: &Situation, fitting: StateSet, state: usize) -> bool {
        let safe = state >= self.resting(fitting)
            || (self.timer_is_near(situation) && !self.is_cheap(state));
        safe && situation
            .forecast
            .outlasts(&self.bins, situation.sleep.next_event_ns)
            > STOP_TICK_OVER
    }

    /// A shallower physical state, if the tick would make a miss of `state`.
    #[inline]
    fn before_tick(&self, situation: &Situation, fitting: StateSet, state: usize) -> Ruling {
        let tick_ns = situation.sleep.next_event_ns;
        let pays_off =
            |s: &State| s.target_residency_ns <= tick_ns.saturating_add(s.exit_latency_ns);
        if pays_off(self.states.get(state)) {
            return None;
        }
        let physical = fitting & StateSet::up_to(state) & self.states.matching(|s| !s.polling);
        let shallower = physical.narrow(self.states.matching(pays_off)).deepest();
        (shallower != state).then_some((shallower, Rule::TickNear))
    }

    pub(super) fn explain(&self, decision: &Decision) -> Rationale {
        let bin = decision.forecast.median_bin();
        let timer_ns = decision.timer_ns.unwrap_or(u64::MAX);
        let at_timer = decision.timer_ns.is_some() && self.bins.find(timer_ns) == bin;
        let predicted_ns = u64::from(self.bins.typical_ns(bin)).min(timer_ns);

        let deeper = StateSet::from(decision.state).without(decision.state);
        let called_for = self
            .states
            .matching(|s| s.target_residency_ns <= predicted_ns);
        let reason = match decision.rule {
            Rule::Forecast | Rule::Overdue
                if !(deeper & called_for & self.states.too_slow).is_empty() =>
            {
                Rule::LatencyLimit
            }
            Rule::Forecast
                if at_timer
                    && self.states.before(timer_ns).deepest() == decision.state
                    && !(deeper & self.states.allowed).is_empty() =>
            {
                Rule::Timer
            }
            rule => rule,
        };
        Rationale {
            predicted_ns: if reason == Rule::Timer {
                timer_ns
            } else {
                predicted_ns
            },
            rule: reason,
        }
    }
}
