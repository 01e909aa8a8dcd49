// SPDX-License-Identifier: GPL-2.0

//! One CPU's policy. It follows each idle period, and fits the plan's step to the moment.

use core::mem::replace;

use super::bins::{clamp_ns, median, Bins, BINS};
use super::budget::Budget;
use super::habit::Habit;
use super::host::{Cause, Cpu, Decision, Outcome, Reason, SleepLength, State, Wakeup, MAX_STATES};
use super::limits::Limits;
use super::plan::Tick;
use super::predictor::{Past, Predictor, NO_TIMER_BIN};
use super::states::{contains, Costs, States};
use super::tunables::{Settings, Tunable};

/// A wake-up this close to the timer is the timer's: the sleep length counts from the start of the
/// idle loop, and the residency only from the entry.
const TIMER_SLACK_NS: u64 = 10_000;

/// Random pauses often go this many bins beyond the longest that a row has seen.
const TAIL_BINS: usize = 2;

/// The idle period in progress.
struct Period {
    start_ns: u64,
    past: Past,
    /// Whether it follows the habit, and so has no row and no known start.
    is_habit: bool,
    /// How long it had lasted at the latest `select`, and what that was told and chose.
    elapsed_ns: u64,
    timer_ns: u64,
    state: usize,
}

impl Period {
    #[inline]
    fn is_ended_by_timer(&self, wakeup: &Wakeup) -> bool {
        wakeup.residency_ns.wrapping_add(TIMER_SLACK_NS) >= self.timer_ns
    }
}

/// How a `select` finds the period.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// It begins, after the CPU has worked for so long.
    Begins {
        busy_ns: u64,
    },
    /// It goes on, after a tick or a rejected entry.
    GoesOn,
    PollTimedOut,
    /// It goes on past its sleep length, which was a tick that the kernel held.
    TickWasHeld,
}

/// All that one CPU's governor knows.
pub struct Policy {
    /// The driver's count of rejected entries. It is `None` until the first `select`.
    rejections: Option<u64>,
    period: Period,
    /// The latest sleep length, as the kernel gave it.
    last_sleep_ns: u64,
    /// The time up to which the periods have been counted.
    counted_ns: u64,
    polling_bias: bool,
    budget: Budget,
    limits: Limits,
    states: States,
    bins: Bins,
    habit: Habit,
    predictor: Predictor,
}

const _: () = assert!(size_of::<Policy>() <= 8 * 1024);

impl Policy {
    /// A policy with no states. It needs a [`Policy::reset`].
    pub const NEW: Self = Self {
        rejections: None,
        period: Period {
            start_ns: 0,
            past: Past::held(0),
            is_habit: false,
            elapsed_ns: 0,
            timer_ns: 0,
            state: 0,
        },
        last_sleep_ns: 0,
        counted_ns: 0,
        polling_bias: false,
        budget: Budget::new(0),
        limits: Limits::OFF,
        states: States::NONE,
        bins: Bins::NONE,
        habit: Habit::NONE,
        predictor: Predictor::UNTRAINED,
    };

    /// Starts afresh on a driver's table.
    pub fn reset(&mut self, table: &[State], tick_ns: u64, settings: &Settings) {
        (self.limits, self.bins) = (Limits::OFF, Bins::NONE);
        self.configure(table, tick_ns, settings);
    }

    /// Takes new settings. What was learnt is kept, unless an override moves the bins.
    pub fn configure(&mut self, table: &[State], tick_ns: u64, settings: &Settings) {
        self.states.configure(table, tick_ns, settings);
        self.budget = Budget::new(settings.value(Tunable::LatencyBudgetPpm));
        self.limits.configure(settings);
        self.polling_bias = settings.value(Tunable::PollingBias) != 0;
        self.rejections = None;

        let bins = Bins::new(self.states.all().iter().map(|costs| costs.residency_ns));
        if bins.starts_ns != self.bins.starts_ns {
            self.bins = bins;
            self.predictor.forget();
        }
    }

