// SPDX-License-Identifier: GPL-2.0

//! rmenu: a menu-style cpuidle governor.
//!
//! `cpuidle` holds the bindings and all the `unsafe`, `policy` makes every decision, and the rest
//! joins the two.

#[path = "../cpuidle/mod.rs"]
mod cpuidle;
#[path = "../cpuidle/debugfs.rs"]
mod debugfs;
#[path = "../cpuidle/parameter.rs"]
mod parameter;
#[path = "../policy/mod.rs"]
pub mod policy;

mod controls;
mod files;
mod governor;
mod tracepoint;

use governor::Rmenu;
use kernel::{
    prelude::*,
    sync::Arc, //
};
use parameter::parameter;
use policy::{
    Param, //
    Settings,
};

module! {
    type: RmenuModule,
    name: "rmenu",
    description: "A menu-style cpuidle governor that learns how long CPUs sleep",
    license: "GPL",
}

/// Declares a parameter for each tunable, given the names of each state's pair of overrides.
macro_rules! parameters {
    ($($state:literal: $latency:ident $residency:ident,)*) => {
        fn parameter(tunable: Param) -> u32 {
            match tunable {
                Param::PollingBias => parameter!(
                    polling_bias, 0, "1: leave polling whenever the next timer is far enough away"
                ),
                Param::LatencyWeight => parameter!(
                    latency_weight,
                    Param::LatencyWeight.initial(),
                    "The weight of wake-up latency against energy, in percent"
                ),
                Param::LatencyMultiplier => parameter!(
                    latency_multiplier,
                    0,
                    "N: exit latency is at most 1/N of the mean idle time (0: off)"
                ),
                Param::IoBoost => parameter!(
                    io_boost, 0, "1: stay shallower during a run of early wake-ups"
                ),
                $(Param::LatencyUs($state) => parameter!(
                    $latency, 0, "This state's exit latency (0: the driver's)"
                ),
                Param::ResidencyUs($state) => parameter!(
                    $residency, 0, "This state's target residency (0: the driver's, or 10 latencies)"
                ),)*
                Param::LatencyUs(_) | Param::ResidencyUs(_) => 0,
            }
        }
    };
}

parameters! {
    0: state0_latency_us state0_residency_us,
    1: state1_latency_us state1_residency_us,
    2: state2_latency_us state2_residency_us,
    3: state3_latency_us state3_residency_us,
    4: state4_latency_us state4_residency_us,
    5: state5_latency_us state5_residency_us,
    6: state6_latency_us state6_residency_us,
    7: state7_latency_us state7_residency_us,
    8: state8_latency_us state8_residency_us,
    9: state9_latency_us state9_residency_us,
}

struct RmenuModule {
    _files: debugfs::Dir<files::File>,
    _registration: cpuidle::Registration<Rmenu>,
}

impl kernel::Module for RmenuModule {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        if let Some(bad) = Param::all().find(|&tunable| parameter(tunable) > tunable.max()) {
            pr_err!("{} must be from 0 to {}\n", &*files::name(bad)?, bad.max());
            return Err(EINVAL);
        }
        let rmenu = Arc::new(Rmenu::new(&Settings::from_params(parameter))?, GFP_KERNEL)?;
        let entries = files::entries(&rmenu)?;
        let registration = cpuidle::Registration::new(rmenu).inspect_err(|&error| {
            if error == ENODEV {
                pr_err!("cpuidle is off: boot without cpuidle.off=1\n");
            }
        })?;
        Ok(Self {
            _files: debugfs::Dir::publish(c"rmenu", entries),
            _registration: registration,
        })
    }
}
