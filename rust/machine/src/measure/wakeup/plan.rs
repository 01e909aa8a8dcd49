// SPDX-License-Identifier: GPL-2.0

//! When the wakee sleeps and what wakes it: made from intervals, or from a trace.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{ensure, Result};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rmenu_trace::format::{Period, Reader};
use serde::Serialize;

/// The most wake-ups in a run. The plan and the latencies are held in memory.
pub const MAX_WAKEUPS: u32 = 10_000_000;

/// The usual number of unmeasured wake-ups, in which the governor learns the pattern.
pub const WARMUP: u32 = 200;

/// The longest interval: ten seconds.
pub const MAX_INTERVAL_US: u32 = 10_000_000;

/// What ends the sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The waker writes to a pipe.
    Pipe,
    Timer,
    /// Either, as the trace has it.
    Trace,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Distribution {
    Fixed,
    Uniform,
    Exponential,
    LogUniform,
}

impl Distribution {
    /// A random factor on the interval.
    fn factor(self, rng: &mut SmallRng) -> f64 {
        let uniform: f64 = rng.random();
        match self {
            Self::Fixed => 1.0,
            Self::Uniform => 2.0 * uniform,
            Self::Exponential => -(1.0 - uniform).ln(),
            Self::LogUniform => 10f64.powf(2.0 * uniform - 1.0),
        }
    }
}

/// The times between wake-ups.
#[derive(Clone, Debug, Serialize)]
pub struct Pattern {
    /// The interval of each phase. They take turns.
    pub intervals_us: Vec<u32>,
    /// Wake-ups in a phase.
    pub phase_length: u32,
    pub distribution: Distribution,
    pub seed: u64,
}

impl Pattern {
    pub const PHASE_LENGTH: u32 = 100;

    /// Exactly these intervals, in phases if there are several.
    pub fn fixed(intervals_us: &[u32]) -> Self {
        Self {
            intervals_us: intervals_us.to_vec(),
            phase_length: Self::PHASE_LENGTH,
            distribution: Distribution::Fixed,
            seed: 0,
        }
    }

    fn intervals_ns(&self) -> impl Iterator<Item = u64> + '_ {
        let mut rng = SmallRng::seed_from_u64(self.seed);
        (self.intervals_us.iter().cycle())
            .flat_map(|&us| (0..self.phase_length).map(move |_| f64::from(us) * 1000.0))
            .map(move |ns| (ns * self.distribution.factor(&mut rng)) as u64)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let intervals: Vec<_> = self.intervals_us.iter().map(u32::to_string).collect();
        write!(f, "{} us", intervals.join("/"))?;
        f.write_str(match self.distribution {
            Distribution::Fixed => "",
            Distribution::Uniform => " uniform",
            Distribution::Exponential => " exponential",
            Distribution::LogUniform => " log-uniform",
        })
    }
}

/// Where a plan came from.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Source {
    Pattern(Pattern),
    Trace { trace: String, trace_cpu: u32 },
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => pattern.fmt(f),
            Self::Trace { trace, trace_cpu } => write!(f, "CPU {trace_cpu} of {trace}"),
        }
    }
}

/// What reports call a plan.
#[derive(Clone, Debug, Serialize)]
pub struct Label {
    pub mode: Mode,
    #[serde(flatten)]
    pub source: Source,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.mode, self.source)
    }
}

/// One sleep. Times count from the start of the plan, and the wakee spins between sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub start_ns: u64,
    pub end_ns: u64,
    /// When the wakee's own timer is due. At the end, it is what wakes the wakee.
    pub timer_ns: Option<u64>,
}

impl Step {
    pub fn needs_waker(&self) -> bool {
        self.timer_ns != Some(self.end_ns)
    }

    fn from_period(period: &Period, origin_ns: u64) -> Self {
        let start_ns = period.start_ns - origin_ns;
        Self {
            start_ns,
            end_ns: start_ns + period.idle_ns,
            timer_ns: period.next_timer_ns.map(|ns| start_ns + ns),
        }
    }
}

pub struct Plan {
    pub label: Label,
    pub steps: Arc<Vec<Step>>,
    /// How many of the first steps go unmeasured. At least one step follows them.
    pub warmup: usize,
}

