// SPDX-License-Identifier: GPL-2.0

//! The module's own policy, hosted by the replay.

use rmenu_policy::{Cpu, Decision, Policy, Settings, State, Wakeup};

use crate::model::{Choice, Governor, Idle, Machine};

/// One CPU's instance of rmenu.
pub struct Rmenu(Policy);

impl Rmenu {
    /// rmenu, just enabled.
    pub fn new(machine: &Machine, settings: &Settings) -> Self {
        let states = machine.table().states.iter().map(State::from);
        let mut policy = Policy::NEW;
        policy.reset(&states.collect::<Vec<_>>(), machine.tick_ns(), settings);
        Self(policy)
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.0
    }

    /// [`Governor::select`], with all that the policy says.
    #[inline]
    pub fn decide(&mut self, idle: &mut impl Cpu) -> Decision {
        self.0.select(idle)
    }
}

impl From<Rmenu> for Policy {
    fn from(rmenu: Rmenu) -> Self {
        rmenu.0
    }
}

impl From<&Decision> for Choice {
    fn from(decision: &Decision) -> Self {
        Self {
            state: decision.state,
            stop_tick: decision.stop_tick,
        }
    }
}

// These stay out of line so that callgrind can count their instructions.
impl Governor for Rmenu {
    #[inline(never)]
    fn select(&mut self, idle: &mut Idle) -> Choice {
        Choice::from(&self.decide(idle))
    }

    #[inline(never)]
    fn reflect(&mut self, wakeup: &Wakeup, _got_tick: bool) {
        self.0.reflect(wakeup);
    }
}
