// SPDX-License-Identifier: GPL-2.0

//! The callbacks that the C core calls, and how they reach a governor.
//!
//! A governor switch does not wait for CPUs that are asleep. So `reflect` can come with no
//! `select` before it, after the CPU was enabled anew, or after the driver has gone, and `enable`
//! can run on one CPU while the CPU that it is about is in `reflect`. That is why `enable` and
//! `disable` only bump an epoch, and each CPU resets its own data when it sees the change.

use super::{
    device::Device,
    registry::{
        self,
        Entry,
        Name, //
    },
    storage::{
        read_once,
        Local,
        Slot,
        NO_EPOCH, //
    },
    Governor,
    Idle,
    StateIndex,
    States,
    Wakeup, //
};
use kernel::{
    bindings,
    container_of,
    cpu::{
        self,
        CpuId, //
    },
    prelude::*,
    sync::{
        atomic::Acquire,
        Arc, //
    },
    types::Opaque, //
};

/// Everything that the hooks of `T` reach.
///
/// # Invariants
///
/// - `entry` has the name of `T`, and is in the registry while the core can call a hook of `T`.
/// - `slots` has an element for each CPU below `nr_cpu_ids`.
pub(super) struct Hooks<T: Governor> {
    pub(super) entry: Entry,
    pub(super) raw: Opaque<bindings::cpuidle_governor>,
    governor: Arc<T>,
    slots: KVVec<KVBox<Slot<T>>>,
}

impl<T: Governor> Hooks<T> {
    const NAME: Name = {
        let (given, mut name) = (T::NAME.to_bytes(), [0; size_of::<Name>()]);
        assert!(given.len() < name.len(), "the name is too long");
        // It would match an absent `cpuidle.governor=`, and take over whatever its rating.
        assert!(!given.is_empty(), "the name is empty");
        let mut position = 0;
        while position < given.len() {
            name[position] = given[position];
            position += 1;
        }
        name
    };

    const VTABLE: bindings::cpuidle_governor = bindings::cpuidle_governor {
        name: Self::NAME,
        rating: T::RATING,
        // Every governor needs the new epoch, whether or not it has an `enable` of its own.
        enable: Some(Self::enable),
        disable: if T::HAS_REFLECT {
            Some(Self::disable)
        } else {
            None
        },
        select: Some(Self::select),
        reflect: if T::HAS_REFLECT {
            Some(Self::reflect)
        } else {
            None
        },
        ..pin_init::zeroed()
    };

    pub(super) fn new(governor: Arc<T>) -> Result<Self> {
        let cpus = cpu::nr_cpu_ids();
        let mut slots = KVVec::with_capacity(cpus as usize, GFP_KERNEL)?;
        for cpu in (0..cpus).filter_map(CpuId::from_u32) {
            slots.push(Slot::new(&*governor, cpu)?, GFP_KERNEL)?;
        }
        // INVARIANT: That is the name, the core does not know `raw` yet, and each CPU has a slot.
        Ok(Self {
            entry: Entry::new(Self::NAME),
            raw: Opaque::new(Self::VTABLE),
            governor,
            slots,
        })
    }

