// SPDX-License-Identifier: GPL-2.0

//! One CPU's policy: learn from the last period, forecast this one, choose.

use super::ablation::Without;
use super::budget::Budget;
use super::costs::Costs;
use super::limits::Limits;
use super::mode::{Mode, Run};
use super::period::{Period, Phase};
use super::predictor::Predictor;
use super::states::States;
use super::surprise::Surprises;
use super::{Bins, Cpu, Decision, Param, Part, Settings, State, Wakeup};

/// All that one CPU's governor knows.
///
/// Its methods never allocate, lock or panic, whatever they are given.
pub struct Policy {
    pub(super) mode: Mode,
    pub(super) period: Period,
    pub(super) run: Run,
    /// What the latest `select` was told of the tick.
    pub(super) tick_stopped: bool,
    pub(super) can_rescue: bool,
    /// The latest timer that was asked for.
    pub(super) timer_ns: u64,
    /// The driver's count of rejections, when it was last read.
    pub(super) rejections: Option<u64>,
    pub(super) limits: Limits,
    pub(super) latency_weight: u32,
    pub(super) budget: Budget,
    pub(super) states: States,
    pub(super) bins: Bins,
    pub(super) costs: Costs,
    pub(super) surprises: Surprises,
    pub(super) predictor: Predictor,
}

const _: () = assert!(size_of::<Policy>() <= 8 * 1024);

impl Policy {
    /// A policy with no states. It needs a [`Policy::reset`].
    pub const NEW: Self = Self {
        mode: Mode::Predict,
        period: Period::NONE,
        run: Run::NONE,
        tick_stopped: false,
        can_rescue: false,
        timer_ns: 0,
        rejections: Some(0),
        limits: Limits::OFF,
        latency_weight: 0,
        budget: Budget::OFF,
        states: States::NONE,
        bins: Bins::NONE,
        costs: Costs::NONE,
        surprises: Surprises::NONE,
        predictor: Predictor::UNTRAINED,
    };

    /// Starts afresh on a table.
    pub fn reset(&mut self, states: &[State], tick_ns: u64, settings: &Settings) {
        (self.limits, self.bins) = (Limits::OFF, Bins::NONE);
        self.configure(states, tick_ns, settings);
    }

    /// Takes new settings. What was learnt is kept, unless an override moves the bins.
    pub fn configure(&mut self, states: &[State], tick_ns: u64, settings: &Settings) {
        self.states.configure(states, tick_ns, settings);
        self.limits.configure(settings);
        self.latency_weight = settings.value(Param::LatencyWeight);
        self.budget = Budget::new(settings.value(Param::LatencyBudgetPpm));
        (self.mode, self.run) = (Mode::Predict, Run::NONE);
        self.period = Period::new(&self.states);

        let bins = Bins::new(self.states.all());
        if bins != self.bins {
            self.bins = bins;
            self.surprises = Surprises::NONE;
            self.predictor.forget(&bins);
        }
    }

    /// The ranges of duration that its forecasts are about.
    pub fn bins(&self) -> &Bins {
        &self.bins
    }

    /// Whether the latency limit, as last read, rules out an enabled state.
    pub fn is_too_slow(&self, state: usize) -> bool {
        self.states.too_slow.contains(state)
    }

    /// Notes a wake-up. A task may be waiting, so the learning is left to the next `select`.
    #[inline]
    pub fn reflect(&mut self, wakeup: &Wakeup) {
        self.period.reflect(wakeup);
    }

    /// Chooses a state for a CPU that is going idle.
    #[inline(always)]
    pub fn select(&mut self, cpu: &mut impl Cpu) -> Decision {
        self.select_without(cpu, None)
    }

    /// The same with one part of the policy left out, to measure what that part buys.
    #[inline(always)]
    pub fn select_without(&mut self, cpu: &mut impl Cpu, part: Option<Part>) -> Decision {
        let without = Without(part);
        if self.states.restrict(cpu.disabled(), cpu.latency_limit_ns()) {
            self.work_out_costs();
        }
        self.tick_stopped = cpu.tick_stopped();
        if !self.was_repeated(cpu) {
            self.catch_up(cpu, without);
        }
        self.period.phase = Phase::Selected;
        match self.mode {
            Mode::Repeat => self.repeat(cpu, without),
            Mode::Resume { .. } => self.resume(cpu, without),
            Mode::Predict | Mode::Retry(_) => self.predict(cpu, without),
        }
    }

    #[cold]
    pub(super) fn work_out_costs(&mut self) {
        (self.costs).work_out(
            &self.states,
            &self.bins,
            self.latency_weight,
            self.budget.price,
        );
        self.run.stop_repeating();
    }
}
