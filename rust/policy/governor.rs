// SPDX-License-Identifier: GPL-2.0

//! One CPU's policy: it follows each idle period from its first `select` to the real wake-up.

use super::brakes::{IoBoost, LatencyMultiplier};
use super::chooser::{Chooser, Situation};
use super::predictor::Predictor;
use super::states::StateSet;
use super::{
    Bins, Cause, Cpu, Decision, Explanation, Forecast, Reason, Settings, State, Tunable, Wakeup,
};

/// After this many short sleeps in a row, the policy tries to do without the timer.
const CALM_SLEEPS: u8 = 4;

/// While it polls without the timer, it still asks once in this many sleeps, to count `bias_fixed`.
const SAMPLE_TIMER_EVERY: u8 = 32;

/// A sleep may go on polling after one time-out, but not after two.
const POLLS_PER_SLEEP: u8 = 2;

/// A longer gap between a tick and the next `select` means that a task ran in it after all.
const LONGEST_GAP_NS: u64 = 100_000;

/// Each run of this many entries that never happened moves the choice a state shallower.
const REJECTIONS_PER_STEP: u8 = 3;

/// A wake-up this close to the timer is the timer's.
const TIMER_SLACK_NS: u64 = 2_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The last period is over.
    Awake,
    /// A state was chosen, and its `reflect` has not come.
    Selected,
    /// A tick or a time-out has interrupted the period.
    Interrupted,
}

/// The idle period in progress.
struct Period {
    start_ns: u64,
    /// The forecast and the timer of its first `select`.
    forecast: Forecast,
    timer_ns: Option<u64>,
    poll_timeouts: u8,
}

/// An idle period that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// What was forecast at its start.
    pub forecast: Forecast,
    /// The bin of its whole length.
    pub bin: usize,
    /// Whether it took `io_boost` a step further.
    pub boosted: bool,
}

/// All that one CPU's governor knows.
///
/// Its methods never allocate, lock or panic, whatever they are given.
pub struct Policy {
    phase: Phase,
    period: Period,
    selected_ns: u64,
    woke_ns: u64,
    /// How long polling lasts on this platform, once a time-out has shown it.
    poll_limit_ns: u64,
    rejections: u8,
    /// Short sleeps in a row.
    calm: u8,
    /// Polls since the timer was last asked for, and whether that one was `bias_fixed`.
    blind_polls: u8,
    bias_fixed: bool,
    boost: IoBoost,
    multiplier: LatencyMultiplier,
    chooser: Chooser,
    predictor: Predictor,
}

const _: () = assert!(size_of::<Policy>() <= 8 * 1024);

impl Policy {
    /// A policy with no states. It needs a [`Policy::reset`].
    pub const NEW: Self = Self {
        phase: Phase::Awake,
        period: Period {
            start_ns: 0,
            forecast: Forecast::NONE,
            timer_ns: None,
            poll_timeouts: 0,
        },
        selected_ns: 0,
        woke_ns: 0,
        poll_limit_ns: 0,
        rejections: 0,
        calm: 0,
        blind_polls: 0,
        bias_fixed: false,
        boost: IoBoost::OFF,
        multiplier: LatencyMultiplier::OFF,
        chooser: Chooser::NONE,
        predictor: Predictor::UNTRAINED,
    };

    /// Starts afresh on a table.
    pub fn reset(&mut self, states: &[State], tick_ns: u64, settings: &Settings) {
        self.chooser.bins = Bins::NONE;
        self.poll_limit_ns = tick_ns / 16;
        (self.rejections, self.calm) = (0, 0);
        (self.boost, self.multiplier) = (IoBoost::OFF, LatencyMultiplier::OFF);
        self.configure(states, tick_ns, settings);
    }

