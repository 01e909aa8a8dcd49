// SPDX-License-Identifier: GPL-2.0

//! The smallest useful idle governor: it takes the deepest state that fits before the next
//! timer, or into the last sleep if that was cut short.

#[path = "../../cpuidle/mod.rs"]
mod cpuidle;

use cpuidle::{
    Anchor,
    Choice,
    Governor,
    Idle,
    Registration,
    StateIndex,
    Wakeup, //
};
use kernel::{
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

static ANCHOR: Anchor<TimerGovernor> = Anchor::new();

impl Governor for TimerGovernor {
    const NAME: &'static CStr = c"timer";
    const ANCHOR: &'static Anchor<Self> = &ANCHOR;

    /// How long the last sleep lasted, if a task ended it.
    type PerCpu = Option<u64>;
    const INITIAL: Option<u64> = None;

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

/// The rest of what version 0.1.0 exports, which its sample above does not use.
#[allow(dead_code)]
mod rest {
    use super::cpuidle::*;
    use kernel::{cpu::CpuId, prelude::*};

    struct Full;
    static ANCHOR: Anchor<Full> = Anchor::new();

    impl Governor for Full {
        const NAME: &'static CStr = c"full";
        const RATING: u32 = 2;
        const ANCHOR: &'static Anchor<Self> = &ANCHOR;
        type PerCpu = [Option<State>; MAX_STATES];
        const INITIAL: Self::PerCpu = [None; MAX_STATES];

        fn enable(&self, _: CpuId, states: &States) {
            let _: (usize, Option<StateIndex>) = (states.len(), states.index(0));
        }

        fn reset(&self, _: CpuId, data: &mut Self::PerCpu, states: &States) {
            let first = StateIndex::SHALLOWEST;
            data[first.get()] = states.get(first).copied();
            data[1] = Some(State {
                exit_latency_ns: 0u64,
                target_residency_ns: 0u64,
                polling: true,
            });
        }

        fn select(&self, _: &mut Self::PerCpu, idle: &Idle<'_>) -> Choice {
            let SleepLength {
                timer_ns,
                next_event_ns,
            } = idle.sleep_length();
            let _: (CpuId, u16, [u64; 3]) = (
                idle.cpu(),
                idle.disabled(),
                [idle.now_ns(), timer_ns, next_event_ns],
            );
            Choice {
                state: StateIndex::SHALLOWEST,
                stop_tick: idle.tick_stopped(),
            }
        }

        fn reflect(&self, _: &mut Self::PerCpu, wakeup: &Wakeup<'_>) {
            let _: (CpuId, &States) = (wakeup.cpu(), wakeup.states());
            let _: [bool; 3] = [
                wakeup.is_disabled(wakeup.state()),
                wakeup.poll_timed_out(),
                wakeup.by_tick(),
            ];
        }
    }
}
