// SPDX-License-Identifier: GPL-2.0

//! The second half of a `select`: a forecast by the mode, the timer if it is needed, and a plan.

use super::ablation::Without;
use super::constants::{POLL_UNASKED_ONE_IN, REJECTIONS_PER_STEP};
use super::mode::Mode;
use super::period::UNASKED;
use super::plan::{Plan, Planner, Situation};
use super::states::StateSet;
use super::{Cause, Cpu, Decision, Forecast, Part, Policy, Rule};

impl Policy {
    /// Chooses for a period that is taken for one more of a run.
    #[inline(always)]
    pub(super) fn repeat(&mut self, cpu: &mut impl Cpu, without: Without) -> Decision {
        let (bin, forecast) = (self.run.bin, self.period.forecast);
        let state = self.costs.suited(bin).deepest.into();
        if bin < self.costs.costly_bin && self.may_skip_timer(state, without) {
            return self.without_timer(state, forecast, Rule::Repeat);
        }
        self.ask(cpu, without);
        if self.period.sleep.next_event_ns >= self.bins.end_ns(bin).into() && !self.tick_stopped {
            return self.decision(
                Plan::plain(state),
                Some(self.timer_ns),
                forecast,
                Rule::Repeat,
            );
        }
        self.choose(cpu, self.situation(forecast), Rule::Repeat)
    }

    /// Forecasts a period that begins, and chooses by that.
    #[inline(always)]
    pub(super) fn predict(&mut self, cpu: &mut impl Cpu, without: Without) -> Decision {
        let busy_ns = self.period.select(cpu.now_ns());
        if let Mode::Predict = self.mode {
            self.predictor.history.worked(busy_ns);
        }
        self.predictor.begin(&self.run, without);
        if self.is_surely_short(without) {
            self.period.forecast = self.predictor.predict(None, without);
            let state = self.planner().cheapest(self.period.forecast);
            return self.without_timer(state, self.period.forecast, Rule::Forecast);
        }
        self.ask(cpu, without);
        self.period.forecast = self.predictor.predict(Some(self.timer_ns), without);
        let now = Situation {
            elapsed_ns: 0,
            ..self.situation(self.period.forecast)
        };
        self.choose_inline(cpu, now, Rule::Forecast)
    }

    /// Chooses for the rest of a period that was interrupted.
    #[inline(never)]
    pub(super) fn resume(&mut self, cpu: &mut impl Cpu, without: Without) -> Decision {
        let gap_ns = self.period.select(cpu.now_ns());
        let (forecast, rule) =
            (self.surprises).remainder(self.period.forecast, &self.bins, self.period.elapsed_ns);
        if self.can_only_poll() {
            return self.without_timer(self.states.allowed.shallowest(), forecast, rule);
        }
        let before = self.period.sleep;
        self.ask(cpu, without);
        if self.period.wakeup.cause == Cause::PollTimeout {
            // A repeated period begins without a look at the clock.
            let is_timed =
                self.mode.predicted() || self.period.elapsed_ns > self.period.wakeup.residency_ns;
            self.period.age(before, if is_timed { gap_ns } else { 0 });
            self.timer_ns = self.period.sleep.timer_ns;
        }
        let mut now = self.situation(forecast);
        self.narrow(&mut now, without);
        self.choose(cpu, now, rule)
    }

    fn can_only_poll(&self) -> bool {
        let state = self.states.allowed.shallowest();
        self.states.allowed == StateSet::only(state) && self.costs.of(state).polling
    }

    /// Whether no timer could speak against `state`. Asking is the costly part of going idle.
    #[inline(always)]
    fn may_skip_timer(&self, state: usize, without: Without) -> bool {
        self.costs.cheap.contains(state)
            && (!self.tick_stopped || self.costs.of(state).polling)
            && without.has(Part::SkipTimer)
    }

    /// Whether the sleep that the predictor has begun will call for a cheap state.
    #[inline(always)]
    fn is_surely_short(&self, without: Without) -> bool {
        let state = self.costs.cheap.deepest();
        // Polling ends by itself, so a wrong guess costs little.
        let most = match self.costs.of(state).polling {
            true => (Forecast::CERTAIN / POLL_UNASKED_ONE_IN) as i32,
            false => 0,
        };
        let short = self.predictor.hint(self.costs.costly_bin.wrapping_sub(1)) <= most
            && self.costs.costly_bin != 0
            && matches!(self.mode, Mode::Predict)
            && !self.limits.any
            && !self.predictor.is_new();
        (short && self.may_skip_timer(state, without)) || self.can_only_poll()
    }