    /// Chooses a state for a CPU that is going idle. `wakeup` is what `reflect` has noted since the
    /// last call: a task was waiting then, so all learning is left until now.
    #[inline(always)]
    pub fn select<C: Cpu>(&mut self, cpu: &mut C, wakeup: Option<Wakeup>) -> Decision {
        let (disabled, limit_ns) = (cpu.disabled(), cpu.latency_limit_ns());
        let is_unchanged = self.states.restrictions == Some((disabled, limit_ns));
        let tick = Tick {
            is_stopped: cpu.tick_stopped(),
            can_rescue: C::CAN_RESCUE,
        };
        // The sleep length is asked for at most once.
        let mut sleep = None;
        if let Some(wakeup) = wakeup.filter(|_| self.period.is_habit && is_unchanged) {
            if let Some(decision) = self.keep_habit(cpu, &wakeup, tick, &mut sleep) {
                return self.note(decision);
            }
        }

        let now_ns = cpu.now_ns();
        if self.period.is_habit {
            self.period.start_ns =
                now_ns.saturating_sub(wakeup.map_or(0, |woke| woke.residency_ns));
        }
        let progress = match (wakeup, self.rejections) {
            (Some(wakeup), Some(_)) => self.woke(cpu, &wakeup, now_ns),
            _ => self.was_not_entered(cpu.rejections(), now_ns),
        };
        if !is_unchanged {
            if self.states.restrict(disabled, limit_ns, &self.bins) {
                self.predictor.drop_plans();
            }
            self.habit = Habit::NONE;
            cpu.restricted(disabled, self.states.enabled & !self.states.allowed);
        }
        let ask = || *sleep.get_or_insert_with(|| cpu.sleep_length());
        let decision = match progress {
            Progress::Begins { busy_ns } => self.begin(ask, tick, now_ns, busy_ns),
            _ => self.resume(ask, tick, now_ns, progress),
        };
        self.note(decision)
    }

    /// Keeps what the next `select` needs of a decision, and holds it against the polling bias.
    #[inline(always)]
    fn note(&mut self, mut decision: Decision) -> Decision {
        self.period.state = decision.state;
        self.period.timer_ns = decision.timer_ns.unwrap_or(u64::MAX);
        let costs = self.states.get(decision.state);
        decision.bias_fixed =
            costs.polling && costs.next_residency_ns <= self.last_sleep_ns && !self.polling_bias;
        decision
    }

    /// The whole of a `select` between two periods of a habit.
    #[inline(always)]
    fn keep_habit(
        &mut self,
        cpu: &mut impl Cpu,
        wakeup: &Wakeup,
        tick: Tick,
        sleep: &mut Option<SleepLength>,
    ) -> Option<Decision> {
        let latency_ns = self.states.get(self.period.state).exit_latency_ns.into();
        let bin = self
            .bins
            .find(wakeup.residency_ns.saturating_sub(latency_ns));
        if wakeup.cause != Cause::Event || self.states.right(bin) != self.period.state {
            return None;
        }
        let ask = || *sleep.insert(cpu.sleep_length());
        let decision = self
            .habit
            .repeat(&self.states, &self.bins, tick.is_stopped, ask)?;
        cpu.period_ended(&Outcome {
            counts: None,
            predicted_bin: self.habit.bin,
            observed_bin: bin,
            latency_ns,
            time_ns: wakeup.residency_ns,
            boosted: false,
        });
        self.counted_ns = self.counted_ns.wrapping_add(wakeup.residency_ns);
        self.habit.learn(bin, decision.state, true);
        let by_timer = self.period.is_ended_by_timer(wakeup);
        self.budget
            .learn(&self.states, wakeup.residency_ns, by_timer);
        Some(decision)
    }

    /// Takes in a wake-up. If that has ended the period, learns from it.
    #[inline(always)]
    fn woke(&mut self, cpu: &mut impl Cpu, wakeup: &Wakeup, now_ns: u64) -> Progress {
        let (period, residency_ns) = (&self.period, wakeup.residency_ns);
        let by_timer = period.is_ended_by_timer(wakeup);
        match wakeup.cause {
            _ if wakeup.task_woke => {}
            Cause::Event => {}
            Cause::PollTimeout => return Progress::PollTimedOut,
            Cause::Tick if by_timer => return Progress::TickWasHeld,
            Cause::Tick => return Progress::GoesOn,
        }

        // A table gives the worst exit latency, so a residency can be shorter than that.
        let latency_ns = self.states.get(wakeup.state).exit_latency_ns;
        let stay_ns = match by_timer {
            true => period.timer_ns,
            false => residency_ns
                .checked_sub(latency_ns.into())
                .unwrap_or(residency_ns / 2),
        };
        let woke_ns = period
            .start_ns
            .wrapping_add(period.elapsed_ns)
            .wrapping_add(residency_ns);
        let time_ns = now_ns.saturating_sub(replace(&mut self.counted_ns, now_ns));
        let idle_ns = period.elapsed_ns.wrapping_add(stay_ns);
        self.budget.learn(&self.states, idle_ns, by_timer);
        if self.budget.is_cap() {
            self.budget.pay(latency_ns, time_ns);
        }

        let mut boosted = false;
        if self.limits.any() {
            self.limits.period_ended(wakeup.state, idle_ns);
            let is_early = wakeup.cause == Cause::Event && !by_timer;
            boosted = is_early && self.limits.woke_early(woke_ns, &self.states);
        }
        let (habit_bin, observed_bin) = (self.habit.bin, self.learn(idle_ns));
        let row = (!self.period.is_habit).then(|| self.predictor.row());
        cpu.period_ended(&Outcome {
            counts: row.map(|row| &row.counts.0),
            predicted_bin: row.map_or(habit_bin, |row| row.plan.median_bin.into()),
            observed_bin,
            latency_ns: latency_ns.into(),
            time_ns,
            boosted,
        });
        Progress::Begins {
            busy_ns: now_ns.saturating_sub(woke_ns),
        }
    }

