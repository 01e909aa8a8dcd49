// SPDX-License-Identifier: GPL-2.0

//! Made-up workloads with mixed and bursty wake-ups. The policy was not tuned on them.
//!
//! Each is one CPU that serves a few independent sources of work.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rmenu_trace::format::{Header, Period};

/// How a source's wake-ups are spaced, in microseconds.
#[derive(Clone, Copy)]
pub enum Gaps {
    /// A periodic timer on this CPU, which a governor can see coming.
    Timer(f64),
    /// A periodic interrupt, which it cannot.
    Device(f64),
    /// Independent arrivals with this mean.
    Poisson(f64),
    /// Bursts of `steps` replies, each about `reply` after the work before it, with pauses between.
    Bursts {
        steps: (u32, u32),
        reply: f64,
        pause: f64,
    },
}

/// A source, and about how many microseconds of work each of its wake-ups brings.
type Source = (Gaps, f64);

const fn bursts(steps: (u32, u32), reply: f64, pause: f64) -> Gaps {
    Gaps::Bursts {
        steps,
        reply,
        pause,
    }
}

pub const WORKLOADS: [(&str, &[Source]); 6] = [
    (
        "web",
        &[
            (bursts((3, 6), 70.0, 2500.0), 25.0),
            (Gaps::Timer(10_000.0), 8.0),
        ],
    ),
    (
        "audio",
        &[
            (Gaps::Device(1333.0), 60.0),
            (Gaps::Timer(16_667.0), 400.0),
            (Gaps::Poisson(20_000.0), 10.0),
        ],
    ),
    (
        "backup",
        &[
            (bursts((10, 60), 35.0, 12_000.0), 12.0),
            (Gaps::Poisson(5000.0), 5.0),
        ],
    ),
    (
        "control",
        &[
            (Gaps::Timer(1000.0), 30.0),
            (Gaps::Timer(2500.0), 80.0),
            (Gaps::Poisson(3000.0), 6.0),
        ],
    ),
    (
        "rpc",
        &[
            (bursts((2, 2), 180.0, 900.0), 40.0),
            (bursts((4, 12), 25.0, 6000.0), 9.0),
        ],
    ),
    (
        "desktop",
        &[
            (bursts((1, 20), 300.0, 60_000.0), 150.0),
            (Gaps::Timer(100_000.0), 20.0),
        ],
    ),
];

/// Where a source has got to.
struct Pending {
    source: Source,
    due_ns: u64,
    steps_left: u32,
}

fn about(rng: &mut SmallRng, us: f64) -> u64 {
    (us * 1000.0 * (0.3 * rng.sample::<f64, _>(StandardNormal)).exp()) as u64
}

fn exponential(rng: &mut SmallRng, us: f64) -> u64 {
    (us * 1000.0 * rng.sample::<f64, _>(Exp1)) as u64
}

impl Pending {
    /// Does its work from `now_ns`, and returns when that is done.
    fn serve(&mut self, now_ns: u64, rng: &mut SmallRng) -> u64 {
        let done_ns = now_ns + about(rng, self.source.1);
        self.due_ns = match self.source.0 {
            Gaps::Timer(us) | Gaps::Device(us) => self.due_ns + (us * 1000.0) as u64,
            Gaps::Poisson(us) => self.due_ns + exponential(rng, us),
            Gaps::Bursts { reply, .. } if self.steps_left != 0 => {
                self.steps_left -= 1;
                done_ns + about(rng, reply)
            }
            Gaps::Bursts { steps, pause, .. } => {
                self.steps_left = rng.random_range(steps.0..=steps.1);
                done_ns + exponential(rng, pause)
            }
        };
        done_ns
    }
}

/// The idle periods of a workload, without end. They are the same every time.
pub fn periods(sources: &[Source]) -> impl Iterator<Item = Period> {
    let mut rng = SmallRng::seed_from_u64(1);
    let start = |&source: &Source| Pending {
        source,
        due_ns: rng.random_range(0..1_000_000),
        steps_left: 0,
    };
    let mut pending: Vec<_> = sources.iter().map(start).collect();
    let mut now_ns = 0;
    std::iter::from_fn(move || loop {
        let timers = pending
            .iter()
            .filter(|p| matches!(p.source.0, Gaps::Timer(_)));
        let timer_at_ns = timers.map(|timer| timer.due_ns).min();
        let next = pending.iter_mut().min_by_key(|p| p.due_ns)?;
        let (start_ns, woken_ns) = (now_ns, now_ns.max(next.due_ns));
        now_ns = next.serve(woken_ns, &mut rng);
        if woken_ns > start_ns {
            let timer_ns = timer_at_ns.map(|at_ns| at_ns - start_ns);
            return Some(Period::new(
                0,
                start_ns,
                woken_ns - start_ns,
                timer_ns,
                true,
            ));
        }
    })
}

/// Writes a workload as a trace.
pub fn write(workload: &str, rows: usize, path: &Path) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    write!(out, "{}", Header::default())?;
    let chosen = WORKLOADS.iter().filter(|(name, _)| *name == workload);
    for period in chosen.flat_map(|(_, sources)| periods(sources)).take(rows) {
        writeln!(out, "{period}")?;
    }
    Ok(out.flush()?)
}
