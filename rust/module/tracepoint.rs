// SPDX-License-Identifier: GPL-2.0

//! The `rmenu:rmenu_select` tracepoint, which `rmenu_trace.h` defines.
//!
//! [`kernel::declare_trace`] reaches only tracepoints that the kernel's own bindings know.

/// One decision.
pub(crate) struct Select {
    pub(crate) predicted_ns: u64,
    pub(crate) timer_ns: Option<u64>,
    pub(crate) state: u8,
    pub(crate) stop_tick: bool,
    pub(crate) reason: u8,
}

extern "C" {
    #[cfg(CONFIG_TRACEPOINTS)]
    #[allow(improper_ctypes)] // Only its address is taken.
    static mut __tracepoint_rmenu_select: kernel::bindings::tracepoint;

    fn rmenu_trace_select(predicted_ns: u64, timer_ns: i64, state: u8, stop_tick: bool, reason: u8);
}

/// Whether anybody listens. With jump labels this is a no-op instruction until somebody does.
#[inline(always)]
pub(crate) fn enabled() -> bool {
    #[cfg(CONFIG_TRACEPOINTS)]
    // SAFETY: The key is that of a tracepoint, which `rmenu_trace.c` defines in this module.
    return unsafe {
        kernel::static_branch_unlikely!(
            __tracepoint_rmenu_select,
            kernel::bindings::tracepoint,
            key
        )
    };
    #[cfg(not(CONFIG_TRACEPOINTS))]
    false
}

pub(crate) fn emit(event: &Select) {
    let timer_ns = (event.timer_ns).map_or(-1, |ns| ns.try_into().unwrap_or(i64::MAX));
    // SAFETY: The declaration matches `rmenu_trace.c`, and any values are valid. A tracepoint
    // needs RCU to be watching, which it is wherever this module's code runs.
    unsafe {
        rmenu_trace_select(
            event.predicted_ns,
            timer_ns,
            event.state,
            event.stop_tick,
            event.reason,
        )
    };
}
