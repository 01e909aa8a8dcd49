// SPDX-License-Identifier: GPL-2.0

//! The lifetime of a governor.

use super::{
    hooks,
    storage::Registered,
    Governor, //
};
use core::ptr::NonNull;
use kernel::{
    bindings,
    error::to_result,
    prelude::*,
    sync::Arc, //
};

/// A registered governor. Dropping it moves the CPUs to another one, and sleeps.
///
/// Like any registration, it must be dropped before its module is unloaded.
///
/// # Invariants
///
/// The pointer is a leaked [`KBox`], its `raw` is registered with the core, and
/// `T`'s anchor holds it.
pub(crate) struct Registration<T: Governor>(NonNull<Registered<T>>);

// SAFETY: The core does not tie a governor to the thread that registered it, and all that the box
// owns besides is an `Arc<T>` and the `T::PerCpu` values, which are `Send`.
unsafe impl<T: Governor> Send for Registration<T> {}

// SAFETY: There are no methods on `&Registration`.
unsafe impl<T: Governor> Sync for Registration<T> {}

impl<T: Governor> Registration<T> {
    /// Adds `governor` to `available_governors`.
    ///
    /// Fails with `ENODEV` if cpuidle is off, and with `EEXIST` if the name is taken.
    pub(crate) fn new(governor: Arc<T>) -> Result<Self> {
        let registered = Registered::new(hooks::c_governor::<T>(), governor)?;
        let registered = NonNull::from(KBox::leak(KBox::new(registered, GFP_KERNEL)?));
        let ours = registered.as_ptr();

        // The hooks may run before registration returns, so the anchor is set first.
        // SAFETY: `ours` is live, and is only freed after the anchor has been cleared.
        let result = unsafe { T::ANCHOR_REF.anchor().set(ours) }.and_then(|()| {
            // SAFETY: `raw` is initialised, and stays where it is until it is unregistered.
            to_result(unsafe { bindings::cpuidle_register_governor((*ours).raw.get()) })
                // SAFETY: The core refused the governor, so it has called none of its hooks.
                .inspect_err(|_| unsafe { T::ANCHOR_REF.anchor().clear() })
        });
        if let Err(error) = result {
            // SAFETY: `ours` is the leaked box. Neither the core nor the anchor holds it.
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
        // SAFETY: Unregistering has waited for the hooks that were running, and no more will be
        // called.
        unsafe { T::ANCHOR_REF.anchor().clear() };
        // SAFETY: `ours` is the leaked box. Neither the core nor the anchor holds it any more.
        drop(unsafe { KBox::from_raw(ours) });
    }
}
