// SPDX-License-Identifier: GPL-2.0

//! Bindings to the kernel's own menu and teo, as `build.rs` compiles them.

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
    per_cpu: [u64; 32],
}

const _: () = assert!(size_of::<Context>() == 648, "change kernel.h to match");

// SAFETY: The signatures are those of shim/entry.c. The functions are private to this module,
// which upholds the invariants of `Context`, and given those they touch only their arguments.
#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn baseline_menu_enable(cpu: &mut Context);
    safe fn baseline_menu_select(cpu: &mut Context, stop_tick: &mut bool) -> c_int;
    safe fn baseline_menu_reflect(cpu: &mut Context, index: c_int);
    safe fn baseline_teo_enable(cpu: &mut Context);
    safe fn baseline_teo_select(cpu: &mut Context, stop_tick: &mut bool) -> c_int;
    safe fn baseline_teo_reflect(cpu: &mut Context, index: c_int);
}

/// One CPU's instance of menu or teo.
pub struct Baseline {
    context: Context,
    select: extern "C" fn(&mut Context, &mut bool) -> c_int,
    reflect: extern "C" fn(&mut Context, c_int),
}

impl Baseline {
    /// menu, just enabled.
    pub fn menu(machine: &Machine) -> Self {
        Self {
            context: Context::enabled(machine, baseline_menu_enable),
            select: baseline_menu_select,
            reflect: baseline_menu_reflect,
        }
    }

    /// teo, just enabled.
    pub fn teo(machine: &Machine) -> Self {
        Self {
            context: Context::enabled(machine, baseline_teo_enable),
            select: baseline_teo_select,
            reflect: baseline_teo_reflect,
        }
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
            context.device.disable[index] = (machine.conditions().disabled >> index & 1).into();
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
        let state = (self.select)(context, &mut stop_tick) as usize;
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
        (self.reflect)(context, wakeup.state as c_int);
    }

    fn not_entered(&mut self) {
        self.context.device.last_residency_ns = 0;
    }
}
