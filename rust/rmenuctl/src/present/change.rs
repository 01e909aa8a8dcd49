// SPDX-License-Identifier: GPL-2.0

//! What a difference between governors comes to, in words.

use rmenu_analysis::spread::{Spread, Verdict, CONFIDENCE_PERCENT};

use super::text::decimals;

pub const NOISE: &str = "only noise";

pub const ONE_RUN: &str = "One run cannot tell a difference from noise: use --repeat 2 or more.";

/// A difference as a share of `base`, or as it is if that is 0. `scale` is the largest beside it.
fn amount(difference: f64, scale: f64, base: &Spread) -> String {
    let percent = |value: f64| 100.0 * value / base.mean.abs();
    match percent(scale).abs() {
        0.0..0.5 if scale != 0.0 => format!("{:+.3}%", percent(difference)),
        0.0..f64::INFINITY => format!("{:+.1}%", percent(difference)),
        _ => format!("{difference:+.*}", decimals(scale)),
    }
}

/// The change, and its interval if there were runs enough.
pub fn change(base: &Spread, other: &Spread) -> Option<(String, Option<String>)> {
    let change = other.change?;
    let ends = change.low.zip(change.high);
    let scale = ends.map_or(change.difference, |(low, high)| low.abs().max(high.abs()));
    // A constant figure's interval is nothing but rounding.
    let scale = if scale.abs() < 1e-9 * base.mean.abs() {
        0.0
    } else {
        scale
    };
    let amount = |difference| amount(if scale == 0.0 { 0.0 } else { difference }, scale, base);
    let interval = ends.map(|(low, high)| format!("{} to {}", amount(low), amount(high)));
    Some((amount(change.difference), interval))
}

/// Such as `tps: 3.1% more under teo than under menu (95% confidence interval: +1.2% to +5.0%).`
pub fn sentence(figure: &str, names: [String; 2], base: &Spread, other: &Spread) -> Option<String> {
    let ((amount, interval), [first, name]) = (change(base, other)?, names);
    let interval = format!("({CONFIDENCE_PERCENT}% confidence interval: {})", interval?);
    let amount = amount.trim_start_matches(['+', '-']);
    Some(match other.change?.verdict()? {
        Verdict::Noise => {
            format!("{figure}: the difference between {name} and {first} is {NOISE} {interval}.")
        }
        Verdict::More => {
            format!("{figure}: {amount} more under {name} than under {first} {interval}.")
        }
        Verdict::Less => {
            format!("{figure}: {amount} less under {name} than under {first} {interval}.")
        }
    })
}
