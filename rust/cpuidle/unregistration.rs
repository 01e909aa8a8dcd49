// SPDX-License-Identifier: GPL-2.0

//! Unregistering a governor, which only one in a module needs.

use super::{
    Governor,
    Registration, //
};
use kernel::bindings;

/// Moves the CPUs to another governor, and sleeps. Like any registration, it must be dropped
/// before its module is unloaded.
impl<T: Governor> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariant `hooks` is live, and the core has its `raw`.
        unsafe { bindings::cpuidle_unregister_governor(self.hooks.as_ref().raw.get()) };
        // SAFETY: By the invariant it is a leaked box in the registry. Unregistering has waited
        // for the hooks that were running, and the core will call no more.
        unsafe { Self::free(self.hooks) };
    }
}
