// SPDX-License-Identifier: GPL-2.0

//! The live benchmark's tables.

use rmenu_replay::model::Curve;

use super::outcome::{Cpu, Outcome};
use super::score::{Cell, Ranking, Ratio};
use crate::bench::scorecard::{print_table, row};

fn by_platform<'a>(cells: &'a [Cell<'a>]) -> impl Iterator<Item = &'a [Cell<'a>]> {
    cells.chunk_by(|a, b| std::ptr::eq(a.platform, b.platform))
}

fn figure(value: Option<f64>, decimals: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.decimals$}"))
}

/// Every run, with each CPU's use of each state if `states` is set.
pub fn runs(cells: &[Cell<'_>], states: bool) {
    let mut header = vec![
        "load",
        "governor",
        "energy\nms",
        "time\nms",
        "not idle\nms",
        "p99\nus",
        "above",
        "below",
        "time\nratio",
        "p99\nratio",
        "product\nhalving",
        "\nsteep",
        "\nflat",
    ];
    if states {
        header.extend([
            "CPU 0, each state\nentries/ms",
            "CPU 1, each state\nentries/ms",
        ]);
    }
    let usage = |cpu: &Cpu| {
        let states = cpu.states.iter();
        let states = states.map(|state| format!("{}/{}", state.usage, state.time_us / 1000));
        Vec::from_iter(states).join(" ")
    };
    let row = |cell: &Cell<'_>, run: &Outcome| {
        let mut row = vec![run.load.clone(), run.governor.clone()];
        let times_ns = [run.energy_ns(Curve::Halving), run.elapsed_ns, run.busy_ns];
        row.extend(times_ns.map(|ns| format!("{:.1}", ns / 1e6)));
        row.push(figure(run.p99_delay_ns.map(|ns| ns / 1e3), 0));
        row.extend([run.above, run.below].map(|count| format!("{count:.0}")));
        row.extend(Ratio::all().map(|ratio| figure(cell.ratio(ratio, run), 3)));
        row.extend(run.cpus.iter().filter(|_| states).map(usage));
        row
    };
    for cells in by_platform(cells) {
        let rows = cells.iter().flat_map(|cell| {
            let runs = cell.peers.iter().chain(&cell.judged);
            runs.map(|run| row(cell, run))
        });
        let title = format!(
            "Live loads in the emulated x86 kernel, {}",
            cells[0].platform.label()
        );
        print_table(&title, 2, &header, rows.collect());
    }
}

/// One governor's ratios: each in every cell, and then over all the cells.
pub fn summary(cells: &[Cell<'_>], judged: usize) {
    let governor = &cells[0].judged[judged].governor;
    let loads = by_platform(cells).take(1).flatten().map(Cell::load);
    let header = Vec::from_iter(["table"].into_iter().chain(loads).chain(["mean"]));
    for ratio in Ratio::all() {
        let row = |cells| {
            let mean = Ranking::new(cells, ratio, judged).map(|ranking| ranking.mean());
            let ratios =
                <[Cell<'_>]>::iter(cells).map(|cell| cell.ratio(ratio, &cell.judged[judged]));
            let figures = ratios.chain([mean]).map(|value| figure(value, 3));
            [cells[0].platform.label()]
                .into_iter()
                .chain(figures)
                .collect()
        };
        let rows = by_platform(cells).map(row).collect();
        print_table(&format!("{governor}: {ratio}"), 1, &header, rows);
    }
    overall(&format!("{governor} against menu and teo"), cells, judged);
}

/// One governor against peers that include each tuned setting.
pub fn tuned(cells: &[Cell<'_>], judged: usize) {
    let governor = &cells[0].judged[judged].governor;
    let row = |cell: &Cell<'_>| {
        let best = cell.best(|run| run.product(Curve::Halving));
        let ratios =
            Curve::ALL.map(|curve| cell.ratio(Ratio::Product(curve), &cell.judged[judged]));
        let ratios = ratios.map(|ratio| figure(ratio, 3));
        [cell.label(), best.governor.clone()]
            .into_iter()
            .chain(ratios)
            .collect()
    };
    let header = ["cell", "best under halving", "halving", "steep", "flat"];
    let title = format!("{governor}: energy x time over that of the best tuned setting");
    print_table(&title, 2, &header, cells.iter().map(row).collect());
    overall(
        &format!("{governor} against the tuned settings"),
        cells,
        judged,
    );
}

fn overall(title: &str, cells: &[Cell<'_>], judged: usize) {
    let row = |ratio: Ratio| {
        let ranking = Ranking::new(cells, ratio, judged)?;
        let (worst, cell) = ranking.worst();
        let mut row = row(
            &ratio.to_string(),
            [ranking.median(), ranking.mean(), worst],
            3,
        );
        let over = |limit| format!("{} over {limit}", ranking.count_over(limit));
        row.extend([cell.label(), ratio.limit().map(over).unwrap_or_default()]);
        Some(row)
    };
    let header = ["", "median", "geometric\nmean", "worst", "in", "cells"];
    let title = format!("{title}, in {} cells", cells.len());
    print_table(&title, 1, &header, Ratio::all().filter_map(row).collect());
}
