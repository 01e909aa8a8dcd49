// SPDX-License-Identifier: GPL-2.0

//! Taking a governor out of the core again, as one in a module must be.

use super::{
    Governor,
    Registration, //
};
use kernel::{
    bindings,
    prelude::*, //
};

impl<T: Governor> Drop for Registration<T> {
    fn drop(&mut self) {
        let ours = self.0.as_ptr();
        // SAFETY: By the invariant `ours` is live and its `raw` is registered.
        unsafe { bindings::cpuidle_unregister_governor((*ours).raw.get()) };
        // SAFETY: Unregistering has waited for the hooks that were running, and no more will be
        // called.
        unsafe { T::ANCHOR.clear() };
        // SAFETY: `ours` is the leaked box. Neither the core nor the anchor holds it any more.
        drop(unsafe { KBox::from_raw(ours) });
    }
}