    /// The governor, and its slot for `cpu`.
    ///
    /// # Safety
    ///
    /// The caller must be a hook of `T` that the core has called, and not use the result after it
    /// returns.
    #[inline(always)]
    unsafe fn find<'a>(cpu: CpuId) -> (&'a T, &'a Slot<T>) {
        // SAFETY: Each hook either holds `cpuidle_lock` or is an RCU reader. By the invariant the
        // entry is in the registry, and this CPU sees it: the core waits for a grace period before
        // it switches to a governor.
        let entry = unsafe { registry::find(&Self::NAME) };
        // SAFETY: No other entry has the name, so this is that of the hook's own `Self`. It stays
        // in the registry, and so is live, until the hook has returned.
        let this = unsafe { &*container_of!(entry, Self, entry) };
        // SAFETY: A `CpuId` is below `nr_cpu_ids`, so by the invariant it has a slot.
        let slot = unsafe { this.slots.get_unchecked(cpu.as_u32() as usize) };
        (&this.governor, slot)
    }

    /// # Safety
    ///
    /// Only the cpuidle core may call this, as the `enable` of a registered `T`.
    unsafe extern "C" fn enable(
        drv: *mut bindings::cpuidle_driver,
        dev: *mut bindings::cpuidle_device,
    ) -> c_int {
        // SAFETY: The core passes a registered device, whose CPU is a possible one. haltpoll
        // leaves its own polling limit behind, and 0 has the core work it out again; sysfs makes
        // the same store at any time.
        let cpu = unsafe {
            (&raw mut (*dev).poll_limit_ns).write_volatile(0);
            CpuId::from_u32_unchecked((*dev).cpu)
        };
        // SAFETY: This is a hook of `T`.
        let (governor, slot) = unsafe { Self::find(cpu) };
        if T::HAS_ENABLE {
            // SAFETY: The core passes the driver of that device, which is registered.
            governor.enable(cpu, &unsafe { States::copy_from(drv) });
        }
        slot.bump_epoch();
        // The core ignores a failure during a switch, and would leave the CPU without cpuidle.
        0
    }

    /// Voids a `select` that is still waiting for its `reflect`. The next switch to `T` redirects
    /// `reflect` before it calls `enable`, so another governor's sleep could be taken for it.
    ///
    /// # Safety
    ///
    /// Only the cpuidle core may call this, as the `disable` of a registered `T`.
    unsafe extern "C" fn disable(
        _drv: *mut bindings::cpuidle_driver,
        dev: *mut bindings::cpuidle_device,
    ) {
        // SAFETY: The core passes a registered device, whose CPU is a possible one.
        let cpu = unsafe { CpuId::from_u32_unchecked((*dev).cpu) };
        // SAFETY: This is a hook of `T`.
        let (_, slot) = unsafe { Self::find(cpu) };
        slot.bump_epoch();
    }

    /// Kept out of line, so that `select` does not pay for its stack frame.
    ///
    /// # Safety
    ///
    /// `drv` must point to a registered driver for the duration of the call.
    #[cold]
    #[inline(never)]
    unsafe fn restart(
        governor: &T,
        cpu: CpuId,
        local: &mut Local<T>,
        drv: *const bindings::cpuidle_driver,
    ) {
        // SAFETY: By the safety requirement.
        local.states = unsafe { States::copy_from(drv) };
        if T::HAS_RESET {
            governor.reset(cpu, &mut local.data, &local.states);
        }
    }

    /// # Safety
    ///
    /// Only the cpuidle core may call this, as the `select` of a registered `T`.
    unsafe extern "C" fn select(
        drv: *mut bindings::cpuidle_driver,
        dev: *mut bindings::cpuidle_device,
        stop_tick: *mut bool,
    ) -> c_int {
        // SAFETY: `dev` is the argument of this `select`, and `device` does not leave it.
        let device = unsafe { Device::new(dev) };
        // SAFETY: This is `select`.
        let cpu = unsafe { device.cpu() };
        // SAFETY: This is a hook of `T`.
        let (governor, slot) = unsafe { Self::find(cpu) };
        // SAFETY: Only `select` and `reflect` touch `local`, on the slot's own CPU. The idle loop
        // calls them one after the other with preemption off, no interrupt handler calls them, and
        // a governor must not sleep in them.
        let local = unsafe { &mut *slot.local.get() };

        if read_once(&slot.epoch) != local.reset_in {
            // This pairs with `bump_epoch`, so that `reset` sees what `enable` did.
            local.reset_in = slot.epoch.load(Acquire);
            // SAFETY: A driver unregisters its devices before it goes. That pauses cpuidle and
            // waits for an RCU grace period, and so for this hook.
            unsafe { Self::restart(governor, cpu, local, drv) };
        }
        local.selected_in = local.reset_in;

        // INVARIANT: This is the `select` hook, and the governor only borrows the view.
        let idle = Idle {
            cpu,
            device,
            states: &local.states,
        };
        let choice = governor.select(&mut local.data, &idle);
        // SAFETY: The core passes a pointer to a local of its own.
        unsafe { stop_tick.write(choice.stop_tick) };
        // Not the count of the copy: no barrier ensures that this CPU has seen the latest epoch.
        // SAFETY: The driver is registered as above, and its `state_count` is fixed meanwhile.
        let count = unsafe { (*drv).state_count } as usize;
        device.permit(choice.state, count).get() as c_int
    }

    /// # Safety
    ///
    /// Only the cpuidle core may call this, as the `reflect` of a registered `T`.
    unsafe extern "C" fn reflect(dev: *mut bindings::cpuidle_device, index: c_int) {
        // Not `dev->cpu`: a driver may have replaced its devices while this CPU was in a state.
        let cpu = CpuId::current();
        // SAFETY: This is a hook of `T`.
        let (governor, slot) = unsafe { Self::find(cpu) };
        // SAFETY: As in `select`.
        let local = unsafe { &mut *slot.local.get() };
        if read_once(&slot.epoch) != local.selected_in {
            return;
        }
        local.selected_in = NO_EPOCH;

        // SAFETY: `dev` is the argument of this `reflect`, and `device` does not leave it. It has
        // not been disabled since `select`, or the epoch would have changed.
        let device = unsafe { Device::new(dev) };
        // SAFETY: The core passes the state that was entered, with which it has just indexed its
        // own arrays, and makes no call for a negative one.
        let state = unsafe { StateIndex::new_unchecked(index as usize) };
        // SAFETY: This is the `reflect` hook on `cpu`, and the governor only borrows the view.
        let wakeup = unsafe { Wakeup::new(cpu, device, &local.states, state) };
        governor.reflect(&mut local.data, &wakeup);
    }
}
