// SPDX-License-Identifier: GPL-2.0

//! How exit latency turns into the workload's time, and so what a whole run would cost.

use serde::Serialize;

use crate::commands::contest::Lane;

#[derive(Clone, Copy, Serialize)]
pub struct Cost {
    pub energy_ns: f64,
    pub time_ns: f64,
}

impl Cost {
    /// In energy and in time, as percentages.
    pub fn change_from(self, base: Self) -> [f64; 2] {
        [self.energy_ns / base.energy_ns, self.time_ns / base.time_ns]
            .map(|ratio| 100.0 * (ratio - 1.0))
    }
}

/// The work is taken to be chains of wake-ups that run side by side, and share the latency evenly.
pub struct Pace {
    /// Whether the trace says which wake-ups are in chains. If not, every task's is.
    knows_chains: bool,
    side_by_side: f64,
    /// What the recorded work would take with no exit latency.
    base_ns: f64,
    /// For how much of that each CPU would be idle.
    idle_ns: Vec<f64>,
}

impl Pace {
    /// The latency of `current` is in the trace already if it `was_paid`, on the trace's own table.
    pub fn of(current: &[&Lane], was_paid: bool) -> Self {
        let longest = current.iter().map(|lane| lane.chained.longest).max();
        let longest = longest.filter(|&longest| longest != 0);
        let wakeups = || {
            let count = |lane: &&Lane| longest.map_or(lane.totals.periods, |_| lane.chained.count);
            current.iter().map(count).map(|count| count as f64)
        };
        // The recorder overrates a chain that many CPUs wake each other in. Work goes back and forth
        // between two at most, and each counts as far as it has a share in the wake-ups.
        let all = wakeups().sum::<f64>();
        let pairs = all * all / wakeups().map(|count| count * count).sum::<f64>() / 2.0;
        let chains = longest.map_or(1.0, |longest| all / longest as f64);
        let spans = current.iter().map(|lane| lane.totals.span_ns);
        let mut pace = Self {
            knows_chains: longest.is_some(),
            side_by_side: pairs.max(chains).max(1.0),
            base_ns: spans.fold(1.0, f64::max),
            idle_ns: Vec::new(),
        };

        // Where the supposition is wrong, the sum can pass the whole recording.
        let paid_ns = was_paid.then(|| pace.delay_ns(current).min(pace.base_ns / 2.0));
        pace.base_ns -= paid_ns.unwrap_or(0.0);
        let idle_ns = |lane: &&Lane| {
            (lane.totals.counted_ns - paid_ns.unwrap_or(lane.totals.latency_ns as f64)).max(0.0)
        };
        pace.idle_ns = current.iter().map(idle_ns).collect();
        pace
    }

    /// The part of a lane's exit latency that holds up work.
    pub fn latency_ns(&self, lane: &Lane) -> f64 {
        match self.knows_chains {
            true => lane.chained.latency_ns as f64,
            false => lane.task_latency_ns as f64,
        }
    }

    fn delay_ns(&self, lanes: &[&Lane]) -> f64 {
        lanes.iter().map(|lane| self.latency_ns(lane)).sum::<f64>() / self.side_by_side
    }

    /// The energy is that of the counters that the replay would leave, as `--verify` measures it.
    /// Each CPU's idle time is made to fit the run's length, at the power of its deepest state.
    pub fn cost(&self, lanes: &[&Lane]) -> Cost {
        let delay_ns = self.delay_ns(lanes);
        let energy_ns = |(lane, idle_ns): (&&Lane, &f64)| {
            let deepest = lane.machine.ideal_state(self.base_ns as u64);
            let power = lane.machine.counted_energy_ns(deepest, 0, 1);
            let more_ns = idle_ns + delay_ns - lane.totals.counted_ns;
            (lane.totals.counted_energy + power * more_ns).max(1.0)
        };
        Cost {
            energy_ns: lanes.iter().zip(&self.idle_ns).map(energy_ns).sum(),
            time_ns: self.base_ns + delay_ns,
        }
    }
}
