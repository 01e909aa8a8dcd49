// SPDX-License-Identifier: GPL-2.0

//! The replay's targets. "Best" is the better of menu and teo, for each figure by itself.

use anyhow::{Context, Result};
use rmenu_policy::{Policy, Settings};
use rmenu_replay::builtin::Kind;
use rmenu_replay::format::{Period, Reader, Table};
use rmenu_replay::model::{Conditions, Figures, Machine};

use super::results::traces_in;
use super::scorecard::{print_table, Scorecard};
use super::synthetic;

const GOVERNORS: [Kind; 3] = [Kind::Rmenu, Kind::Menu, Kind::Teo];
const SYNTHETIC_ROWS: usize = 15_000;

/// A figure that less of is better.
type Figure = (&'static str, fn(&Figures) -> f64);

const ABOVE: Figure = ("above %", |f| f.above * 100.0);
const BELOW: Figure = ("below %", |f| f.below * 100.0);
const MISSES: Figure = ("misses %", |f| f.misses() * 100.0);
const LATENCY: Figure = ("excess latency us", |f| f.excess_latency_ns / 1000.0);
const WASTE: Figure = ("waste %", |f| f.waste() * 100.0);
const POLLING: Figure = ("polling us", |f| f.poll_ns / 1000.0);
const QUERIES: Figure = ("timer queries", |f| f.timer_queries);
const COST: Figure = ("cost", |f| f.cost);

type Trace = (String, Vec<Period>);

/// One trace on one table, under each of [`GOVERNORS`].
struct Cell {
    table: &'static str,
    trace: String,
    figures: [Figures; 3],
}

fn read(directory: &str) -> Result<Vec<Trace>> {
    let mut traces = Vec::new();
    for path in traces_in(directory)? {
        let name = path.file_prefix().unwrap_or_default().display().to_string();
        traces.push((name, Reader::open(&path)?.collect::<Result<_, _>>()?));
    }
    Ok(traces)
}

fn tables() -> impl Iterator<Item = &'static str> {
    Table::names().filter(|&name| name != "power10-shared")
}

fn replay(traces: &[Trace], conditions: &Conditions) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    for table in tables() {
        let machine = Machine::new(Table::load(table)?, conditions.clone());
        for (trace, periods) in traces {
            let play = |kind: Kind| {
                Some(
                    kind.replay(&machine, Settings::default())?
                        .play(periods)
                        .figures(),
                )
            };
            let [Some(rmenu), Some(menu), Some(teo)] = GOVERNORS.map(play) else {
                anyhow::bail!("this build has no menu and teo");
            };
            cells.push(Cell {
                table,
                trace: trace.clone(),
                figures: [rmenu, menu, teo],
            });
        }
    }
    Ok(cells)
}

/// The means on one table, or on all.
fn mean(cells: &[Cell], table: Option<&str>) -> [Figures; 3] {
    let cells = cells
        .iter()
        .filter(|cell| table.is_none_or(|name| name == cell.table));
    [0, 1, 2].map(|governor| {
        Figures::mean(
            &cells
                .clone()
                .map(|c| c.figures[governor])
                .collect::<Vec<_>>(),
        )
    })
}

fn over_best([rmenu, menu, teo]: &[Figures; 3], (_, figure): Figure) -> f64 {
    figure(rmenu) / figure(menu).min(figure(teo))
}

fn print_means(title: &str, cells: &[Cell], tables: &[Option<&str>]) {
    let shown = [ABOVE, BELOW, MISSES, LATENCY, WASTE, POLLING, QUERIES];
    let mut rows = Vec::new();
    for &table in tables {
        for (kind, figures) in GOVERNORS.iter().zip(mean(cells, table)) {
            let labels = [table.unwrap_or("all eight").to_owned(), kind.to_string()];
            let values = shown.map(|(_, figure)| format!("{:.2}", figure(&figures)));
            rows.push(labels.into_iter().chain(values).collect());
        }
    }
    let header: Vec<_> = ["table", "governor"]
        .into_iter()
        .chain(shown.map(|f| f.0))
        .collect();
    print_table(title, 2, &header, rows);
}

