// SPDX-License-Identifier: GPL-2.0

//! The workload under the current and the recommended setting: measured beside predicted.

use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::candidate::Candidate;
use super::choice::{Goal, Wishes, NEARLY_FASTEST, NOTABLE};
use super::cost::Cost;
use crate::spread::{Change, Spread};

/// A measured gain counts from this share, which is half of the least that is ever advised.
const LEAST_GAIN: f64 = (NOTABLE - 1.0) / 2.0;

#[derive(Serialize)]
pub struct Verified {
    pub current: Trial,
    pub recommended: Trial,
    /// False if a gain was the reason for the advice, and did not appear.
    pub confirmed: bool,
}

#[derive(Serialize)]
pub struct Trial {
    pub setting: Setting,
    pub predicted: Cost,
    /// The mean of `runs`.
    pub measured: Cost,
    pub runs: Vec<Cost>,
}

impl Trial {
    fn new(candidate: &Candidate, runs: Vec<Cost>) -> Self {
        let mean =
            |figure: fn(&Cost) -> f64| runs.iter().map(figure).sum::<f64>() / runs.len() as f64;
        Self {
            setting: candidate.setting.clone(),
            predicted: candidate.run,
            measured: Cost {
                energy_ns: mean(|run| run.energy_ns),
                time_ns: mean(|run| run.time_ns),
            },
            runs,
        }
    }

    /// How far a run came from the mean, in either figure, as a percentage.
    pub fn spread(&self) -> f64 {
        let changes = self
            .runs
            .iter()
            .flat_map(|&run| run.change_from(self.measured));
        changes.map(f64::abs).fold(0.0, f64::max)
    }

    /// Whether it has less of what `goal` counts than `base`, by more than the noise.
    fn gains(&self, base: &Self, goal: Goal) -> bool {
        let spread =
            |trial: &Self| Spread::new(trial.runs.iter().map(|&run| goal.figure(run)).collect());
        let (base, own) = (spread(base), spread(self));
        let change = Change::between(&base, &own);
        -change.difference >= LEAST_GAIN * base.mean && change.noise != Some(true)
    }
}

impl Verified {
    pub(super) fn new(wishes: Wishes, pair: [&Candidate; 2], runs: [Vec<Cost>; 2]) -> Self {
        let ([now, advised], [before, after]) = (pair, runs);
        let (current, recommended) = (Trial::new(now, before), Trial::new(advised, after));
        let gains = |goal| recommended.gains(&current, goal);
        let within = |figure: fn(Cost) -> f64, margin: f64| {
            figure(recommended.measured) <= figure(current.measured) * margin
        };
        let has_appeared = match wishes.goal {
            Goal::Balanced => gains(Goal::Balanced),
            Goal::Energy => {
                gains(Goal::Energy) || (gains(Goal::Balanced) && within(|cost| cost.energy_ns, 1.0))
            }
            Goal::Latency => {
                gains(Goal::Latency)
                    || (gains(Goal::Energy) && within(|cost| cost.time_ns, NEARLY_FASTEST))
            }
        };
        let is_for_the_limit = !wishes.allows(now.cpu_p99_latency_ns)
            && advised.cpu_p99_latency_ns < now.cpu_p99_latency_ns;
        Self {
            confirmed: now.setting == advised.setting || is_for_the_limit || has_appeared,
            current,
            recommended,
        }
    }
}