    #[inline(always)]
    fn without_timer(&mut self, state: usize, forecast: Forecast, rule: Rule) -> Decision {
        self.period.sleep = UNASKED;
        self.decision(Plan::plain(state), None, forecast, rule)
    }

    /// Asks for the timer.
    #[inline(always)]
    fn ask(&mut self, cpu: &mut impl Cpu, without: Without) {
        self.period.sleep = cpu.sleep_length();
        self.timer_ns = self.period.sleep.timer_ns;
        self.can_rescue = cpu.can_limit_sleep_length() && without.has(Part::Rescue);
    }

    /// What a plan for the latest `select` goes by.
    #[inline(always)]
    pub(super) fn situation(&self, forecast: Forecast) -> Situation {
        let timer_bin = self.bins.find(self.period.sleep.timer_ns);
        Situation {
            forecast: forecast.cut_at(timer_bin),
            sleep: self.period.sleep,
            timer_bin,
            elapsed_ns: self.period.elapsed_ns,
            poll_limit_ns: self.period.poll_limit_ns,
            candidates: self.states.allowed,
            tick_stopped: self.tick_stopped,
            // A timer that is no later than the running tick may be that tick, held by the kernel.
            can_rescue: self.can_rescue
                && (self.tick_stopped
                    || self.period.sleep.timer_ns > self.period.sleep.next_event_ns),
        }
    }

    /// Takes from a situation the states that an interrupted period has outgrown.
    #[inline(always)]
    pub(super) fn narrow(&self, now: &mut Situation, without: Without) {
        if now.elapsed_ns != 0 && without.has(Part::Overdue) {
            now.candidates =
                (self.costs).not_outgrown(&self.states, now.elapsed_ns, now.sleep.timer_ns);
        }
    }

    /// Whether the last sleep length was a held tick, and this one looks the same.
    #[inline(always)]
    pub(super) fn is_tick_held(&self) -> bool {
        matches!(
            self.mode,
            Mode::Resume {
                tick_held: true,
                ..
            }
        ) && !self.tick_stopped
            && self.period.sleep.timer_ns <= self.period.sleep.next_event_ns
    }

    #[inline(always)]
    fn planner(&self) -> Planner<'_> {
        Planner {
            states: &self.states,
            bins: &self.bins,
            costs: &self.costs,
        }
    }

    #[inline(never)]
    fn choose(&self, cpu: &mut impl Cpu, now: Situation, rule: Rule) -> Decision {
        self.choose_inline(cpu, now, rule)
    }

    #[inline(always)]
    fn choose_inline(&self, cpu: &mut impl Cpu, now: Situation, mut rule: Rule) -> Decision {
        let mut plan = self.planner().choose(&now);
        let rejections = self.mode.rejections();
        if self.limits.any || rejections >= REJECTIONS_PER_STEP {
            let ruling = (self.limits).overrule(&self.states, &self.period, rejections, plan.state);
            if let Some((state, overruled_by)) = ruling {
                (plan, rule) = (self.planner().impose(now, state), overruled_by);
            }
        }
        if plan.rescue_ns != 0 {
            cpu.limit_sleep_length(plan.rescue_ns);
        }
        self.decision(plan, Some(now.sleep.timer_ns), now.forecast, rule)
    }

    #[inline(always)]
    fn decision(
        &self,
        plan: Plan,
        timer_ns: Option<u64>,
        forecast: Forecast,
        rule: Rule,
    ) -> Decision {
        let biased_from_ns = self.costs.of(plan.state).biased_from_ns;
        Decision {
            state: plan.state,
            stop_tick: plan.stop_tick && !self.tick_stopped,
            rescue_ns: (plan.rescue_ns != 0).then_some(plan.rescue_ns),
            timer_ns,
            forecast,
            bias_fixed: biased_from_ns.is_some_and(|ns| ns <= self.timer_ns)
                && !self.limits.polling_bias,
            rule,
        }
    }
}
