// SPDX-License-Identifier: GPL-2.0

//! A CPU's states: what each costs, and which may be used just now.
//!
//! Costs are in nanoseconds at the power of polling. Tables carry no power figures, so each state
//! that does not poll is taken to draw half of what the one before it does, and to break even with
//! that one at its target residency. This fixes the energy of an entry.

use super::bins::{clamp_ns, Bins, BINS};
use super::host::{State, MAX_STATES};
use super::tunables::{Settings, Tunable};

/// Being woken for nothing, or programming the tick: an interrupt and a turn of the idle loop.
pub(super) const INTERRUPTION_NS: u64 = 2_000;

/// The power of polling. The others are fractions of it.
pub(super) const FULL_POWER: u64 = 1024;

/// A period that has lasted this many target residencies gets the state, whatever its plan. With
/// 1, the periods that are foreseen to end just past the residency would be spoilt.
const OVERDUE_RESIDENCIES: u64 = 4;

/// A state with a shorter exit latency is quick: waking the task takes about as long in any case.
const SLOW_EXIT_NS: u32 = 15_000;

/// The core stops polling at the first residency of this or more, within a sixteenth of a tick.
const LEAST_POLL_LIMIT_NS: u64 = 10_000;

/// A bit for each of some states. A higher bit is a deeper state.
pub(super) type StateSet = u16;

#[inline]
pub(super) fn contains(states: StateSet, state: usize) -> bool {
    (states >> (state % 16)) & 1 == 1
}

/// The first of `states`, or state 0 if there is none.
fn shallowest(states: StateSet) -> usize {
    states.trailing_zeros() as usize % 16
}

/// One state, after the user's overrides.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub(super) polling: bool,
    pub(super) exit_latency_ns: u32,
    pub(super) residency_ns: u64,
    /// What a latency limit is held against: the larger of the driver's figure and the user's.
    worst_latency_ns: u64,
    /// The period of which its exit latency is just `latency_budget_ppm`.
    pub(super) budget_ns: u32,
    /// Its exit latency times `latency_weight`.
    pub(super) delay_ns: u32,
    pub(super) entry_ns: u32,
    pub(super) power: u16,
    /// The same with the interruptions of a running tick, or with the time-outs of polling.
    pub(super) interrupted_power: u16,
    /// The bin in which the first of those can be expected.
    pub(super) interrupted_bin: u8,
    /// The least residency of the deeper states that are allowed, and when one is first overdue.
    pub(super) next_residency_ns: u64,
    pub(super) deadline_ns: u64,
}

impl Costs {
    const NONE: Self = Self {
        polling: false,
        exit_latency_ns: 0,
        residency_ns: 0,
        worst_latency_ns: 0,
        budget_ns: 0,
        delay_ns: 0,
        entry_ns: 0,
        power: 0,
        interrupted_power: 0,
        interrupted_bin: 0,
        next_residency_ns: 0,
        deadline_ns: 0,
    };

    /// How long a period may last before it gets this state in any case.
    pub(super) fn overdue_ns(&self) -> u64 {
        let overdue_ns = self.residency_ns.saturating_mul(OVERDUE_RESIDENCIES);
        overdue_ns.max(self.residency_ns.saturating_add(self.budget_ns.into()))
    }
}

pub(super) struct States {
    costs: [Costs; MAX_STATES],
    count: usize,
    pub(super) first_slow: usize,
    pub(super) tick_ns: u64,

    /// The disabled states and the latency limit from which the rest was worked out.
    pub(super) restrictions: Option<(StateSet, u64)>,
    /// Neither set is ever empty, even when every state is disabled or too slow.
    pub(super) enabled: StateSet,
    pub(super) allowed: StateSet,
    /// For each bin, the deepest enabled state whose residency its periods reach.
    right: [u8; BINS],
}

impl States {
    pub(super) const NONE: Self = Self {
        costs: [Costs::NONE; MAX_STATES],
        count: 0,
        first_slow: 0,
        tick_ns: 0,
        restrictions: None,
        enabled: 0,
        allowed: 0,
        right: [0; BINS],
    };

    pub(super) fn configure(&mut self, table: &[State], tick_ns: u64, settings: &Settings) {
        (self.count, self.tick_ns, self.restrictions) = (table.len(), tick_ns, None);
        let weight = settings.value(Tunable::LatencyWeight).into();
        let ppm = settings.value(Tunable::LatencyBudgetPpm).into();
        let (mut power, mut entry_ns) = (FULL_POWER, 0_u64);
        for ((index, costs), state) in (0..=u8::MAX).zip(&mut self.costs).zip(table) {
            let (latency_ns, residency_ns) = settings.overridden(index, state);
            if !state.polling {
                power /= 2;
                entry_ns = entry_ns.saturating_add(residency_ns.saturating_mul(power) / FULL_POWER);
            }
            let budget_ns = latency_ns.saturating_mul(1_000_000).checked_div(ppm);
            *costs = Costs {
                polling: state.polling,
                exit_latency_ns: clamp_ns(latency_ns),
                residency_ns,
                worst_latency_ns: latency_ns.max(state.exit_latency_ns),
                budget_ns: budget_ns.map_or(0, clamp_ns),
                delay_ns: clamp_ns(latency_ns.saturating_mul(weight) / 100),
                entry_ns: clamp_ns(entry_ns),
                power: power as u16,
                ..Costs::NONE
            };
        }
        let slow = self.matching(|costs| costs.exit_latency_ns >= SLOW_EXIT_NS);
        self.first_slow = slow.trailing_zeros() as usize;
    }

