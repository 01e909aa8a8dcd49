// SPDX-License-Identifier: GPL-2.0

//! The live values of the tunables. Writers take a mutex, and the idle path takes nothing.

#![forbid(unsafe_code)]

use crate::policy::{
    Param,
    Settings, //
};
use kernel::{
    fmt, new_mutex,
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Relaxed,
            Release, //
        },
        Mutex, //
    },
};

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        core::fmt::Display::fmt(self, f)
    }
}

pub(crate) struct Controls {
    values: [Atomic<u32>; Param::COUNT],
    /// Each CPU's own `latency_weight`.
    weights: KVVec<Atomic<u32>>,
    /// Changes after every write. It is all that an idle CPU reads until then.
    generation: Atomic<u32>,
    /// Whether there has been a warning about each value.
    warned: [Atomic<u32>; Param::COUNT],
    /// Keeps two writes of `latency_weight` from leaving some CPUs with one and some the other.
    writer: Pin<KBox<Mutex<()>>>,
}

impl Controls {
    pub(crate) fn new(settings: &Settings, cpus: usize) -> Result<Self> {
        let mut controls = Self {
            values: [const { Atomic::new(0) }; Param::COUNT],
            weights: KVVec::with_capacity(cpus, GFP_KERNEL)?,
            generation: Atomic::new(0),
            warned: [const { Atomic::new(0) }; Param::COUNT],
            writer: KBox::pin_init(new_mutex!(()), GFP_KERNEL)?,
        };
        for _ in 0..cpus {
            controls.weights.push(Atomic::new(0), GFP_KERNEL)?;
        }
        Param::all().try_for_each(|param| controls.set(param, None, settings.value(param)))?;
        Ok(controls)
    }

    /// Only `latency_weight` differs between CPUs.
    fn slot(&self, param: Param, cpu: Option<usize>) -> Option<&Atomic<u32>> {
        match (param, cpu) {
            (Param::LatencyWeight, Some(cpu)) => self.weights.get(cpu),
            _ => self.values.get(param.position()),
        }
    }

    pub(crate) fn get(&self, param: Param, cpu: Option<usize>) -> u32 {
        self.slot(param, cpu).map_or(0, |slot| slot.load(Relaxed))
    }

    /// Sets a value for one CPU or for all. One that is out of range changes nothing.
    pub(crate) fn set(&self, param: Param, cpu: Option<usize>, value: u32) -> Result {
        let slot = self.slot(param, cpu).filter(|_| value <= param.max());
        let _writer = self.writer.lock();
        slot.ok_or(EINVAL)?.store(value, Relaxed);
        if (param, cpu) == (Param::LatencyWeight, None) {
            self.weights
                .iter()
                .for_each(|slot| slot.store(value, Relaxed));
        }
        self.generation.fetch_add(1, Release);
        Ok(())
    }

    /// Warns, once for each, of overrides for states that `cpu` lacks. They are not refused:
    /// another CPU, or a later driver, may have the state.
    pub(crate) fn check_overrides(&self, cpu: usize, state_count: usize) {
        for (param, warned) in Param::all().zip(&self.warned) {
            let (Param::LatencyUs(state) | Param::ResidencyUs(state)) = param else {
                continue;
            };
            let is_unused = usize::from(state) >= state_count && self.get(param, None) != 0;
            if is_unused && warned.xchg(1, Relaxed) == 0 {
                pr_warn!("{param} has no effect on CPU {cpu}, which has no state {state}\n");
            }
        }
    }

    /// Whether there has been a write since [`Controls::snapshot`] gave `generation`.
    pub(crate) fn changed_since(&self, generation: u32) -> bool {
        self.generation.load(Relaxed) != generation
    }

    /// One CPU's settings, and a generation that they are at least as new as.
    pub(crate) fn snapshot(&self, cpu: usize) -> (Settings, u32) {
        let generation = self.generation.load(Acquire);
        let settings = Settings::from_params(|param| self.get(param, Some(cpu)));
        (settings, generation)
    }
}
