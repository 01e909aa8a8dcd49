// SPDX-License-Identifier: GPL-2.0

//! The comparison of `stat --governors` as text.

use std::fmt;

use rmenu_machine::measure::benchmark::{Comparison, Summary};
use rmenu_machine::measure::metric::Metric;
use rmenu_machine::measure::spread::Spread;

use super::verdict;
use crate::commands::passages;
use crate::present::table::{row, TextTable};
use crate::present::Show;

const COLUMNS: [&str; 8] = [
    "figure",
    "governor",
    "mean",
    "stdev",
    "min",
    "max",
    "change",
    "95% interval",
];

/// Adds a row for each governor, if all have the figure. The change is against the first.
///
/// Returns a sentence on each change.
fn add_figure<'a>(
    table: &mut TextTable,
    results: &'a [Summary<'a>],
    name: &str,
    figure: impl Fn(&'a Summary<'a>) -> Option<&'a Spread>,
) -> Vec<String> {
    let Some(spreads) = results.iter().map(figure).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let means = spreads.iter().map(|spread| spread.mean.abs());
    let decimals = passages::decimals(means.fold(0.0, f64::max));
    let number = |value: f64| format!("{value:.decimals$}");
    let (base, mut sentences) = (spreads[0], Vec::new());
    for (index, (summary, spread)) in results.iter().zip(spreads).enumerate() {
        let governors = [&results[0], summary].map(|summary| summary.governor.to_string());
        sentences.extend(verdict::sentence(name, governors, base, spread));
        let (change, interval) = verdict::change(base, spread).unzip();
        let is_noise = spread
            .change
            .is_some_and(|change| change.noise == Some(true));
        let name = if index == 0 { name } else { "" };
        let stdev = spread.stdev.map_or("-".into(), number);
        let range = [spread.min, spread.max].map(number);
        row!(table, name, summary.governor, number(spread.mean), stdev; range; change;
            interval.flatten(); is_noise.then_some(verdict::NOISE));
    }
    sentences
}

impl Show for Comparison<'_> {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        let mut sentences = Vec::new();
        for Metric { name, .. } in self.metrics {
            sentences.extend(add_figure(&mut table, results, name, |s| {
                s.metrics.get(name.as_str())
            }));
        }
        sentences.extend(add_figure(&mut table, results, "seconds", |s| {
            Some(&s.seconds)
        }));
        add_figure(&mut table, results, "usage", |s| Some(&s.usage));
        add_figure(&mut table, results, "above %", |s| s.above_percent.as_ref());
        add_figure(&mut table, results, "below %", |s| s.below_percent.as_ref());
        for state in results[0].residency_percent.keys() {
            let name = format!("time % in {state}");
            add_figure(&mut table, results, &name, |s| {
                s.residency_percent.get(state)
            });
        }
        for name in results[0].energy_figures.keys() {
            let said = add_figure(&mut table, results, name, |s| s.energy_figures.get(name));
            sentences.extend(said.into_iter().filter(|_| name.ends_with(" W")));
        }
        if results.len() > 1 && results.iter().any(|summary| summary.runs.len() == 1) {
            sentences.push(verdict::ONE_RUN.into());
        }
        writeln!(f, "{table}")?;
        sentences
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))?;
        f.write_str(&(passages::missing(self.missing) + &passages::energy_note(self.energy_note)))
    }
}
