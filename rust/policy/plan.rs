// SPDX-License-Identifier: GPL-2.0

//! From a forecast to the plan with the least expected cost.
//!
//! The planner goes through the bins from the last to the first. For each state it keeps what the
//! rest of the period will cost a CPU that is in that state when the bin begins, so each bin needs
//! only one look at each state.

use core::num::Wrapping;

use super::bins::{median, Bins, BINS};
use super::host::{SleepLength, MAX_STATES};
use super::states::{contains, Costs, States, FULL_POWER, INTERRUPTION_NS};

/// What a stay costs on top of its energy if it is too shallow by the driver's table. The powers
/// are only assumed, so the table should decide the close cases. It falls with the state's power
/// from the second physical state on, as the possible error does.
const BELOW_NS: u64 = 20_000;

/// A cost times the weight of the periods that pay it. It wraps only on absurd tables.
type Cost = Wrapping<u64>;

/// What to do if a `select` finds that the period has got as far as some bin. There are many of
/// these, so its four parts are packed into four bits each.
#[derive(Clone, Copy)]
pub(super) struct Step(u16);

impl Step {
    fn new(state: usize, rescue_bin: usize, stop_bin: usize, expected_bin: usize) -> Self {
        Self((state | (rescue_bin << 4) | (stop_bin << 8) | (expected_bin << 12)) as u16)
    }

    /// The state to enter.
    pub(super) fn state(self) -> usize {
        usize::from(self.0 & 15)
    }

    /// If the tick is stopped, a rescue is to come at the start of this bin.
    pub(super) fn rescue_bin(self) -> Option<usize> {
        Some(usize::from((self.0 >> 4) & 15)).filter(|&bin| bin != 0)
    }

    /// The tick is to be stopped if it would come before the start of this bin.
    pub(super) fn stop_bin(self) -> usize {
        usize::from((self.0 >> 8) & 15)
    }

    /// The bin of the mean length of the periods that get this far.
    pub(super) fn expected_bin(self) -> usize {
        usize::from(self.0 >> 12)
    }
}

/// What a plan holds for, beside its forecast.
#[derive(Clone, Copy)]
pub(super) struct Tick {
    pub(super) is_stopped: bool,
    pub(super) can_rescue: bool,
}

impl Tick {
    /// A sleep length that is just the next event may be a tick that the kernel holds, and then no
    /// rescue would come.
    #[inline]
    pub(super) fn given(self, sleep: SleepLength) -> Self {
        let may_be_held = !self.is_stopped && sleep.timer_ns <= sleep.next_event_ns;
        Self {
            can_rescue: self.can_rescue && !may_be_held,
            ..self
        }
    }
}

/// What the rest of the period costs in one state.
#[derive(Clone, Copy, Default)]
struct Rest {
    /// With the tick running, or while polling. Each interruption is a chance to move on.
    interrupted: Cost,
    /// With the tick stopped, and the best rescue.
    stopped: Cost,
    rescue_bin: usize,
}

pub(super) struct Plan {
    steps: [Step; BINS],
    /// The forecast's middle bin, and its last.
    pub(super) median_bin: u8,
    pub(super) last_bin: u8,
}

impl Plan {
    pub(super) const NONE: Self = Self {
        steps: [Step(0); BINS],
        median_bin: 0,
        last_bin: 0,
    };

    #[inline]
    pub(super) fn step(&self, bin: usize) -> Step {
        self.steps[bin % BINS]
    }

