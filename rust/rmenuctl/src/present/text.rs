// SPDX-License-Identifier: GPL-2.0

//! Figures and paragraphs as text that fits a mail.

use rmenu_analysis::statistics::Latency;

/// Leaves room for one level of quoting in a mail of 80 columns.
pub const WIDTH: usize = 78;

/// Wrapped, and ended by a newline.
pub fn paragraph(text: &str) -> String {
    textwrap::fill(text, WIDTH) + "\n"
}

/// A counter that the kernel may lack.
pub fn count(value: Option<u64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// A percentage of such a counter.
pub fn share(percent: Option<f64>) -> String {
    percent.map_or("-".into(), |percent| format!("{percent:.2}"))
}

/// The decimals that show about four significant digits of `largest`.
pub fn decimals(largest: f64) -> usize {
    match largest.abs() {
        0.0 => 0,
        largest => (3.0 - largest.log10().floor()).clamp(0.0, 9.0) as usize,
    }
}

/// The headings of [`latency`].
pub const LATENCY: [&str; 4] = ["mean", "p50", "p99", "max"];

/// In microseconds.
pub fn latency(times: &Latency) -> [String; 4] {
    [times.mean_ns, times.p50_ns, times.p99_ns, times.max_ns]
        .map(|ns| format!("{:.1}", ns as f64 / 1000.0))
}