fn judge(card: &mut Scorecard, set: &str, cells: &[Cell], target: f64) {
    let (all, power10) = (mean(cells, None), mean(cells, Some("power10")));
    for figure in [MISSES, LATENCY, WASTE] {
        card.at_most(
            format!("{set}, all eight: {} / best", figure.0),
            over_best(&all, figure),
            target,
        );
    }
    for figure in [MISSES, WASTE] {
        card.at_most(
            format!("{set}, power10: {} / best", figure.0),
            over_best(&power10, figure),
            0.5,
        );
    }
    for (name, figure) in [ABOVE, LATENCY, POLLING] {
        card.at_most(
            format!("{set}, power10: {name} / teo"),
            figure(&power10[0]) / figure(&power10[2]),
            1.0,
        );
    }
    let costs = cells
        .iter()
        .map(|cell| (over_best(&cell.figures, COST), cell));
    if let Some((ratio, cell)) = costs.max_by(|a, b| a.0.total_cmp(&b.0)) {
        card.at_most(
            format!(
                "{set}: worst cost / best ({} on {})",
                cell.trace, cell.table
            ),
            ratio,
            1.03,
        );
    }
}

fn print_losses(sets: [&[Cell]; 2]) {
    let lost = |cell: &&Cell| {
        let [rmenu, menu, teo] = cell.figures.map(|f| f.misses());
        over_best(&cell.figures, COST) > 1.005 || rmenu > menu.min(teo) + 0.005
    };
    let row = |cell: &Cell| {
        let misses = cell.figures.map(|f| format!("{:.1}", MISSES.1(&f)));
        let cost = format!("{:.3}", over_best(&cell.figures, COST));
        [cell.trace.clone(), cell.table.into(), cost]
            .into_iter()
            .chain(misses)
            .collect()
    };
    print_table(
        "Where rmenu loses: by over 0.5% in cost, or over half a point of misses",
        2,
        &[
            "trace",
            "table",
            "cost / best",
            "rmenu misses %",
            "menu",
            "teo",
        ],
        sets.into_iter().flatten().filter(lost).map(row).collect(),
    );
}

pub fn run(card: &mut Scorecard, _: &[&str]) -> Result<()> {
    let samples = read("samples/traces")?;
    let mut held_out = read("samples/traces/held-out")?;
    held_out.extend(synthetic::WORKLOADS.map(|(name, sources)| {
        (
            format!("made-up {name}"),
            synthetic::periods(sources).take(SYNTHETIC_ROWS).collect(),
        )
    }));
    let usual = Conditions::default();
    let (tuned, unseen) = (replay(&samples, &usual)?, replay(&held_out, &usual)?);

    println!("In replay, per idle period. Energy is a model: state tables carry no power figures.");
    let every_table: Vec<_> = tables().map(Some).chain([None]).collect();
    print_means("The sample traces", &tuned, &every_table);
    print_means(
        "Traces that the policy was not tuned on",
        &unseen,
        &[Some("power10"), None],
    );
    let mut overrun = usual.clone();
    overrun.polls_overrun = true;
    print_means(
        "The sample traces, with --polls-overrun yes",
        &replay(&samples, &overrun)?,
        &[Some("power10"), None],
    );
    print_losses([&tuned, &unseen]);

    judge(card, "samples", &tuned, 0.4);
    judge(card, "held out", &unseen, 0.7);
    for (name, conditions) in [
        ("HZ 100", usual.clone().with_hz(100)),
        ("HZ 1000", usual.clone().with_hz(1000)),
        ("latency limit 20 us", usual.with_latency_limit_ns(20_000)),
    ] {
        let means = mean(&replay(&samples, &conditions)?, None);
        card.at_most(
            format!("{name}: mean cost / best"),
            over_best(&means, COST),
            1.0,
        );
    }
    let pipe = tuned
        .iter()
        .find(|cell| cell.table == "power10" && cell.trace == "pipe-50us");
    let queries = pipe.context("pipe-50us is missing")?.figures[0].timer_queries;
    card.at_most("pipe-50us on power10: timer queries", queries, 0.1);
    card.at_most(
        "state for each CPU, KiB",
        size_of::<Policy>() as f64 / 1024.0,
        8.0,
    );
    Ok(())
}
