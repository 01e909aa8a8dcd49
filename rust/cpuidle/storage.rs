// SPDX-License-Identifier: GPL-2.0

//! What each CPU has of a registered governor.

use super::{
    Governor,
    States, //
};
use core::cell::UnsafeCell;
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::atomic::{
        Atomic,
        AtomicType,
        Release, //
    },
};

/// `READ_ONCE()`, which is what a relaxed load is to the kernel's memory model.
///
/// [`Atomic::load`] is a call to a C helper, and `reflect` makes two loads while a task waits.
#[inline(always)]
pub(super) fn read_once<T: AtomicType>(atomic: &Atomic<T>) -> T {
    const { assert!(size_of::<T>() <= size_of::<usize>()) };
    // SAFETY: The pointer is to a valid and aligned `T`, which the CPU reads in one access.
    unsafe { atomic.as_ptr().read_volatile() }
}

/// Every epoch is odd, so none is this.
pub(super) const NO_EPOCH: u32 = 0;

/// One CPU's storage, in cache lines of its own.
#[repr(C, align(128))]
pub(super) struct Slot<T: Governor> {
    /// Changes in each `enable` and `disable`. It is all that other CPUs touch.
    pub(super) epoch: Atomic<u32>,
    pub(super) local: UnsafeCell<Local<T>>,
}

/// What only the `select` and `reflect` hooks of the slot's own CPU touch.
pub(super) struct Local<T: Governor> {
    /// The epoch in which `states` was copied and `data` was reset.
    pub(super) reset_in: u32,
    /// The epoch of the `select` that is waiting for its `reflect`, or [`NO_EPOCH`].
    pub(super) selected_in: u32,
    pub(super) states: States,
    pub(super) data: T::PerCpu,
}

impl<T: Governor> Slot<T> {
    pub(super) fn new(governor: &T, cpu: CpuId) -> Result<KVBox<Self>> {
        let local = try_init!(Local::<T> {
            reset_in: NO_EPOCH,
            selected_in: NO_EPOCH,
            states: States::NONE,
            data <- governor.init_cpu(cpu),
        });
        let slot = try_init!(Self {
            epoch: Atomic::new(1),
            // SAFETY: An `UnsafeCell` has the layout and the valid values of what it holds.
            local <- unsafe { pin_init::cast_init(local) },
        });
        KVBox::try_init(slot, GFP_KERNEL)
    }

    /// Makes the CPU ignore `reflect` until its next `select`, which starts afresh.
    pub(super) fn bump_epoch(&self) {
        self.epoch.fetch_add(2, Release);
    }
}
