// SPDX-License-Identifier: GPL-2.0

//! What the figures mean for the user: a first line that answers, and what it rests on.

use rmenu_replay::builtin::Kind;
use rmenu_replay::model::Figures;
use serde::Serialize;

use super::Score;

/// A smaller ratio of energies, or of latencies, is within the error of the model.
const TOLERANCE: f64 = 1.03;

/// Nobody notices less than this added to a wake-up.
const UNNOTICED_NS: f64 = 1000.0;

/// Geometric means over traces. The ratio of two is then the geometric mean of the traces' own
/// ratios, so a trace with long sleeps weighs no more than one with short ones.
#[derive(Clone, Copy, Serialize)]
pub struct Means {
    pub energy_ns: f64,
    /// Taken with [`UNNOTICED_NS`] added, so that the ratio of two tiny latencies is near 1.
    pub latency_ns: f64,
}

impl Means {
    fn of(traces: &[&Figures]) -> Self {
        let mean = |figure: fn(&Figures) -> f64| {
            let logs = traces.iter().map(|figures| figure(figures).ln());
            (logs.sum::<f64>() / traces.len() as f64).exp()
        };
        Self {
            energy_ns: mean(|figures| figures.energy_ns.max(1.0)),
            latency_ns: (mean(|figures| figures.latency_ns + UNNOTICED_NS) - UNNOTICED_NS).max(0.0),
        }
    }

    /// Whether it is no worse than `other` in either figure, as far as the model can tell.
    fn holds_up(&self, other: &Self) -> bool {
        let latency_ns = (other.latency_ns * TOLERANCE).max(other.latency_ns + UNNOTICED_NS);
        self.energy_ns <= other.energy_ns * TOLERANCE && self.latency_ns <= latency_ns
    }
}

/// One entry over several traces.
#[derive(Serialize)]
pub struct Joint {
    pub governor: String,
    pub traces: usize,
    #[serde(flatten)]
    pub means: Means,
    #[serde(skip)]
    kind: Kind,
    /// At each tick rate. A trace that has its own keeps it throughout.
    #[serde(skip)]
    by_rate: Vec<Means>,
}

impl Joint {
    /// From each trace's scores, which are of the same entries.
    pub(super) fn of(traces: &[&[Score]]) -> Vec<Self> {
        let joint = |(column, score): (usize, &Score)| {
            let all = Vec::from_iter(traces.iter().map(|scores| &scores[column].by_rate));
            let rates = all.iter().map(|by_rate| by_rate.len()).max().unwrap_or(0);
            let at = |rate: usize| {
                let figures = all
                    .iter()
                    .map(|by_rate| by_rate.get(rate).unwrap_or(&by_rate[0]));
                Means::of(&Vec::from_iter(figures))
            };
            Self {
                governor: score.name.clone(),
                traces: traces.len(),
                means: at(0),
                kind: score.kind,
                by_rate: (0..rates).map(at).collect(),
            }
        };
        (traces
            .iter()
            .take(1)
            .copied()
            .flatten()
            .enumerate()
            .map(joint))
        .collect()
    }

    /// Whether it holds up against `all` at the tick rate with this index.
    fn holds_up(&self, all: &[&Self], rate: usize) -> bool {
        all.iter()
            .all(|other| self.by_rate[rate].holds_up(&other.by_rate[rate]))
    }
}

/// `joint` is over the traces that have none of `flaws`.
pub(super) fn verdict(joint: &[Joint], flaws: &[String]) -> String {
    match (joint, flaws) {
        ([], _) => format!("No verdict can be given: {}", flaws.join("\n")),
        (_, []) => judge(joint),
        _ => format!(
            "{}\nThat leaves out what cannot carry a verdict: {}",
            judge(joint),
            flaws.join(" ")
        ),
    }
}

