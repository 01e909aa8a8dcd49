// SPDX-License-Identifier: GPL-2.0

//! The callbacks that the C core calls.
//!
//! A governor switch does not wait for CPUs that are asleep. So `reflect` can come with no
//! `select` before it, after the CPU was enabled anew, or after the driver has gone, and `enable`
//! can run on one CPU while the CPU that it is about is in `reflect`. That is why `enable` and
//! `disable` only bump an epoch, and each CPU resets its own data when it sees the change.

use super::{
    idle::Device,
    storage::Local,
    Governor,
    Idle,
    States,
    Wakeup, //
};
use core::sync::atomic::Ordering;
use kernel::{
    bindings,
    cpu::CpuId,
    prelude::*, //
};

/// The C description of `T`.
pub(super) fn c_governor<T: Governor>() -> bindings::cpuidle_governor {
    const NAME_LEN: usize = bindings::CPUIDLE_NAME_LEN as usize;
    const { assert!(T::NAME.count_bytes() < NAME_LEN, "the name is too long") };
    // It would match an absent `cpuidle.governor=`, and take over whatever its rating.
    const { assert!(!T::NAME.is_empty(), "the name is empty") };

    let mut name = [0; NAME_LEN];
    for (to, from) in name.iter_mut().zip(T::NAME.to_bytes()) {
        *to = *from;
    }
    bindings::cpuidle_governor {
        name,
        rating: T::RATING,
        enable: Some(enable::<T>),
        disable: Some(disable::<T>),
        select: Some(select::<T>),
        reflect: Some(reflect::<T>),
        ..pin_init::zeroed()
    }
}

/// # Safety
///
/// Only the cpuidle core may call this, as the `enable` of a registered `T`.
unsafe extern "C" fn enable<T: Governor>(
    drv: *mut bindings::cpuidle_driver,
    dev: *mut bindings::cpuidle_device,
) -> c_int {
    // SAFETY: The core passes a registered device. haltpoll leaves its own polling limit behind,
    // and 0 has the core work it out again; sysfs makes the same store at any time.
    let cpu = unsafe {
        (&raw mut (*dev).poll_limit_ns).write_volatile(0);
        CpuId::from_u32((*dev).cpu)
    };
    // SAFETY: This is a hook of `T`.
    if let (Some(registered), Some(cpu)) = (unsafe { T::ANCHOR_REF.anchor().get() }, cpu) {
        // SAFETY: The core passes the driver of that device, which is registered.
        let states = unsafe { States::copy_from(drv) };
        registered.governor.enable(cpu, &states);
        registered.bump_epoch(cpu);
    }
    // The core ignores a failure during a switch, and would leave the CPU without cpuidle.
    0
}

/// Voids a `select` that is still waiting for its `reflect`. The next switch to `T` redirects
/// `reflect` before it calls `enable`, and another governor's sleep would be taken for that one.
///
/// # Safety
///
/// Only the cpuidle core may call this, as the `disable` of a registered `T`.
unsafe extern "C" fn disable<T: Governor>(
    _drv: *mut bindings::cpuidle_driver,
    dev: *mut bindings::cpuidle_device,
) {
    // SAFETY: The core passes a registered device.
    let cpu = CpuId::from_u32(unsafe { (*dev).cpu });
    // SAFETY: This is a hook of `T`.
    if let (Some(registered), Some(cpu)) = (unsafe { T::ANCHOR_REF.anchor().get() }, cpu) {
        registered.bump_epoch(cpu);
    }
}

