// SPDX-License-Identifier: GPL-2.0

//! The comparison of `stat --governors` as text.

use std::fmt;

use crate::commands::passages;
use crate::measure::benchmark::{Comparison, Summary};
use crate::measure::metric::Metric;
use crate::measure::statistics::Spread;
use crate::present::table::{row, TextTable};

const COLUMNS: [&str; 7] = [
    "figure", "governor", "mean", "stdev", "min", "max", "change",
];

/// Adds a row for each governor, if all have the figure. The change is against the first.
fn add_figure<'a>(
    table: &mut TextTable,
    results: &'a [Summary<'a>],
    name: &str,
    figure: impl Fn(&'a Summary<'a>) -> Option<&'a Spread>,
) {
    let Some(spreads) = results.iter().map(figure).collect::<Option<Vec<_>>>() else {
        return;
    };
    let base = spreads[0].mean;
    // About four significant digits, and the same decimals in all of a figure's rows.
    let means = spreads.iter().map(|spread| spread.mean.abs());
    let decimals = match means.fold(0.0, f64::max) {
        0.0 => 0,
        largest => (3.0 - largest.log10().floor()).clamp(0.0, 9.0) as usize,
    };
    let number = |value: f64| format!("{value:.decimals$}");
    for (index, (summary, spread)) in results.iter().zip(spreads).enumerate() {
        let change = 100.0 * (spread.mean - base) / base.abs();
        let change = (index > 0 && change.is_finite()).then(|| format!("{change:+.1}%"));
        let name = if index == 0 { name } else { "" };
        let stdev = spread.stdev.map_or("-".into(), number);
        let range = [spread.min, spread.max].map(number);
        row!(table, name, summary.governor, number(spread.mean), stdev; range; change);
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            driver,
            cpus,
            results,
            ..
        } = self;
        // The words came from the command line, so they hold no NUL.
        let command = shlex::try_join(self.command.iter().map(String::as_str));
        writeln!(f, "$ {}", command.unwrap_or_default())?;
        let runs = results.iter().rev().map(|s| s.runs.len().to_string());
        let mut runs: Vec<_> = runs.collect();
        runs.dedup();
        let runs = runs.join(" or ");
        writeln!(
            f,
            "{driver}, CPU {cpus}; interleaved runs of each governor: {runs}\n"
        )?;
        let mut table = TextTable::new(2, COLUMNS);
        for Metric { name, .. } in self.metrics {
            add_figure(&mut table, results, name, |s| s.metrics.get(name.as_str()));
        }
        add_figure(&mut table, results, "seconds", |s| Some(&s.seconds));
        add_figure(&mut table, results, "usage", |s| Some(&s.usage));
        add_figure(&mut table, results, "above %", |s| s.above_percent.as_ref());
        add_figure(&mut table, results, "below %", |s| s.below_percent.as_ref());
        for name in results[0].energy_figures.keys() {
            add_figure(&mut table, results, name, |s| s.energy_figures.get(name));
        }
        let notes = passages::missing(self.missing) + &passages::energy_note(self.energy_note);
        write!(f, "{table}\n{notes}")
    }
}
