// SPDX-License-Identifier: GPL-2.0

//! Which setting serves a goal, and which few are worth showing beside it.

use clap::ValueEnum;
use serde::Serialize;

use super::pace::Cost;
use super::search::Candidate;

/// The goal `latency` takes any setting that is this close to the fastest.
const NEARLY_FASTEST: f64 = 1.02;

/// A smaller gain is within the error of the model, and no reason to change anything.
const NOTABLE: f64 = 1.02;

/// Nobody notices less than this added to a wake-up.
const UNNOTICED_NS: f64 = 1000.0;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// The least energy
    Energy,
    /// The least energy x time
    Balanced,
    /// The least energy among the settings within 2% of the fastest
    Latency,
}

#[derive(Clone, Copy, Serialize)]
pub struct Wishes {
    pub goal: Goal,
    pub max_p99_us: Option<f64>,
}

impl Goal {
    /// Where the first of `costs` is that serves it as well as any.
    pub fn first_best(self, costs: impl IntoIterator<Item = Cost>) -> Option<usize> {
        let mut left = Vec::from_iter(costs.into_iter().enumerate());
        let mut keep = |figure: fn(Cost) -> f64, margin: f64| {
            let least = left
                .iter()
                .map(|one| figure(one.1))
                .fold(f64::INFINITY, f64::min);
            left.retain(|one| figure(one.1) <= least * margin);
        };
        if self == Self::Latency {
            keep(|cost| cost.time_ns, NEARLY_FASTEST);
        }
        if self != Self::Balanced {
            keep(|cost| cost.energy_ns, NOTABLE);
        }
        keep(|cost| cost.energy_ns * cost.time_ns, NOTABLE);
        Some(left.first()?.0)
    }
}

impl Wishes {
    pub fn allows(&self, candidate: &Candidate) -> bool {
        self.max_p99_us
            .is_none_or(|us| candidate.p99_latency_ns as f64 <= us * 1000.0)
    }

    /// The first of `candidates` that is as good as any. If the limit on p99 allows none, those that
    /// come nearest to it compete.
    pub fn choose<'a>(
        &self,
        candidates: impl Iterator<Item = &'a Candidate>,
    ) -> Option<&'a Candidate> {
        let mut left = Vec::from_iter(candidates);
        let p99_ns = left.iter().map(|one| one.p99_latency_ns).min()?;
        left.retain(|candidate| self.allows(candidate) || candidate.p99_latency_ns == p99_ns);
        let plain = Vec::from_iter(left.iter().copied().filter(|one| !one.is_mixed));
        left.retain(|one| {
            plain
                .iter()
                .all(|other| !beats(other, one) || covers(one, other))
        });
        Some(left[self.goal.first_best(left.iter().map(|one| one.run))?])
    }

    /// Whether the `measured` costs of a pair still speak for the second.
    pub fn confirms(&self, [current, advised]: [&Candidate; 2], measured: [Cost; 2]) -> bool {
        let must_change = !self.allows(current) && advised.p99_latency_ns < current.p99_latency_ns;
        must_change
            || current.setting == advised.setting
            || self.goal.first_best(measured.into_iter().rev()) == Some(0)
    }
}

/// Whether `one` is as good as `other` in energy and in latency, or so nearly that nobody could tell.
fn covers(one: &Candidate, other: &Candidate) -> bool {
    one.energy_ns <= other.energy_ns * NOTABLE
        && one.latency_ns <= other.latency_ns * NOTABLE + UNNOTICED_NS
}

fn beats(one: &Candidate, other: &Candidate) -> bool {
    let (one, other) = (
        (one.energy_ns, one.latency_ns),
        (other.energy_ns, other.latency_ns),
    );
    one.0 <= other.0 && one.1 <= other.1 && one != other
}

