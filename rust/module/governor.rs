// SPDX-License-Identifier: GPL-2.0

//! The policy as a cpuidle governor. This only translates, and decides nothing.

#![forbid(unsafe_code)]

use crate::{
    controls::Controls,
    counters::Counters,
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
    sync::{
        Arc,
        UniqueArc, //
    },
};

kernel::static_assert!(policy::MAX_STATES == cpuidle::MAX_STATES);

/// What all CPUs share with debugfs.
pub(crate) struct Rmenu {
    pub(crate) controls: Controls,
    /// One for each possible CPU.
    pub(crate) counters: KVVec<Arc<Counters>>,
}

/// What one CPU keeps for itself.
pub(crate) struct PerCpu {
    /// The driver's states. Only the first `state_count` mean anything.
    table: [policy::State; policy::MAX_STATES],
    state_count: usize,
    /// That of the settings which `policy` has.
    generation: u32,
    counters: Arc<Counters>,
    policy: Policy,
}

impl Rmenu {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let cpus = cpu::nr_cpu_ids() as usize;
        let mut counters = KVVec::with_capacity(cpus, GFP_KERNEL)?;
        for _ in 0..cpus {
            // `Arc::new` would build its 6 KiB on the stack.
            let blank = UniqueArc::new_uninit(GFP_KERNEL)?.write(const { Counters::new() });
            counters.push(blank.into(), GFP_KERNEL)?;
        }
        Ok(Self {
            controls: Controls::new(settings, cpus)?,
            counters,
        })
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
        data.counters.set_bins(data.policy.bins());
    }
}

#[vtable]
impl cpuidle::Governor for Rmenu {
    const NAME: &'static CStr = c"rmenu";

    type PerCpu = PerCpu;

    fn init_cpu(&self, cpu: CpuId) -> impl Init<PerCpu, Error> {
        try_init!(PerCpu {
            table: [policy::State::NONE; policy::MAX_STATES],
            state_count: 0,
            generation: 0,
            counters: self
                .counters
                .get(cpu.as_u32() as usize)
                .ok_or(EINVAL)?
                .clone(),
            policy: Policy::NEW,
        })
    }

    fn enable(&self, cpu: CpuId, states: &States) {
        if let Some(counters) = self.counters.get(cpu.as_u32() as usize) {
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
        if data.state_count != 0 && table != data.table {
            data.counters.reset();
        }
        (data.table, data.state_count) = (table, states.len());
        self.apply(cpu, data, Policy::reset);
    }

    #[inline]
    fn select(&self, data: &mut PerCpu, idle: &Idle<'_>) -> Choice {
        if self.controls.changed_since(data.generation) {
            self.apply(idle.cpu(), data, Policy::configure);
        }
        let counters = &*data.counters;
        let mut host = Host {
            idle,
            counters,
            table: &data.table,
        };
        let decision = data.policy.select(&mut host, counters.take_wakeup());
        if let Some(rescue_ns) = decision.rescue_ns {
            rescue::limit_sleep_length(idle, rescue_ns);
        }
        counters.count_decision(&decision);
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
        let counters = &*data.counters;
        // This comes first, so that little has to be kept across the calls that find the cause.
        counters.note(woken.state().get(), woken.residency_ns());
        if woken.poll_timed_out() {
            counters.note_cause(Cause::PollTimeout, woken.task_woke());
        } else if woken.by_tick() {
            counters.note_cause(Cause::Tick, woken.task_woke());
        }
    }
}

#[cold]
#[inline(never)]
fn trace(policy: &Policy, decision: Decision) {
    tracepoint::emit(&tracepoint::Select {
        predicted_ns: policy.predicted_ns(),
        timer_ns: decision.timer_ns,
        state: decision.state as u8,
        stop_tick: decision.stop_tick,
        reason: decision.reason as u8,
    });
}

/// The kernel, as the policy asks about it.
struct Host<'a> {
    idle: &'a Idle<'a>,
    counters: &'a Counters,
    table: &'a [policy::State; policy::MAX_STATES],
}

impl policy::Cpu for Host<'_> {
    const CAN_RESCUE: bool = rescue::AVAILABLE;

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

    fn rejections(&self) -> u64 {
        let counts = (self.idle.states().iter()).map(|(index, _)| self.idle.rejected(index));
        counts.fold(0, u64::wrapping_add)
    }

    #[inline(always)]
    fn period_ended(&mut self, outcome: &policy::Outcome<'_>) {
        self.counters.count_period(outcome);
    }

    #[inline]
    fn restricted(&mut self, disabled: u16, too_slow: u16) {
        let table = self.table.get(..self.idle.states().len());
        (self.counters).restrict(table.unwrap_or_default(), disabled, too_slow);
    }
}
