// SPDX-License-Identifier: GPL-2.0

//! A registered governor's per-CPU storage, and how the hooks find it.
//!
//! Every hook loads the anchor and an epoch, so they are `core`'s atomics: the kernel crate's are
//! calls to C helpers. No C code touches either.

use super::{
    Governor,
    States, //
};
use core::{
    cell::UnsafeCell,
    ptr,
    sync::atomic::{
        AtomicPtr,
        AtomicU32,
        Ordering, //
    },
};
use kernel::{
    bindings,
    cpu::{
        self,
        CpuId, //
    },
    prelude::*,
    sync::Arc,
    types::Opaque, //
};

/// One CPU's storage, in cache lines of its own.
#[repr(C, align(128))]
pub(super) struct Slot<T: Governor> {
    /// Counts the calls of `enable` and `disable`. It is all that other CPUs touch.
    pub(super) epoch: AtomicU32,
    pub(super) local: UnsafeCell<Local<T>>,
}

/// What only the `select` and `reflect` hooks of the slot's own CPU touch.
pub(super) struct Local<T: Governor> {
    /// The epoch in which `states` was copied and `data` was reset.
    pub(super) epoch: u32,
    /// Whether a `select` is waiting for its `reflect`.
    pub(super) selected: bool,
    pub(super) states: States,
    pub(super) data: T::PerCpu,
}

impl<T: Governor> Slot<T> {
    fn new() -> Result<KVBox<Self>> {
        // The optimiser copies a constant straight into the allocation, not through the stack.
        let slot = KVBox::new_uninit(GFP_KERNEL)?.write(
            const {
                Self {
                    epoch: AtomicU32::new(1),
                    local: UnsafeCell::new(Local {
                        epoch: 0,
                        selected: false,
                        states: States::NONE,
                        data: T::INITIAL,
                    }),
                }
            },
        );
        Ok(slot)
    }
}

/// Everything that the hooks reach.
pub(super) struct Registered<T: Governor> {
    pub(super) raw: Opaque<bindings::cpuidle_governor>,
    pub(super) governor: Arc<T>,
    slots: KVVec<KVBox<Slot<T>>>,
}

impl<T: Governor> Registered<T> {
    pub(super) fn new(raw: bindings::cpuidle_governor, governor: Arc<T>) -> Result<Self> {
        let cpus = cpu::nr_cpu_ids() as usize;
        let mut slots = KVVec::with_capacity(cpus, GFP_KERNEL)?;
        for _ in 0..cpus {
            slots.push(Slot::new()?, GFP_KERNEL)?;
        }
        Ok(Self {
            raw: Opaque::new(raw),
            governor,
            slots,
        })
    }

    /// Every possible CPU has a slot.
    pub(super) fn slot(&self, cpu: CpuId) -> Option<&Slot<T>> {
        self.slots.get(cpu.as_u32() as usize).map(|slot| &**slot)
    }

    /// Makes `cpu` ignore `reflect` until its next `select`, which starts afresh.
    pub(super) fn bump_epoch(&self, cpu: CpuId) {
        if let Some(slot) = self.slot(cpu) {
            slot.epoch.fetch_add(1, Ordering::Release);
        }
    }
}

/// Where the hooks of a governor of type `T` find its registration.
///
/// # Invariants
///
/// The pointer is null or to a live `Registered`. It does not change while one of the hooks runs.
pub(crate) struct Anchor<T: Governor>(AtomicPtr<Registered<T>>);

impl<T: Governor> Default for Anchor<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Governor> Anchor<T> {
    /// An anchor that no registration holds yet.
    pub(crate) const fn new() -> Self {
        // INVARIANT: The pointer is null.
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Fails with `EEXIST` if another registration holds the anchor.
    ///
    /// # Safety
    ///
    /// On success, `registered` must stay live until [`Anchor::clear`] returns.
    pub(super) unsafe fn set(&self, registered: *mut Registered<T>) -> Result {
        let free = ptr::null_mut();
        // INVARIANT: It is live by the safety requirement. No hook runs while the anchor is free.
        (self.0)
            .compare_exchange(free, registered, Ordering::AcqRel, Ordering::Acquire)
            .map_or(Err(EEXIST), |_| Ok(()))
    }

    /// # Safety
    ///
    /// No hook of `T` may be running, or be called before the next [`Anchor::set`].
    pub(super) unsafe fn clear(&self) {
        // INVARIANT: By the safety requirement.
        self.0.store(ptr::null_mut(), Ordering::Release);
    }

    /// # Safety
    ///
    /// The caller must be a hook of `T`, and not use the result after it returns.
    pub(super) unsafe fn get<'a>(&self) -> Option<&'a Registered<T>> {
        // SAFETY: By the invariant the pointer is null, or live until the hook returns.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }
}

/// A `&'static Anchor<T>` that can be a constant. rustc 1.85 allows no constant to hold a reference
/// to a `static` with interior mutability.
///
/// # Invariants
///
/// The pointer was made from a `&'static Anchor<T>`.
pub(crate) struct AnchorRef<T: Governor>(*const Anchor<T>);

impl<T: Governor> AnchorRef<T> {
    /// Refers to `anchor`.
    pub(crate) const fn new(anchor: &'static Anchor<T>) -> Self {
        // INVARIANT: `anchor` is such a reference.
        Self(anchor)
    }

    pub(super) fn anchor(self) -> &'static Anchor<T> {
        // SAFETY: By the invariant, this is the reference that it was made from.
        unsafe { &*self.0 }
    }
}
