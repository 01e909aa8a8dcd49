// SPDX-License-Identifier: GPL-2.0

//! The result of `stat --governors`.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use rmenu_analysis::spread::{self, Spread};
use rmenu_machine::measure::benchmark::{Benchmark, Figure, Run};
use rmenu_machine::measure::energy::Energy;
use rmenu_machine::measure::stat::Report;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::table::{row, TextTable};
use super::{change, energy, states, text, Show};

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

#[derive(Serialize)]
pub struct Comparison<'a> {
    command: Vec<String>,
    driver: &'a str,
    cpus: &'a CpuList,
    results: Vec<Summary<'a>>,
    energy_note: Option<&'static str>,
    missing: &'a [&'static str],
}

/// The runs under one governor.
#[derive(Serialize)]
struct Summary<'a> {
    governor: &'a Setting,
    #[serde(skip)]
    figures: IndexMap<Figure<'a>, Spread>,
    #[serde(flatten)]
    fields: Fields<'a>,
    runs: Vec<&'a Report>,
}

/// The figures, as JSON has them.
#[derive(Default, Serialize)]
struct Fields<'a> {
    metrics: BTreeMap<&'a str, Spread>,
    seconds: Option<Spread>,
    usage: Option<Spread>,
    above_percent: Option<Spread>,
    below_percent: Option<Spread>,
    residency_percent: IndexMap<&'a str, Spread>,
    /// The means, for the domains that every run measured.
    energy: Vec<Energy>,
    /// The same with their spreads.
    energy_figures: IndexMap<String, Spread>,
}

impl<'a> Fields<'a> {
    fn new(figures: &IndexMap<Figure<'a>, Spread>) -> Self {
        let mut fields = Self::default();
        for (&figure, spread) in figures {
            let spread = spread.clone();
            match figure {
                Figure::Metric(name) => _ = fields.metrics.insert(name, spread),
                Figure::Seconds => fields.seconds = Some(spread),
                Figure::Usage => fields.usage = Some(spread),
                Figure::AbovePercent => fields.above_percent = Some(spread),
                Figure::BelowPercent => fields.below_percent = Some(spread),
                Figure::ResidencyPercent(state) => {
                    _ = fields.residency_percent.insert(state, spread)
                }
                _ => _ = fields.energy_figures.insert(name(figure), spread),
            }
            if let Figure::Joules(domain) = figure {
                fields.energy.push(mean_energy(domain, figures));
            }
        }
        fields
    }
}

fn mean_energy<'a>(domain: &'a str, figures: &IndexMap<Figure<'a>, Spread>) -> Energy {
    let per_unit = figures.iter().filter_map(|(&figure, spread)| match figure {
        Figure::JoulesPerUnit {
            domain: own,
            metric,
        } if own == domain => Some((metric.into(), spread.mean)),
        _ => None,
    });
    Energy {
        domain: domain.into(),
        joules: figures[&Figure::Joules(domain)].mean,
        watts: figures[&Figure::Watts(domain)].mean,
        joules_per_unit: per_unit.collect(),
    }
}

fn name(figure: Figure<'_>) -> String {
    match figure {
        Figure::Metric(name) => name.into(),
        Figure::Seconds => "seconds".into(),
        Figure::Usage => "usage".into(),
        Figure::AbovePercent => "above %".into(),
        Figure::BelowPercent => "below %".into(),
        Figure::ResidencyPercent(state) => format!("time % in {state}"),
        Figure::Joules(domain) => format!("{domain} J"),
        Figure::Watts(domain) => format!("{domain} W"),
        Figure::JoulesPerUnit { domain, metric } => format!("{domain} J/{metric}"),
    }
}

impl<'a> Comparison<'a> {
    /// `None` if there were no runs.
    pub fn new(benchmark: &'a Benchmark<'_>, runs: &'a [Run]) -> Option<Self> {
        let (first, governors) = (&runs.first()?.report, &benchmark.governors);
        let runs_of = |index| runs.iter().skip(index).step_by(governors.len());
        let figures = (0..governors.len().min(runs.len()))
            .map(|index| runs_of(index).map(|run| benchmark.figures(run)).collect());
        let summary = |(index, figures)| Summary {
            governor: &governors[index],
            fields: Fields::new(&figures),
            figures,
            runs: runs_of(index).map(|run| &run.report).collect(),
        };
        let results = spread::compare(figures)
            .into_iter()
            .enumerate()
            .map(summary);
        let words = benchmark.command.iter();
        Some(Self {
            command: words.map(|word| word.to_string_lossy().into()).collect(),
            driver: &first.driver,
            cpus: &first.cpus,
            results: results.collect(),
            energy_note: first.energy_note,
            missing: &first.conditions.missing,
        })
    }
}

/// Adds a row for each governor, if all have the figure. The change is against the first.
///
/// Returns a sentence on each change.
fn add_figure(table: &mut TextTable, results: &[Summary<'_>], figure: Figure<'_>) -> Vec<String> {
    let spreads = results.iter().map(|summary| summary.figures.get(&figure));
    let Some(spreads) = spreads.collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let name = &name(figure);
    let means = spreads.iter().map(|spread| spread.mean.abs());
    let decimals = text::decimals(means.fold(0.0, f64::max));
    let number = |value: f64| format!("{value:.decimals$}");
    let (base, mut sentences) = (spreads[0], Vec::new());
    for (index, (summary, spread)) in results.iter().zip(spreads).enumerate() {
        let governors = [&results[0], summary].map(|summary| summary.governor.to_string());
        sentences.extend(change::sentence(name, governors, base, spread));
        let (change, interval) = change::change(base, spread).unzip();
        let is_noise = spread
            .change
            .is_some_and(|change| change.noise == Some(true));
        let name = if index == 0 { name } else { "" };
        let stdev = spread.stdev.map_or("-".into(), number);
        let range = [spread.min, spread.max].map(number);
        row!(table, name, summary.governor, number(spread.mean), stdev; range; change;
            interval.flatten(); is_noise.then_some(change::NOISE));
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
        for &figure in results[0].figures.keys() {
            let said = add_figure(&mut table, results, figure);
            if let Figure::Metric(_) | Figure::Seconds | Figure::Watts(_) = figure {
                sentences.extend(said);
            }
        }
        if results.len() > 1 && results.iter().any(|summary| summary.runs.len() == 1) {
            sentences.push(change::ONE_RUN.into());
        }
        writeln!(f, "{table}")?;
        sentences
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))?;
        f.write_str(&(states::missing(self.missing) + &energy::note(self.energy_note)))
    }
}
