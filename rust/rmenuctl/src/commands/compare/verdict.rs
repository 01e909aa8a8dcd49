// SPDX-License-Identifier: GPL-2.0

//! What the figures mean for the user: a first line that answers, and what it rests on.

use rmenu_replay::builtin::Kind;
use rmenu_replay::model::Figures;

use super::comparison::Score;

/// A smaller ratio of energies, or of latencies, is within the error of the model.
const TOLERANCE: f64 = 1.03;

/// Nobody notices less than this added to a wake-up.
const UNNOTICED_NS: f64 = 1000.0;

/// Whether `one` is no worse than `other` in either figure, as far as the model can tell.
fn holds_up(one: &Figures, other: &Figures) -> bool {
    let latency_ns = (other.latency_ns * TOLERANCE).max(other.latency_ns + UNNOTICED_NS);
    one.energy_ns <= other.energy_ns * TOLERANCE && one.latency_ns <= latency_ns
}

/// `flaws` has, for each trace, the reason why it cannot carry a verdict.
pub fn verdict(scores: &[Score], flaws: &[Option<String>]) -> String {
    let reasons = Vec::from_iter(flaws.iter().flatten().map(String::as_str));
    match reasons.len() {
        0 => judge(scores),
        all if all == flaws.len() => format!("No verdict can be given: {}", reasons.join("\n")),
        _ => format!(
            "{}\nNot every trace can carry a verdict: {}",
            judge(scores),
            reasons.join(" ")
        ),
    }
}

fn judge(scores: &[Score]) -> String {
    let mut all = Vec::from_iter(scores.iter().filter(|score| score.kind != Kind::Oracle));
    all.sort_by(|a, b| a.figures.energy_ns.total_cmp(&b.figures.energy_ns));
    let Some(quickest) = all
        .iter()
        .min_by(|a, b| a.figures.latency_ns.total_cmp(&b.figures.latency_ns))
    else {
        return "There is no governor to judge.".into();
    };
    let (good, rest): (Vec<&Score>, Vec<&Score>) = (all.iter()).partition(|one| {
        all.iter()
            .all(|other| holds_up(&one.figures, &other.figures))
    });
    let names =
        |scores: &[&Score]| Vec::from_iter(scores.iter().map(|score| &*score.name)).join(" and ");
    match (&good[..], &rest[..]) {
        ([only], []) => format!("Only {} was replayed.", only.name),
        (_, []) => "The governor hardly matters here: keep the one you have.".into(),
        ([best], _) => format!(
            "{} is best for this workload.{}",
            best.name,
            beside(best, &all)
        ),
        ([first, ..], _) => {
            format!(
                "{} do about as well, and better than {}.{}",
                names(&good),
                names(&rest),
                beside(first, &all)
            )
        }
        ([], _) => format!(
            "It is a trade: {} uses the least energy, and {} pays the least latency.{}",
            all[0].name,
            quickest.name,
            beside(all[0], &all)
        ),
    }
}

/// A line for `base`, and one for each of the others beside it.
fn beside(base: &Score, all: &[&Score]) -> String {
    let pays = |figures: &Figures| {
        let (us, percent) = (figures.latency_ns / 1000.0, figures.latency_share * 100.0);
        format!("pays {us:.1} us a wake-up ({percent:.2}% of the time)")
    };
    let mut text = format!("\n{} {}.", base.name, pays(&base.figures));
    for other in all.iter().filter(|other| other.name != base.name) {
        let percent = 100.0 * (other.figures.energy_ns / base.figures.energy_ns.max(1.0) - 1.0);
        let way = if percent < 0.0 { "less" } else { "more" };
        text += &format!(
            "\n{} {}, on {:.1}% {way} energy.",
            other.name,
            pays(&other.figures),
            percent.abs()
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the energy, and the latency in us, of rmenu, menu and teo.
    fn scores(results: &[(f64, f64)]) -> Vec<Score> {
        let score = |(&kind, &(energy, latency_us)): (&Kind, &(f64, f64))| {
            let mut figures = Figures::default();
            (figures.energy_ns, figures.latency_ns) = (energy, latency_us * 1000.0);
            Score {
                name: kind.to_string(),
                kind,
                figures,
            }
        };
        Kind::ALL.iter().zip(results).map(score).collect()
    }

    #[test]
    fn only_one_that_holds_up_in_energy_and_in_latency_is_best() {
        for (results, answer) in [
            (
                &[(100.0, 50.0), (110.0, 60.0), (120.0, 50.0)][..],
                "rmenu is best",
            ),
            (
                &[(102.9, 51.4), (100.0, 90.0), (120.0, 50.0)],
                "rmenu is best",
            ),
            (&[(100.0, 1.9), (110.0, 1.0)], "rmenu is best"),
            (
                &[(100.0, 2.1), (110.0, 1.0)],
                "It is a trade: rmenu uses the least energy, and menu",
            ),
            (&[(100.0, 51.6), (110.0, 50.0)], "It is a trade"),
            (
                &[(103.1, 5.0), (100.0, 50.0)],
                "It is a trade: menu uses the least energy, and rmenu",
            ),
            (
                &[(100.0, 90.0), (130.0, 70.0), (101.0, 60.0)],
                "teo is best",
            ),
            (
                &[(100.0, 9.0), (130.0, 9.0), (101.0, 9.0)],
                "rmenu and teo do about as well",
            ),
            (&[(100.0, 9.0), (101.0, 9.5)], "The governor hardly matters"),
            (&[(100.0, 9.0)], "Only rmenu was replayed"),
        ] {
            let text = verdict(&scores(results), &[None]);
            assert!(text.starts_with(answer), "{results:?}: {text}");
        }
    }

    #[test]
    fn a_trade_is_stated_in_numbers() {
        let text = verdict(&scores(&[(100.0, 80.0), (125.0, 2.0)]), &[None]);
        assert!(text.contains("rmenu pays 80.0 us"), "{text}");
        assert!(
            text.contains("menu pays 2.0 us") && text.contains("25.0% more energy"),
            "{text}"
        );
    }

    #[test]
    fn there_is_no_verdict_unless_some_trace_can_carry_one() {
        let (scores, flaw) = (
            scores(&[(1.0, 1.0), (9.0, 9.0)]),
            Some("a is too short.".to_owned()),
        );
        assert_eq!(
            verdict(&scores, std::slice::from_ref(&flaw)),
            "No verdict can be given: a is too short."
        );
        let text = verdict(&scores, &[flaw, None]);
        assert!(
            text.starts_with("rmenu is best") && text.ends_with("a is too short."),
            "{text}"
        );
    }
}
