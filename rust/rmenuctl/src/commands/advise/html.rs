// SPDX-License-Identifier: GPL-2.0

//! The advice as one page, with the trade-off drawn. maud escapes all text that goes into it.

use maud::{html, Markup};

use super::report::{Report, HEADINGS, LEGEND};
use super::search::Candidate;
use crate::commands::scenario::ENERGY_NOTE;
use crate::present::chart::{self, Axis, Chart};

pub fn page(report: &Report<'_>, all: &[Candidate]) -> String {
    let body = html! {
        p.verdict { (report.advice) }
        @for warning in &report.warnings { p.warning { (warning) } }
        p.aside { (report.conditions.trace) ": " (report.conditions) }
        .charts {
            (trade_off(report, all))
            div {
                .scroll { table {
                    tr { th {} @for (column, top) in HEADINGS[0].iter().enumerate() { th.words[column < 2] { (top) " " (HEADINGS[1][column]) } } }
                    @for (number, row) in (1..).zip(report.rows()) {
                        tr { th { (number) } @for (column, cell) in row.iter().enumerate() { td.words[column < 2] { (cell) } } }
                    }
                } }
                p.aside { (LEGEND) " " (ENERGY_NOTE) }
                @if let Some(verified) = &report.verify { pre { (verified) } }
            }
        }
    };
    chart::page("Idle advice", &body)
}

fn trade_off(report: &Report<'_>, all: &[Candidate]) -> Markup {
    let point = |one: &Candidate| (one.latency_ns / 1000.0, one.energy_ns / 1000.0);
    let shown = report.shown();
    let plain = Vec::from_iter(all[1..].iter().filter(|one| !one.is_mixed));
    let points = plain
        .iter()
        .copied()
        .chain(shown.iter().map(|shown| shown.0))
        .map(point);
    let chart = Chart {
        x: Axis::covering(
            "latency paid, us for each wake-up",
            points.clone().map(|point| point.0),
        ),
        y: Axis::covering("energy, us for each period", points.map(|point| point.1)),
    };
    let place = |one: &Candidate| (chart.x(point(one).0), chart.y(point(one).1));
    let content = html! {
        @for (row, depths) in (1_u8..).zip(plain.chunk_by(|a, b| a.setting.name == b.setting.name)) {
            @let (class, y) = (chart::class(depths[0].replayed_as), 14.0 + 15.0 * f64::from(row));
            @let line = Vec::from_iter(depths.iter().map(|one| place(one)).map(|(x, y)| format!("{x},{y}")));
            g class=(class) {
                polyline.depths points=(line.join(" ")) {}
                @for one in depths {
                    circle cx=(place(one).0) cy=(place(one).1) r="2.5" { title { (one.setting) } }
                }
                circle cx="445" cy=(y - 4.0) r="4" {}
            }
            text.end x="436" y=(y) { (depths[0].setting.name) }
        }
        @for (number, (one, mark)) in (1..).zip(&shown) {
            @let (x, y) = place(one);
            circle class=(chart::class(one.replayed_as)) cx=(x) cy=(y) r="5" { title { (one.setting) " " (mark) } }
            @if std::ptr::eq(*one, report.recommended) { circle.ring cx=(x) cy=(y) r="9" {} }
            text.middle x=(x) y=(y + if number % 2 == 0 { -12.0 } else { 21.0 }) { (number) }
        }
    };
    let caption =
        "Lower left is better. A line is one governor, as its states are disabled from the \
                   deepest up. Numbers are rows of the table, and the ring is the recommendation.";
    chart.figure("Energy against latency", caption, &content)
}
