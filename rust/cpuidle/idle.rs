// SPDX-License-Identifier: GPL-2.0

//! What a governor can see from each hook.
//!
//! Several of these queries are legal only at one point of the idle loop. They are methods of
//! views that only that hook is lent, and that are neither `Send` nor `Sync`.

use super::{
    StateIndex,
    States, //
};
use kernel::{
    bindings,
    cpu::CpuId, //
};

/// The current CPU's `struct cpuidle_device`.
///
/// sysfs writes to it from other CPUs, so this never makes a reference to it.
///
/// # Invariants
///
/// The pointer is the one that the core passed to a hook that is still running on this CPU. It is
/// as valid as the core's own use of it in this iteration of the idle loop, and no more: the device
/// need not be enabled, or even registered.
///
/// In `select` it is both, since disabling a device first waits for an RCU grace period. But that
/// does not wait for a CPU in an idle state, so one that is slow to wake can overlap the
/// unregistering. The core then still writes to the device in `cpuidle_enter_state()`, which
/// relies on the driver to keep the memory, and acpi_idle frees it at once. So `reflect` makes no
/// `Device` once `disable` has bumped the epoch. One that has just passed that check shares the
/// core's risk.
pub(super) struct Device(*const bindings::cpuidle_device);

impl Device {
    /// # Safety
    ///
    /// `dev` must be the argument of a `select` or `reflect` call that outlasts the result.
    #[inline]
    pub(super) unsafe fn new(dev: *const bindings::cpuidle_device) -> Self {
        // INVARIANT: By the safety requirement.
        Self(dev)
    }

    /// The result is valid for as long as `self`.
    #[inline]
    fn usage(&self, index: StateIndex) -> *const bindings::cpuidle_state_usage {
        // SAFETY: The device is valid by the invariant, and a `StateIndex` is within the array.
        unsafe {
            let all = (&raw const (*self.0).states_usage).cast::<bindings::cpuidle_state_usage>();
            all.add(index.get())
        }
    }

    #[inline]
    fn is_disabled(&self, index: StateIndex) -> bool {
        // SAFETY: `usage` gives a valid pointer. sysfs may be writing the word, so the read is
        // volatile, which is `READ_ONCE()`.
        unsafe { (&raw const (*self.usage(index)).disable).read_volatile() != 0 }
    }

    #[inline]
    fn poll_time_limit(&self) -> bool {
        // bindgen's accessors make plain reads, so they get a copy, which is optimised away.
        let copy = bindings::cpuidle_device {
            // SAFETY: The device is valid by the invariant. In kernels that keep `enabled` in the
            // same byte, a governor switch may be writing it, so the read is volatile.
            _bitfield_1: unsafe { (&raw const (*self.0)._bitfield_1).read_volatile() },
            ..pin_init::zeroed()
        };
        copy.poll_time_limit() != 0
    }
}

/// The answer of [`Governor::select`](super::Governor::select).
pub(crate) struct Choice {
    /// The core enters it even if it is disabled, or over the latency limit.
    pub(crate) state: StateIndex,
    /// Whether to stop the tick. `false` does not restart one that is stopped.
    pub(crate) stop_tick: bool,
}

/// How far off this CPU's timers are. One that is overdue is 0 away.
#[derive(Clone, Copy)]
pub(crate) struct SleepLength {
    /// The first timer, if the tick were stopped.
    pub(crate) timer_ns: u64,
    /// The first timer or tick, if the tick is left as it is.
    pub(crate) next_event_ns: u64,
}

/// A CPU that is about to go idle.
///
/// # Invariants
///
/// It exists only inside the `select` hook: in the idle loop of `cpu`, with interrupts off.
pub(crate) struct Idle<'a> {
    pub(super) cpu: CpuId,
    pub(super) device: Device,
    pub(super) states: &'a States,
}