/// `chosen`, and each stock setting that none beats in both energy and latency and that adds
/// something to those before it. They come in the order of their energies.
pub fn shortlist<'a>(all: &'a [Candidate], chosen: &[&'a Candidate]) -> Vec<&'a Candidate> {
    let plain = Vec::from_iter(
        all.iter()
            .filter(|one| one.stock && one.is_usable && !one.is_mixed),
    );
    let mut list: Vec<&Candidate> = Vec::new();
    for &one in chosen {
        if list.iter().all(|other| other.setting != one.setting) {
            list.push(one);
        }
    }
    for &one in &plain {
        let is_beaten = plain.iter().any(|other| beats(other, one));
        if !is_beaten && !list.iter().any(|other| other.stock && covers(other, one)) {
            list.push(one);
        }
    }
    list.sort_by(|a, b| a.energy_ns.total_cmp(&b.energy_ns));
    list
}

#[cfg(test)]
mod tests {
    use rmenu_replay::builtin::Kind;

    use super::*;
    use rmenu_trace::setting::Setting;

    /// Named a, b, c and so on, from the energy and the time of each. Time beyond 100 is latency, in us.
    fn candidates(costs: &[(f64, f64)]) -> Vec<Candidate> {
        let candidate = |(name, &(energy_ns, time_ns)): (char, &(f64, f64))| Candidate {
            setting: Setting::named(name.into()),
            stock: true,
            replayed_as: Kind::Menu,
            energy_ns,
            latency_ns: (time_ns - 100.0) * 1000.0,
            p99_latency_ns: (time_ns - 100.0) as u64 * 1000,
            latency_share: 0.0,
            run: Cost { energy_ns, time_ns },
            is_usable: true,
            is_mixed: false,
            lifts_limit: false,
            states: Vec::new(),
        };
        ('a'..).zip(costs).map(candidate).collect()
    }

    const SPREAD: &[(f64, f64)] = &[
        (100.0, 150.0),
        (110.0, 110.0),
        (150.0, 102.0),
        (300.0, 101.0),
        (160.0, 120.0),
    ];

    #[test]
    fn each_goal_has_its_own_figure_and_a_small_gain_changes_nothing() {
        for (costs, goal, max_p99_us, expected) in [
            (SPREAD, Goal::Energy, None, "a"),
            (SPREAD, Goal::Balanced, None, "b"),
            (SPREAD, Goal::Latency, None, "c"),
            (SPREAD, Goal::Energy, Some(10.0), "b"),
            (SPREAD, Goal::Energy, Some(9.9), "c"),
            (SPREAD, Goal::Energy, Some(0.0), "d"),
            (&[(101.0, 100.0), (100.0, 100.0)], Goal::Energy, None, "a"),
            (&[(100.0, 101.5), (100.0, 100.0)], Goal::Energy, None, "b"),
            (&[(103.0, 100.0), (100.0, 100.0)], Goal::Energy, None, "b"),
            (&[(100.0, 130.0), (100.0, 100.0)], Goal::Energy, None, "b"),
        ] {
            let all = candidates(costs);
            let chosen = Wishes { goal, max_p99_us }.choose(all.iter()).unwrap();
            assert_eq!(chosen.setting.name, expected, "{costs:?}, {max_p99_us:?}");
        }
    }

    #[test]
    fn a_measurement_can_refute_the_advice_but_not_the_limit_on_p99() {
        let all = candidates(&[(100.0, 110.0), (150.0, 100.0)]);
        for (current_time_ns, max_p99_us, expected) in [
            (110.0, None, true),
            (101.0, None, false),
            (101.0, Some(5.0), true),
        ] {
            let current = Cost {
                time_ns: current_time_ns,
                ..all[0].run
            };
            let wishes = Wishes {
                goal: Goal::Latency,
                max_p99_us,
            };
            assert_eq!(
                wishes.confirms([&all[0], &all[1]], [current, all[1].run]),
                expected
            );
            assert!(wishes.confirms([&all[0], &all[0]], [current, all[1].run]));
        }
    }

    #[test]
    fn the_shortlist_has_neither_the_beaten_nor_near_twins() {
        let all = candidates(SPREAD);
        let names = shortlist(&all, &[&all[1]])
            .into_iter()
            .map(|one| &*one.setting.name);
        assert_eq!(String::from_iter(names), "abc");
    }
}
