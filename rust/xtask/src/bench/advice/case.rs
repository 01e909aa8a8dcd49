// SPDX-License-Identifier: GPL-2.0

//! What one piece of advice is judged by. It shares no code with `advise`, so as to check it.

use rmenu_replay::model::Curve::Halving;

use crate::bench::live::outcome::Outcome;
use crate::bench::scorecard::{print_table, row, Scorecard};

const MAX_OVER_CURRENT: f64 = 1.02;
const MAX_OVER_BEST: f64 = 1.05;
const MAX_CANNOT_TELL: f64 = 0.1;

/// The goal `latency` is the least energy among the settings that hold each CPU's p99 wake-up
/// latency to this, and that are nearly as fast as the fastest of them.
const MAX_P99_NS: u64 = 50_000;
const NEARLY_FASTEST: f64 = 1.02;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Energy,
    Balanced,
    Latency,
}

impl Goal {
    pub const ALL: [Self; 3] = [Self::Energy, Self::Balanced, Self::Latency];

    pub fn name(self) -> &'static str {
        match self {
            Self::Energy => "energy",
            Self::Balanced => "balanced",
            Self::Latency => "latency",
        }
    }

    fn allows(self, run: &Outcome) -> bool {
        self != Self::Latency || run.p99_exit_ns <= MAX_P99_NS
    }

    fn figure(self, run: &Outcome) -> f64 {
        match self {
            Self::Balanced => run.product(Halving),
            Self::Energy | Self::Latency => run.energy_ns(Halving),
        }
    }
}

/// The advice for one load, table and goal.
pub struct Case<'a> {
    /// The load and the table.
    pub place: String,
    pub goal: Goal,
    pub cannot_tell: bool,
    pub advised: &'a Outcome,
    pub current: &'a Outcome,
    pub stock: &'a [Outcome],
}

impl Case<'_> {
    pub const HEADER: [&'static str; 10] = [
        "load",
        "goal",
        "recommended",
        "best",
        "energy\n/ current",
        "time\n/ current",
        "p99\nus",
        "goal\n/ current",
        "goal\n/ best",
        "",
    ];

    /// Whether `run` meets the limits and, for latency, is nearly the fastest that does.
    fn competes(&self, run: &Outcome) -> bool {
        let mut allowed = self.stock.iter().filter(|other| self.goal.allows(other));
        let is_fast = allowed.all(|other| run.elapsed_ns <= other.elapsed_ns * NEARLY_FASTEST);
        self.goal.allows(run) && (self.goal != Goal::Latency || is_fast)
    }

    /// `None` if no stock setting meets the limits.
    fn best(&self) -> Option<&Outcome> {
        let competing = self.stock.iter().filter(|run| self.competes(run));
        competing.min_by(|a, b| self.goal.figure(a).total_cmp(&self.goal.figure(b)))
    }

    /// How much worse the advice is than `other`. For latency that is the worse of time and energy,
    /// so that neither can be bought with the other. But a setting that is too slow for that goal,
    /// or breaks its limit, is no standard for energy.
    fn over(&self, other: &Outcome) -> f64 {
        let figure = self.goal.figure(self.advised) / self.goal.figure(other);
        let time = self.advised.elapsed_ns / other.elapsed_ns;
        match self.goal {
            Goal::Energy | Goal::Balanced => figure,
            Goal::Latency if self.competes(other) => figure.max(time),
            Goal::Latency => time,
        }
    }

    fn over_current(&self) -> f64 {
        self.over(self.current)
    }

    /// `None` if the advice is excused, or nothing meets the limits.
    fn over_best(&self) -> Option<f64> {
        self.best()
            .filter(|_| !self.cannot_tell)
            .map(|best| self.over(best))
    }

    /// Whether it breaks a limit that a stock setting meets, and is not excused.
    fn breaks_limit(&self) -> bool {
        self.over_best().is_some() && !self.goal.allows(self.advised)
    }

    pub fn row(&self) -> Vec<String> {
        let Self {
            advised, current, ..
        } = self;
        let remarks = [
            (self.cannot_tell, "cannot tell"),
            (self.over_current() > MAX_OVER_CURRENT, "WORSE than current"),
            (
                self.over_best().is_some_and(|ratio| ratio > MAX_OVER_BEST),
                "FAR from best",
            ),
            (self.breaks_limit(), "OVER the limit"),
        ];
        let remarks = remarks
            .into_iter()
            .filter_map(|(holds, text)| holds.then_some(text));
        vec![
            self.place.clone(),
            self.goal.name().into(),
            advised.governor.clone(),
            self.best().map_or("-".into(), |best| best.governor.clone()),
            format!(
                "{:.3}",
                advised.energy_ns(Halving) / current.energy_ns(Halving)
            ),
            format!("{:.3}", advised.elapsed_ns / current.elapsed_ns),
            (advised.p99_exit_ns / 1000).to_string(),
            format!("{:.3}", self.over_current()),
            self.best()
                .map_or("-".into(), |best| format!("{:.3}", self.over(best))),
            Vec::from_iter(remarks).join(", "),
        ]
    }
}

