// SPDX-License-Identifier: GPL-2.0

//! One CPU's policy: learn from the last period, forecast this one, choose.

use super::brakes::Brakes;
use super::chooser::{Chooser, Situation};
use super::period::{Period, Phase};
use super::predictor::Predictor;
use super::{
    Bins, Cpu, Decision, Outcome, Param, Rationale, Rule, Settings, SleepLength, State, Wakeup,
};

/// After this many short sleeps in a row, the policy tries to do without the timer.
const CALM_SLEEPS: u8 = 4;

/// Once a shallow state has been right this many times in a row, it is chosen without a forecast
/// until it is wrong. Such a CPU wakes often, so this is where instructions count.
const STEADY_SLEEPS: u8 = 20;

/// While it polls without the timer, it still asks once in this many sleeps, to count `bias_fixed`.
const SAMPLE_TIMER_EVERY: u8 = 32;

/// All that one CPU's governor knows.
///
/// Its methods never allocate, lock or panic, whatever they are given.
pub struct Policy {
    period: Period,
    /// Short sleeps in a row.
    calm: u8,
    /// The first state of the latest period, and how often in a row it has been the right one.
    state: usize,
    streak: u8,
    /// Polls since the timer was last asked for, and whether that one was `bias_fixed`.
    blind_polls: u8,
    bias_fixed: bool,
    brakes: Brakes,
    chooser: Chooser,
    predictor: Predictor,
}

const _: () = assert!(size_of::<Policy>() <= 8 * 1024);

impl Policy {
    /// A policy with no states. It needs a [`Policy::reset`].
    pub const NEW: Self = Self {
        period: Period::new(0),
        calm: 0,
        state: 0,
        streak: 0,
        blind_polls: 0,
        bias_fixed: false,
        brakes: Brakes::OFF,
        chooser: Chooser::NONE,
        predictor: Predictor::UNTRAINED,
    };

    /// Starts afresh on a table.
    pub fn reset(&mut self, states: &[State], tick_ns: u64, settings: &Settings) {
        self.period = Period::new(tick_ns / 16);
        self.brakes = Brakes::OFF;
        self.chooser.bins = Bins::NONE;
        self.configure(states, tick_ns, settings);
    }

    /// Takes new settings. What was learnt is kept, unless an override moves the bins.
    pub fn configure(&mut self, states: &[State], tick_ns: u64, settings: &Settings) {
        let is_on = |tunable: Param| settings.value(tunable) != 0;
        self.chooser.states.configure(states, tick_ns, settings);
        self.chooser.latency_weight = settings.value(Param::LatencyWeight);
        self.chooser.polling_bias = is_on(Param::PollingBias);
        (self.brakes).configure(
            settings.value(Param::LatencyMultiplier),
            is_on(Param::IoBoost),
        );
        (self.period.phase, self.calm, self.streak) = (Phase::Blank, 0, 0);

        let bins = Bins::new(&self.chooser.states);
        if bins != self.chooser.bins {
            self.chooser.bins = bins;
            self.predictor.forget();
        }
    }

    /// The ranges of duration that its forecasts are about.
    pub fn bins(&self) -> &Bins {
        &self.chooser.bins
    }

    /// Whether the latency limit, as last read, rules out an enabled state.
    pub fn is_too_slow(&self, state: usize) -> bool {
        self.chooser.states.too_slow.contains(state)
    }

    /// Says why. `decision` must be the latest one.
    pub fn rationale(&self, decision: &Decision) -> Rationale {
        self.chooser.explain(decision)
    }

    /// Notes a wake-up. A task may be waiting, so the learning is left to the next `select`.
    #[inline]
    pub fn reflect(&mut self, wakeup: &Wakeup) {
        self.period.reflect(wakeup);
        self.brakes.rejections = 0;
    }

    /// Chooses a state for a CPU that is going idle.
    #[inline(always)]
    pub fn select(&mut self, cpu: &mut impl Cpu) -> Decision {
        let tick_stopped = cpu.tick_stopped();
        self.catch_up(cpu, tick_stopped);
        let busy_ns = self.period.select(cpu.now_ns());

        let mut sleep = None;
        if self.streak == STEADY_SLEEPS {
            if let Some(decision) = self.repeat(cpu, &mut sleep) {
                return decision;
            }
        }
        if let Some(busy_ns) = busy_ns {
            self.predictor.begin(busy_ns);
            if let Some(state) = sleep.is_none().then(|| self.guess(tick_stopped)).flatten() {
                return self.without_timer(cpu, state);
            }
        }
        if self.chooser.can_only_poll() {
            return self.plainly(0, None);
        }
        let sleep = sleep.unwrap_or_else(|| cpu.sleep_length());
        self.decide(sleep, tick_stopped, busy_ns.is_some())
    }

