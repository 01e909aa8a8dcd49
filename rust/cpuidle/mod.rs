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
mod storage;

pub(crate) use idle::{
    Choice,
    Idle,
    SleepLength,
    Wakeup, //
};
pub(crate) use registration::Registration;
pub(crate) use states::{
    State,
    StateIndex,
    States,
    MAX_STATES, //
};
pub(crate) use storage::{
    Anchor,
    AnchorRef, //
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
/// # Examples
///
/// A governor that expects each sleep to be as long as the last, unless a timer comes first:
///
/// ```
/// use kernel::{
///     cpuidle::{Anchor, AnchorRef, Governor, Registration},
///     cpuidle::{Choice, Idle, StateIndex, Wakeup, TICK_NS},
///     sync::Arc,
/// };
///
/// struct Repeat;
///
/// static ANCHOR: Anchor<Repeat> = Anchor::new();
///
/// impl Governor for Repeat {
///     const NAME: &'static CStr = c"repeat";
///     const ANCHOR_REF: AnchorRef<Self> = AnchorRef::new(&ANCHOR);
///
///     type PerCpu = u64;
///     const INITIAL: u64 = u64::MAX;
///
///     fn select(&self, last_ns: &mut u64, idle: &Idle<'_>) -> Choice {
///         let expected_ns = idle.sleep_length().timer_ns.min(*last_ns);
///         let limit_ns = idle.latency_limit_ns();
///         let mut enabled = idle.states().iter().filter(|&(i, _)| !idle.is_disabled(i));
///         let shallowest = enabled.next();
///         let deepest = enabled
///             .filter(|(_, state)| state.target_residency_ns <= expected_ns)
///             .filter(|(_, state)| state.exit_latency_ns <= limit_ns)
///             .last();
///         Choice {
///             state: deepest.or(shallowest).map_or(StateIndex::SHALLOWEST, |(i, _)| i),
///             stop_tick: expected_ns >= TICK_NS,
///         }
///     }
///
///     fn reflect(&self, last_ns: &mut u64, wakeup: &Wakeup<'_>) {
///         // A sleep that the tick or a poll time-out cut short would have gone on.
///         let cut_short = wakeup.by_tick() || wakeup.poll_timed_out();
///         *last_ns = if cut_short { u64::MAX } else { wakeup.residency_ns() };
///     }
/// }
///
/// // "repeat" is in `available_governors` for as long as the registration lives.
/// let governor = Arc::new(Repeat, GFP_KERNEL)?;
/// let _registration = Registration::new(governor.clone())?;
/// assert_eq!(Registration::new(governor).err(), Some(EEXIST));
/// # Ok::<(), Error>(())
/// ```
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
    const ANCHOR_REF: AnchorRef<Self> = AnchorRef::new(Self::ANCHOR);

    /// Another way to give [`Governor::ANCHOR_REF`], which rustc 1.85 refuses.
    const ANCHOR: &'static Anchor<Self> = panic!("a governor needs an ANCHOR_REF");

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
    /// entered a state, or if the governor lost charge of it before it woke.
    fn reflect(&self, _data: &mut Self::PerCpu, _wakeup: &Wakeup<'_>) {}
}
