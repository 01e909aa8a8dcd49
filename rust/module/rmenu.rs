// SPDX-License-Identifier: GPL-2.0

//! rmenu: a menu-style cpuidle governor.
//!
//! `cpuidle` holds the bindings, `policy` makes every decision, and the rest joins the two.

mod controls;
mod counters;
mod directory;
mod files;
mod governor;
pub mod imports;
mod tables;
mod tracepoint;

use files::Files;
use governor::Rmenu;
use imports::{
    cpuidle,
    policy,
    rescue, //
};
use kernel::{
    prelude::*,
    sync::Arc, //
};
use policy::{
    Settings, //
    Tunable,
};

/// Declares the module with a parameter for each [`Tunable`], and `parameter()` to read them.
macro_rules! module_with_parameters {
    (
        $($name:ident: $tunable:ident $description:literal,)*
        $([$state:literal] $latency:ident $residency:ident,)*
    ) => {
        module! {
            type: RmenuModule,
            name: "rmenu",
            description: "A menu-style cpuidle governor that learns how long CPUs sleep",
            license: "GPL",
            params: {
                $($name: u32 {
                    default: crate::policy::Tunable::$tunable.initial(),
                    description: $description,
                },)*
                $($latency: u32 {
                    default: 0,
                    description: "This state's exit latency (0: the driver's)",
                },
                $residency: u32 {
                    default: 0,
                    description: "This state's target residency (0: the driver's, or 10 latencies)",
                },)*
            },
        }

        fn parameter(tunable: Tunable) -> u32 {
            match tunable {
                $(Tunable::$tunable => copied(module_parameters::$name.value()),)*
                $(Tunable::LatencyUs($state) => copied(module_parameters::$latency.value()),
                Tunable::ResidencyUs($state) => copied(module_parameters::$residency.value()),)*
                Tunable::LatencyUs(_) | Tunable::ResidencyUs(_) => 0,
            }
        }
    };
}

module_with_parameters! {
    polling_bias: PollingBias "1: leave polling whenever the next timer is far enough away",
    latency_weight: LatencyWeight "The weight of wake-up latency against energy, in percent",
    latency_multiplier: LatencyMultiplier
        "N: exit latency is at most 1/N of the mean idle time (0: off)",
    io_boost: IoBoost "1: stay shallower during a run of early wake-ups",
    latency_budget_ppm: LatencyBudgetPpm
        "The share of its time that a CPU serving requests may spend in exit latency (0: off)",
    [0] state0_latency_us state0_residency_us,
    [1] state1_latency_us state1_residency_us,
    [2] state2_latency_us state2_residency_us,
    [3] state3_latency_us state3_residency_us,
    [4] state4_latency_us state4_residency_us,
    [5] state5_latency_us state5_residency_us,
    [6] state6_latency_us state6_residency_us,
    [7] state7_latency_us state7_residency_us,
    [8] state8_latency_us state8_residency_us,
    [9] state9_latency_us state9_residency_us,
}

/// A parameter's `value()` is a reference before Linux 7.3.
fn copied(value: impl core::borrow::Borrow<u32>) -> u32 {
    *value.borrow()
}

struct RmenuModule {
    _files: Files,
    _registration: cpuidle::Registration<Rmenu>,
}

impl kernel::Module for RmenuModule {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        if let Some(bad) = Tunable::all().find(|&tunable| parameter(tunable) > tunable.max()) {
            pr_err!("{bad} must be from 0 to {}\n", bad.max());
            return Err(EINVAL);
        }
        let rmenu = Arc::new(Rmenu::new(&Settings::from_fn(parameter))?, GFP_KERNEL)?;
        let registration = cpuidle::Registration::new(rmenu.clone()).inspect_err(|&error| {
            // Built in, nobody has asked for rmenu yet, and Xen turns cpuidle off by itself.
            if cfg!(MODULE) && error == ENODEV {
                pr_err!("cpuidle is off: boot without cpuidle.off=1\n");
            }
        })?;
        Ok(Self {
            _files: Files::publish(&rmenu)?,
            _registration: registration,
        })
    }
}