/// What each of the settings measured, for one load and table.
pub fn show_settings(place: &str, settings: &[Outcome]) {
    let row = |run: &Outcome| {
        let figures = [
            run.energy_ns(Halving) / 1e6,
            run.elapsed_ns / 1e6,
            run.p99_exit_ns as f64 / 1e3,
        ];
        row(&run.governor, figures, 1)
    };
    let header = ["setting", "energy ms", "time ms", "p99 us"];
    print_table(place, 1, &header, settings.iter().map(row).collect());
}

/// Puts a line on the card for each target.
pub fn targets(card: &mut Scorecard, cases: &[Case<'_>]) {
    let mut each_at_most = |what: &str, ratio: fn(&Case<'_>) -> Option<f64>, target: f64| {
        let ratios = Vec::from_iter(cases.iter().filter_map(|case| Some((ratio(case)?, case))));
        let over = ratios.iter().filter(|(ratio, _)| *ratio > target).count();
        // Without its sign, a figure that is not a number sorts as the worst.
        if let Some((worst, case)) = ratios.iter().max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())) {
            let (place, goal, count) = (&case.place, case.goal.name(), ratios.len());
            card.at_most(
                format!("{what}, {over} of {count} over; worst: {place}, {goal}"),
                *worst,
                target,
            );
        }
    };
    each_at_most(
        "over the current setting",
        |case| Some(case.over_current()),
        MAX_OVER_CURRENT,
    );
    each_at_most(
        "over the best stock setting",
        |case| case.over_best(),
        MAX_OVER_BEST,
    );
    let count =
        |holds: fn(&Case<'_>) -> bool| cases.iter().filter(|case| holds(case)).count() as f64;
    card.at_most(
        "cases that break the limit on p99",
        count(|case| case.breaks_limit()),
        0.0,
    );
    let excused = count(|case| case.cannot_tell) / cases.len() as f64;
    card.at_most(
        "share of the cases where it cannot tell",
        excused,
        MAX_CANNOT_TELL,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the deepest setting to the shallowest, each with its energy, time and p99 in us.
    fn stock() -> [Outcome; 5] {
        let runs = [
            (10.0, 200.0, 290),
            (12.0, 100.0, 290),
            (16.0, 110.0, 2),
            (20.0, 101.0, 2),
            (40.0, 100.0, 0),
        ];
        runs.map(|(energy_ns, elapsed_ns, p99_us)| Outcome {
            energies_ns: [energy_ns; 3],
            elapsed_ns,
            p99_exit_ns: p99_us * 1000,
            ..Outcome::default()
        })
    }

    fn case(stock: &[Outcome], goal: Goal, current: usize, advised: usize) -> Case<'_> {
        let (current, advised) = (&stock[current], &stock[advised]);
        Case {
            place: String::new(),
            goal,
            cannot_tell: false,
            advised,
            current,
            stock,
        }
    }

    fn missed(cases: &[Case<'_>]) -> usize {
        let mut card = Scorecard::default();
        targets(&mut card, cases);
        card.missed()
    }

    #[test]
    fn each_goal_has_its_own_best() {
        let stock = stock();
        let ratios = Goal::ALL.map(|goal| case(&stock, goal, 0, 4).over_best().unwrap());
        assert_eq!(ratios, [40.0 / 10.0, 4000.0 / 1200.0, 40.0 / 20.0]);
    }

    #[test]
    fn latency_may_cost_energy_only_where_the_current_setting_fails_that_goal() {
        let stock = stock();
        let ratio = |current, advised| case(&stock, Goal::Latency, current, advised).over_current();
        assert_eq!(ratio(1, 3), 1.01, "it broke the limit");
        assert_eq!(ratio(2, 3), 101.0 / 110.0, "it was too slow");
        assert_eq!(ratio(3, 4), 2.0);
        assert_eq!(ratio(3, 2), 110.0 / 101.0);
    }

    #[test]
    fn advice_that_breaks_the_limit_misses_however_cheap_it_is() {
        let stock = stock();
        assert_eq!(missed(&[case(&stock, Goal::Latency, 1, 3)]), 0);
        assert_eq!(missed(&[case(&stock, Goal::Latency, 1, 1)]), 1);
    }

    #[test]
    fn cannot_tell_excuses_a_tenth_of_the_cases_but_never_a_loss() {
        let stock = stock();
        let among = |right: usize, cannot_tell, advised| {
            let mut cases = Vec::from_iter((0..right).map(|_| case(&stock, Goal::Energy, 1, 0)));
            cases.push(Case {
                cannot_tell,
                ..case(&stock, Goal::Energy, 1, advised)
            });
            missed(&cases)
        };
        assert_eq!(among(9, false, 1), 1);
        assert_eq!(among(9, true, 1), 0);
        assert_eq!(among(8, true, 1), 1);
        assert_eq!(among(9, true, 2), 1);
    }
}
