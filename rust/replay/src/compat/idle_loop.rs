// SPDX-License-Identifier: GPL-2.0

//! Version 0.1's idle loop. See [`crate::model`].

use rmenu_policy::{Cpu, SleepLength, Wakeup};

use super::convert;
use super::machine::Machine;
use super::tally::Tally;
use super::trace::Period;
use crate::model;

/// What a governor can ask when it selects.
#[derive(Clone, Copy, Debug)]
pub struct Idle {
    /// The governor's clock.
    pub now_ns: u64,
    /// The PM QoS limit.
    pub latency_limit_ns: u64,
    /// A bit for each state that is turned off.
    pub disabled: u16,
    /// Whether the tick is stopped already.
    pub tick_stopped: bool,
    /// The answer to a query. A governor that reads it must add to `queries`.
    pub sleep_length: SleepLength,
    /// How often the governor has asked.
    pub queries: u32,
}

impl Cpu for Idle {
    fn now_ns(&self) -> u64 {
        self.now_ns
    }

    fn latency_limit_ns(&self) -> u64 {
        self.latency_limit_ns
    }

    fn disabled(&self) -> u16 {
        self.disabled
    }

    fn tick_stopped(&self) -> bool {
        self.tick_stopped
    }

    fn sleep_length(&mut self) -> SleepLength {
        self.queries += 1;
        self.sleep_length
    }
}

/// A governor's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The index of the state.
    pub state: usize,
    /// Whether to stop the tick.
    pub stop_tick: bool,
}

/// One CPU's instance of a governor.
pub trait Governor {
    /// Chooses a state.
    fn select(&mut self, idle: &mut Idle) -> Choice;

    /// Learns the outcome. `got_tick` is also set by a tick that did not end a poll.
    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool);
}

convert!(Idle, model::Idle = model::Idle::new(0, SleepLength { timer_ns: 0, next_event_ns: 0 });
    now_ns, latency_limit_ns, disabled, tick_stopped, sleep_length, queries);
convert!(Choice, model::Choice = model::Choice::new(0, false); state, stop_tick);

struct Upgraded<G>(G);

impl<G: Governor> model::Governor for Upgraded<G> {
    fn select(&mut self, idle: &mut model::Idle) -> model::Choice {
        let mut old = Idle::downgrade(idle);
        let choice = self.0.select(&mut old);
        idle.queries = old.queries;
        choice.upgrade()
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        self.0.reflect(wakeup, got_tick);
    }
}

/// One CPU under a governor.
pub struct IdleLoop<G>(model::IdleLoop<Upgraded<G>>);

impl<G: Governor> IdleLoop<G> {
    /// A CPU that has not been idle yet.
    pub fn new(governor: G) -> Self {
        Self(model::IdleLoop::new(Upgraded(governor)))
    }

    /// The governor.
    pub fn governor(&mut self) -> &mut G {
        &mut self.0.governor().0
    }

    /// Plays this CPU's next period.
    pub fn play(&mut self, machine: &Machine, period: &Period) -> Tally {
        Tally::downgrade(&self.0.play(&machine.inner, &period.upgrade()))
    }
}

/// Plays a period as the oracle does: it knows the length, enters one state, and pays no more.
pub fn play_oracle(machine: &Machine, period: &Period) -> Tally {
    Tally::downgrade(&model::play_oracle(&machine.inner, &period.upgrade()))
}
