// SPDX-License-Identifier: GPL-2.0

//! What each part of the policy buys: the replay again, with that part taken away from outside.

use anyhow::Result;
use rmenu_policy::{Settings, Tunable, Wakeup};
use rmenu_replay::builtin::Rmenu;
use rmenu_replay::model::{Choice, Figures, Governor, Idle, Machine};

use super::corpus::{self, sum_over_best, worst_cost, Cell};
use crate::bench::scorecard::{print_table, row, Scorecard};

/// A part has to improve some figure by this much.
const WORTHWHILE: f64 = 1.01;

const COLUMNS: [&str; 5] = ["cost - 1", "worst cost", "misses", "latency", "queries"];

type Build = fn(&Machine) -> Box<dyn Governor>;

const PARTS: [(&str, Build); 4] = [
    ("the rescue", |machine| {
        Box::new(usual(machine).without_rescue())
    }),
    ("the context of the work", |machine| {
        Box::new(BlindToWork {
            rmenu: usual(machine),
            now_ns: 0,
        })
    }),
    ("the latency budget", |machine| {
        turned_off(machine, Tunable::LatencyBudgetPpm)
    }),
    ("the latency weight", |machine| {
        turned_off(machine, Tunable::LatencyWeight)
    }),
];

fn usual(machine: &Machine) -> Rmenu {
    Rmenu::new(machine, &Settings::default())
}

fn turned_off(machine: &Machine, tunable: Tunable) -> Box<dyn Governor> {
    Box::new(Rmenu::new(
        machine,
        &Settings::default().with_value(tunable, 0),
    ))
}

/// rmenu with a clock that runs only in idle states, so that all work seems to take no time.
struct BlindToWork {
    rmenu: Rmenu,
    now_ns: u64,
}

impl Governor for BlindToWork {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        idle.now_ns = self.now_ns;
        self.rmenu.select(idle)
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        self.now_ns += wakeup.residency_ns;
        self.rmenu.reflect(wakeup, got_tick);
    }
}

/// The figures under [`COLUMNS`].
fn figures(cells: &[Cell<'_>]) -> [f64; COLUMNS.len()] {
    let mean = Figures::mean(&Vec::from_iter(cells.iter().map(|cell| cell.rmenu)));
    [
        sum_over_best(cells, |figures| figures.cost - 1.0),
        worst_cost(cells),
        sum_over_best(cells, Figures::misses),
        sum_over_best(cells, |figures| figures.latency_share),
        mean.timer_queries,
    ]
}

pub fn run(card: &mut Scorecard, _: &[&str]) -> Result<()> {
    let (machines, mut traces) = (corpus::machines(&[250])?, corpus::samples()?);
    traces.extend(corpus::held_out()?);
    let cells = corpus::cells(&machines, &traces)?;
    let whole = figures(&cells);
    let mut rows = vec![row("nothing", whole, 3)];
    for (part, build) in PARTS {
        let without = figures(&corpus::again(&cells, build));
        rows.push(row(part, without, 3));
        let gains = without
            .iter()
            .zip(whole)
            .map(|(without, with)| without / with);
        let what = format!("{part}: a worthwhile gain / its best gain");
        card.at_most(what, WORTHWHILE / gains.fold(0.0, f64::max), 1.0);
    }
    let title =
        "In replay at HZ 250, with a part left out: four figures to best's, and one a period";
    print_table(title, 1, &[&["without"], &COLUMNS[..]].concat(), rows);
    Ok(())
}
