// SPDX-License-Identifier: GPL-2.0

//! One figure over several runs, and whether two such differ by more than their noise.

use std::hash::Hash;

use distrs::StudentsT;
use indexmap::IndexMap;
use serde::Serialize;

pub const CONFIDENCE_PERCENT: f64 = 95.0;

/// One figure over several runs.
#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub mean: f64,
    /// The sample's standard deviation, which one run does not have.
    pub stdev: Option<f64>,
    pub min: f64,
    pub max: f64,
    pub values: Vec<f64>,
    /// Against the first governor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

impl Spread {
    pub fn new(values: Vec<f64>) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            stdev: (values.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
            min: values.iter().copied().fold(f64::INFINITY, f64::min),
            max: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            values,
            change: None,
        }
    }

    /// The middle value, or the upper of the two in the middle.
    pub fn median(&self) -> Option<f64> {
        let mut sorted = self.values.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len() / 2).copied()
    }
}

/// Takes each governor's runs, and each run's figures by name. Gives, for each governor, the
/// figures that all of its runs have, with their changes from the first governor.
pub fn compare<Name: Clone + Eq + Hash>(
    governors: impl IntoIterator<Item = Vec<IndexMap<Name, f64>>>,
) -> Vec<IndexMap<Name, Spread>> {
    let spreads = |runs: Vec<IndexMap<Name, f64>>| {
        let spread = |name: &Name| {
            let values = runs.iter().map(|run| run.get(name).copied());
            Some((name.clone(), Spread::new(values.collect::<Option<_>>()?)))
        };
        let names = runs.iter().take(1).flat_map(IndexMap::keys);
        names.filter_map(spread).collect()
    };
    let mut all: Vec<IndexMap<_, _>> = governors.into_iter().map(spreads).collect();
    if let [first, others @ ..] = &mut all[..] {
        for (name, spread) in others.iter_mut().flatten() {
            spread.change = first.get(name).map(|base| Change::between(base, spread));
        }
    }
    all
}

/// What a change comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Noise,
    More,
    Less,
}

/// The difference of two means, in the figure's own unit.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub difference: f64,
    /// Welch's confidence interval. It takes two runs of each.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Whether the interval includes no difference at all.
    pub noise: Option<bool>,
}

impl Change {
    /// `None` if there were too few runs to tell.
    pub fn verdict(&self) -> Option<Verdict> {
        Some(match self.noise? {
            true => Verdict::Noise,
            false if self.difference > 0.0 => Verdict::More,
            false => Verdict::Less,
        })
    }

    /// The runs are not paired by round: with the governors in a fixed order, a steady drift
    /// would then pass for a certain difference.
    pub fn between(base: &Spread, other: &Spread) -> Self {
        let (difference, margin) = (other.mean - base.mean, margin(base, other));
        Self {
            difference,
            low: margin.map(|margin| difference - margin),
            high: margin.map(|margin| difference + margin),
            noise: margin.map(|margin| difference.abs() <= margin),
        }
    }
}

/// Half the width of the interval.
fn margin(a: &Spread, b: &Spread) -> Option<f64> {
    let (runs_a, runs_b) = (a.values.len() as f64, b.values.len() as f64);
    let (of_a, of_b) = (a.stdev?.powi(2) / runs_a, b.stdev?.powi(2) / runs_b);
    let variance = of_a + of_b;
    if variance == 0.0 {
        // All that is left is the rounding of the means.
        return Some(a.mean.abs() * f64::EPSILON * runs_a.max(runs_b));
    }
    let share = |of: f64, runs: f64| (of / variance).powi(2) / (runs - 1.0);
    let freedom = (share(of_a, runs_a) + share(of_b, runs_b)).recip();
    // The quantile is exact for whole degrees only. Rounding down widens the interval a little.
    let freedom = (freedom + 1e-9).floor();
    let t = StudentsT::ppf(0.5 + CONFIDENCE_PERCENT / 200.0, freedom);
    Some(t * variance.sqrt())
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn change(base: &[f64], other: &[f64]) -> Change {
        Change::between(&Spread::new(base.into()), &Spread::new(other.into()))
    }

    #[test]
    fn the_interval_follows_students_table() {
        // Equal spreads have 4 degrees of freedom. With one side constant, 2 are left.
        for (base, t, error) in [
            ([1.0, 2.0, 3.0], 2.776, (2.0f64 / 3.0).sqrt()),
            ([2.0, 2.0, 2.0], 4.303, (1.0f64 / 3.0).sqrt()),
        ] {
            let found = change(&base, &[11.0, 12.0, 13.0]);
            assert_eq!((found.difference, found.noise), (10.0, Some(false)));
            assert!((found.high.unwrap() - (10.0 + t * error)).abs() < 0.001);
            assert!((found.low.unwrap() - (10.0 - t * error)).abs() < 0.001);
        }
    }

    #[test]
    fn constant_figures_are_exact_and_one_run_says_nothing() {
        assert_eq!(change(&[5.0; 3], &[5.0; 3]).noise, Some(true));
        assert_eq!(change(&[0.1; 3], &[0.1; 2]).noise, Some(true));
        assert_eq!(change(&[5.0; 3], &[6.0; 3]).noise, Some(false));
        assert_eq!(change(&[5.0, 5.1], &[60.0]).noise, None);
    }

    #[test]
    fn a_figure_counts_only_if_every_run_has_it() {
        let base = vec![[("a", 5.0), ("b", 1.0)].into(), [("a", 5.0)].into()];
        let other = vec![[("a", 3.0), ("b", 1.0)].into(); 2];
        let all = compare([base, other]);
        assert_eq!(Vec::from_iter(all[0].keys()), [&"a"]);
        assert!(all[0]["a"].change.is_none() && all[1]["b"].change.is_none());
        assert_eq!(all[1]["a"].change.unwrap().verdict(), Some(Verdict::Less));
    }

    #[test]
    fn about_one_in_twenty_of_equal_governors_seems_to_differ() {
        let mut random = SmallRng::seed_from_u64(1);
        let mut bell = || (0..12).map(|_| random.random::<f64>()).sum();
        let mut runs = || [(); 5].map(|()| bell());
        let alarms = (0..1000).filter(|_| change(&runs(), &runs()).noise == Some(false));
        let alarms = alarms.count();
        assert!((25..=70).contains(&alarms), "{alarms}");
    }
}
