// SPDX-License-Identifier: GPL-2.0

//! The lifetime of a governor, and of its per-CPU storage.

use super::{
    hooks,
    Governor,
    States, //
};
use core::{
    cell::UnsafeCell,
    ptr::{
        self,
        NonNull, //
    },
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
    error::to_result,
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
    raw: Opaque<bindings::cpuidle_governor>,
    pub(super) governor: Arc<T>,
    slots: KVVec<KVBox<Slot<T>>>,
}

impl<T: Governor> Registered<T> {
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
/// While the core can call those hooks, this points to the live [`Registered`] that holds them.
pub(crate) struct Anchor<T: Governor>(AtomicPtr<Registered<T>>);

impl<T: Governor> Anchor<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// # Safety
    ///
    /// The caller must be a hook of `T`, and not use the result after it returns.
    pub(super) unsafe fn get<'a>(&self) -> Option<&'a Registered<T>> {
        // SAFETY: By the invariant the pointer is live until the hook returns.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }
}

/// A registered governor. Dropping it moves the CPUs to another one, and sleeps.
///
/// Like any registration, it must be dropped before its module is unloaded.
///
/// # Invariants
///
/// The pointer is a leaked [`KBox`], its `raw` is registered with the core, and
/// `T::ANCHOR` holds it.
pub(crate) struct Registration<T: Governor>(NonNull<Registered<T>>);

// SAFETY: Unregistering works from any thread, and it drops only an `Arc<T>` and the `T::PerCpu`
// values, which are all `Send`.
unsafe impl<T: Governor> Send for Registration<T> {}

// SAFETY: There are no methods on `&Registration`.
unsafe impl<T: Governor> Sync for Registration<T> {}

impl<T: Governor> Registration<T> {
    /// Adds `governor` to `available_governors`.
    ///
    /// Fails with `ENODEV` if cpuidle is off, and with `EEXIST` if the name is taken.
    pub(crate) fn new(governor: Arc<T>) -> Result<Self> {
        let cpus = cpu::nr_cpu_ids() as usize;
        let mut slots = KVVec::with_capacity(cpus, GFP_KERNEL)?;
        for _ in 0..cpus {
            slots.push(Slot::new()?, GFP_KERNEL)?;
        }
        let registered = Registered {
            raw: Opaque::new(hooks::c_governor::<T>()),
            governor,
            slots,
        };
        let registered = NonNull::from(KBox::leak(KBox::new(registered, GFP_KERNEL)?));

        // The hooks may run before registration returns, so the anchor is set first.
        let (free, ours) = (ptr::null_mut(), registered.as_ptr());
        let result =
            match (T::ANCHOR.0).compare_exchange(free, ours, Ordering::AcqRel, Ordering::Acquire) {
                Ok(_) => {
                    // SAFETY: `raw` is initialised, and stays where it is until it is unregistered.
                    to_result(unsafe { bindings::cpuidle_register_governor((*ours).raw.get()) })
                        .inspect_err(|_| T::ANCHOR.0.store(free, Ordering::Release))
                }
                Err(_) => Err(EEXIST),
            };
        if let Err(error) = result {
            // SAFETY: `ours` is the leaked box. The core did not take it, so no hook has seen it.
            drop(unsafe { KBox::from_raw(ours) });
            return Err(error);
        }
        // INVARIANT: Leaked, anchored and registered above.
        Ok(Self(registered))
    }
}

impl<T: Governor> Drop for Registration<T> {
    fn drop(&mut self) {
        let ours = self.0.as_ptr();
        // SAFETY: By the invariant `ours` is live and its `raw` is registered.
        unsafe { bindings::cpuidle_unregister_governor((*ours).raw.get()) };
        T::ANCHOR.0.store(ptr::null_mut(), Ordering::Release);
        // SAFETY: `ours` is the leaked box. Unregistering has waited for the hooks that were
        // running, and no more will be called.
        drop(unsafe { KBox::from_raw(ours) });
    }
}
