// SPDX-License-Identifier: GPL-2.0

//! From a forecast to a state and a decision on the tick, by the expected cost of all that follows.
//!
//! One plan is to enter the state that suits the longest sleep in the forecast. Every other plan
//! begins in a shallower state, and moves to that deep one if the CPU is still idle when something
//! wakes it: the running tick, a poll time-out, or a rescue at one of the bin edges.

use super::bins::clamp_ns;
use super::constants::{INTERRUPTION_NS, OVERDUE_RESIDENCIES, POLLS_PER_TICK, TICK_STOP_NS};
use super::costs::{Cost, Costs};
use super::states::{StateSet, States};
use super::{Bins, Forecast, SleepLength, BINS, MAX_STATES};

/// A cost times its chance.
type Expected = i64;

const fn surely(ns: u64) -> Expected {
    ns as i64 * Forecast::CERTAIN as i64
}

/// What is known about the sleep, or about the rest of it.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    /// Cut off at the timer.
    pub(super) forecast: Forecast,
    pub(super) sleep: SleepLength,
    pub(super) timer_bin: usize,
    pub(super) elapsed_ns: u64,
    pub(super) poll_limit_ns: u64,
    /// The allowed states, without those that the period has outgrown.
    pub(super) candidates: StateSet,
    pub(super) tick_stopped: bool,
    pub(super) can_rescue: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) state: usize,
    pub(super) stop_tick: bool,
    /// 0 for none.
    pub(super) rescue_ns: u32,
}

impl Plan {
    /// With the tick left as it is.
    pub(super) const fn plain(state: usize) -> Self {
        Self {
            state,
            stop_tick: false,
            rescue_ns: 0,
        }
    }