    /// Takes in a `select` that had no `reflect`. Either the driver rejected the state, and the
    /// period goes on, or a task woke before the entry and so ended it.
    #[cold]
    #[inline(never)]
    fn was_not_entered(&mut self, rejections: u64, now_ns: u64) -> Progress {
        match self.rejections.replace(rejections) {
            Some(before) if before != rejections => {
                self.limits.rejected(self.period.state, now_ns);
                return Progress::GoesOn;
            }
            Some(_) => _ = self.learn(self.period.elapsed_ns),
            None => self.counted_ns = now_ns,
        }
        let woke_ns = self.period.start_ns.wrapping_add(self.period.elapsed_ns);
        Progress::Begins {
            busy_ns: now_ns.saturating_sub(woke_ns),
        }
    }

    /// Learns a whole period, and returns its bin.
    #[inline(always)]
    fn learn(&mut self, idle_ns: u64) -> usize {
        let (bin, state) = (self.bins.find(idle_ns), self.period.state);
        if !self.period.is_habit {
            self.bins.learn(bin, idle_ns);
            self.predictor.learn(bin, &self.states);
        }
        self.habit
            .learn(bin, state, state == self.states.right(bin));
        self.predictor.last_bin = bin;
        bin
    }

    /// Chooses for a period that begins.
    #[inline(always)]
    fn begin(
        &mut self,
        mut ask: impl FnMut() -> SleepLength,
        tick: Tick,
        now_ns: u64,
        busy_ns: u64,
    ) -> Decision {
        let past = Past::new(busy_ns, self.predictor.last_bin);
        (
            self.period.start_ns,
            self.period.elapsed_ns,
            self.period.past,
        ) = (now_ns, 0, past);
        if !(self.limits.any() || self.polling_bias || self.budget.is_cap()) {
            if let Some(decision) =
                self.habit
                    .repeat(&self.states, &self.bins, tick.is_stopped, &mut ask)
            {
                self.period.is_habit = true;
                return decision;
            }
        }
        let sleep = ask();
        (self.period.is_habit, self.last_sleep_ns) = (false, sleep.timer_ns);
        self.predictor.look_up(
            past,
            self.bins.find(sleep.timer_ns),
            tick.given(sleep),
            &self.states,
            &self.bins,
        );
        self.follow(0, sleep, tick)
    }

