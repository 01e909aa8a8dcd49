// SPDX-License-Identifier: GPL-2.0

//! What the hooks read of the current CPU's `struct cpuidle_device`.

use super::StateIndex;
use kernel::{
    bindings,
    cpu::CpuId, //
};

/// `CPUIDLE_STATE_DISABLED_BY_DRIVER`, whose `BIT()` bindgen cannot evaluate.
const DISABLED_BY_DRIVER: u64 = 1 << 1;

/// The current CPU's `struct cpuidle_device`.
///
/// Other CPUs write to it: sysfs at any time, and a driver that registers it anew while this CPU
/// is still waking. So this never makes a reference to it, and each read is volatile, which is
/// `READ_ONCE()`.
///
/// # Invariants
///
/// The pointer is the one that the core passed to a `select` or `reflect` that is still running on
/// this CPU, so it is valid. In `select` the device is also registered and enabled, since disabling
/// it first waits for an RCU grace period. In `reflect` it need be neither.
#[derive(Clone, Copy)]
pub(super) struct Device(*const bindings::cpuidle_device);

impl Device {
    /// # Safety
    ///
    /// `dev` must be the argument of a `select` or `reflect` call that outlasts the result and its
    /// copies.
    #[inline]
    pub(super) unsafe fn new(dev: *const bindings::cpuidle_device) -> Self {
        // INVARIANT: By the safety requirement.
        Self(dev)
    }

    /// The current CPU. Unlike [`CpuId::current`], this makes no call.
    ///
    /// # Safety
    ///
    /// The device must be that of a `select`.
    #[inline]
    pub(super) unsafe fn cpu(self) -> CpuId {
        // SAFETY: In `select` the device is registered. The core found it in the per-CPU variable
        // that its `cpu` indexes, so that is the number of the current CPU.
        unsafe { CpuId::from_u32_unchecked((&raw const (*self.0).cpu).read_volatile()) }
    }

    /// The result is valid for as long as `self`.
    #[inline]
    fn usage(self, index: StateIndex) -> *const bindings::cpuidle_state_usage {
        // SAFETY: The device is valid by the invariant, and a `StateIndex` is within the array.
        unsafe {
            let all = (&raw const (*self.0).states_usage).cast::<bindings::cpuidle_state_usage>();
            all.add(index.get())
        }
    }

    /// A bit for each party that has turned the state off.
    #[inline]
    fn disabled_by(self, index: StateIndex) -> u64 {
        // SAFETY: `usage` gives a valid pointer.
        unsafe { (&raw const (*self.usage(index)).disable).read_volatile() }
    }

    #[inline]
    pub(super) fn is_disabled(self, index: StateIndex) -> bool {
        self.disabled_by(index) != 0
    }

    #[inline]
    pub(super) fn rejected(self, index: StateIndex) -> u64 {
        // SAFETY: `usage` gives a valid pointer.
        unsafe { (&raw const (*self.usage(index)).rejected).read_volatile() }
    }

    #[inline]
    pub(super) fn last_residency_ns(self) -> u64 {
        // SAFETY: The device is valid by the invariant.
        let residency_ns = unsafe { (&raw const (*self.0).last_residency_ns).read_volatile() };
        // The core stores a signed difference here, which is negative if the clock stepped back.
        (residency_ns as i64).try_into().unwrap_or(0)
    }

    #[inline]
    pub(super) fn poll_time_limit(self) -> bool {
        // bindgen's accessors make plain reads, so they get a copy, which is optimised away.
        let copy = bindings::cpuidle_device {
            // SAFETY: The device is valid by the invariant.
            _bitfield_1: unsafe { (&raw const (*self.0)._bitfield_1).read_volatile() },
            ..pin_init::zeroed()
        };
        copy.poll_time_limit() != 0
    }

    /// The state to enter when the governor has chosen `wanted`, and the driver has `count` states.
    ///
    /// The core checks nothing. Safe code could have kept an index from a longer table, and a
    /// driver turns a state off where entering it may hang the machine.
    #[inline]
    pub(super) fn permit(self, wanted: StateIndex, count: usize) -> StateIndex {
        if wanted.get() < count && self.is_usable(wanted) {
            wanted
        } else {
            self.substitute(wanted, count)
        }
    }

    #[inline]
    fn is_usable(self, index: StateIndex) -> bool {
        self.disabled_by(index) & DISABLED_BY_DRIVER == 0
    }

    /// The nearest enabled state, and a shallower one if there is any, since that keeps to every
    /// latency limit. With none enabled, the user's wish gives way before the driver's.
    #[cold]
    #[inline(never)]
    fn substitute(self, wanted: StateIndex, count: usize) -> StateIndex {
        let enabled = || StateIndex::below(count).filter(|&index| !self.is_disabled(index));
        let shallower = enabled().rfind(|index| index.get() < wanted.get());
        shallower
            .or_else(|| enabled().next())
            .or_else(|| StateIndex::below(count).find(|&index| self.is_usable(index)))
            .unwrap_or(StateIndex::SHALLOWEST)
    }
}