    /// `forecast` has a weight for each bin that the period may end in.
    pub(super) fn new(forecast: &[u32; BINS], tick: Tick, states: &States, bins: &Bins) -> Self {
        let mut plan = Self::NONE;
        plan.median_bin = median(forecast).unwrap_or(0) as u8;
        let last_state = states.deepest_of(states.enabled, MAX_STATES, |_| true);
        // Stopping the tick, and the rescue that every state but the last needs then.
        let stop_ns = |state| {
            let needs_rescue = tick.can_rescue && state != last_state;
            Wrapping((u64::from(!tick.is_stopped) + u64::from(needs_rescue)) * INTERRUPTION_NS)
        };
        let mut rests = [Rest::default(); MAX_STATES];
        // The weight of the periods that reach each bin, and the sum of their whole lengths.
        let (mut reaching, mut lengths) = ([Wrapping(0); BINS], Wrapping(0));
        // The bin that was planned last, and the least cost of entering a state when it begins.
        let (mut next, mut afresh) = (BINS, Wrapping(0));

        for bin in (0..BINS).rev() {
            let ending = Wrapping(forecast[bin % BINS].into());
            let going_on = reaching.get(bin + 1).copied().unwrap_or_default();
            let reach = ending + going_on;
            reaching[bin % BINS] = reach;
            if reach.0 == 0 {
                plan.steps[bin % BINS] = plan.unforeseen(bin, last_state, states);
                next = bin;
                continue;
            }
            // Bins in which no period ends are planned as one, unless an interruption is due.
            let is_chance = [0, last_state]
                .map(|state| states.get(state).interrupted_bin)
                .contains(&(bin as u8));
            if bin != 0 && forecast[bin % BINS] | forecast[(bin - 1) % BINS] == 0 && !is_chance {
                continue;
            }
            plan.last_bin = plan.last_bin.max(bin as u8);
            let (start_ns, mean_ns) = (bins.start_ns(bin), bins.mean_ns(bin));
            let time = ending * Wrapping(mean_ns.saturating_sub(start_ns))
                + going_on * Wrapping(bins.start_ns(next).saturating_sub(start_ns));
            let energy = |power: u16| time * Wrapping(power.into()) / Wrapping(FULL_POWER);
            lengths += ending * Wrapping(mean_ns);
            let right = states.right(bin);
            let rescued = afresh + going_on * Wrapping(INTERRUPTION_NS);
            let moved = afresh + going_on * Wrapping(BELOW_NS);

            let (mut least, mut best, mut best_stops) = (Wrapping(u64::MAX), last_state, false);
            for (state, (costs, rest)) in (0..MAX_STATES).zip(states.all().iter().zip(&mut rests)) {
                if !contains(states.enabled, state) {
                    continue;
                }
                // The periods that go on either stay in this state, or move at the end of the bin.
                if tick.can_rescue && rescued <= rest.stopped && state != last_state {
                    (rest.stopped, rest.rescue_bin) = (rescued, next % BINS);
                }
                if next >= costs.interrupted_bin.into() {
                    rest.interrupted = rest.interrupted.min(moved);
                }
                // Those that end pay for being in the wrong state.
                let miss = ending
                    * Wrapping(match state < right {
                        true => (2 * BELOW_NS * u64::from(costs.power) / FULL_POWER).min(BELOW_NS),
                        false => costs
                            .delay_ns
                            .saturating_sub(states.get(right).delay_ns)
                            .into(),
                    });
                rest.stopped += miss + energy(costs.power);
                rest.interrupted += miss + energy(costs.interrupted_power);

                let stopped = rest.stopped + reach * stop_ns(state);
                let stops = !costs.polling && (tick.is_stopped || stopped < rest.interrupted);
                let entry = reach * Wrapping(costs.entry_ns.into());
                let cost = entry + if stops { stopped } else { rest.interrupted };
                if cost < least {
                    (least, best, best_stops) = (cost, state, stops);
                }
            }

            let (costs, rescue_bin) = (states.get(best), rests[best % MAX_STATES].rescue_bin);
            let horizon = horizon(&reaching, bin, costs, stop_ns(best));
            // A rescue that is likely to be needed before any tick is worth a stop in itself.
            let needs_rescue = (1..=costs.interrupted_bin.into()).contains(&rescue_bin)
                && reaching[rescue_bin % BINS].0 != 0;
            let stop_bin = match best_stops {
                true if horizon == 0 || needs_rescue => BINS - 1,
                false if !tick.can_rescue && best != last_state => 0,
                _ => horizon,
            };
            let step = Step::new(best, rescue_bin, stop_bin, bins.find((lengths / reach).0));
            plan.steps.get_mut(bin..next).unwrap_or_default().fill(step);
            (next, afresh) = (bin, least);
        }
        plan
    }

    /// A period that has outlasted its whole forecast is expected to last as long again.
    fn unforeseen(&self, bin: usize, last_state: usize, states: &States) -> Step {
        let expected_bin = (bin + 1).min(BINS - 1);
        let state = states.right(expected_bin);
        let rescue_bin = match self.steps.get(bin + 1) {
            Some(next) if next.state() == state => next.rescue_bin().unwrap_or(0),
            _ => (bin + 1) % BINS,
        };
        let stop_bin = if state == last_state { BINS - 1 } else { 0 };
        Step::new(state, rescue_bin, stop_bin, expected_bin)
    }
}

/// The first bin after `bin` that so few periods reach that a tick there is cheaper to risk than
/// to stop. It is 0 if no tick is worth stopping.
fn horizon(reaching: &[Cost; BINS], bin: usize, costs: &Costs, stop_ns: Cost) -> usize {
    let interruption = Wrapping(u64::from(costs.entry_ns) + INTERRUPTION_NS);
    let stopping = reaching[bin % BINS] * stop_ns;
    let is_too_few = |&later: &usize| reaching[later % BINS] * interruption <= stopping;
    let horizon = (bin..BINS - 1).find(is_too_few).unwrap_or(BINS - 1);
    if horizon == bin {
        0
    } else {
        horizon
    }
}