impl Idle<'_> {
    /// The CPU, which is the current one.
    #[inline]
    pub(crate) fn cpu(&self) -> CpuId {
        self.cpu
    }

    /// Its driver's states.
    #[inline]
    pub(crate) fn states(&self) -> &States {
        self.states
    }

    /// Whether the user or the driver has turned a state off for this CPU.
    #[inline]
    pub(crate) fn is_disabled(&self, index: StateIndex) -> bool {
        self.device.is_disabled(index)
    }

    /// A bit for each state that is turned off.
    #[inline]
    pub(crate) fn disabled(&self) -> u16 {
        let indices = (0..self.states.len()).rev();
        (indices.filter_map(|position| self.states.index(position))).fold(0, |bits, index| {
            bits << 1 | u16::from(self.is_disabled(index))
        })
    }

    /// How often the driver has refused to enter a state on this CPU, as in sysfs.
    ///
    /// If a `select` had no `reflect`, a rise tells a rejection from a task that woke first. The
    /// count only restarts with the device, and so before a [`reset`](super::Governor::reset).
    #[inline]
    pub(crate) fn rejected(&self, index: StateIndex) -> u64 {
        // SAFETY: `usage` gives a valid pointer. The device is registered throughout `select`, so
        // only this CPU's idle loop writes the count.
        unsafe { (*self.device.usage(index)).rejected }
    }

    /// The longest exit latency that PM QoS allows on this CPU.
    #[inline]
    pub(crate) fn latency_limit_ns(&self) -> u64 {
        // SAFETY: The function reads the CPU's `struct device`. `cpuidle_add_sysfs()` refuses a
        // CPU without one, and this CPU's cpuidle device is registered throughout `select`.
        let limit_ns = unsafe { bindings::cpuidle_governor_latency_req(self.cpu.as_u32()) };
        limit_ns.try_into().unwrap_or(0)
    }

    /// This CPU's clock, the one by which residency is measured.
    #[inline]
    pub(crate) fn now_ns(&self) -> u64 {
        // SAFETY: `local_clock()` can be called in any context.
        unsafe { bindings::local_clock() }
    }

    /// Whether the tick is stopped already.
    #[inline]
    pub(crate) fn tick_stopped(&self) -> bool {
        // SAFETY: It reads per-CPU data, and interrupts are off by the invariant.
        unsafe { bindings::tick_nohz_tick_stopped() }
    }

    /// Looks for the next timer. This is the costly part of going idle.
    ///
    /// It counts from the idle entry or the last interrupt, so a poll time-out does not shorten it.
    #[inline]
    pub(crate) fn sleep_length(&self) -> SleepLength {
        let mut next_event_ns = 0;
        // SAFETY: By the invariant this is between `tick_nohz_idle_enter()` and the idle loop's
        // decision on the tick, with interrupts off. The pointer is to a local.
        let timer_ns = unsafe { bindings::tick_nohz_get_sleep_length(&mut next_event_ns) };
        SleepLength {
            timer_ns: timer_ns.try_into().unwrap_or(0),
            next_event_ns: next_event_ns.try_into().unwrap_or(0),
        }
    }

    /// Has one tick come within `ns`, although the tick is stopped or is about to be.
    ///
    /// It does nothing unless it follows the last [`Idle::sleep_length`] of the same `select`, and
    /// it holds for this choice alone. A tick that keeps running, even one that the kernel holds
    /// against the governor's choice, is left as it is.
    #[inline]
    pub(crate) fn limit_sleep_length(&self, ns: u32) {
        // SAFETY: It changes per-CPU data, and by the invariant this is `select`, with interrupts
        // off. Any value is valid.
        unsafe { bindings::tick_nohz_limit_sleep_length(ns) }
    }
}

/// A CPU that has just left an idle state.
///
/// # Invariants
///
/// It exists only inside the `reflect` hook: in the idle loop of `cpu`, with preemption off.
pub(crate) struct Wakeup<'a> {
    cpu: CpuId,
    device: Device,
    states: &'a States,
    state: StateIndex,
    got_tick: bool,
}

impl<'a> Wakeup<'a> {
    /// # Safety
    ///
    /// The caller must be the `reflect` hook on `cpu`, and drop the result before it returns.
    #[inline]
    pub(super) unsafe fn new(
        cpu: CpuId,
        device: Device,
        states: &'a States,
        state: StateIndex,
    ) -> Self {
        // INVARIANT: By the safety requirement.
        Self {
            cpu,
            device,
            states,
            state,
            // SAFETY: It reads and clears this CPU's flag, and preemption is off in the hook.
            got_tick: unsafe { bindings::tick_nohz_idle_got_tick() },
        }
    }

    /// The CPU, which is the current one.
    #[inline]
    pub(crate) fn cpu(&self) -> CpuId {
        self.cpu
    }

    /// Its driver's states.
    #[inline]
    pub(crate) fn states(&self) -> &States {
        self.states
    }

    /// The state that was entered, which need not be the one chosen.
    #[inline]
    pub(crate) fn state(&self) -> StateIndex {
        self.state
    }

    /// Whether the user or the driver has turned a state off for this CPU.
    #[inline]
    pub(crate) fn is_disabled(&self, index: StateIndex) -> bool {
        self.device.is_disabled(index)
    }

    /// The time spent in the state, its exit latency included.
    #[inline]
    pub(crate) fn residency_ns(&self) -> u64 {
        // SAFETY: The device is valid by its invariant. This CPU has just written the field, but
        // registering the device anew clears it from another, so the read is volatile.
        let residency_ns =
            unsafe { (&raw const (*self.device.0).last_residency_ns).read_volatile() };
        // The core stores a signed difference here, which is negative if the clock stepped back.
        (residency_ns as i64).try_into().unwrap_or(0)
    }

    #[inline]
    fn polled(&self) -> bool {
        (self.states.get(self.state)).is_some_and(|state| state.polling)
    }

    /// Whether the state was polling, and gave up.
    #[inline]
    pub(crate) fn poll_timed_out(&self) -> bool {
        self.polled() && self.device.poll_time_limit()
    }

    /// Whether the tick ended the state. It does not end polling.
    #[inline]
    pub(crate) fn by_tick(&self) -> bool {
        self.got_tick && !self.polled()
    }

    /// Whether a task is waiting, so that the CPU leaves the idle loop.
    #[inline]
    pub(crate) fn task_woke(&self) -> bool {
        // SAFETY: It tests a flag of the current task, which is legal in any context.
        unsafe { bindings::need_resched() }
    }
}
