// SPDX-License-Identifier: GPL-2.0

//! Registering a governor.

use super::{
    hooks::Hooks,
    registry::{
        self,
        Entry, //
    },
    Governor, //
};
use core::ptr::NonNull;
use kernel::{
    bindings,
    error::to_result,
    prelude::*,
    sync::Arc, //
};

/// A registered governor.
///
/// # Invariants
///
/// `hooks` is a leaked [`KBox`]. Its `entry` is in the registry, and the core has its `raw`.
pub struct Registration<T: Governor> {
    // Only unregistering reads it, which a kernel without modular governors never does.
    #[allow(dead_code)]
    pub(super) hooks: NonNull<Hooks<T>>,
}

// SAFETY: The core does not tie a governor to the thread that registered it, and all that the box
// owns besides is an `Arc<T>` and the `T::PerCpu` values, which are `Send`.
unsafe impl<T: Governor> Send for Registration<T> {}

// SAFETY: There are no methods on `&Registration`.
unsafe impl<T: Governor> Sync for Registration<T> {}

impl<T: Governor> Registration<T> {
    /// Adds `governor` to `available_governors`.
    ///
    /// Fails with `ENODEV` if cpuidle is off, and with `EEXIST` if the name is taken.
    pub fn new(governor: Arc<T>) -> Result<Self> {
        let hooks = NonNull::from(KBox::leak(KBox::new(Hooks::new(governor)?, GFP_KERNEL)?));

        // The hooks may run before the core returns, so the registry comes first.
        // SAFETY: The box is live, and once it is in the registry only `free` frees it.
        if let Err(error) = unsafe { registry::insert(Self::entry(hooks)) } {
            // SAFETY: It is the leaked box, and nothing else has it.
            drop(unsafe { KBox::from_raw(hooks.as_ptr()) });
            return Err(error);
        }
        // SAFETY: `raw` is initialised, and stays where it is until it is unregistered.
        to_result(unsafe { bindings::cpuidle_register_governor(hooks.as_ref().raw.get()) })
            // SAFETY: It is in the registry, and the core has refused it.
            .inspect_err(|_| unsafe { Self::free(hooks) })?;

        // INVARIANT: Leaked, inserted and registered above.
        Ok(Self { hooks })
    }

    /// Points to the entry, with the right to reach the whole box from there.
    ///
    /// # Safety
    ///
    /// `hooks` must be live.
    unsafe fn entry(hooks: NonNull<Hooks<T>>) -> NonNull<Entry> {
        // SAFETY: A field of a live value is not at address 0.
        unsafe { NonNull::new_unchecked(&raw mut (*hooks.as_ptr()).entry) }
    }

    /// # Safety
    ///
    /// `hooks` must be a leaked [`KBox`] that is in the registry, and must not be used again. The
    /// core must not have its `raw`, nor be in any call that it made through it.
    pub(super) unsafe fn free(hooks: NonNull<Hooks<T>>) {
        // SAFETY: It is live and in the registry by the safety requirement.
        unsafe { registry::remove(Self::entry(hooks)) };
        // SAFETY: It is the leaked box, and neither the core nor the registry has it any more.
        drop(unsafe { KBox::from_raw(hooks.as_ptr()) });
    }
}