    /// Chooses for the rest of a period.
    #[inline(always)]
    fn resume(
        &mut self,
        mut ask: impl FnMut() -> SleepLength,
        tick: Tick,
        now_ns: u64,
        progress: Progress,
    ) -> Decision {
        let mut sleep = ask();
        let elapsed_ns = now_ns.saturating_sub(self.period.start_ns);
        let stay_ns = elapsed_ns.saturating_sub(self.period.elapsed_ns);
        self.period.elapsed_ns = elapsed_ns;
        // A rescue comes one exit latency before its bin, and the exit may have been quicker.
        let latency_ns = self.states.get(self.period.state).exit_latency_ns;
        let bin = self.bins.find(elapsed_ns.saturating_add(latency_ns.into()));

        if replace(&mut self.period.is_habit, false) {
            self.predictor.look_up(
                self.period.past,
                NO_TIMER_BIN,
                tick,
                &self.states,
                &self.bins,
            );
        }
        let is_same = replace(&mut self.last_sleep_ns, sleep.timer_ns) == sleep.timer_ns;
        if progress == Progress::PollTimedOut {
            // The kernel counts from the latest interrupt, which may be many polls ago.
            let earlier_ns = if is_same {
                sleep.timer_ns.saturating_sub(self.period.timer_ns)
            } else {
                0
            };
            let polled_ns = earlier_ns.saturating_add(stay_ns);
            sleep.timer_ns = sleep.timer_ns.saturating_sub(polled_ns);
            sleep.next_event_ns = sleep.next_event_ns.saturating_sub(polled_ns);
        } else if progress == Progress::TickWasHeld {
            // The row was for a sleep length that has passed, so it says nothing of the rest.
            self.predictor.learn(bin, &self.states);
            let timer_bin = self.bins.find(elapsed_ns.saturating_add(sleep.timer_ns));
            self.predictor.look_up(
                Past::held(bin),
                timer_bin,
                tick.given(sleep),
                &self.states,
                &self.bins,
            );
        }
        let mut decision = self.follow(bin, sleep, tick);
        let is_held = progress == Progress::TickWasHeld && sleep.timer_ns <= sleep.next_event_ns;
        if decision.reason == Reason::Timer && is_held {
            decision.reason = Reason::TickNear;
        }
        decision
    }

    /// How long the period is expected to be in all, once it has got as far as `bin`.
    #[inline(always)]
    fn expected_ns(&self, bin: usize) -> u64 {
        let expected_bin = self.predictor.row().plan.step(bin).expected_bin();
        let until_timer_ns = self.period.elapsed_ns.saturating_add(self.period.timer_ns);
        match until_timer_ns < self.bins.start_ns(expected_bin + 1) {
            true => until_timer_ns,
            false => self
                .bins
                .mean_ns(expected_bin)
                .min(until_timer_ns)
                .max(self.period.elapsed_ns),
        }
    }

    /// The state of the step for `bin`, corrected. Also gives the bin at whose start to look again.
    #[inline(always)]
    fn choose_state(&self, bin: usize) -> (usize, Reason, Option<usize>) {
        let (states, plan) = (&self.states, &self.predictor.row().plan);
        let Period {
            elapsed_ns,
            timer_ns,
            ..
        } = self.period;
        let (mut state, mut review_bin) = (plan.step(bin).state(), plan.step(bin).rescue_bin());
        let is_foreseen = bin <= plan.last_bin.into();
        let mut reason = if is_foreseen {
            Reason::Forecast
        } else {
            Reason::Overdue
        };

        if elapsed_ns != 0 && elapsed_ns >= states.get(state).deadline_ns {
            state = states.deepest(MAX_STATES, |costs| costs.overdue_ns() <= elapsed_ns);
            (reason, review_bin) = (Reason::Overdue, None);
        }
        if !contains(states.allowed, state) {
            (state, reason) = (states.deepest(state, |_| true), Reason::LatencyLimit);
        }
        let fits = |costs: &Costs| costs.residency_ns <= timer_ns;
        if !fits(states.get(state)) {
            (state, reason) = (states.deepest(state, fits), Reason::Timer);
        } else if states.get(state).next_residency_ns > timer_ns
            && states.allowed >> (state % 16) > 1
        {
            reason = Reason::Timer;
        }
        // A period that has far outlasted its forecast is a sign that the requests have stopped.
        let last_bin = usize::from(plan.last_bin) + TAIL_BINS;
        let least_ns = self.budget.least_ns(states, state);
        let applies = least_ns != 0 && (bin <= last_bin || self.budget.is_over_cap());
        if applies && least_ns > self.expected_ns(bin) {
            let expected_ns = self.expected_ns(bin);
            let is_within = |&state: &usize| self.budget.least_ns(states, state) <= expected_ns;
            state = states.deepest((0..state).rfind(is_within).unwrap_or(0), fits);
            let least_ns = self.budget.least_ns(states, state.wrapping_add(1));
            let is_enough =
                |&later: &usize| later > last_bin || self.expected_ns(later) >= least_ns;
            (reason, review_bin) = (Reason::LatencyBudget, (bin..BINS).skip(1).find(is_enough));
        }
        let costs = states.get(state);
        if self.polling_bias && costs.polling && costs.next_residency_ns <= timer_ns {
            state = states.deepest(MAX_STATES, |next| {
                next.residency_ns <= costs.next_residency_ns
            });
            reason = Reason::PollingBias;
        }
        (state, reason, review_bin)
    }

