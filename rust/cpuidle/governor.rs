// SPDX-License-Identifier: GPL-2.0

//! The trait that a governor implements.

use super::{
    Choice,
    Idle,
    States,
    Wakeup, //
};
use kernel::{
    bindings,
    cpu::CpuId,
    error::VTABLE_DEFAULT_ERROR,
    prelude::*, //
};

/// The period of the scheduler tick.
pub const TICK_NS: u64 = bindings::TICK_NSEC as u64;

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
///     cpu::CpuId,
///     cpuidle::{Choice, Governor, Idle, Registration, StateIndex, Wakeup, TICK_NS},
///     sync::Arc,
/// };
///
/// struct Repeat;
///
/// #[vtable]
/// impl Governor for Repeat {
///     const NAME: &'static CStr = c"repeat";
///
///     type PerCpu = u64;
///
///     fn init_cpu(&self, _cpu: CpuId) -> impl Init<u64, Error> {
///         Ok(u64::MAX)
///     }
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
/// // This puts "repeat" in `available_governors`, where a name can stand only once.
/// let governor = Arc::new(Repeat, GFP_KERNEL)?;
/// let _registration = Registration::new(governor.clone())?;
/// assert_eq!(Registration::new(governor).err(), Some(EEXIST));
/// # Ok::<(), Error>(())
/// ```
///
/// [`reset`]: Governor::reset
/// [`select`]: Governor::select
/// [`reflect`]: Governor::reflect
#[vtable]
pub trait Governor: Send + Sync + Sized + 'static {
    /// The name in `available_governors`, of at most 15 bytes.
    const NAME: &'static CStr;

    /// A governor takes over on registration if it is rated above the current one, unless
    /// `cpuidle.governor=` names that one. The lowest rating in the kernel is 9.
    const RATING: u32 = 1;

    /// What each CPU keeps for itself, and the hooks on that CPU borrow mutably with no lock.
    type PerCpu: Send;

    /// Initialises the data of `cpu` in place, so that it need not fit on the stack.
    ///
    /// Registering calls this once for each possible CPU, and fails if it does. It may sleep.
    fn init_cpu(&self, cpu: CpuId) -> impl Init<Self::PerCpu, Error>;

    /// The governor is taking charge of `cpu`. This runs on any CPU, and may sleep. It holds
    /// `cpuidle_lock`, so making or dropping a [`Registration`] here would deadlock.
    ///
    /// [`Registration`]: super::Registration
    fn enable(&self, _cpu: CpuId, _states: &States) {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Starts afresh. This runs before the first [`Governor::select`] after each
    /// [`Governor::enable`], which may have brought other states.
    fn reset(&self, _cpu: CpuId, _data: &mut Self::PerCpu, _states: &States) {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Chooses a state for a CPU that is going idle. Interrupts are off.
    fn select(&self, data: &mut Self::PerCpu, idle: &Idle<'_>) -> Choice;

    /// Learns how the latest choice turned out. Interrupts are on, and a task may be waiting.
    ///
    /// It is called at most once for each [`Governor::select`], and not at all if the CPU never
    /// entered a state, or if the governor lost charge of it before it woke.
    fn reflect(&self, _data: &mut Self::PerCpu, _wakeup: &Wakeup<'_>) {
        build_error!(VTABLE_DEFAULT_ERROR)
    }
}
