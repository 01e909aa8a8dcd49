// SPDX-License-Identifier: GPL-2.0

//! The frame of a chart in inline SVG: two axes, and where a value falls on them.
//!
//! The plotters crate does not fit. Its SVG has fixed colours, and a shape can have neither a class
//! nor a title. Our pages take their colours from a style sheet that follows the reader's light or
//! dark theme, and each bar and dot says what it stands for under the pointer.

use std::fmt::Display;

use maud::{html, Markup, PreEscaped, DOCTYPE};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 300.0;
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 28.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = HEIGHT - 44.0;
/// The room for a dot's label, which is a line of eight letters.
const LABEL_WIDTH: f64 = 56.0;
const LABEL_HEIGHT: f64 = 14.0;
const DOT_RADIUS: f64 = 5.5;

/// A whole page that needs nothing else.
pub fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}

/// The class of the style sheet that gives a governor its colour.
pub fn class(governor: impl Display) -> String {
    governor.to_string().replace('.', "-")
}

pub struct Axis {
    pub title: &'static str,
    pub from: f64,
    pub to: f64,
    pub marks: Vec<(f64, String)>,
}

impl Axis {
    /// From 0 to a round number above all of `values`.
    pub fn covering(title: &'static str, values: impl Iterator<Item = f64>) -> Self {
        let most = values.fold(0.01, f64::max) * 1.08;
        let power = 10_f64.powf((most / 5.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps
            .find(|step| step * 6.0 >= most)
            .unwrap_or(10.0 * power);
        let count = (most / step).ceil() as u32;
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let marks = (0..=count).map(|n| f64::from(n) * step);
        Self {
            title,
            from: 0.0,
            to: f64::from(count) * step,
            marks: marks.map(|at| (at, format!("{at:.decimals$}"))).collect(),
        }
    }

    fn place(&self, value: f64, start: f64, end: f64) -> f64 {
        let at = start + (value - self.from) / (self.to - self.from) * (end - start);
        (at * 10.0).round() / 10.0
    }
}

pub struct Chart {
    pub x: Axis,
    pub y: Axis,
}

impl Chart {
    pub fn x(&self, value: f64) -> f64 {
        self.x.place(value, LEFT, RIGHT)
    }

    pub fn y(&self, value: f64) -> f64 {
        self.y.place(value, BOTTOM, TOP)
    }

    /// A rectangle between two values of each axis, which says `tip` under the pointer.
    pub fn bar(&self, class: &str, x: (f64, f64), y: (f64, f64), tip: &str) -> Markup {
        let size = |from: f64, to: f64| format!("{:.1}", to - from);
        html! {
            rect class=(class) x=(self.x(x.0)) y=(self.y(y.1))
                width=(size(self.x(x.0), self.x(x.1))) height=(size(self.y(y.1), self.y(y.0))) {
                title { (tip) }
            }
        }
    }

    /// A dot for each class, pair of values and name, with a line to that name.
    pub fn named_dots(&self, dots: &[(String, (f64, f64), String)]) -> Markup {
        let centres = Vec::from_iter(dots.iter().map(|(_, (x, y), _)| (self.x(*x), self.y(*y))));
        html! {
            @for (((class, _, name), (x, y)), label) in dots.iter().zip(&centres).zip(label_places(&centres)) {
                g class=(class) {
                    line x1=(x) y1=(y) x2=(label.0 - 2.0) y2=(label.1) {}
                    circle cx=(x) cy=(y) r=(DOT_RADIUS) {}
                }
                text x=(label.0) y=(label.1 + 4.0) { (name) }
            }
        }
    }

    pub fn figure(&self, heading: &str, caption: &str, content: &Markup) -> Markup {
        html! {
            figure {
                h3 { (heading) }
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(heading) {
                    @for (at, text) in &self.y.marks {
                        line.grid x1=(LEFT) x2=(RIGHT) y1=(self.y(*at)) y2=(self.y(*at)) {}
                        text.end x=(LEFT - 6.0) y=(self.y(*at) + 4.0) { (text) }
                    }
                    @for (at, text) in &self.x.marks {
                        line.grid x1=(self.x(*at)) x2=(self.x(*at)) y1=(BOTTOM) y2=(BOTTOM + 5.0) {}
                        text.middle x=(self.x(*at)) y=(BOTTOM + 18.0) { (text) }
                    }
                    text.middle x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 6.0) { (self.x.title) }
                    text.middle transform="rotate(-90)" x=(-(TOP + BOTTOM) / 2.0) y="12" { (self.y.title) }
                    (content)
                }
                figcaption { (caption) }
            }
        }
    }
}

/// Where each dot's label starts: on the nearest line where it covers no dot and no earlier label.
fn label_places(dots: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut places: Vec<(f64, f64)> = Vec::new();
    for &(x, y) in dots {
        let (x, y) = ((x + 10.0).min(WIDTH - LABEL_WIDTH).round(), y.round());
        let is_free = |y: &f64| {
            let covers = |other: &(f64, f64), reach: f64| {
                (x - reach..x + LABEL_WIDTH + DOT_RADIUS).contains(&other.0)
                    && (other.1 - y).abs() < LABEL_HEIGHT
            };
            (LABEL_HEIGHT / 2.0..BOTTOM).contains(y)
                && !dots.iter().any(|dot| covers(dot, DOT_RADIUS))
                && !places.iter().any(|label| covers(label, LABEL_WIDTH))
        };
        let distances = (1..(BOTTOM / LABEL_HEIGHT) as u32).map(|n| f64::from(n) * LABEL_HEIGHT);
        let mut lines = distances.flat_map(|distance| [y - distance, y + distance]);
        let free = lines.find(is_free);
        places.push((x, free.unwrap_or(y)));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_of_close_dots_cover_nothing_and_stay_in_the_chart() {
        for (x, y) in [(LEFT + 30.0, TOP + 10.0), (200.0, 100.0), (RIGHT, BOTTOM)] {
            let dots = [30.0, 16.0, 0.0, 0.0, 2.0, 5.0, 9.0].map(|by| (x - by, y - by / 3.0));
            let places = label_places(&dots);
            assert_eq!(places.len(), dots.len());
            for (index, &(x, y)) in places.iter().enumerate() {
                assert!(x + 50.0 <= WIDTH && y > 6.0 && y < BOTTOM, "{places:?}");
                let hits = |other: &(f64, f64), width| {
                    other.0 + width > x && other.0 < x + 50.0 && (other.1 - y).abs() < 12.0
                };
                assert!(!dots.iter().any(|dot| hits(dot, 5.0)), "{places:?}");
                assert!(
                    !places[..index].iter().any(|label| hits(label, 50.0)),
                    "{places:?}"
                );
            }
        }
    }
}
