// SPDX-License-Identifier: GPL-2.0

//! The figures of a live run. They are worked out from its counters each time, so that a kept
//! result follows the model.

use rmenu_replay::model::Curve;
use rmenu_trace::format::State;
use serde::Deserialize;

use crate::bench::results::mean;

/// What `rmenuctl load --json` says of a run.
#[derive(Deserialize)]
pub struct Run {
    elapsed_ns: f64,
    delay: Option<Delay>,
    per_cpu: Vec<Cpu>,
}

#[derive(Deserialize)]
struct Delay {
    p99_ns: f64,
}

#[derive(Deserialize)]
pub struct Cpu {
    busy_ns: u64,
    pub states: Vec<Counters>,
}

#[derive(Default, Deserialize)]
pub struct Counters {
    pub usage: u64,
    pub time_us: u64,
    above: u64,
    below: u64,
}

impl Cpu {
    fn energy_ns(&self, curve: Curve, states: &[State]) -> f64 {
        let counters = (self.states.iter()).map(|state| (state.usage, state.time_us * 1000));
        curve.energy_ns(states, counters, self.busy_ns)
    }

    fn count(&self, counter: fn(&Counters) -> u64) -> f64 {
        self.states.iter().map(counter).sum::<u64>() as f64
    }

    /// The exit latency that 99% of its entries do not exceed.
    fn p99_exit_ns(&self, states: &[State]) -> u64 {
        let entries = self.states.iter().zip(states);
        let entries = entries.map(|(counters, state)| (state.exit_latency_ns, counters.usage));
        let covers = |&limit_ns: &u64| {
            let over = entries.clone().filter(|entry| entry.0 > limit_ns);
            over.map(|entry| entry.1 as f64).sum::<f64>() * 100.0 <= self.count(|state| state.usage)
        };
        let latencies = states.iter().map(|state| state.exit_latency_ns);
        latencies.filter(covers).min().unwrap_or(0)
    }
}

/// One load under one setting: the mean of its runs.
#[derive(Default)]
pub struct Outcome {
    pub load: String,
    pub governor: String,
    /// Under each of [`Curve::ALL`], with the time outside the idle states.
    pub energies_ns: [f64; 3],
    pub elapsed_ns: f64,
    pub busy_ns: f64,
    pub above: f64,
    pub below: f64,
    /// `None` if the load makes no calls.
    pub p99_delay_ns: Option<f64>,
    /// That of the worst CPU, in the worst run.
    pub p99_exit_ns: u64,
    /// Those of the first run.
    pub cpus: Vec<Cpu>,
}

impl Outcome {
    /// There must be a run.
    pub fn new(load: &str, governor: &str, states: &[State], mut runs: Vec<Run>) -> Self {
        let cpus = || runs.iter().flat_map(|run| &run.per_cpu);
        let count = runs.len() as f64;
        let total = |figure: &dyn Fn(&Cpu) -> f64| cpus().map(figure).sum::<f64>() / count;
        let delays = runs.iter().filter_map(|run| run.delay.as_ref());
        Self {
            load: load.into(),
            governor: governor.into(),
            energies_ns: Curve::ALL.map(|curve| total(&|cpu| cpu.energy_ns(curve, states))),
            elapsed_ns: runs.iter().map(|run| run.elapsed_ns).sum::<f64>() / count,
            busy_ns: total(&|cpu| cpu.busy_ns as f64),
            above: total(&|cpu| cpu.count(|state| state.above)),
            below: total(&|cpu| cpu.count(|state| state.below)),
            p99_delay_ns: mean(delays.map(|delay| delay.p99_ns)),
            p99_exit_ns: cpus().map(|cpu| cpu.p99_exit_ns(states)).max().unwrap_or(0),
            cpus: runs.swap_remove(0).per_cpu,
        }
    }

    pub fn energy_ns(&self, curve: Curve) -> f64 {
        self.energies_ns[curve as usize]
    }

    /// Energy times time.
    pub fn product(&self, curve: Curve) -> f64 {
        self.energy_ns(curve) * self.elapsed_ns
    }

    pub fn misses(&self) -> f64 {
        self.above + self.below
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With these entries to two states on each CPU, and 1 us outside them.
    fn outcome(usages: &[[u64; 2]]) -> Outcome {
        let states = [
            State::new("POLL", 0, 0, true),
            State::new("C6", 290, 0, false),
        ];
        let counters = |usage| Counters {
            usage,
            ..Counters::default()
        };
        let cpu = |usages: &[u64; 2]| Cpu {
            busy_ns: 1000,
            states: usages.map(counters).into(),
        };
        let run = |elapsed_ns| Run {
            elapsed_ns,
            delay: None,
            per_cpu: usages.iter().map(cpu).collect(),
        };
        Outcome::new("web", "teo", &states, vec![run(1.0), run(3.0)])
    }

    #[test]
    fn cpus_add_up_with_their_busy_time_and_runs_are_averaged() {
        let found = outcome(&[[1, 0], [0, 0]]);
        assert_eq!((found.energies_ns, found.elapsed_ns), ([4000.0; 3], 2.0));
    }

    #[test]
    fn the_p99_of_exit_latency_is_that_of_the_worst_cpu() {
        assert_eq!(outcome(&[[99, 1], [9900, 0]]).p99_exit_ns, 0);
        assert_eq!(outcome(&[[98, 2], [9900, 0]]).p99_exit_ns, 290);
    }
}
