// SPDX-License-Identifier: GPL-2.0

//! What the stressors have done, and what they must. One that never ran fails the test.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Declares [`Deed`], each with the words for its count.
macro_rules! deeds {
    ($($name:ident: $description:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Deed {
            $($name,)*
        }

        impl Deed {
            const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$name => $description,)*
                }
            }
        }
    };
}

deeds! {
    Load: "loads of rmenu",
    Cycle: "cycles of load, select and unload",
    UnloadInUse: "unloads begun as rmenu governed",
    Switch: "switches of governor",
    SwitchToRmenu: "of them to rmenu",
    Sleep: "sleeps under rmenu",
    TimerWakeup: "wake-ups by timer",
    PipeWakeup: "wake-ups by pipe",
    Hotplug: "CPUs taken offline and back",
    Toggle: "states disabled or enabled",
    Limit: "changes of both latency limits",
    Read: "whole tables read",
    Reset: "resets",
    Tuning: "tunables set",
    Rubbish: "writes of rubbish refused",
    Hold: "files held open across rmmod",
    Driver: "idle drivers loaded in place of another",
    Rejection: "entries rejected by the driver",
}

pub struct Progress {
    cycles: u64,
    switches: u64,
    swaps_drivers: bool,
    counts: [AtomicU64; Deed::ALL.len()],
    stopped: AtomicBool,
}

impl Progress {
    pub fn new(cycles: u32, switches: u32, swaps_drivers: bool) -> Self {
        Self {
            cycles: cycles.into(),
            switches: switches.into(),
            swaps_drivers,
            counts: Default::default(),
            stopped: AtomicBool::new(false),
        }
    }

    pub fn add(&self, deed: Deed, times: u64) {
        self.counts[deed as usize].fetch_add(times, Relaxed);
    }

    pub fn count(&self, deed: Deed) -> u64 {
        self.counts[deed as usize].load(Relaxed)
    }

    fn least(&self, deed: Deed) -> u64 {
        match deed {
            Deed::Load | Deed::Cycle => self.cycles,
            Deed::UnloadInUse => self.cycles.div_ceil(4),
            Deed::Switch => self.switches,
            Deed::SwitchToRmenu => self.switches / 10,
            Deed::Sleep | Deed::TimerWakeup | Deed::PipeWakeup => self.cycles * 10,
            Deed::Driver | Deed::Rejection if !self.swaps_drivers => 0,
            _ => self.cycles / 50 + 1,
        }
    }

    /// Each deed that this run needs, and how many of it.
    pub fn goals(&self) -> impl Iterator<Item = (Deed, u64)> + '_ {
        let all = Deed::ALL.iter().map(|&deed| (deed, self.least(deed)));
        all.filter(|&(_, least)| least != 0)
    }

    pub fn is_met(&self, deed: Deed) -> bool {
        self.count(deed) >= self.least(deed)
    }

    /// The switches that belong to the first `cycles` cycles.
    pub fn switches_due(&self, cycles: u64) -> u64 {
        (cycles * self.switches).div_ceil(self.cycles)
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub fn is_running(&self) -> bool {
        !self.stopped.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_run_still_needs_every_stressor() {
        let progress = Progress::new(1, 10, true);
        let unmet = Deed::ALL.iter().filter(|&&deed| !progress.is_met(deed));
        assert_eq!(unmet.count(), Deed::ALL.len());
    }

    #[test]
    fn only_the_drivers_goals_go_without_the_test_driver() {
        let progress = Progress::new(1, 10, false);
        let met: Vec<_> = Deed::ALL.iter().filter(|&&d| progress.is_met(d)).collect();
        assert_eq!(met, [&Deed::Driver, &Deed::Rejection]);
    }

    #[test]
    fn the_last_cycle_brings_the_last_switch() {
        let progress = Progress::new(6, 55, false);
        assert_eq!([1, 5, 6].map(|n| progress.switches_due(n)), [10, 46, 55]);
    }
}
