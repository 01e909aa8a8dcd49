// SPDX-License-Identifier: GPL-2.0

//! What the reader of a report must know of the machine. Nothing here names it or its owner.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::number;
use serde::Serialize;

use crate::kernel::{self, Config};
use crate::{attribute, debugfs, sysfs};

/// Kernel arguments that hold one of these bear on idling. Others may be private.
const IDLE_ARGUMENTS: [&str; 6] = ["idle", "cstate", "nohz", "highres", "isolcpus", "powersave"];

#[derive(Serialize)]
pub struct Platform {
    pub kernel: Option<String>,
    pub hz: Option<u32>,
    pub arguments: Vec<String>,
    pub processor: Option<String>,
    pub online: CpuList,
    pub topology: Topology,
    /// As in sysfs's `smt/control`.
    pub smt: Option<String>,
    pub lpar: Option<Lpar>,
    pub driver: String,
    /// The CPUs on which each state is disabled.
    pub disabled_states: BTreeMap<String, CpuList>,
    /// rmenu's tunables that are not 0.
    pub tunables: BTreeMap<String, u64>,
}

/// Of the CPUs that are online.
#[derive(Serialize)]
pub struct Topology {
    pub packages: usize,
    pub cores: usize,
    /// The most that a core has.
    pub threads_per_core: usize,
}

/// A POWER partition's claim on its processors.
#[derive(Serialize)]
pub struct Lpar {
    pub mode: &'static str,
    pub capped: Option<bool>,
    pub entitled_processors: Option<f64>,
}

impl Platform {
    pub fn read() -> Result<Self> {
        let (driver, online) = (sysfs::driver()?, sysfs::online_cpus()?);
        let mut arguments = kernel::arguments();
        arguments.retain(|word| {
            let name = word.split('=').next().unwrap_or("");
            IDLE_ARGUMENTS.iter().any(|part| name.contains(part))
        });
        let tunable = |name: String| {
            let value = attribute::read_number(&debugfs::directory().join(&name)).ok()?;
            (value != 0).then_some((name, value))
        };
        let tunables = debugfs::tunables().unwrap_or_default().into_iter();
        let mut disabled_states = BTreeMap::<_, CpuList>::new();
        let mut cedes_to_pool = false;
        for cpu in online.iter() {
            for state in sysfs::states(cpu)? {
                cedes_to_pool |= state.name == "Shared Cede";
                if state.disabled {
                    disabled_states.entry(state.name).or_default().extend([cpu]);
                }
            }
        }
        let configured_hz = Config::read().and_then(|c| number::parse(c.value("HZ")?, ..));
        Ok(Self {
            kernel: kernel::release(),
            hz: configured_hz.or_else(kernel::hz),
            arguments,
            processor: processor(),
            topology: Topology::read(&online),
            online,
            smt: kernel::file("/sys/devices/system/cpu/smt/control"),
            lpar: Lpar::read((driver == "pseries_idle").then_some(cedes_to_pool)),
            driver,
            disabled_states,
            tunables: tunables.filter_map(tunable).collect(),
        })
    }
}

impl Topology {
    fn read(online: &CpuList) -> Self {
        let (mut packages, mut cores) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
        for cpu in online.iter() {
            let package = sysfs::cpu_file(cpu, "topology/physical_package_id");
            packages.insert(attribute::read(&package).ok());
            *cores.entry(sysfs::siblings(cpu).iter().next()).or_default() += 1;
        }
        Self {
            packages: packages.len(),
            cores: cores.len(),
            threads_per_core: cores.into_values().max().unwrap_or(1),
        }
    }
}

impl Lpar {
    /// A kernel without `lparcfg` still shows the mode, in the states that its driver chose.
    fn read(driver_shares: Option<bool>) -> Option<Self> {
        let text = kernel::file("/proc/powerpc/lparcfg").unwrap_or_default();
        let value = |key: &str| {
            let mut values = text
                .lines()
                .filter_map(|l| l.strip_prefix(key)?.strip_prefix('='));
            number::parse::<u32>(values.next()?, ..)
        };
        let shared = value("shared_processor_mode").map(|mode| mode != 0);
        Some(Self {
            mode: if shared.or(driver_shares)? {
                "shared"
            } else {
                "dedicated"
            },
            capped: value("capped").map(|capped| capped != 0),
            entitled_processors: value("partition_entitled_capacity").map(|n| f64::from(n) / 100.0),
        })
    }
}

/// The model, as x86 or POWER names it.
fn processor() -> Option<String> {
    kernel::file("/proc/cpuinfo")?.lines().find_map(|line| {
        let (key, value) = line.split_once(':')?;
        matches!(key.trim(), "model name" | "cpu").then(|| value.trim().to_owned())
    })
}