    #[inline]
    pub(super) fn all(&self) -> &[Costs] {
        &self.costs[..self.count.min(MAX_STATES)]
    }

    #[inline]
    pub(super) fn get(&self, state: usize) -> &Costs {
        &self.costs[state.min(MAX_STATES - 1)]
    }

    /// The right state for a period that ends in `bin`.
    #[inline]
    pub(super) fn right(&self, bin: usize) -> usize {
        self.right[bin % BINS].into()
    }

    /// The states for which `test` holds.
    fn matching(&self, test: impl Fn(&Costs) -> bool) -> StateSet {
        let deep_first = self.all().iter().rev();
        deep_first.fold(0, |set, costs| (set << 1) | StateSet::from(test(costs)))
    }

    /// The deepest allowed state, up to `most`, for which `test` holds, or else the shallowest.
    #[inline]
    pub(super) fn deepest(&self, most: usize, test: impl Fn(&Costs) -> bool) -> usize {
        self.deepest_of(self.allowed, most, test)
    }

    /// The same among any `states`.
    #[inline]
    pub(super) fn deepest_of(
        &self,
        states: StateSet,
        most: usize,
        test: impl Fn(&Costs) -> bool,
    ) -> usize {
        let suits = |&state: &usize| contains(states, state) && test(self.get(state));
        let found = (0..most.min(MAX_STATES - 1) + 1).rev().find(suits);
        found.unwrap_or(shallowest(states))
    }

    /// Takes the restrictions that are in force. Returns whether plans have to be made again.
    #[cold]
    pub(super) fn restrict(&mut self, disabled: StateSet, limit_ns: u64, bins: &Bins) -> bool {
        let before = self.restrictions.replace((disabled, limit_ns));
        let or_first = |some: StateSet, all| {
            if some == 0 {
                1 << shallowest(all)
            } else {
                some
            }
        };
        let enabled = self.matching(|_| true) & !disabled;
        // A residency of many seconds marks a state that is for suspend only.
        let usable = enabled & self.matching(|costs| costs.residency_ns < u32::MAX.into());
        let quick = enabled & self.matching(|costs| costs.worst_latency_ns <= limit_ns);
        self.enabled = or_first(usable, enabled);
        self.allowed = or_first(usable & quick, if quick == 0 { enabled } else { quick });

        let (mut next_residency_ns, mut deadline_ns) = (u64::MAX, u64::MAX);
        for (state, costs) in self.costs.iter_mut().enumerate().rev() {
            (costs.next_residency_ns, costs.deadline_ns) = (next_residency_ns, deadline_ns);
            if contains(self.allowed, state) {
                next_residency_ns = next_residency_ns.min(costs.residency_ns);
                deadline_ns = deadline_ns.min(costs.overdue_ns());
            }
        }

        let is_new = before.is_none_or(|(was_disabled, _)| was_disabled != disabled);
        if is_new {
            self.place_in(bins);
        }
        is_new
    }

    /// The time-out of polling is worked out as the core does, and not measured: a vCPU that is
    /// preempted while it polls would stretch the measurement.
    fn place_in(&mut self, bins: &Bins) {
        let long = self.enabled & self.matching(|costs| costs.residency_ns >= LEAST_POLL_LIMIT_NS);
        let poll_limit_ns = match long {
            0 => self.tick_ns / 16,
            _ => self
                .get(shallowest(long))
                .residency_ns
                .min(self.tick_ns / 16),
        };
        for costs in &mut self.costs {
            let (every_ns, first_ns) = match costs.polling {
                true => (poll_limit_ns, poll_limit_ns),
                false => (self.tick_ns, self.tick_ns / 2),
            };
            let each_ns = u64::from(costs.entry_ns) + INTERRUPTION_NS;
            let more = (each_ns * FULL_POWER / every_ns.max(1)).min(FULL_POWER);
            costs.interrupted_power = costs.power.saturating_add(more as u16);
            costs.interrupted_bin = bins.find(first_ns) as u8;
        }
        self.right = core::array::from_fn(|bin| {
            let is_reached = |costs: &Costs| costs.residency_ns <= bins.start_ns(bin);
            self.deepest_of(self.enabled, MAX_STATES, is_reached) as u8
        });
    }
}
