// SPDX-License-Identifier: GPL-2.0

//! CPU idle governors, for a module outside the kernel's tree.
//!
//! Implement [`Governor`] and keep a [`Registration`]. In the kernel's tree the other files are
//! the same, and `rust/kernel/cpuidle.rs` takes the place of this one.

// This is a library inside a private module, and no one governor needs all of it.
#![allow(dead_code, unreachable_pub, unused_imports)]

mod device;
mod governor;
mod hooks;
mod idle;
#[cfg(not(NO_RESCUE))]
mod limit;
mod registration;
mod registry;
mod states;
mod storage;
mod unregistration;

pub use governor::{
    Governor,
    TICK_NS, //
};
pub use idle::{
    Choice,
    Idle,
    SleepLength,
    Wakeup, //
};
pub use registration::Registration;
pub use states::{
    State,
    StateIndex,
    States,
    MAX_STATES, //
};

// Loading a governor leads to switches, and those can fault unless `enabled` has left the bit
// field that a polling CPU writes. If this fails to compile, the kernel lacks patch 10.
const _: usize = core::mem::offset_of!(kernel::bindings::cpuidle_device, _bitfield_2);
