// SPDX-License-Identifier: GPL-2.0

//! The advice as data, as a table, and in plain words.

use std::{fmt, ptr};

use indexmap::IndexMap;
use serde::Serialize;

use super::choice::{self, Goal, Wishes};
use super::offer::Offer;
use super::search::{Candidate, Found};
use super::verify::Verified;
use crate::commands::conditions::Replayed;
use crate::commands::scenario::ENERGY_NOTE;
use crate::present::table::TextTable;
use crate::present::Show;

/// The headings of [`Report::rows`], in two lines.
pub const HEADINGS: [[&str; 7]; 2] = [
    [
        "setting", "", "energy", "latency", "latency", "run's", "run's",
    ],
    ["", "", "us", "mean us", "p99 us", "energy", "time"],
];

pub const LEGEND: &str =
    "From a replay: per idle period, and for the whole run beside the current setting.\n\
     The run's time supposes that the work waits for its longest chain of wake-ups.";

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub wishes: Wishes,
    pub current: &'a Candidate,
    pub recommended: &'a Candidate,
    candidates: Vec<&'a Candidate>,
    pub advice: String,
    pub conditions: &'a Replayed,
    pub warnings: Vec<String>,
    note: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emitted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verified>,
}

impl<'a> Report<'a> {
    pub fn new(found: &'a Found, offer: &Offer, wishes: Wishes) -> Self {
        let (all, current) = (&found.candidates, &found.candidates[0]);
        let best = |among: fn(&&Candidate) -> bool| wishes.choose(all.iter().filter(among));
        let recommended = best(|one| one.is_usable).unwrap_or(current);
        let (stock, rmenu) = (
            best(|one| one.stock && one.is_usable),
            best(|one| !one.stock),
        );
        let chosen = Vec::from_iter([Some(recommended), stock, rmenu].into_iter().flatten());

        let kinds = Vec::from_iter(offer.governors.iter().map(|governor| governor.kind));
        let mut warnings = offer.warnings.clone();
        warnings.extend(
            found
                .replayed
                .flaw()
                .map(|flaw| format!("The advice is a guess: {flaw}")),
        );
        warnings.extend(found.replayed.warnings(&kinds));
        Self {
            wishes,
            current,
            recommended,
            candidates: choice::shortlist(all, &chosen),
            advice: advice(
                wishes,
                current,
                recommended,
                rmenu.filter(|rmenu| !rmenu.is_usable),
            ),
            conditions: &found.replayed,
            warnings,
            note: ENERGY_NOTE,
            emitted: None,
            verify: None,
        }
    }

    /// The candidates, and the current setting even if they beat it, each with what marks it.
    pub fn shown(&self) -> Vec<(&Candidate, &'static str)> {
        let mut shown = self.candidates.clone();
        shown.retain(|one| one.setting != self.current.setting);
        shown.insert(
            shown.partition_point(|one| one.energy_ns < self.current.energy_ns),
            self.current,
        );
        let mark =
            |one: &Candidate| match (ptr::eq(one, self.current), ptr::eq(one, self.recommended)) {
                (true, true) => "current, keep",
                (true, false) => "current",
                (false, true) => "recommended",
                (false, false) if one.is_usable => "",
                (false, false) => "patched kernel",
            };
        shown.into_iter().map(|one| (one, mark(one))).collect()
    }

    pub fn rows(&self) -> Vec<[String; 7]> {
        let row = |(one, mark): (&Candidate, &str)| {
            let [energy, time] = one.run.change_from(self.current.run);
            [
                one.setting.to_string(),
                mark.into(),
                format!("{:.1}", one.energy_ns / 1000.0),
                format!("{:.1}", one.latency_ns / 1000.0),
                format!("{:.0}", one.p99_latency_ns as f64 / 1000.0),
                format!("{energy:+.1}%"),
                format!("{time:+.1}%"),
            ]
        };
        self.shown().into_iter().map(row).collect()
    }
}

/// A sentence on each line. `patched` is rmenu's best, where it is not loaded.
fn advice(
    wishes: Wishes,
    current: &Candidate,
    recommended: &Candidate,
    patched: Option<&Candidate>,
) -> String {
    let goal = match wishes.goal {
        Goal::Energy => "the least energy",
        Goal::Balanced => "the least energy x time",
        Goal::Latency => "the least energy at full speed",
    };
    let limit = wishes.max_p99_us.filter(|_| wishes.allows(recommended));
    let goal = limit.map_or(goal.into(), |us| format!("{goal} with p99 within {us} us"));
    let mut lines = match ptr::eq(current, recommended) {
        true => vec![format!(
            "Keep what you have: for {goal}, nothing is notably better."
        )],
        false => vec![
            format!("For {goal}, {}.", steps(current, recommended)),
            format!("Expect {}.", gain(recommended, current)),
        ],
    };
    if recommended.lifts_limit {
        lines.push("Find out first who asks for that limit, and whether they need it.".into());
    }
    if let Some(limit_us) = wishes.max_p99_us.filter(|_| !wishes.allows(recommended)) {
        let least_us = recommended.p99_latency_ns as f64 / 1000.0;
        lines.push(format!(
            "No setting keeps p99 within {limit_us} us: {least_us} us is the least."
        ));
    }
    if let Some(rmenu) = patched {
        let better = wishes.choose([recommended, rmenu].into_iter());
        lines.push(match better.is_some_and(|better| ptr::eq(better, rmenu)) {
            true => format!(
                "Beside that, rmenu on a patched kernel: {}.",
                gain(rmenu, recommended)
            ),
            false => "rmenu, on a patched kernel, would add nothing to that.".into(),
        });
    }
    lines.join("\n")
}

/// What to do to get from one to the other.
fn steps(from: &Candidate, to: &Candidate) -> String {
    let verb = if from.setting.name == to.setting.name {
        "keep"
    } else {
        "switch to"
    };
    let mut steps = vec![format!("{verb} {}", to.setting.name)];
    let mut switches: IndexMap<_, Vec<&str>> = IndexMap::new();
    for state in to
        .states
        .iter()
        .filter(|state| state.disabled != state.was_disabled)
    {
        let place = state.cpus.as_ref().map(|cpus| format!(" on CPU {cpus}"));
        switches
            .entry((state.disabled, place.unwrap_or_default()))
            .or_default()
            .push(&state.name);
    }
    for ((disable, place), names) in switches {
        steps.push(format!(
            "{} {}{place}",
            if disable { "disable" } else { "enable" },
            names.join(", ")
        ));
    }
    steps.extend(to.lifts_limit.then(|| "lift the latency limit".into()));
    steps.join(" and ")
}

fn gain(one: &Candidate, base: &Candidate) -> String {
    let [energy, time] = one
        .run
        .change_from(base.run)
        .map(|percent| match percent.round() {
            0.0 => "the same".into(),
            percent if percent < 0.0 => format!("{}% less", -percent),
            percent => format!("{percent}% more"),
        });
    format!("{energy} energy and {time} time")
}

impl Show for Report<'_> {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}\n", self.conditions.trace, self.conditions)?;
        let mut table = TextTable::new(2, HEADINGS[0]);
        table.row(HEADINGS[1]);
        self.rows().into_iter().for_each(|row| table.row(row));
        writeln!(f, "{table}\n{LEGEND}\n{ENERGY_NOTE}\n\n{}", self.advice)?;
        self.verify
            .iter()
            .try_for_each(|verified| write!(f, "\n{verified}"))
    }
}
