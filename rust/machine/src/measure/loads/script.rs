// SPDX-License-Identifier: GPL-2.0

//! The loads, each as the steps that its threads take.

use std::fmt;
use std::iter::repeat_n;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::Serialize;

const MS: Duration = Duration::from_millis(1);
const US: Duration = Duration::from_micros(1);

/// A fixed amount of work. [`Load::scripts`] says what each does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    Idle,
    Forks,
    Churn,
    Periodic,
    Tickers,
    Poisson,
    Bursts,
    Disk,
    Web,
    Commits,
    Timeouts,
    Arrivals,
    Relay,
    Limited,
}

/// A round trip from the client, through each server in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// How long a server spins.
    pub work: Duration,
    /// How long it then sleeps.
    pub wait: Duration,
    /// With this, the client waits in `poll`, and again after each time-out.
    pub timeout: Option<Duration>,
    /// With this, the client first sleeps until so long after the start of its script.
    pub due: Option<Duration>,
}

impl Call {
    /// One that the server answers at once.
    const SHORT: Self = Self {
        work: Duration::ZERO,
        wait: Duration::ZERO,
        timeout: None,
        due: None,
    };

    /// One in which the server sleeps.
    pub fn waiting(wait: Duration) -> Self {
        Self {
            wait,
            ..Self::SHORT
        }
    }

    fn working(work: Duration) -> Self {
        Self {
            work,
            ..Self::SHORT
        }
    }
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
    /// Make a call, and wait for the answer.
    Call(Call),
    /// Hold a latency limit of so many microseconds until the script ends.
    Limit(u32),
}

const SHORT_CALL: Step = Step::Call(Call::SHORT);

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
    pub const ALL: [Self; 14] = [
        Self::Idle,
        Self::Forks,
        Self::Churn,
        Self::Periodic,
        Self::Tickers,
        Self::Poisson,
        Self::Bursts,
        Self::Disk,
        Self::Web,
        Self::Commits,
        Self::Timeouts,
        Self::Arrivals,
        Self::Relay,
        Self::Limited,
    ];

    /// Those that need only two CPUs and no privilege. The others run only when they are named.
    pub const USUAL: &[Self] = Self::ALL.split_at(Self::Relay as usize).0;

    /// What users call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Forks => "forks",
            Self::Churn => "churn",
            Self::Periodic => "periodic",
            Self::Tickers => "tickers",
            Self::Poisson => "poisson",
            Self::Bursts => "bursts",
            Self::Disk => "disk",
            Self::Web => "web",
            Self::Commits => "commits",
            Self::Timeouts => "timeouts",
            Self::Arrivals => "arrivals",
            Self::Relay => "relay",
            Self::Limited => "limited",
        }
    }

    /// How many CPUs it runs on: the client's, and one for each server.
    pub fn cpus(self) -> usize {
        match self {
            Self::Relay => 4,
            _ => 2,
        }
    }

    /// The same for the same `seed`. A lone thread that makes no calls has the server's CPU,
    /// since the client's is by default CPU 0, which cannot be `nohz_full`.
    pub fn scripts(self, seed: u64) -> Vec<Script> {
        use Step::{Fork, Limit, Pause, Touch, Work};

        let random = &mut SmallRng::seed_from_u64(seed);
        let script = |side, steps| Script { side, steps };
        let alone = |steps| vec![script(Side::Server, steps)];
        let client = |steps| vec![script(Side::Client, steps)];
        let waits = |time| Step::Call(Call::waiting(time));
        let works = |time| Step::Call(Call::working(time));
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
            Self::Poisson => client(poisson(random)),
            Self::Bursts => client(rounds(60, || {
                repeat_n(SHORT_CALL, 40).chain([Pause(15 * MS)])
            })),
            Self::Disk => client(rounds(1500, || {
                let usual = if random.random_ratio(1, 5) { 3500 } else { 100 } * US;
                [waits(usual.mul_f64(random.random_range(0.75..1.25)))]
            })),
            Self::Web => client(rounds(300, || {
                let (slow, think) = (waits(1200 * US), pause(random, 8 * MS));
                [Touch, SHORT_CALL, SHORT_CALL, slow, SHORT_CALL, think]
            })),
            Self::Commits => client(rounds(400, || {
                let statements = repeat_n(works(25 * US), random.random_range(2..=6));
                let commit = waits(250 * US + exponential(random, 60 * US));
                statements.chain([commit, pause(random, 1500 * US)])
            })),
            Self::Timeouts => client(rounds(1200, || {
                [Step::Call(Call {
                    timeout: Some(2 * MS),
                    ..Call::waiting(exponential(random, 600 * US))
                })]
            })),
            Self::Arrivals => {
                let mut due = Duration::ZERO;
                client(rounds(1500, || {
                    due += exponential(random, 900 * US);
                    [Step::Call(Call {
                        due: Some(due),
                        ..Call::working(15 * US)
                    })]
                }))
            }
            Self::Relay => client([Work(300 * US), works(300 * US)].repeat(300)),
            Self::Limited => client([vec![Limit(2)], poisson(random)].concat()),
        }
    }
}

fn rounds<R: IntoIterator<Item = Step>>(count: usize, mut round: impl FnMut() -> R) -> Vec<Step> {
    (0..count).flat_map(|_| round()).collect()
}

fn poisson(random: &mut SmallRng) -> Vec<Step> {
    rounds(2000, || [pause(random, 700 * US), SHORT_CALL])
}

fn pause(random: &mut SmallRng, mean: Duration) -> Step {
    Step::Pause(exponential(random, mean))
}

fn exponential(random: &mut SmallRng, mean: Duration) -> Duration {
    mean.mul_f64((1.0 - random.random::<f64>()).recip().ln())
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With no latency, in ms.
    fn length(script: &Script, servers: u32) -> f64 {
        let after = |start: Duration, step: &Step| match *step {
            Step::Pause(time) | Step::Work(time) | Step::Fork(time) => start + time,
            Step::Call(call) => {
                start.max(call.due.unwrap_or_default()) + (call.work + call.wait) * servers
            }
            Step::Touch | Step::Limit(_) => start,
        };
        (script.steps.iter().fold(Duration::ZERO, after)).div_duration_f64(MS)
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
            (Load::Commits, 1, 2000, 764.0, 0.12),
            (Load::Timeouts, 1, 1200, 720.0, 0.08),
            (Load::Arrivals, 1, 1500, 1350.0, 0.07),
            (Load::Relay, 1, 300, 360.0, 0.0),
            (Load::Limited, 1, 2000, 1400.0, 0.06),
        ] {
            let scripts = load.scripts(1);
            assert_eq!(scripts.len(), threads, "{load}");
            for script in &scripts {
                let is_call = |step: &&Step| matches!(step, Step::Call(_));
                let found = script.steps.iter().filter(is_call).count();
                // Only in commits is the number of calls random.
                let leeway = if load == Load::Commits { 80 } else { 0 };
                assert!(found.abs_diff(calls) <= leeway, "{load}: {found} calls");
                assert!(calls == 0 || script.side == Side::Client, "{load}");
                let found = length(script, load.cpus() as u32 - 1);
                assert!((found / ms - 1.0).abs() <= tolerance, "{load}: {found} ms");
            }
        }
    }

    #[test]
    fn the_seed_decides_the_random_numbers() {
        use Load::*;
        for load in [Churn, Poisson, Disk, Web, Commits, Timeouts, Arrivals] {
            assert_eq!(load.scripts(1), load.scripts(1));
            assert_ne!(load.scripts(1), load.scripts(2));
        }
    }
}
