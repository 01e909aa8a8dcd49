// SPDX-License-Identifier: GPL-2.0

//! The live loads' tables and targets. In each cell, best is the peer with the smaller product.

use super::runs::{Outcome, Platform};
use crate::bench::results::mean;
use crate::bench::scorecard::{print_table, Scorecard};

const MAX_IN_A_CELL: f64 = 1.05;
const MAX_GEOMETRIC_MEAN: f64 = 0.88;
const MAX_MISSES: f64 = 0.4;

/// menu and teo.
const PEERS: usize = 2;

/// One load on one platform.
pub struct Cell<'a> {
    pub platform: &'a Platform,
    /// The peers, and then those that are judged.
    pub runs: &'a [Outcome],
}

impl Cell<'_> {
    fn best(&self) -> &Outcome {
        let teo_is_better = self.runs[1].product() < self.runs[0].product();
        &self.runs[usize::from(teo_is_better)]
    }

    /// Energy times time over best's.
    fn ratio(&self, run: usize) -> f64 {
        self.runs[run].product() / self.best().product()
    }

    fn row(&self, run: &Outcome, states: bool) -> Vec<String> {
        let best = self.best();
        let ms = [run.energy_ns, run.elapsed_ns, run.busy_ns];
        let ratios = [
            run.energy_ns / best.energy_ns,
            run.elapsed_ns / best.elapsed_ns,
            run.product() / best.product(),
        ];
        let mut row = vec![run.load.clone(), run.governor.clone()];
        row.extend(ms.map(|ns| format!("{:.1}", ns / 1e6)));
        row.extend(ratios.map(|ratio| format!("{ratio:.3}")));
        row.extend([run.above, run.below].map(|count| count.to_string()));
        for cpu in run.counters.iter().filter(|_| states) {
            let states = cpu
                .iter()
                .map(|state| format!("{}/{}", state.usage, state.time_us / 1000));
            row.push(Vec::from_iter(states).join(" "));
        }
        row
    }
}

fn geometric_mean(cells: &[Cell<'_>], run: usize) -> f64 {
    mean(cells.iter().map(|cell| cell.ratio(run).ln())).map_or(f64::NAN, f64::exp)
}

/// All the misses of one governor, over those of the peer that has fewer in all.
fn misses(cells: &[Cell<'_>], run: usize) -> f64 {
    let all = |run: usize| {
        cells
            .iter()
            .map(|cell| cell.runs[run].misses())
            .sum::<f64>()
    };
    all(run) / all(0).min(all(1)).max(1.0)
}

fn by_platform<'a>(cells: &'a [Cell<'a>]) -> impl Iterator<Item = &'a [Cell<'a>]> {
    cells.chunk_by(|a, b| std::ptr::eq(a.platform, b.platform))
}

pub fn report(card: &mut Scorecard, cells: &[Cell<'_>], states: bool) {
    for cells in by_platform(cells) {
        let mut header = vec![
            "load",
            "governor",
            "energy\nms",
            "time\nms",
            "not idle\nms",
            "energy\n/ best",
            "time\n/ best",
            "product\n/ best",
            "above",
            "below",
        ];
        if states {
            header.extend([
                "CPU 0, each state\nentries/ms",
                "CPU 1, each state\nentries/ms",
            ]);
        }
        let title = format!(
            "Live loads in the emulated x86 kernel, {}",
            cells[0].platform.label()
        );
        let rows = cells
            .iter()
            .flat_map(|cell| cell.runs.iter().map(|run| cell.row(run, states)));
        print_table(&title, 2, &header, rows.collect());
    }
    for run in PEERS..cells[0].runs.len() {
        print_summary(cells, run);
        score(card, cells, run);
    }
}

fn print_summary(cells: &[Cell<'_>], run: usize) {
    let loads = by_platform(cells)
        .take(1)
        .flatten()
        .map(|cell| cell.best().load.as_str());
    let header = Vec::from_iter(["table"].into_iter().chain(loads).chain(["mean", "misses"]));
    let row = |label: String, ratios: Vec<f64>, cells| {
        let figures = ratios
            .into_iter()
            .chain([geometric_mean(cells, run), misses(cells, run)]);
        [label]
            .into_iter()
            .chain(figures.map(|figure| format!("{figure:.3}")))
            .collect()
    };
    let rows = by_platform(cells).map(|cells| {
        row(
            cells[0].platform.label(),
            cells.iter().map(|cell| cell.ratio(run)).collect(),
            cells,
        )
    });
    let governor = &cells[0].runs[run].governor;
    let title = format!("{governor}: energy x time over best's, and misses over the better peer's");
    print_table(&title, 1, &header, rows.collect());
}

/// Of the cells, it lists the worst and every other that misses.
fn score(card: &mut Scorecard, cells: &[Cell<'_>], run: usize) {
    let governor = &cells[0].runs[run].governor;
    let mut ranked = Vec::from_iter(cells);
    ranked.sort_by(|a, b| b.ratio(run).total_cmp(&a.ratio(run)));
    for (rank, cell) in ranked.into_iter().enumerate() {
        let (load, platform, ratio) = (&cell.best().load, cell.platform.label(), cell.ratio(run));
        if rank == 0 || ratio > MAX_IN_A_CELL || ratio.is_nan() {
            card.at_most(
                format!("{governor}: energy x time, {load} on {platform}"),
                ratio,
                MAX_IN_A_CELL,
            );
        }
    }
    let what = format!(
        "{governor}: energy x time, geometric mean of {} cells",
        cells.len()
    );
    card.at_most(what, geometric_mean(cells, run), MAX_GEOMETRIC_MEAN);
    let what = format!("{governor}: all misses over the better peer's");
    card.at_most(what, misses(cells, run), MAX_MISSES);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn best_is_chosen_in_each_cell_and_the_misses_over_all() {
        let platform = &Platform::new("spr").unwrap();
        let outcome = |(energy_ns, above)| Outcome {
            energy_ns,
            elapsed_ns: 2.0,
            above,
            ..Outcome::default()
        };
        let runs = [
            [(1.0, 10.0), (4.0, 50.0), (2.0, 6.0)],
            [(8.0, 70.0), (4.0, 10.0), (0.5, 9.0)],
        ];
        let runs = runs.map(|cell| cell.map(outcome));
        let cells = runs.each_ref().map(|runs| Cell { platform, runs });
        assert!((geometric_mean(&cells, 2) - 0.5).abs() < 1e-9);
        assert_eq!(misses(&cells, 2), 0.25);
        let mut card = Scorecard::default();
        score(&mut card, &cells, 2);
        assert_eq!(card.missed(), 1);
    }
}
