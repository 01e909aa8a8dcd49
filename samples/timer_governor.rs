// SPDX-License-Identifier: GPL-2.0

//! The smallest useful idle governor: it takes the deepest state that fits before the next
//! timer, or into the last sleep if that was cut short.

#[path = "../rust/cpuidle/mod.rs"]
mod cpuidle;

use cpuidle::{
    Choice,
    Governor,
    Idle,
    Registration,
    StateIndex,
    Wakeup, //
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::Arc, //
};

module! {
    type: Sample,
    name: "timer_governor",
    description: "A minimal cpuidle governor",
    license: "GPL",
}

struct Sample {
    _registration: Registration<TimerGovernor>,
}

impl kernel::Module for Sample {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _registration: Registration::new(Arc::new(TimerGovernor, GFP_KERNEL)?)?,
        })
    }
}

struct TimerGovernor;

#[vtable]
impl Governor for TimerGovernor {
    const NAME: &'static CStr = c"timer";

    /// How long the last sleep lasted, if a task ended it.
    type PerCpu = Option<u64>;

    fn init_cpu(&self, _cpu: CpuId) -> impl Init<Option<u64>, Error> {
        Ok(None)
    }

    fn select(&self, last_ns: &mut Option<u64>, idle: &Idle<'_>) -> Choice {
        let timer_ns = idle.sleep_length().timer_ns;
        let expected_ns = timer_ns.min(last_ns.unwrap_or(u64::MAX));
        let limit_ns = idle.latency_limit_ns();

        let mut enabled = (idle.states().iter()).filter(|&(index, _)| !idle.is_disabled(index));
        let shallowest = enabled.next();
        let deepest = enabled
            .filter(|(_, s)| s.target_residency_ns <= expected_ns && s.exit_latency_ns <= limit_ns)
            .last();
        Choice {
            state: (deepest.or(shallowest)).map_or(StateIndex::SHALLOWEST, |(index, _)| index),
            stop_tick: expected_ns >= cpuidle::TICK_NS,
        }
    }

    fn reflect(&self, last_ns: &mut Option<u64>, wakeup: &Wakeup<'_>) {
        *last_ns = wakeup.task_woke().then(|| wakeup.residency_ns());
    }
}