    const fn without_tick(state: usize, rescue_ns: u32) -> Self {
        Self {
            state,
            stop_tick: true,
            rescue_ns,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub(super) states: &'a States,
    pub(super) bins: &'a Bins,
    pub(super) costs: &'a Costs,
}

impl Planner<'_> {
    /// The plan with the least expected cost.
    #[inline(always)]
    pub(super) fn choose(self, now: &Situation) -> Plan {
        let (first, last) = now.forecast.span();
        let mut deep = self.deepest(now, self.costs.suited(last).deepest.into());
        let mut shallow = self.costs.suited(first).shallowest.into();
        let mut best = self.stay(now, deep, last).unwrap_or_else(|| {
            (deep, shallow) = (self.deepest(now, MAX_STATES), 0);
            (Plan::plain(deep), 0)
        });
        // A sharp forecast leaves no other state.
        if shallow < deep {
            for state in now.candidates & StateSet::from(shallow) & StateSet::under(deep) {
                if self.fits(state, now) || state == now.candidates.shallowest() {
                    self.improve(now, &mut best, state, deep, (first, last));
                }
            }
        }
        best.0
    }

    /// The deepest candidate, up to `most`, that pays off before the timer.
    #[inline(always)]
    fn deepest(self, now: &Situation, most: usize) -> usize {
        if now.candidates.contains(most) && self.fits(most, now) {
            return most;
        }
        let fitting = (now.candidates & StateSet::up_to(most)).filter(|&s| self.fits(s, now));
        fitting.last().unwrap_or(now.candidates.shallowest())
    }

    #[inline(always)]
    fn fits(self, state: usize, now: &Situation) -> bool {
        self.costs.of(state).residency_ns <= now.sleep.timer_ns
    }

    /// The better way to handle the tick for a sleep that is to end in `state`, and what the tick
    /// then costs. There is none if the CPU could be stranded there.
    #[inline(always)]
    fn stay(self, now: &Situation, state: usize, last: usize) -> Option<(Plan, Expected)> {
        let (timer_ns, tick_ns) = (now.sleep.timer_ns, now.sleep.next_event_ns);
        let cost = self.costs.of(state);
        let mut running = None;
        if cost.polling {
            return Some((Plan::plain(state), 0));
        } else if !now.tick_stopped {
            // A period that has outlasted one tick is expected to meet the next, whatever the
            // forecast, so that ticks cannot go on interrupting it.
            let overdue = now.elapsed_ns >= self.states.tick_ns;
            if tick_ns >= timer_ns || (tick_ns >= self.bins.end_ns(last).into() && !overdue) {
                return Some((Plan::plain(state), 0));
            }
            let chance = match overdue {
                true => Forecast::CERTAIN,
                false => (now.forecast).outlasts(self.bins.find(tick_ns), now.timer_bin),
            };
            let expected = weigh(chance, interruption(cost));
            running = Some((Plan::plain(state), expected));
            if expected < surely(TICK_STOP_NS) {
                return running;
            }
        }

        let due_ns = cost.deadline_ns.saturating_sub(now.elapsed_ns);
        let next_residency_ns = cost.deadline_ns / OVERDUE_RESIDENCIES;
        let near_ns = due_ns.saturating_add(next_residency_ns);
        if timer_ns <= near_ns.saturating_add(self.states.tick_ns) {
            let stop = if now.tick_stopped { 0 } else { TICK_STOP_NS };
            Some((Plan::without_tick(state, 0), surely(stop)))
        } else if now.can_rescue {
            // This rescue is for a wrong forecast, so it comes well after all that is foreseen.
            let foreseen_ns = now.elapsed_ns.max(2 * u64::from(self.bins.end_ns(last)));
            let rescue_ns = foreseen_ns.max(next_residency_ns).min(due_ns);
            let rescue_ns = clamp_ns(rescue_ns.max(self.states.tick_ns / POLLS_PER_TICK)).max(1);
            Some((Plan::without_tick(state, rescue_ns), surely(TICK_STOP_NS)))
        } else {
            running
        }
    }

    /// Tries the plans that begin in `state`. Costs are beside those of a sleep in `deep`.
    #[inline(always)]
    fn improve(
        self,
        now: &Situation,
        best: &mut (Plan, Expected),
        state: usize,
        deep: usize,
        (first, last): (usize, usize),
    ) {
        let (ours, theirs) = (self.costs.of(state), self.costs.of(deep));
        let dearer = |ns: u32| i64::from(ours.stay(ns)) - i64::from(theirs.stay(ns));
        let moving = |ns: u32| interruption(ours) + dearer(ns);
        let mut offer = |plan: Plan, cost: Expected| {
            if cost < best.1 {
                *best = (plan, cost);
            }
        };
        let (mut free_ns, rescue_until_ns) = self.moves(now, ours, theirs);

        // What the sleeps cost that end before each bin, and the chance of getting there.
        let (mut ended, mut reach): (Expected, _) = (0, Forecast::CERTAIN);
        let (mut bin, mut later) = (first, now.forecast.0.skip(first));
        loop {
            let end_ns = self.bins.end_ns(bin);
            if free_ns < end_ns {
                offer(
                    Plan::plain(state),
                    ended.wrapping_add(weigh(reach, moving(free_ns))),
                );
                // Polling times out again and again, which matters while latency has a price.
                if ours.polling {
                    if end_ns >= theirs.break_even_ns || !theirs.is_priced() {
                        return;
                    }
                    free_ns = end_ns;
                }
            }
            let difference = ours.in_bin(bin) - theirs.in_bin(bin);
            if bin >= last {
                ended = ended.wrapping_add(weigh(reach, difference));
                break;
            }
            let next = reach.min(later.pop().into());
            ended = ended.wrapping_add(weigh(reach - next, difference));
            (bin, reach) = (bin + 1, next);

            // Each rescue at least doubles the time slept, so there are few.
            if end_ns <= rescue_until_ns && u64::from(end_ns) >= now.elapsed_ns {
                let cost = weigh(reach, moving(end_ns)).wrapping_add(surely(TICK_STOP_NS));
                let rescue_ns = end_ns.saturating_sub(ours.exit_latency_ns).max(1);
                offer(
                    Plan::without_tick(state, rescue_ns),
                    ended.wrapping_add(cost),
                );
            }
        }

        // A sleep that gets as far as the timer's bin is taken to last until the timer.
        if last == now.timer_bin {
            let longer = dearer(clamp_ns(now.sleep.timer_ns)) - dearer(self.bins.typical_ns(last));
            ended = ended.wrapping_add(weigh(reach, longer));
        }
        if let Some((plan, cost)) = self.stay(now, state, last) {
            offer(plan, ended.wrapping_add(cost));
        }
    }

    /// When the CPU could move from one state to another for free, and until when by a rescue. A
    /// move is of use only while the deep state still pays off before the timer.
    #[inline(always)]
    fn moves(self, now: &Situation, from: &Cost, to: &Cost) -> (u32, u32) {
        const NEVER: u32 = u32::MAX;
        if from.polling {
            let times_out = now.poll_limit_ns < now.sleep.timer_ns;
            return (
                if times_out {
                    clamp_ns(now.poll_limit_ns)
                } else {
                    NEVER
                },
                0,
            );
        }
        let latest_ns = now.sleep.timer_ns.saturating_sub(to.residency_ns);
        let tick_ns = now.sleep.next_event_ns;
        let may_keep_tick = now.elapsed_ns < self.states.tick_ns || !now.can_rescue;
        let by_tick = !now.tick_stopped && tick_ns < latest_ns && may_keep_tick;
        let due_ns = from.deadline_ns.saturating_sub(now.elapsed_ns);
        (
            if by_tick { clamp_ns(tick_ns) } else { NEVER },
            if now.can_rescue {
                clamp_ns(latest_ns.min(due_ns))
            } else {
                0
            },
        )
    }

    /// The cheap state with the least expected cost, for a sleep that nothing will interrupt.
    #[inline(always)]
    pub(super) fn cheapest(self, forecast: Forecast) -> usize {
        let (first, last) = forecast.span();
        let (shallow, deep) = (
            self.costs.suited(first).shallowest,
            self.costs.suited(last).deepest,
        );
        let candidates = self.costs.cheap.narrow(StateSet::up_to(deep.into()));
        let candidates =
            candidates & StateSet::from(usize::from(shallow).min(candidates.deepest()));
        if candidates == StateSet::only(candidates.deepest()) {
            return candidates.deepest();
        }
        let chances = forecast.chances();
        let expected = |&state: &usize| {
            let costs = (0..BINS).map(|bin| weigh(chances[bin], self.costs.of(state).in_bin(bin)));
            costs.fold(0, i64::wrapping_add)
        };
        candidates.min_by_key(expected).unwrap_or(0)
    }

    /// The plan for a state that a rule has imposed, which is chosen afresh at every tick.
    #[cold]
    pub(super) fn impose(self, now: Situation, state: usize) -> Plan {
        let tick_ns = self.states.tick_ns;
        let polls = |&state: &usize| self.costs.of(state).polling;
        if !now.tick_stopped || polls(&state) || now.sleep.timer_ns / 2 <= tick_ns {
            Plan::plain(state)
        } else if now.can_rescue {
            Plan::without_tick(state, clamp_ns(tick_ns))
        } else {
            // Polling ends by itself, so it is the one way left to hold a CPU up.
            Plan::plain(self.costs.cheap.filter(polls).min().unwrap_or(state))
        }
    }
}

/// What it costs to have entered a state for nothing.
#[inline(always)]
fn interruption(cost: &Cost) -> i64 {
    i64::from(cost.entry_ns) + INTERRUPTION_NS as i64
}

#[inline(always)]
fn weigh(chance: u32, cost_ns: i64) -> Expected {
    cost_ns.wrapping_mul(chance.into())
}