    /// Takes in what has happened since the last `select`.
    #[inline(always)]
    fn catch_up(&mut self, cpu: &mut impl Cpu, tick_stopped: bool) {
        if self.period.phase == Phase::Ended {
            cpu.account(&self.learn());
        } else {
            // A period that never got its wake-up is dropped, and teaches nothing.
            let rejected = self.period.phase == Phase::Selected;
            self.brakes.rejections = self.brakes.rejections.saturating_add(rejected.into());
            self.streak = 0;
        }
        let (disabled, limit_ns) = (cpu.disabled(), cpu.latency_limit_ns());
        if self.chooser.restrict(disabled, limit_ns) || tick_stopped {
            self.streak = 0;
        }
    }

    /// The steady state again, unless a timer or the tick is too near for it. If that took a
    /// query, its answer is left in `sleep`.
    #[inline(always)]
    fn repeat(&mut self, cpu: &mut impl Cpu, sleep: &mut Option<SleepLength>) -> Option<Decision> {
        if self.chooser.is_cheap(self.state) {
            return Some(self.without_timer(cpu, self.state));
        }
        let sleep = sleep.insert(cpu.sleep_length());
        if self.chooser.states.get(self.state).target_residency_ns > sleep.next_event_ns {
            self.streak = 0;
            return None;
        }
        self.period.timer_ns = Some(sleep.timer_ns);
        Some(self.plainly(self.state, self.period.timer_ns))
    }

    /// A state for a new period, if a forecast can settle it without the timer.
    #[inline(always)]
    fn guess(&mut self, tick_stopped: bool) -> Option<usize> {
        let calm = self.calm >= CALM_SLEEPS && !tick_stopped && !self.brakes.may_hold();
        if !calm && !self.chooser.can_only_poll() {
            return None;
        }
        self.period.forecast = self.predictor.predict(None);
        self.chooser.without_timer(self.period.forecast)
    }

    /// Forecasts a new period or the rest of an interrupted one, and chooses by every rule.
    #[inline(always)]
    fn decide(&mut self, sleep: SleepLength, tick_stopped: bool, is_new: bool) -> Decision {
        let Chooser { states, bins, .. } = &self.chooser;
        let timer_bin = bins.find(sleep.timer_ns);
        let (forecast, reason) = if is_new {
            let timer = Some((sleep.timer_ns, timer_bin));
            (self.predictor.predict(timer), Rule::Forecast)
        } else {
            self.period.remainder(bins, states.tick_ns)
        };
        let hold = || self.brakes.hold(states, &self.period);
        let decision = self.chooser.choose(&Situation {
            forecast: forecast.cut_at(timer_bin),
            reason,
            sleep,
            tick_stopped,
            poll_budget_ns: self.period.poll_budget_ns(),
            hold: self.brakes.may_hold().then(hold),
        });
        if is_new {
            (self.period.forecast, self.period.timer_ns) = (decision.forecast, decision.timer_ns);
            self.follow(decision.state);
        }
        (self.blind_polls, self.bias_fixed) = (0, decision.bias_fixed);
        decision
    }

    /// Learns from the period that has ended.
    #[inline(always)]
    fn learn(&mut self) -> Outcome {
        let states = &self.chooser.states;
        let idle_ns = (self.period).idle_ns(states.get(self.period.wakeup.state).exit_latency_ns);
        let bin = self.bins().find(idle_ns);
        let right = self.chooser.costs.best(bin) == self.state;
        let mut outcome = Outcome {
            forecast: self.period.forecast,
            bin,
            boosted: false,
        };
        if self.streak != STEADY_SLEEPS {
            self.predictor.learn(bin);
        } else if right {
            return outcome;
        }
        self.predictor.slept(idle_ns);

        if self.brakes.armed {
            outcome.boosted = self.brakes.observe(&self.period, idle_ns, states);
        }
        // The user's rules need the timer and every period, so they get no short cuts.
        let plain = !self.brakes.armed && !self.chooser.polling_bias;
        let count = |so_far: u8, more: bool| {
            if more && plain {
                so_far.saturating_add(1)
            } else {
                0
            }
        };
        self.calm = count(self.calm, bin < self.chooser.costly_bin);
        self.streak = count(self.streak, right && self.state < states.resting);
        outcome
    }

    /// Notes the first state of a period.
    fn follow(&mut self, state: usize) {
        if state != self.state {
            (self.state, self.streak) = (state, 0);
        }
    }

    /// Begins a period in a cheap state, with the tick running.
    #[inline]
    fn without_timer(&mut self, cpu: &mut impl Cpu, state: usize) -> Decision {
        self.follow(state);
        let mut decision = self.plainly(state, None);
        if self.chooser.polls(state) {
            self.blind_polls = self.blind_polls.wrapping_add(1) % SAMPLE_TIMER_EVERY;
            if self.blind_polls == 0 {
                let timer_ns = *decision.timer_ns.insert(cpu.sleep_length().timer_ns);
                self.bias_fixed = self.chooser.biased_from(state, timer_ns).is_some();
            }
            decision.bias_fixed = self.bias_fixed;
        }
        decision
    }

    /// A state that no rule had a say in, with the tick left as it is.
    fn plainly(&self, state: usize, timer_ns: Option<u64>) -> Decision {
        Decision {
            state,
            stop_tick: false,
            timer_ns,
            forecast: self.period.forecast,
            bias_fixed: false,
            rule: Rule::Forecast,
        }
    }
}
