// SPDX-License-Identifier: GPL-2.0

//! What each context and each rule buys: the replay again, with one part of the policy left out.

use std::cell::Cell as Count;

use anyhow::Result;
use rmenu_policy::{Part, Policy, Rule, Settings, Wakeup};
use rmenu_replay::builtin::Rmenu;
use rmenu_replay::model::{Choice, Figures, Governor, Idle, Replay};

use super::corpus::{self, sum_over_best, worst_cost, Cell};
use crate::bench::scorecard::{print_table, row, Scorecard};

/// A part has to improve some figure by this much.
const WORTHWHILE: f64 = 1.01;

const COLUMNS: [&str; 6] = [
    "cost - 1",
    "worst cost",
    "misses",
    "latency",
    "queries",
    "forecasts",
];

struct Ablated<'a> {
    policy: Policy,
    part: Option<Part>,
    forecasts: &'a Count<u64>,
}

impl Governor for Ablated<'_> {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        let decision = self.policy.select_without(idle, self.part);
        let forecast = decision.source() != Rule::Repeat;
        self.forecasts
            .set(self.forecasts.get() + u64::from(forecast));
        Choice::from(&decision)
    }

    fn reflect(&mut self, wakeup: &Wakeup, _got_tick: bool) {
        self.policy.reflect(wakeup);
    }
}

/// The figures under [`COLUMNS`].
fn measure(cells: &mut [Cell<'_>], part: Option<Part>) -> [f64; COLUMNS.len()] {
    let forecasts = &Count::new(0);
    for cell in &mut *cells {
        let mut replay = Replay::new(cell.machine, |machine| Ablated {
            policy: Rmenu::new(machine, &Settings::default()).into(),
            part,
            forecasts,
        });
        cell.rmenu = replay.play(&cell.trace.periods).figures();
    }
    let mean = Figures::mean(&Vec::from_iter(cells.iter().map(|cell| cell.rmenu)));
    [
        sum_over_best(cells, |figures| figures.cost - 1.0),
        worst_cost(cells),
        sum_over_best(cells, Figures::misses),
        sum_over_best(cells, |figures| figures.latency_share),
        mean.timer_queries,
        forecasts.get() as f64 / mean.periods as f64,
    ]
}

pub fn run(card: &mut Scorecard, _: &[&str]) -> Result<()> {
    let (machines, mut traces) = (corpus::machines(&[250])?, corpus::samples()?);
    traces.extend(corpus::held_out()?);
    let mut cells = corpus::cells(&machines, &traces)?;
    let whole = measure(&mut cells, None);
    let mut rows = vec![row("nothing", whole, 3)];
    for &part in Part::ALL {
        let figures = measure(&mut cells, Some(part));
        rows.push(row(&format!("{part:?}"), figures, 3));
        let gains = figures
            .iter()
            .zip(whole)
            .map(|(without, with)| without / with);
        let what = format!("{part:?}: a worthwhile gain / its best gain");
        card.at_most(what, WORTHWHILE / gains.fold(0.0, f64::max), 1.0);
    }
    let title =
        "In replay at HZ 250, with a part left out: four figures to best's, and two a period";
    print_table(title, 1, &[&["without"], &COLUMNS[..]].concat(), rows);
    Ok(())
}