    /// Takes new settings. What was learnt is kept, unless an override moves the bins.
    pub fn configure(&mut self, states: &[State], tick_ns: u64, settings: &Settings) {
        self.chooser.states.configure(states, tick_ns, settings);
        self.chooser.latency_weight = settings.get(Tunable::LatencyWeight);
        self.chooser.polling_bias = settings.get(Tunable::PollingBias) != 0;
        self.boost.enabled = settings.get(Tunable::IoBoost) != 0;
        self.multiplier.factor = settings.get(Tunable::LatencyMultiplier);
        self.phase = Phase::Awake;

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
    pub fn explain(&self, decision: &Decision) -> Explanation {
        self.chooser.explain(decision)
    }

    /// Chooses a state for a CPU that is going idle.
    #[inline]
    pub fn select(&mut self, cpu: &mut impl Cpu) -> Decision {
        self.chooser
            .restrict(cpu.disabled(), cpu.latency_limit_ns());
        let now_ns = cpu.now_ns();
        let tick_stopped = cpu.tick_stopped();
        let resumed = self.enter(now_ns);
        let hold = self.hold(now_ns);

        if self.chooser.may_poll() && self.chooser.states.allowed == StateSet::only(0) {
            if !resumed {
                self.period.forecast = self.predictor.predict(None);
            }
            return self.unasked(0, tick_stopped);
        }
        let plain = hold.is_none() && !self.boost.enabled && !self.chooser.polling_bias;
        if self.calm >= CALM_SLEEPS && plain && !resumed && !tick_stopped {
            if let Some(decision) = self.select_without_timer(cpu) {
                return decision;
            }
        }

        let sleep = cpu.sleep_length();
        let timer_bin = self.bins().find(sleep.timer_ns);
        let mut overdue = false;
        let forecast = if resumed {
            let rest = self.remainder(now_ns);
            overdue = rest.1;
            rest.0.cut_at(timer_bin)
        } else {
            self.period.timer_ns = Some(sleep.timer_ns);
            self.period.forecast = (self.predictor.predict(Some(sleep.timer_ns))).cut_at(timer_bin);
            self.period.forecast
        };
        let polls_left = POLLS_PER_SLEEP.saturating_sub(self.period.poll_timeouts);
        let mut decision = self.chooser.choose(&Situation {
            forecast,
            sleep,
            tick_stopped,
            poll_budget_ns: self.poll_limit_ns.wrapping_mul(polls_left.into()),
            hold,
        });
        if overdue && decision.rule == Reason::Forecast {
            decision.rule = Reason::Overdue;
        }
        (self.blind_polls, self.bias_fixed) = (0, decision.bias_fixed);
        decision
    }

    /// Begins a period, or goes on with one that was interrupted. Returns whether it went on.
    fn enter(&mut self, now_ns: u64) -> bool {
        let phase = core::mem::replace(&mut self.phase, Phase::Selected);
        let awake_ns = now_ns.saturating_sub(self.woke_ns);
        self.selected_ns = now_ns;
        if phase == Phase::Interrupted && awake_ns <= LONGEST_GAP_NS {
            return true;
        }
        // A period that never got its wake-up is dropped, and teaches nothing.
        self.rejections = self
            .rejections
            .saturating_add((phase == Phase::Selected).into());
        self.period.start_ns = now_ns;
        self.period.timer_ns = None;
        self.period.poll_timeouts = 0;
        self.predictor.begin(awake_ns);
        false
    }

    /// The states that a rule holds the CPU to, if one does.
    fn hold(&self, now_ns: u64) -> Option<(StateSet, Reason)> {
        if self.rejections < REJECTIONS_PER_STEP
            && !self.boost.enabled
            && self.multiplier.factor == 0
        {
            return None;
        }
        let states = &self.chooser.states;
        let elapsed_ns = now_ns.saturating_sub(self.period.start_ns);
        let rules = [
            (
                states
                    .allowed
                    .narrow(self.multiplier.permits(states, elapsed_ns)),
                Reason::LatencyMultiplier,
            ),
            (
                states.allowed.shallower_by(self.boost.steps(now_ns)),
                Reason::IoBoost,
            ),
            (
                states
                    .allowed
                    .shallower_by(self.rejections / REJECTIONS_PER_STEP),
                Reason::Rejected,
            ),
        ];
        let strictest = rules.into_iter().min_by_key(|(held, _)| held.0);
        strictest.filter(|&(held, _)| held != states.allowed)
    }

    fn select_without_timer(&mut self, cpu: &mut impl Cpu) -> Option<Decision> {
        self.period.forecast = self.predictor.predict(None);
        let state = self.chooser.without_timer(self.period.forecast)?;
        let mut decision = self.unasked(state, false);
        if self.chooser.polls(state) {
            self.blind_polls = self.blind_polls.wrapping_add(1) % SAMPLE_TIMER_EVERY;
            if self.blind_polls == 0 {
                let timer_ns = cpu.sleep_length().timer_ns;
                decision.timer_ns = Some(timer_ns);
                self.bias_fixed = self.chooser.biased_from(state, timer_ns).is_some();
            }
            decision.bias_fixed = self.bias_fixed;
        }
        Some(decision)
    }

    fn unasked(&self, state: usize, stop_tick: bool) -> Decision {
        Decision {
            state,
            stop_tick,
            timer_ns: None,
            forecast: self.period.forecast,
            bias_fixed: false,
            rule: Reason::Forecast,
        }
    }

    /// The forecast for the rest of an interrupted period, and whether it is overdue.
    fn remainder(&self, now_ns: u64) -> (Forecast, bool) {
        let (bins, tick_ns) = (self.bins(), self.chooser.states.tick_ns);
        let elapsed_ns = now_ns.saturating_sub(self.period.start_ns);
        let foreseen = self.period.forecast.after(bins, elapsed_ns);
        match foreseen {
            Some(rest) if elapsed_ns < tick_ns => (rest, false),
            Some(rest) => (rest.at_least(bins.find(tick_ns)), false),
            None if elapsed_ns < tick_ns => (Forecast::exactly(bins.find(elapsed_ns)), true),
            None => (Forecast::exactly(bins.find(u64::MAX)), true),
        }
    }

    /// Learns from a wake-up. Returns the whole period, if this ends it.
    #[inline]
    pub fn reflect(&mut self, wakeup: &Wakeup) -> Option<Outcome> {
        if self.phase != Phase::Selected {
            return None;
        }
        self.rejections = 0;
        self.woke_ns = self.selected_ns.saturating_add(wakeup.residency_ns);
        if wakeup.cause != Cause::Event && !wakeup.task_woke {
            if wakeup.cause == Cause::PollTimeout {
                self.poll_limit_ns = wakeup.residency_ns;
                self.period.poll_timeouts = self.period.poll_timeouts.saturating_add(1);
            }
            self.phase = Phase::Interrupted;
            return None;
        }
        self.phase = Phase::Awake;

        // A table gives the worst latency, so it can be more than the whole residency.
        let worst_ns = self.chooser.states.get(wakeup.state).exit_latency_ns;
        let latency_ns = if worst_ns <= wakeup.residency_ns {
            worst_ns
        } else {
            wakeup.residency_ns / 2
        };
        let awake_after_ns = self.woke_ns.saturating_sub(self.period.start_ns);
        let mut idle_ns = awake_after_ns.saturating_sub(latency_ns);
        // The same doubt must not make a sleep that its timer ended look shorter than that.
        let timer_ns = self.period.timer_ns;
        if let Some(timer_ns) = timer_ns.filter(|&ns| ns <= awake_after_ns) {
            idle_ns = idle_ns.max(timer_ns);
        }

        let bin = self.bins().find(idle_ns);
        let timer_bin = timer_ns.map(|ns| self.bins().find(ns));
        self.predictor.learn(idle_ns, bin, timer_bin);
        self.multiplier.observe(idle_ns);
        let short = bin < self.chooser.costly_bin;
        self.calm = if short {
            self.calm.saturating_add(1)
        } else {
            0
        };

        let early = |ns: u64| awake_after_ns.saturating_add(TIMER_SLACK_NS) < ns;
        let boosted = self.boost.enabled
            && wakeup.cause == Cause::Event
            && timer_ns.is_none_or(early)
            && self.boost.early_wakeup(self.woke_ns, &self.chooser.states);
        Some(Outcome {
            forecast: self.period.forecast,
            bin,
            boosted,
        })
    }
}
