// SPDX-License-Identifier: GPL-2.0

//! The live values of the tunables. Writers take a mutex, and the idle path takes nothing.

#![forbid(unsafe_code)]

use crate::policy::{
    Settings,
    Tunable, //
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

impl fmt::Display for Tunable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        core::fmt::Display::fmt(self, f)
    }
}

pub(crate) struct Controls {
    values: [Atomic<u32>; Tunable::COUNT],
    /// Each CPU's own `latency_weight`.
    weights: KVVec<Atomic<u32>>,
    /// Changes after every write. It is all that an idle CPU reads until then.
    generation: Atomic<u32>,
    /// Whether there has been a warning about each value.
    warned: [Atomic<u32>; Tunable::COUNT],
    /// Keeps two writes of `latency_weight` from leaving some CPUs with one and some the other.
    writer: Pin<KBox<Mutex<()>>>,
}

impl Controls {
    pub(crate) fn new(settings: &Settings, cpus: usize) -> Result<Self> {
        let mut controls = Self {
            values: [const { Atomic::new(0) }; Tunable::COUNT],
            weights: KVVec::with_capacity(cpus, GFP_KERNEL)?,
            generation: Atomic::new(0),
            warned: [const { Atomic::new(0) }; Tunable::COUNT],
            writer: KBox::pin_init(new_mutex!(()), GFP_KERNEL)?,
        };
        for _ in 0..cpus {
            controls.weights.push(Atomic::new(0), GFP_KERNEL)?;
        }
        for tunable in Tunable::all() {
            controls.set(tunable, None, settings.value(tunable))?;
        }
        Ok(controls)
    }

    /// Only `latency_weight` differs between CPUs.
    fn slot(&self, tunable: Tunable, cpu: Option<usize>) -> Option<&Atomic<u32>> {
        match (tunable, cpu) {
            (Tunable::LatencyWeight, Some(cpu)) => self.weights.get(cpu),
            _ => self.values.get(tunable.position()),
        }
    }

    pub(crate) fn get(&self, tunable: Tunable, cpu: Option<usize>) -> u32 {
        self.slot(tunable, cpu).map_or(0, |slot| slot.load(Relaxed))
    }

    /// Sets a value for one CPU or for all. One that is out of range changes nothing.
    pub(crate) fn set(&self, tunable: Tunable, cpu: Option<usize>, value: u32) -> Result {
        let slot = self.slot(tunable, cpu).filter(|_| value <= tunable.max());
        let _writer = self.writer.lock();
        slot.ok_or(EINVAL)?.store(value, Relaxed);
        if (tunable, cpu) == (Tunable::LatencyWeight, None) {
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
        for (tunable, warned) in Tunable::all().zip(&self.warned) {
            let (Tunable::LatencyUs(state) | Tunable::ResidencyUs(state)) = tunable else {
                continue;
            };
            let is_unused = usize::from(state) >= state_count && self.get(tunable, None) != 0;
            if is_unused && warned.xchg(1, Relaxed) == 0 {
                pr_warn!("{tunable} has no effect on CPU {cpu}, which has no state {state}\n");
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
        let settings = Settings::from_fn(|tunable| self.get(tunable, Some(cpu)));
        (settings, generation)
    }
}
