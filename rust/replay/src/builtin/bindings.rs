// SPDX-License-Identifier: GPL-2.0

//! Bindings to the kernel's own governors, as `build.rs` compiles them.

use std::ffi::c_int;

use rmenu_policy::{Cause, Wakeup, MAX_STATES};

use crate::model::{Choice, Governor, Idle, Machine};

// These four mirror shim/kernel.h.

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct State {
    exit_latency_ns: u64,
    target_residency_ns: u64,
    flags: u32,
}

#[repr(C)]
#[derive(Default)]
struct Driver {
    states: [State; MAX_STATES],
    state_count: c_int,
}

#[repr(C)]
#[derive(Default)]
struct Device {
    last_residency_ns: u64,
    poll_limit_ns: u64,
    disable: [u64; MAX_STATES],
    cpu: u32,
    last_state_idx: c_int,
    poll_time_limit: bool,
}

/// # Invariants
///
/// `state_count` is at most [`MAX_STATES`]. Only one C governor writes `per_cpu` and
/// `last_state_idx`, and it is only told of indices under `state_count`.
#[repr(C)]
#[derive(Default)]
struct Context {
    driver: Driver,
    device: Device,
    tick_ns: u64,
    latency_limit_ns: u64,
    timer_ns: u64,
    next_event_ns: u64,
    queries: u32,
    tick_stopped: bool,
    got_tick: bool,
    per_cpu: [[u64; 4]; MAX_STATES],
}

const _: () = assert!(size_of::<Context>() == 720, "change kernel.h to match");

/// Mirrors shim/entry.c.
#[repr(C)]
struct Hooks {
    enable: extern "C" fn(&mut Context),
    select: extern "C" fn(&mut Context, &mut bool) -> c_int,
    reflect: extern "C" fn(&mut Context, c_int),
}

// SAFETY: These are the constants of shim/entry.c. They are private to this module, which upholds
// the invariants of `Context`, and given those their functions write only to their arguments.
#[allow(unsafe_code)]
unsafe extern "C" {
    safe static baseline_menu: Hooks;
    safe static baseline_teo: Hooks;
    safe static baseline_ladder: Hooks;
    safe static baseline_haltpoll: Hooks;
    #[cfg(old_baselines)]
    safe static baseline_menu_6_1: Hooks;
}

/// One CPU's instance of one of the kernel's governors.
pub struct Baseline {
    context: Context,
    hooks: &'static Hooks,
}

impl Baseline {
    fn new(machine: &Machine, hooks: &'static Hooks) -> Self {
        Self {
            context: Context::enabled(machine, hooks.enable),
            hooks,
        }
    }

    /// menu, just enabled.
    pub fn menu(machine: &Machine) -> Self {
        Self::new(machine, &baseline_menu)
    }

    /// teo, just enabled.
    pub fn teo(machine: &Machine) -> Self {
        Self::new(machine, &baseline_teo)
    }

    /// ladder, just enabled.
    pub fn ladder(machine: &Machine) -> Self {
        Self::new(machine, &baseline_ladder)
    }

    /// haltpoll, just enabled.
    pub fn haltpoll(machine: &Machine) -> Self {
        Self::new(machine, &baseline_haltpoll)
    }

    /// The menu of Linux 6.1, just enabled.
    #[cfg(old_baselines)]
    pub fn menu_6_1(machine: &Machine) -> Self {
        Self::new(machine, &baseline_menu_6_1)
    }
}

impl Context {
    fn enabled(machine: &Machine, enable: extern "C" fn(&mut Context)) -> Self {
        let mut context = Self {
            tick_ns: machine.tick_ns(),
            ..Self::default()
        };
        for (index, state) in machine.table().states.iter().enumerate() {
            context.driver.states[index] = State {
                exit_latency_ns: state.exit_latency_ns,
                target_residency_ns: state.target_residency_ns,
                flags: state.polling.into(),
            };
            context.driver.state_count += 1;
            context.device.disable[index] = machine.conditions().is_disabled(index).into();
        }
        context.device.last_state_idx = -1;
        enable(&mut context);
        context
    }
}

impl Governor for Baseline {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        let context = &mut self.context;
        context.latency_limit_ns = idle.latency_limit_ns;
        context.tick_stopped = idle.tick_stopped;
        context.timer_ns = idle.sleep_length.timer_ns;
        context.next_event_ns = idle.sleep_length.next_event_ns;
        let mut stop_tick = true;
        let state = (self.hooks.select)(context, &mut stop_tick) as usize;
        idle.queries += std::mem::take(&mut context.queries);
        Choice { state, stop_tick }
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        let context = &mut self.context;
        assert!(wakeup.state < context.driver.state_count as usize);
        context.device.last_residency_ns = wakeup.residency_ns;
        // As in the kernel, a state that does not poll leaves this as it was.
        if context.driver.states[wakeup.state].flags != 0 {
            context.device.poll_time_limit = wakeup.cause == Cause::PollTimeout;
        }
        context.got_tick = got_tick;
        (self.hooks.reflect)(context, wakeup.state as c_int);
    }

    fn not_entered(&mut self) {
        self.context.device.last_residency_ns = 0;
    }

    fn poll_limit_ns(&self) -> Option<u64> {
        Some(self.context.device.poll_limit_ns).filter(|&ns| ns != 0)
    }
}