    /// Chooses the state, and then what to do with the tick.
    #[inline(always)]
    fn follow(&mut self, bin: usize, sleep: SleepLength, tick: Tick) -> Decision {
        let timer_ns = sleep.timer_ns;
        self.period.timer_ns = timer_ns;
        let (states, elapsed_ns) = (&self.states, self.period.elapsed_ns);
        let (state, reason, review_bin) = self.choose_state(bin);
        let mut decision = Decision::new(state, reason);
        decision.timer_ns = Some(timer_ns);

        // When the CPU must be woken to go deeper, and when the plan would have it awake.
        let costs = states.get(state);
        let mut due_ns = costs
            .deadline_ns
            .saturating_sub(elapsed_ns)
            .saturating_add(states.tick_ns);
        let mut review_ns = review_bin.map_or(due_ns, |bin| {
            let awake_ns = elapsed_ns.saturating_add(costs.exit_latency_ns.into());
            self.bins.start_ns(bin).saturating_sub(awake_ns).min(due_ns)
        });
        if self.limits.any() {
            let now_ns = self.period.start_ns.wrapping_add(elapsed_ns);
            if let Some(ruling) = self.limits.overrule(state, states, now_ns, elapsed_ns) {
                (decision.state, decision.reason, review_ns) = ruling;
                // In a table that is out of order, a shallower state can have a longer residency.
                decision.state =
                    states.deepest(decision.state, |costs| costs.residency_ns <= timer_ns);
                due_ns = review_ns;
            }
        }
        let costs = states.get(decision.state);
        if costs.polling {
            return decision;
        }

        // A period that has lasted a tick already is not worth another.
        let step = self.predictor.row().plan.step(bin);
        let tick_comes_ns = elapsed_ns.saturating_add(sleep.next_event_ns);
        let is_worth_stopping = tick_comes_ns < self.bins.start_ns(step.stop_bin())
            || elapsed_ns >= states.tick_ns
            || state > step.state();
        let can_stop = !tick.is_stopped && sleep.next_event_ns < sleep.timer_ns;
        decision.stop_tick = can_stop && is_worth_stopping;
        if !decision.stop_tick && !tick.is_stopped {
            return decision;
        }

        // It is no use to wake the CPU so late that no deeper state would fit before the timer.
        let last_use_ns = sleep.timer_ns.saturating_sub(costs.next_residency_ns);
        if tick.can_rescue {
            decision.rescue_ns = (review_ns < last_use_ns).then(|| clamp_ns(review_ns));
        } else if !tick.is_stopped {
            // The tick is the only way to a deeper state. It is given up if it doubles the power,
            // or if the plan can do without it and no deeper state pays off within a few ticks.
            let is_costly = costs.interrupted_power / 2 > costs.power;
            let is_spare = step.stop_bin() != 0
                && state == step.state()
                && costs.next_residency_ns / 4 > states.tick_ns;
            decision.stop_tick = sleep.next_event_ns >= last_use_ns || is_costly || is_spare;
        } else if due_ns < last_use_ns && decision.state == state {
            // Nothing will wake the CPU, so do as menu and teo do.
            let most_ns = timer_ns.min(states.tick_ns);
            let resting = states.deepest(MAX_STATES, |costs| costs.residency_ns <= most_ns);
            if resting > state {
                (decision.state, decision.reason) = (resting, Reason::TickStopped);
            }
        }
        decision
    }

    /// The weights of the bins that the period in progress can still end in.
    pub fn forecast(&self) -> [u32; BINS] {
        let mut weights = match self.period.is_habit {
            true => core::array::from_fn(|bin| (bin == self.habit.bin).into()),
            false => self.predictor.forecast(),
        };
        let outlasted = self.bins.find(self.period.elapsed_ns);
        weights
            .iter_mut()
            .take(outlasted)
            .for_each(|weight| *weight = 0);
        weights
    }

    /// How much longer the latest `select` expected the CPU to be idle: the middle of its forecast.
    pub fn predicted_ns(&self) -> u64 {
        let Period {
            elapsed_ns,
            timer_ns,
            ..
        } = self.period;
        let left_ns = |bin| self.bins.mean_ns(bin).saturating_sub(elapsed_ns);
        median(&self.forecast())
            .map_or(elapsed_ns, left_ns)
            .min(timer_ns)
    }

    /// The bins of the forecast.
    pub fn bins(&self) -> &Bins {
        &self.bins
    }
}
