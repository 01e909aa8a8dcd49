// SPDX-License-Identifier: GPL-2.0

//! CPU idle governors.
//!
//! Implement [`Governor`] and keep a [`Registration`]. Each CPU gets a
//! [`Governor::PerCpu`] of its own, which the hooks on that CPU borrow mutably with no lock.
//!
//! C header: [`include/linux/cpuidle.h`](srctree/include/linux/cpuidle.h)

// This is a library, and no one governor needs all of it.
#![allow(dead_code, unused_imports)]

mod hooks;
mod idle;
mod registration;
mod states;

pub(crate) use idle::{
    Choice,
    Idle,
    SleepLength,
    Wakeup, //
};
pub(crate) use registration::{
    Anchor,
    Registration, //
};
pub(crate) use states::{
    State,
    StateIndex,
    States,
    MAX_STATES, //
};

use kernel::{
    bindings,
    cpu::CpuId,
    prelude::*, //
};

/// The period of the scheduler tick.
pub(crate) const TICK_NS: u64 = bindings::TICK_NSEC as u64;

/// An idle governor.
///
/// [`reset`], [`select`] and [`reflect`] run in the idle loop of the CPU that they are about,
/// with preemption off. The task is the idle task, or one that injects idle time. They must not
/// sleep, allocate or panic.
///
/// [`reset`]: Governor::reset
/// [`select`]: Governor::select
/// [`reflect`]: Governor::reflect
pub(crate) trait Governor: Send + Sync + Sized + 'static {
    /// The name in `available_governors`, of at most 15 bytes.
    const NAME: &'static CStr;

    /// A governor takes over on registration if it is rated above the current one, unless
    /// `cpuidle.governor=` names that one. The lowest rating in the kernel is 9.
    const RATING: u32 = 1;

    /// A `static` through which the C callbacks, which take no context, find the governor.
    const ANCHOR: &'static Anchor<Self>;

    /// What each CPU keeps for itself.
    type PerCpu: Send;

    /// Its value before the first [`Governor::reset`].
    const INITIAL: Self::PerCpu;

    /// The governor is taking charge of `cpu`. This runs on any CPU, and may sleep. It holds
    /// `cpuidle_lock`, so making or dropping a [`Registration`] here would deadlock.
    fn enable(&self, _cpu: CpuId, _states: &States) {}

    /// Starts afresh. This runs before the first [`Governor::select`] after each
    /// [`Governor::enable`], which may have brought other states.
    fn reset(&self, _cpu: CpuId, _data: &mut Self::PerCpu, _states: &States) {}

    /// Chooses a state for a CPU that is going idle. Interrupts are off.
    fn select(&self, data: &mut Self::PerCpu, idle: &Idle<'_>) -> Choice;

    /// Learns how the latest choice turned out. Interrupts are on.
    ///
    /// It is called at most once for each [`Governor::select`], and not at all if the CPU never
    /// entered a state, or if the governor lost charge of it meanwhile.
    fn reflect(&self, _data: &mut Self::PerCpu, _wakeup: &Wakeup<'_>) {}
}
