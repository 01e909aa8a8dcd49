// SPDX-License-Identifier: GPL-2.0

//! A CPU's states as the policy sees them, and the rules that no prediction overrides.

use core::ops::BitAnd;

use super::constants::RESIDENCY_PER_LATENCY;
use super::{Param, Settings, State, MAX_STATES};

/// Some of a CPU's states. A higher index is a deeper state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct StateSet(pub(super) u16);

impl StateSet {
    pub(super) fn only(state: usize) -> Self {
        Self(1 << (state % 16))
    }

    /// `state` and all that are shallower.
    pub(super) fn up_to(state: usize) -> Self {
        Self(u16::MAX >> (15 - state % 16))
    }

    /// All that are shallower than `state`.
    pub(super) fn under(state: usize) -> Self {
        Self(!Self::from(state).0)
    }

    /// `state` and all that are deeper.
    pub(super) fn from(state: usize) -> Self {
        Self(u16::MAX << (state % 16))
    }

    pub(super) fn contains(self, state: usize) -> bool {
        self.0 & Self::only(state).0 != 0
    }

    pub(super) fn with(self, state: usize) -> Self {
        Self(self.0 | Self::only(state).0)
    }

    pub(super) fn without(self, state: usize) -> Self {
        Self(self.0 & !Self::only(state).0)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// State 0 if the set is empty.
    pub(super) fn shallowest(self) -> usize {
        self.0.trailing_zeros() as usize % 16
    }

    /// State 0 if the set is empty.
    pub(super) fn deepest(self) -> usize {
        (self.0 | 1).ilog2() as usize
    }

    /// Those that are also in `wanted`, or else the shallowest. A set never narrows to nothing.
    #[inline]
    pub(super) fn narrow(self, wanted: Self) -> Self {
        match self & wanted {
            Self(0) => Self::only(self.shallowest()),
            both => both,
        }
    }

    /// All but the `steps` deepest, and the shallowest in any case.
    pub(super) fn shallower_by(self, steps: u8) -> Self {
        self.narrow((0..steps).fold(self, |set, _| set.without(set.deepest())))
    }
}

/// From shallow to deep.
impl Iterator for StateSet {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let state = (!self.is_empty()).then(|| self.shallowest())?;
        self.0 &= self.0.wrapping_sub(1);
        Some(state)
    }
}

impl BitAnd for StateSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Restrictions that no host can give.
const NOT_READ: (u32, u64) = (u32::MAX, 0);

/// The driver's table with the user's overrides, and the part of it that may be used just now.
#[derive(Clone)]
pub(super) struct States {
    table: [State; MAX_STATES],
    count: usize,
    /// What a latency limit is held against: the larger of the driver's figure and the user's.
    worst_latency_ns: [u64; MAX_STATES],
    pub(super) tick_ns: u64,

    /// The disabled states and the latency limit from which the rest was worked out.
    restrictions: (u32, u64),
    /// Never empty, even when every state is disabled or too slow.
    pub(super) allowed: StateSet,
    /// The enabled states that the latency limit rules out.
    pub(super) too_slow: StateSet,
}

impl States {
    pub(super) const NONE: Self = Self {
        table: [State::NONE; MAX_STATES],
        count: 0,
        worst_latency_ns: [0; MAX_STATES],
        tick_ns: 0,
        restrictions: NOT_READ,
        allowed: StateSet(1),
        too_slow: StateSet(0),
    };

    pub(super) fn configure(&mut self, driver: &[State], tick_ns: u64, settings: &Settings) {
        *self = Self::NONE;
        self.count = driver.len().min(MAX_STATES);
        self.tick_ns = tick_ns;
        let slots = self.table.iter_mut().zip(&mut self.worst_latency_ns);
        for (index, ((state, worst_ns), given)) in (0..u8::MAX).zip(slots.zip(driver)) {
            let latency_ns = u64::from(settings.value(Param::LatencyUs(index))) * 1000;
            let residency_ns = u64::from(settings.value(Param::ResidencyUs(index))) * 1000;
            *state = *given;
            if latency_ns != 0 {
                state.exit_latency_ns = latency_ns;
                state.target_residency_ns = latency_ns * RESIDENCY_PER_LATENCY;
            }
            if residency_ns != 0 {
                state.target_residency_ns = residency_ns;
            }
            *worst_ns = given.exit_latency_ns.max(latency_ns);
        }
    }

    pub(super) fn all(&self) -> &[State] {
        self.table.get(..self.count).unwrap_or_default()
    }

    pub(super) fn get(&self, index: usize) -> &State {
        self.table.get(index).unwrap_or(&State::NONE)
    }

    /// The states for which `test` holds.
    #[inline]
    pub(super) fn matching(&self, test: impl Fn(&State) -> bool) -> StateSet {
        let states = self.all().iter().rev();
        StateSet(states.fold(0, |set, state| set << 1 | u16::from(test(state))))
    }

    /// The allowed states that pay off before a timer.
    #[inline]
    pub(super) fn before(&self, timer_ns: u64) -> StateSet {
        (self.allowed).narrow(self.matching(|state| state.target_residency_ns <= timer_ns))
    }

    /// Where menu's old rule would go in place of `state`, if that polls. It trusts the timer.
    pub(super) fn biased_from(&self, state: usize, timer_ns: u64) -> Option<usize> {
        let next = self.allowed.without(state).next()?;
        (self.get(state).polling && self.get(next).target_residency_ns <= timer_ns).then_some(next)
    }

    /// The same with no latency limit.
    pub(super) fn unlimited(&self) -> Self {
        let mut states = self.clone();
        states.reconsider(self.restrictions.0 as u16, u64::MAX);
        states
    }

    /// Takes the restrictions that are in force. Returns whether to work out the costs again.
    #[inline]
    pub(super) fn restrict(&mut self, disabled: u16, latency_limit_ns: u64) -> bool {
        self.restrictions != (disabled.into(), latency_limit_ns)
            && self.reconsider(disabled, latency_limit_ns)
    }

    #[cold]
    fn reconsider(&mut self, disabled: u16, latency_limit_ns: u64) -> bool {
        let enabled = self.matching(|_| true) & StateSet(!disabled);
        let latencies = self.worst_latency_ns.iter().rev();
        let fast = latencies.fold(0, |set, &ns| set << 1 | u16::from(ns <= latency_limit_ns));
        let allowed = enabled.narrow(StateSet(fast));
        let changed = self.restrictions == NOT_READ || allowed != self.allowed;

        self.restrictions = (disabled.into(), latency_limit_ns);
        self.allowed = allowed;
        self.too_slow = enabled & StateSet(!fast);
        changed
    }
}
