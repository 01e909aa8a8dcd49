// SPDX-License-Identifier: GPL-2.0

//! The module's own policy, hosted by the replay.

use rmenu_policy::{Cpu, Decision, Policy, Settings, SleepLength, State, Wakeup};

use crate::model::{Choice, Governor, Idle, Machine};

/// One CPU's instance of rmenu.
pub struct Rmenu {
    policy: Policy,
    can_rescue: bool,
    /// What `reflect` has noted for the next `select`.
    wakeup: Option<Wakeup>,
}

impl Rmenu {
    /// rmenu, just enabled.
    pub fn new(machine: &Machine, settings: &Settings) -> Self {
        let states = machine.table().states.iter().map(State::from);
        let mut policy = Policy::NEW;
        policy.reset(&Vec::from_iter(states), machine.tick_ns(), settings);
        Self {
            policy,
            can_rescue: true,
            wakeup: None,
        }
    }

    /// As it is built for a kernel that cannot limit the sleep length.
    pub fn without_rescue(self) -> Self {
        Self {
            can_rescue: false,
            ..self
        }
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// [`Governor::select`], with all that the policy says.
    #[inline]
    pub fn decide(&mut self, idle: &mut Idle) -> Decision {
        let wakeup = self.wakeup.take();
        let decision = match self.can_rescue {
            true => self.policy.select(&mut Host::<true>(idle), wakeup),
            false => self.policy.select(&mut Host::<false>(idle), wakeup),
        };
        if let Some(rescue_ns) = decision.rescue_ns {
            idle.limit_sleep_length(rescue_ns);
        }
        decision
    }
}

/// The model's CPU, as the policy asks about it.
pub struct Host<'a, const CAN_RESCUE: bool>(pub &'a mut Idle);

impl<const CAN_RESCUE: bool> Cpu for Host<'_, CAN_RESCUE> {
    const CAN_RESCUE: bool = CAN_RESCUE;

    fn now_ns(&self) -> u64 {
        self.0.now_ns
    }

    fn latency_limit_ns(&self) -> u64 {
        self.0.latency_limit_ns
    }

    fn disabled(&self) -> u16 {
        self.0.disabled
    }

    fn tick_stopped(&self) -> bool {
        self.0.tick_stopped
    }

    fn sleep_length(&mut self) -> SleepLength {
        self.0.sleep_length()
    }

    fn rejections(&self) -> u64 {
        self.0.rejected.iter().sum()
    }
}

impl From<&Decision> for Choice {
    fn from(decision: &Decision) -> Self {
        Self::new(decision.state, decision.stop_tick)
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
        self.wakeup = Some(*wakeup);
    }
}
