// SPDX-License-Identifier: GPL-2.0

//! Publishes rmenu's `stats` for more CPUs than a guest can have, as debugfs `many_cpus/stats`.

#[path = "../../../rust/policy/mod.rs"]
pub mod policy;

#[allow(dead_code)] // Only `stats` is needed.
#[path = "../../../rust/module/counters.rs"]
mod counters;
#[allow(dead_code)]
#[path = "../../../rust/module/tables.rs"]
mod tables;

use counters::Counters;
use kernel::{
    debugfs,
    fmt,
    prelude::*, //
};
use policy::MAX_STATES;
use tables::Table;

const CPUS: usize = 2048;

module! {
    type: ManyCpus,
    name: "many_cpus",
    description: "rmenu's stats file with 2048 CPUs' rows, for the torture test",
    license: "GPL",
}

struct ManyCpus {
    _file: Pin<KBox<debugfs::File<Stats>>>,
}

struct Stats(KVVec<Counters>);

impl Stats {
    /// Each row's `usage` is `(cpu + state) % 11`, so that a reader can tell it from its neighbours.
    fn new() -> Result<Self> {
        let mut cpus = KVVec::with_capacity(CPUS, GFP_KERNEL)?;
        for _ in 0..CPUS {
            cpus.push(const { Counters::new() }, GFP_KERNEL)?;
        }
        for (cpu, counters) in cpus.iter().enumerate() {
            counters.set_state_count(MAX_STATES);
            for state in 0..MAX_STATES {
                for _ in 0..(cpu + state) % 11 {
                    counters.take_wakeup();
                    counters.note(state, 0);
                }
            }
        }
        Ok(Self(cpus))
    }
}

impl debugfs::Writer for Stats {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Table::Stats.write(f, self.0.iter())
    }
}

impl kernel::Module for ManyCpus {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let dir = debugfs::Dir::<Self>::new_owned(c"many_cpus");
        Ok(Self {
            _file: KBox::pin_init(dir.read_only_file(c"stats", Stats::new()?), GFP_KERNEL)?,
        })
    }
}
