// SPDX-License-Identifier: GPL-2.0

//! The list in which a hook finds its governor.
//!
//! The C callbacks take no context, and Rust has no generic `static`. So each hook looks up its
//! own governor's name, which is a constant. Few governors are ever on the list, and most often
//! there is one.
//!
//! Writers hold `cpuidle_lock`, as `enable` and `disable` do. `select` and `reflect` run with
//! preemption off and RCU watching, which makes them RCU readers.

use super::storage::read_once;
use core::ptr::{
    self,
    NonNull, //
};
use kernel::{
    bindings,
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed,
        Release, //
    },
    types::ScopeGuard, //
};

/// A governor's name, padded with at least one NUL.
pub(super) type Name = [u8; bindings::CPUIDLE_NAME_LEN as usize];

/// A governor's place on the list.
#[repr(C)]
pub(super) struct Entry {
    /// It comes first, which spares each hook an addition.
    next: Link,
    name: Name,
}

type Link = Atomic<*mut Entry>;

/// # Invariants
///
/// No two entries on the list have the same name. An entry stays valid and in its place until a
/// grace period after it was unlinked, and only its `next` changes.
static FIRST: Link = Atomic::new(ptr::null_mut());

impl Entry {
    pub(super) fn new(name: Name) -> Self {
        Self {
            next: Atomic::new(ptr::null_mut()),
            name,
        }
    }

    /// The words after the one with the NUL are 0, so a short constant takes one comparison.
    #[inline(always)]
    fn is_called(&self, name: &Name) -> bool {
        const WORD: usize = size_of::<u64>();
        self.name[..WORD] == name[..WORD]
            && (name[WORD - 1] == 0 || self.name[WORD..] == name[WORD..])
    }
}

/// The entry that is called `name`.
///
/// # Safety
///
/// The caller must hold `cpuidle_lock`, or be an RCU reader. There must be such an entry, whose
/// insertion this CPU has seen.
#[inline(always)]
pub(super) unsafe fn find(name: &Name) -> *const Entry {
    let mut link = &FIRST;
    loop {
        let found = read_once(link);
        // SAFETY: The wanted entry is still ahead, so this is not null. It was on the list when the
        // link was read, so by the invariant and the safety requirement it is valid. Its address
        // depends on that read, as in `rcu_dereference()`.
        let entry = unsafe { &*found };
        if entry.is_called(name) {
            return found;
        }
        link = &entry.next;
    }
}

/// Holds `cpuidle_lock` until the result is dropped.
fn lock() -> impl Sized {
    // SAFETY: It may sleep, which is all that it asks.
    unsafe { bindings::cpuidle_pause_and_lock() };
    // SAFETY: The lock was taken above, and the callers drop the guard on the same thread.
    ScopeGuard::new(|| unsafe { bindings::cpuidle_resume_and_unlock() })
}

/// Puts `entry` on the list, or fails with `EEXIST` if its name is there. Sleeps.
///
/// # Safety
///
/// `entry` must be valid. On success it must stay so, and in its place, until [`remove`] returns.
pub(super) unsafe fn insert(entry: NonNull<Entry>) -> Result {
    // SAFETY: By the safety requirement.
    let Entry { next, name } = unsafe { entry.as_ref() };
    let _lock = lock();
    let mut link = &FIRST;
    // SAFETY: The entries on the list are valid, and the lock keeps it as it is.
    while let Some(other) = unsafe { link.load(Relaxed).as_ref() } {
        if other.is_called(name) {
            return Err(EEXIST);
        }
        link = &other.next;
    }
    next.store(FIRST.load(Relaxed), Relaxed);
    // INVARIANT: The name is new, and the safety requirement keeps the entry valid.
    FIRST.store(entry.as_ptr(), Release);
    Ok(())
}

/// Takes `entry` off the list, and waits until no hook can be looking at it. Sleeps.
///
/// # Safety
///
/// `entry` must be on the list.
pub(super) unsafe fn remove(entry: NonNull<Entry>) {
    let lock = lock();
    let mut link = &FIRST;
    while link.load(Relaxed) != entry.as_ptr() {
        // SAFETY: `entry` is further on, so the link is not null. The lock keeps the list as it is.
        link = unsafe { &(*link.load(Relaxed)).next };
    }
    // SAFETY: `entry` is on the list, so it is valid.
    link.store(unsafe { entry.as_ref() }.next.load(Relaxed), Release);
    drop(lock);
    // INVARIANT: Another governor's hook may be passing through the entry, which outlives this.
    // SAFETY: It may sleep, which is all that it asks.
    unsafe { bindings::synchronize_rcu() };
}