impl Plan {
    pub fn from_pattern(mode: Mode, pattern: &Pattern, warmup: u32, count: u32) -> Self {
        let mut end_ns = 0;
        let step = |interval_ns| {
            let start_ns = end_ns;
            end_ns += interval_ns;
            Step {
                start_ns,
                end_ns,
                timer_ns: (mode == Mode::Timer).then_some(end_ns),
            }
        };
        let steps = pattern.intervals_ns().take((warmup + count) as usize);
        Self {
            label: Label {
                mode,
                source: Source::Pattern(pattern.clone()),
            },
            steps: Arc::new(steps.map(step).collect()),
            warmup: warmup as usize,
        }
    }

    /// The rows of `cpu`, or else of the CPU in the first row.
    pub fn from_trace(
        path: &Path,
        mut cpu: Option<u32>,
        warmup: u32,
        count: Option<u32>,
    ) -> Result<Self> {
        let trace = path.display().to_string();
        let wanted = (warmup + count.unwrap_or(MAX_WAKEUPS + 1)) as usize;
        let mut origin_ns = None;
        let mut steps = Vec::new();
        for period in Reader::open(path)? {
            let period = period?;
            if period.cpu == *cpu.get_or_insert(period.cpu) {
                let origin_ns = *origin_ns.get_or_insert(period.start_ns);
                steps.push(Step::from_period(&period, origin_ns));
            }
            if steps.len() == wanted {
                ensure!(
                    count.is_some(),
                    "{trace}: over {MAX_WAKEUPS} rows; give --count"
                );
                break;
            }
        }
        let (trace_cpu, rows) = (cpu.unwrap_or(0), steps.len());
        ensure!(rows > 0, "{trace}: no rows for CPU {trace_cpu}");
        ensure!(
            rows > warmup as usize,
            "{trace}: the warm-up would take all {rows} rows"
        );
        Ok(Self {
            label: Label {
                mode: Mode::Trace,
                source: Source::Trace { trace, trace_cpu },
            },
            steps: Arc::new(steps),
            warmup: warmup as usize,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths_us(pattern: &Pattern, count: u32) -> Vec<u64> {
        let plan = Plan::from_pattern(Mode::Pipe, pattern, 0, count);
        (plan
            .steps
            .iter()
            .map(|step| (step.end_ns - step.start_ns) / 1000))
        .collect()
    }

    #[test]
    fn phases_take_turns() {
        let pattern = Pattern {
            phase_length: 2,
            ..Pattern::fixed(&[50, 1000])
        };
        assert_eq!(lengths_us(&pattern, 5), [50, 50, 1000, 1000, 50]);
    }

    #[test]
    fn distributions_have_their_medians_and_follow_the_seed() {
        use Distribution::*;
        for (distribution, median_us) in [(Uniform, 1000), (Exponential, 693), (LogUniform, 1000)] {
            let pattern = |seed| Pattern {
                distribution,
                seed,
                ..Pattern::fixed(&[1000])
            };
            let mut lengths = lengths_us(&pattern(1), 20_000);
            assert_eq!(lengths, lengths_us(&pattern(1), 20_000));
            assert_ne!(lengths, lengths_us(&pattern(2), 20_000));
            lengths.sort_unstable();
            assert!(lengths[10_000].abs_diff(median_us) < 50, "{distribution:?}");
        }
    }

    #[test]
    fn a_trace_keeps_its_gaps_and_timers() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rows = "cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n\
                    3,100,50,50,1\n0,120,5,,1\n3,170,10,900,1\n3,200,30,,0\n3,300,1,,1\n";
        std::fs::write(&file, rows).unwrap();
        let plan = Plan::from_trace(file.path(), None, 0, Some(3)).unwrap();
        let steps = plan.steps.iter();
        let steps = steps.map(|s| (s.start_ns, s.end_ns, s.timer_ns, s.needs_waker()));
        let expected = [
            (0, 50, Some(50), false),
            (70, 80, Some(970), true),
            (100, 130, None, true),
        ];
        assert_eq!(steps.collect::<Vec<_>>(), expected);
    }
}
