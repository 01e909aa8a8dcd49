// SPDX-License-Identifier: GPL-2.0

//! What the figures mean for the user, in a sentence or two.

use rmenu_replay::builtin::Kind;
use rmenu_replay::model::Figures;

/// A smaller difference in cost is within the error of the model.
const NOTABLE_COST: f64 = 0.01;

/// Ranks by cost, which holds both energy and latency: fewer misses alone prove nothing.
pub fn verdict(results: &[(Kind, Figures)]) -> String {
    let mut ranked: Vec<_> = results
        .iter()
        .filter(|(kind, _)| *kind != Kind::Oracle)
        .collect();
    ranked.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
    let Some(((best, least), others)) = ranked.split_first() else {
        return "There is no governor to judge.".into();
    };
    let summary = |kind: &Kind, figures: &Figures| {
        let (over, misses) = ((figures.cost - 1.0) * 100.0, figures.misses() * 100.0);
        format!("{kind} {over:.1}% ({misses:.1}% misses)")
    };
    let all: Vec<_> = ranked
        .iter()
        .map(|(kind, figures)| summary(kind, figures))
        .collect();
    let (tied, worse): (Vec<&&(Kind, Figures)>, Vec<_>) =
        (others.iter()).partition(|(_, figures)| figures.cost - least.cost < NOTABLE_COST);
    let names = |group: &[&&(Kind, Figures)]| {
        let names: Vec<_> = group.iter().map(|(kind, _)| kind.to_string()).collect();
        names.join(" and ")
    };

    let advice = match (tied.is_empty(), worse.is_empty()) {
        (true, true) => format!("Only {best} was replayed."),
        (true, false) => format!("{best} is best for this workload."),
        (false, true) => "The governor hardly matters here: keep the one you have.".into(),
        (false, false) => format!(
            "{best} and {} do about as well; avoid {}.",
            names(&tied),
            names(&worse)
        ),
    };
    format!(
        "{advice}\nEnergy and latency lost beside the oracle: {}.",
        all.join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(costs: &[f64]) -> String {
        let figures = |&cost| {
            let mut figures = Figures::default();
            figures.cost = cost;
            figures
        };
        let results: Vec<_> = Kind::ALL
            .iter()
            .copied()
            .zip(costs.iter().map(figures))
            .collect();
        verdict(&results).lines().next().unwrap().to_owned()
    }

    #[test]
    fn the_advice_follows_the_costs() {
        assert_eq!(
            advice(&[1.02, 1.3, 1.1, 1.0]),
            "rmenu is best for this workload."
        );
        assert_eq!(
            advice(&[1.2, 1.3, 1.1, 1.0]),
            "teo is best for this workload."
        );
        assert_eq!(
            advice(&[1.02, 1.3, 1.025]),
            "rmenu and teo do about as well; avoid menu."
        );
        assert!(advice(&[1.001, 1.002, 1.003]).contains("hardly matters"));
        assert_eq!(advice(&[1.02]), "Only rmenu was replayed.");
    }
}
