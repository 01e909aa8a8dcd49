// SPDX-License-Identifier: GPL-2.0

//! The policy as a cpuidle governor. This only translates, and decides nothing.

#![forbid(unsafe_code)]

use crate::{
    controls::Controls,
    cpuidle::{
        self,
        Choice,
        Idle,
        StateIndex,
        States, //
    },
    policy::{
        self,
        Cause,
        Counters,
        Decision,
        Policy,
        Settings, //
    },
    rescue,
    tracepoint, //
};
use kernel::{
    cpu::{
        self,
        CpuId, //
    },
    prelude::*,
};

kernel::static_assert!(policy::MAX_STATES == cpuidle::MAX_STATES);

/// What all CPUs share with debugfs.
pub(crate) struct Rmenu {
    pub(crate) controls: Controls,
    /// One for each possible CPU.
    pub(crate) counters: KVVec<Counters>,
}

/// What one CPU keeps for itself.
pub(crate) struct PerCpu {
    /// The driver's states. Only the first `state_count` mean anything.
    table: [policy::State; policy::MAX_STATES],
    state_count: usize,
    /// That of the settings which `policy` has.
    generation: u32,
    policy: Policy,
}

impl Rmenu {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let cpus = cpu::nr_cpu_ids() as usize;
        let mut counters = KVVec::with_capacity(cpus, GFP_KERNEL)?;
        for _ in 0..cpus {
            counters.push(const { Counters::new() }, GFP_KERNEL)?;
        }
        Ok(Self {
            controls: Controls::new(settings, cpus)?,
            counters,
        })
    }

    fn counters(&self, cpu: CpuId) -> Option<&Counters> {
        self.counters.get(cpu.as_u32() as usize)
    }

    /// Gives a CPU's policy the present settings, through [`Policy::reset`] or `configure`.
    #[cold]
    #[inline(never)]
    fn apply(
        &self,
        cpu: CpuId,
        data: &mut PerCpu,
        how: impl FnOnce(&mut Policy, &[policy::State], u64, &Settings),
    ) {
        let settings;
        (settings, data.generation) = self.controls.snapshot(cpu.as_u32() as usize);
        let table = data.table.get(..data.state_count).unwrap_or_default();
        how(&mut data.policy, table, cpuidle::TICK_NS, &settings);
        if let Some(counters) = self.counters(cpu) {
            counters.set_bins(data.policy.bins());
        }
    }
}

#[vtable]
impl cpuidle::Governor for Rmenu {
    const NAME: &'static CStr = c"rmenu";

    type PerCpu = PerCpu;

    fn init_cpu(&self, _cpu: CpuId) -> impl Init<PerCpu, Error> {
        try_init!(PerCpu {
            table: [policy::State::NONE; policy::MAX_STATES],
            state_count: 0,
            generation: 0,
            policy: Policy::NEW,
        })
    }

    fn enable(&self, cpu: CpuId, states: &States) {
        if let Some(counters) = self.counters(cpu) {
            counters.set_state_count(states.len());
        }
        (self.controls).check_overrides(cpu.as_u32() as usize, states.len());
    }

    fn reset(&self, cpu: CpuId, data: &mut PerCpu, states: &States) {
        let mut table = [policy::State::NONE; policy::MAX_STATES];
        for (ours, (_, state)) in table.iter_mut().zip(states.iter()) {
            *ours = policy::State {
                exit_latency_ns: state.exit_latency_ns,
                target_residency_ns: state.target_residency_ns,
                polling: state.polling,
            };
        }
        // Counts from another driver's states would mean nothing under these.
        let is_another = data.state_count != 0 && table != data.table;
        if let Some(counters) = self.counters(cpu).filter(|_| is_another) {
            counters.reset();
        }
        (data.table, data.state_count) = (table, states.len());
        self.apply(cpu, data, Policy::reset);
    }

    #[inline]
    fn select(&self, data: &mut PerCpu, idle: &Idle<'_>) -> Choice {
        if self.controls.changed_since(data.generation) {
            self.apply(idle.cpu(), data, Policy::configure);
        }
        let counters = self.counters(idle.cpu());
        let decision = data.policy.select(&mut Host { idle, counters });
        if let Some(counters) = counters {
            counters.count_decision(&decision);
        }
        if tracepoint::enabled() {
            trace(&data.policy, decision);
        }
        Choice {
            state: (idle.states().index(decision.state)).unwrap_or(StateIndex::SHALLOWEST),
            stop_tick: decision.stop_tick,
        }
    }

    #[inline]
    fn reflect(&self, data: &mut PerCpu, woken: &cpuidle::Wakeup<'_>) {
        let cause = if woken.poll_timed_out() {
            Cause::PollTimeout
        } else if woken.by_tick() {
            Cause::Tick
        } else {
            Cause::Event
        };
        let wakeup = policy::Wakeup {
            state: woken.state().get(),
            residency_ns: woken.residency_ns(),
            cause,
            task_woke: cause != Cause::Event && woken.task_woke(),
        };
        data.policy.reflect(&wakeup);

        if let Some(counters) = self.counters(woken.cpu()) {
            let table = data.table.get(..data.state_count).unwrap_or_default();
            let enabled =
                |state| (woken.states().index(state)).is_some_and(|i| !woken.is_disabled(i));
            counters.count_wakeup(&wakeup, table, enabled, &data.policy);
        }
    }
}

#[cold]
#[inline(never)]
fn trace(policy: &Policy, decision: Decision) {
    let rationale = policy.rationale(&decision);
    tracepoint::emit(&tracepoint::Select {
        predicted_ns: rationale.predicted_ns,
        timer_ns: decision.timer_ns,
        state: decision.state as u8,
        stop_tick: decision.stop_tick,
        reason: rationale.rule as u8,
    });
}

/// The kernel, as the policy asks about it.
struct Host<'a> {
    idle: &'a Idle<'a>,
    counters: Option<&'a Counters>,
}

impl policy::Cpu for Host<'_> {
    #[inline]
    fn now_ns(&self) -> u64 {
        self.idle.now_ns()
    }

    #[inline]
    fn latency_limit_ns(&self) -> u64 {
        self.idle.latency_limit_ns()
    }

    #[inline]
    fn disabled(&self) -> u16 {
        self.idle.disabled()
    }

    #[inline]
    fn tick_stopped(&self) -> bool {
        self.idle.tick_stopped()
    }

    #[inline]
    fn sleep_length(&mut self) -> policy::SleepLength {
        let length = self.idle.sleep_length();
        policy::SleepLength {
            timer_ns: length.timer_ns,
            next_event_ns: length.next_event_ns,
        }
    }

    #[inline]
    fn account(&mut self, outcome: &policy::Outcome) {
        if let Some(counters) = self.counters {
            counters.count_period(outcome);
        }
    }

    fn account_latency(&mut self, latency_ns: u64, elapsed_ns: u64) {
        if let Some(counters) = self.counters {
            counters.count_latency(latency_ns, elapsed_ns);
        }
    }

    #[inline]
    fn can_limit_sleep_length(&self) -> bool {
        rescue::AVAILABLE
    }

    #[inline]
    fn limit_sleep_length(&mut self, limit_ns: u32) {
        rescue::limit_sleep_length(self.idle, limit_ns);
    }

    fn rejections(&self) -> Option<u64> {
        let counts = (self.idle.states().iter()).map(|(index, _)| self.idle.rejected(index));
        Some(counts.fold(0, u64::wrapping_add))
    }
}