fn judge(joint: &[Joint]) -> String {
    let mut all = Vec::from_iter(joint.iter().filter(|one| one.kind != Kind::Oracle));
    all.sort_by(|a, b| a.means.energy_ns.total_cmp(&b.means.energy_ns));
    let by_latency = |a: &&&Joint, b: &&&Joint| a.means.latency_ns.total_cmp(&b.means.latency_ns);
    let Some(quickest) = all.iter().min_by(by_latency) else {
        return "There is no governor to judge.".into();
    };
    let rates = 0..quickest.by_rate.len();
    let (good, rest): (Vec<&Joint>, Vec<&Joint>) =
        (all.iter()).partition(|one| rates.clone().all(|rate| one.holds_up(&all, rate)));
    let has_winner = |rate| all.iter().any(|one| one.holds_up(&all, rate));
    let names =
        |some: &[&Joint]| Vec::from_iter(some.iter().map(|one| &*one.governor)).join(" and ");
    let answer = match (&good[..], &rest[..]) {
        ([only], []) => return format!("Only {} was replayed.", only.governor),
        (_, []) => return "The governor hardly matters here: keep the one you have.".into(),
        ([best], _) => format!("{} is best for this workload.", best.governor),
        ([_, ..], _) => format!(
            "{} do about as well, and better than {}.",
            names(&good),
            names(&rest)
        ),
        ([], _) if rates.clone().any(has_winner) => {
            "It depends on the tick rate, which the trace lacks: give --hz. At HZ 250:".into()
        }
        ([], _) => format!(
            "It is a trade: {} uses the least energy, and {} pays the least latency.",
            all[0].governor, quickest.governor
        ),
    };
    answer + &beside(good.first().unwrap_or(&all[0]), &all)
}

/// A line for `base`, and one for each of the others beside it.
fn beside(base: &Joint, all: &[&Joint]) -> String {
    let pays = |one: &Joint| {
        format!(
            "\n{} pays {:.1} us a wake-up",
            one.governor,
            one.means.latency_ns / 1000.0
        )
    };
    let mut text = pays(base) + ".";
    for other in all.iter().filter(|other| other.governor != base.governor) {
        let percent = 100.0 * (other.means.energy_ns / base.means.energy_ns - 1.0);
        let way = if percent < 0.0 { "less" } else { "more" };
        text += &format!("{}, on {:.1}% {way} energy.", pays(other), percent.abs());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The energy, and the latency in us, of rmenu, menu and teo.
    type Results<'a> = &'a [(f64, f64)];

    /// One trace, from its results at each tick rate.
    fn scores(rates: &[Results]) -> Vec<Score> {
        let figures = |(energy_ns, latency_us): (f64, f64)| Figures {
            energy_ns,
            latency_ns: latency_us * 1000.0,
            ..Figures::default()
        };
        let score = |(column, &kind): (usize, &Kind)| Score {
            name: kind.to_string(),
            kind,
            figures: figures(rates[0][column]),
            by_rate: rates
                .iter()
                .map(|results| figures(results[column]))
                .collect(),
        };
        Kind::ALL[..rates[0].len()]
            .iter()
            .enumerate()
            .map(score)
            .collect()
    }

    fn of(rates: &[Results]) -> String {
        judge(&Joint::of(&[&scores(rates)]))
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
            let text = of(&[results]);
            assert!(text.starts_with(answer), "{results:?}: {text}");
        }
    }

    #[test]
    fn the_best_loses_at_no_tick_rate_and_need_not_win_at_each() {
        let wins: Results = &[(100.0, 1.0), (110.0, 1.0)];
        let ties: Results = &[(100.0, 1.0), (100.0, 1.0)];
        let loses: Results = &[(110.0, 1.0), (100.0, 1.0)];
        assert!(of(&[ties, wins, ties]).starts_with("rmenu is best"));
        assert!(of(&[wins, wins, loses]).starts_with("It depends on the tick rate"));
    }

    #[test]
    fn a_trace_of_long_sleeps_does_not_outweigh_the_others() {
        let (busy, idle) = (
            scores(&[&[(80.0, 1.0), (100.0, 1.0)]]),
            scores(&[&[(1.1e7, 1.0), (1e7, 1.0)]]),
        );
        assert!(judge(&Joint::of(&[&busy, &busy, &idle])).starts_with("rmenu is best"));
    }

    #[test]
    fn a_trade_is_stated_in_numbers() {
        let text = of(&[&[(100.0, 80.0), (125.0, 2.0)]]);
        assert!(text.contains("rmenu pays 80.0 us"), "{text}");
        assert!(
            text.contains("menu pays 2.0 us") && text.contains("25.0% more energy"),
            "{text}"
        );
    }

    #[test]
    fn there_is_no_verdict_unless_some_trace_can_carry_one() {
        let flaws = ["a is too short.".to_owned()];
        assert_eq!(
            verdict(&[], &flaws),
            "No verdict can be given: a is too short."
        );
        let text = verdict(&Joint::of(&[&scores(&[&[(1.0, 1.0), (9.0, 9.0)]])]), &flaws);
        assert!(
            text.starts_with("rmenu is best") && text.ends_with("a is too short."),
            "{text}"
        );
    }
}