/// Runs `hook` with the CPU's own data and the slot's current epoch.
///
/// # Safety
///
/// The caller must be the `select` or `reflect` hook of `T`, and `cpu` the one that it runs on.
#[inline(always)]
unsafe fn with_local<T: Governor, R>(
    cpu: CpuId,
    hook: impl FnOnce(&T, &mut Local<T>, u32) -> R,
) -> Option<R> {
    // SAFETY: The caller is a hook of `T`.
    let registered = unsafe { T::ANCHOR_REF.anchor().get() }?;
    let slot = registered.slot(cpu)?;
    // SAFETY: Only these two hooks touch `local`, on the slot's own CPU. The idle loop calls them
    // one after the other with preemption off, no interrupt handler calls them, and a governor
    // must not sleep in them.
    let local = unsafe { &mut *slot.local.get() };
    Some(hook(
        &registered.governor,
        local,
        slot.epoch.load(Ordering::Acquire),
    ))
}

/// Kept out of line, so that `select` does not pay for its stack frame.
///
/// # Safety
///
/// `drv` must point to a registered driver for the duration of the call.
#[cold]
#[inline(never)]
unsafe fn restart<T: Governor>(
    governor: &T,
    cpu: CpuId,
    local: &mut Local<T>,
    drv: *const bindings::cpuidle_driver,
) {
    // SAFETY: By the safety requirement.
    local.states = unsafe { States::copy_from(drv) };
    governor.reset(cpu, &mut local.data, &local.states);
}

/// # Safety
///
/// Only the cpuidle core may call this, as the `select` of a registered `T`.
unsafe extern "C" fn select<T: Governor>(
    drv: *mut bindings::cpuidle_driver,
    dev: *mut bindings::cpuidle_device,
    stop_tick: *mut bool,
) -> c_int {
    // SAFETY: `dev` is the argument of this `select`, and `device` does not leave it.
    let device = unsafe { Device::new(dev) };
    // SAFETY: The device is registered throughout `select`. The core found it in the per-CPU
    // variable that its `cpu` indexes, so that is the current CPU.
    let cpu = unsafe { CpuId::from_u32_unchecked((*dev).cpu) };
    let choose = |governor: &T, local: &mut Local<T>, epoch: u32| {
        if local.epoch != epoch {
            local.epoch = epoch;
            // SAFETY: A driver unregisters its devices before it goes. That pauses cpuidle and
            // waits for an RCU grace period, and so for this hook.
            unsafe { restart(governor, cpu, local, drv) };
        }
        local.selected = true;
        let states = &local.states;
        // INVARIANT: This is the `select` hook, and the governor only borrows the view.
        governor.select(
            &mut local.data,
            &Idle {
                cpu,
                device,
                states,
            },
        )
    };
    // SAFETY: This is the `select` hook of `T`, and the core passes the current CPU's device.
    let choice = unsafe { with_local(cpu, choose) };
    let (state, stop) = choice.map_or((0, false), |c| (c.state.get() as c_int, c.stop_tick));

    // SAFETY: The core passes a pointer to a local of its own, and the driver is live as above.
    let count = unsafe {
        stop_tick.write(stop);
        (*drv).state_count
    };
    // The core does not check the index, and safe code could have kept one from another table.
    if state < count {
        state
    } else {
        0
    }
}

/// # Safety
///
/// Only the cpuidle core may call this, as the `reflect` of a registered `T`.
unsafe extern "C" fn reflect<T: Governor>(dev: *mut bindings::cpuidle_device, index: c_int) {
    // Not `dev->cpu`: the device may have been unregistered, and `with_local` must not be misled.
    let cpu = CpuId::current();
    let learn = |governor: &T, local: &mut Local<T>, epoch: u32| {
        let ours = core::mem::take(&mut local.selected) && local.epoch == epoch;
        if let Some(state) = local.states.index(index as usize).filter(|_| ours) {
            // SAFETY: `dev` is this hook's argument, and `device` does not leave it.
            let device = unsafe { Device::new(dev) };
            // SAFETY: This is the `reflect` hook on `cpu`, and the governor only borrows the view.
            let wakeup = unsafe { Wakeup::new(cpu, device, &local.states, state) };
            governor.reflect(&mut local.data, &wakeup);
        }
    };
    // SAFETY: This is the `reflect` hook of `T`, and preemption is off, so `cpu` stays current.
    unsafe { with_local(cpu, learn) };
}
