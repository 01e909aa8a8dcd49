// SPDX-License-Identifier: GPL-2.0

//! The charts of one trace's comparison.

use maud::{html, Markup};
use rmenu_analysis::compare::{Comparison, Score, BARS_PER_DECADE};
use rmenu_replay::model::Figures;

use crate::present::chart::{self, Axis, Chart};
use crate::present::output;

pub fn all(comparison: &Comparison) -> Markup {
    html! { .charts { (trade_off(comparison)) (durations(comparison)) (misses(comparison)) } }
}

/// What a chart calls each entry: its governor, or its row of the table if names would not fit.
fn labels(scores: &[Score]) -> Vec<String> {
    let fit = scores.len() <= 7
        && scores
            .iter()
            .all(|score| score.name == score.kind.to_string());
    let label = |(row, score): (u32, &Score)| {
        if fit {
            score.name.clone()
        } else {
            format!("row {row}")
        }
    };
    (1..).zip(scores).map(label).collect()
}

fn durations(comparison: &Comparison) -> Markup {
    let total: u64 = comparison.histogram.values().sum();
    let bars: Vec<_> = (comparison.histogram.iter())
        .map(|(&bar, &count)| {
            (
                f64::from(bar) / BARS_PER_DECADE,
                count as f64 * 100.0 / total as f64,
            )
        })
        .collect();
    let states = comparison.table.states.iter();
    let marks: Vec<_> = (states.filter(|state| state.target_residency_ns != 0))
        .map(|state| ((state.target_residency_ns as f64).log10(), state))
        .collect();

    let decades = bars
        .iter()
        .map(|bar| bar.0)
        .chain(marks.iter().map(|mark| mark.0));
    let from = decades.clone().fold(f64::MAX, f64::min).floor();
    let to = decades.fold(from, f64::max).floor() + 1.0;
    let time = |decade: f64| output::duration(10_f64.powf(decade).round() as u64);
    let chart = Chart {
        x: Axis {
            title: "idle duration",
            from,
            to,
            marks: (from as u32..=to as u32)
                .map(f64::from)
                .map(|at| (at, time(at)))
                .collect(),
        },
        y: Axis::covering("% of periods", bars.iter().map(|bar| bar.1)),
    };
    let top = chart.y(chart.y.to);
    let content = html! {
        @for &(at, share) in &bars {
            (chart.bar("periods", (at, at + 0.9 / BARS_PER_DECADE), (0.0, share),
                &format!("from {}: {share:.2}%", time(at))))
        }
        @for (row, (at, state)) in (1_u8..).zip(&marks) {
            @let x = chart.x(*at);
            @let flip = *at > from + (to - from) * 0.7;
            line.residency x1=(x) x2=(x) y1=(top) y2=(chart.y(0.0)) {}
            text.end[flip] x=(if flip { x - 4.0 } else { x + 4.0 }) y=(top + 14.0 * f64::from(row)) {
                (state.name) " " (output::duration(state.target_residency_ns))
            }
        }
    };
    let caption = "Each dashed line is a state's target residency: it pays off to the right.";
    chart.figure("How long the CPUs were idle", caption, &content)
}

fn misses(comparison: &Comparison) -> Markup {
    let results = (0_u8..).map(|n| f64::from(n) + 0.5).zip(&comparison.scores);
    let results: Vec<_> = results.collect();
    let chart = Chart {
        x: Axis {
            title: "",
            from: 0.0,
            to: results.len() as f64,
            marks: results
                .iter()
                .map(|result| result.0)
                .zip(labels(&comparison.scores))
                .collect(),
        },
        y: Axis::covering(
            "misses for 100 periods",
            results
                .iter()
                .map(|(_, score)| score.figures.misses() * 110.0),
        ),
    };
    let content = html! {
        @for &(at, Score { figures, .. }) in &results {
            @let (x, above, all) = ((at - 0.3, at + 0.3), figures.above * 100.0, figures.misses() * 100.0);
            (chart.bar("above", x, (0.0, above), &format!("above: {above:.2}%")))
            (chart.bar("below", x, (above, all), &format!("below: {:.2}%", all - above)))
            text.middle x=(chart.x(at)) y=(chart.y(all) - 5.0) { (format!("{all:.1}")) }
        }
        @for (class, label, x) in [("above", "above: too deep", 200), ("below", "below: too shallow", 325)] {
            rect class=(class) x=(x) y="1" width="10" height="10" {}
            text x=(x + 14) y="10" { (label) }
        }
    };
    let caption = "Too deep costs wake-up latency, and too shallow costs energy.";
    chart.figure("Misses", caption, &content)
}

fn trade_off(comparison: &Comparison) -> Markup {
    let point = |figures: &Figures| (figures.latency_ns / 1000.0, figures.energy_ns / 1000.0);
    let curve = Vec::from_iter(
        comparison
            .curve
            .iter()
            .map(|(weight, f)| (weight, point(f))),
    );
    let governors = Vec::from_iter(
        (comparison.scores.iter().zip(labels(&comparison.scores)))
            .map(|(score, label)| (chart::class(score.kind), point(&score.figures), label)),
    );
    let all = curve
        .iter()
        .map(|c| c.1)
        .chain(governors.iter().map(|g| g.1));
    let chart = Chart {
        x: Axis::covering(
            "latency paid, us for each wake-up",
            all.clone().map(|p| p.0),
        ),
        y: Axis::covering("energy, us for each period", all.map(|p| p.1)),
    };
    let line: Vec<_> = curve
        .iter()
        .map(|(_, (x, y))| format!("{},{}", chart.x(*x), chart.y(*y)))
        .collect();
    let content = html! {
        polyline.curve points=(line.join(" ")) {}
        @for (weight, (x, y)) in &curve {
            circle.rmenu cx=(chart.x(*x)) cy=(chart.y(*y)) r="2.5" { title { "latency_weight=" (weight) } }
        }
        (chart.named_dots(&governors))
    };
    let caption = "Lower left is better. The line is rmenu as latency_weight goes from 0 on the \
                   right to 10000 on the left. Energy is a model.";
    chart.figure("Energy against latency", caption, &content)
}
