// SPDX-License-Identifier: GPL-2.0

//! The nine loads, each as the steps that its threads take.

use std::fmt;
use std::iter::repeat_n;
use std::time::Duration;

use clap::ValueEnum;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::Serialize;

const MS: Duration = Duration::from_millis(1);
const US: Duration = Duration::from_micros(1);

/// A fixed amount of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    /// Nothing, for 5 s
    Idle,
    /// Fork a child that sleeps for 3 ms, and wait for it; 300 times
    Forks,
    /// Create and remove a file, which makes RCU hold the tick, and pause about 20 ms; 300 times
    Churn,
    /// 100 us of work at 73, 113, 211, 347 and 401 Hz; 150 times each
    Periodic,
    /// 24 threads, each with its own period of 4 to 27 ms, for 1.5 s
    Tickers,
    /// 2,000 short calls at random, 700 us apart on average
    Poisson,
    /// 40 calls back to back, then 15 ms of quiet; 60 times
    Bursts,
    /// 1,500 calls in which the server waits about 100 us or, one time in five, about 3.5 ms
    Disk,
    /// Touch a file, make four calls of which one waits 1.2 ms, and pause about 8 ms; 300 times
    Web,
}

/// Each begins when the one before has ended, so that wake-up latency adds to the load's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Sleep.
    Pause(Duration),
    /// Spin.
    Work(Duration),
    /// Fork a child that sleeps, and wait for it.
    Fork(Duration),
    /// Create a file and remove it.
    Touch,
    /// A round trip to the server, which sleeps before it answers.
    Call(Duration),
}

const SHORT_CALL: Step = Step::Call(Duration::ZERO);

/// One of a load's two CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

/// What one thread does, and where.
#[derive(Debug, PartialEq, Eq)]
pub struct Script {
    pub side: Side,
    pub steps: Vec<Step>,
}

impl Load {
    /// The same for the same `seed`. A lone thread that makes no calls has the server's CPU,
    /// since the client's is by default CPU 0, which cannot be `nohz_full`.
    pub fn scripts(self, seed: u64) -> Vec<Script> {
        use Step::{Call, Fork, Pause, Touch, Work};

        let random = &mut SmallRng::seed_from_u64(seed);
        let script = |side, steps| Script { side, steps };
        let alone = |steps| vec![script(Side::Server, steps)];
        let client = |steps| vec![script(Side::Client, steps)];
        match self {
            Self::Idle => alone(vec![Pause(5000 * MS)]),
            Self::Forks => alone(vec![Fork(3 * MS); 300]),
            Self::Churn => alone(rounds(300, || [Touch, pause(random, 20 * MS)])),
            Self::Periodic => {
                let work = 100 * US;
                let at = |hz| [Work(work), Pause(1000 * MS / hz - work)].repeat(150);
                alone([73, 113, 211, 347, 401].map(at).concat())
            }
            Self::Tickers => {
                let ticker = |(ms, side): (u32, Side)| {
                    script(side, vec![Pause(ms * MS); 1500 / ms as usize])
                };
                let sides = [Side::Client, Side::Server].into_iter().cycle();
                (4..=27).zip(sides).map(ticker).collect()
            }
            Self::Poisson => client(rounds(2000, || [pause(random, 700 * US), SHORT_CALL])),
            Self::Bursts => client(rounds(60, || {
                repeat_n(SHORT_CALL, 40).chain([Pause(15 * MS)])
            })),
            Self::Disk => client(rounds(1500, || {
                let usual = if random.random_ratio(1, 5) { 3500 } else { 100 } * US;
                [Call(usual.mul_f64(random.random_range(0.75..1.25)))]
            })),
            Self::Web => client(rounds(300, || {
                let (slow, think) = (Call(1200 * US), pause(random, 8 * MS));
                [Touch, SHORT_CALL, SHORT_CALL, slow, SHORT_CALL, think]
            })),
        }
    }
}

fn rounds<R: IntoIterator<Item = Step>>(count: usize, mut round: impl FnMut() -> R) -> Vec<Step> {
    (0..count).flat_map(|_| round()).collect()
}

/// An exponential pause.
fn pause(random: &mut SmallRng, mean: Duration) -> Step {
    Step::Pause(mean.mul_f64((1.0 - random.random::<f64>()).recip().ln()))
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With no latency, in ms.
    fn length(script: &Script) -> f64 {
        let length = |step: &Step| match *step {
            Step::Pause(time) | Step::Work(time) | Step::Fork(time) | Step::Call(time) => time,
            Step::Touch => Duration::ZERO,
        };
        (script.steps.iter().map(length).sum::<Duration>()).div_duration_f64(MS)
    }

    #[test]
    fn each_load_has_the_threads_calls_and_length_that_its_help_states() {
        for (load, threads, calls, ms, tolerance) in [
            (Load::Idle, 1, 0, 5000.0, 0.0),
            (Load::Forks, 1, 0, 900.0, 0.0),
            (Load::Churn, 1, 0, 6000.0, 0.15),
            (Load::Periodic, 1, 0, 4899.5, 0.001),
            (Load::Tickers, 24, 0, 1500.0, 0.02),
            (Load::Poisson, 1, 2000, 1400.0, 0.06),
            (Load::Bursts, 1, 2400, 900.0, 0.0),
            (Load::Disk, 1, 1500, 1170.0, 0.12),
            (Load::Web, 1, 1200, 2760.0, 0.15),
        ] {
            let scripts = load.scripts(1);
            assert_eq!(scripts.len(), threads, "{load}");
            for script in &scripts {
                let is_call = |step: &&Step| matches!(step, Step::Call(_));
                assert_eq!(script.steps.iter().filter(is_call).count(), calls, "{load}");
                assert!(calls == 0 || script.side == Side::Client, "{load}");
                let found = length(script);
                assert!((found / ms - 1.0).abs() <= tolerance, "{load}: {found} ms");
            }
        }
    }

    #[test]
    fn the_seed_decides_the_random_numbers() {
        for load in [Load::Churn, Load::Poisson, Load::Disk, Load::Web] {
            assert_eq!(load.scripts(1), load.scripts(1));
            assert_ne!(load.scripts(1), load.scripts(2));
        }
    }
}
