// SPDX-License-Identifier: GPL-2.0

//! What a governor is judged by, in each cell and over all of them.

use std::fmt;

use rmenu_replay::model::Curve;

use super::outcome::Outcome;
use super::platform::Platform;
use crate::bench::results::geometric_mean;
use crate::bench::scorecard::Scorecard;

pub const PEERS: [&str; 2] = ["menu", "teo"];

const MAX_TIME: f64 = 1.03;
const MAX_MEAN_DELAY: f64 = 1.0;
const MAX_PRODUCT: f64 = 1.05;
/// Under halving, at HZ 250.
const MAX_MEAN_PRODUCT: f64 = 0.9;
const MAX_MISSES: f64 = 0.5;

/// One load on one platform.
pub struct Cell<'a> {
    pub platform: &'a Platform,
    pub peers: Vec<Outcome>,
    pub judged: Vec<Outcome>,
}

/// A run's figure over a peer's. Less is better.
#[derive(Clone, Copy)]
pub enum Ratio {
    /// Over the quickest peer's.
    Time,
    /// The calls' p99 delay over teo's.
    Delay,
    /// Energy times time, over that of the peer that has the least under this curve.
    Product(Curve),
}

impl Ratio {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Time, Self::Delay]
            .into_iter()
            .chain(Curve::ALL.map(Self::Product))
    }

    /// What no cell may exceed.
    pub fn limit(self) -> Option<f64> {
        match self {
            Self::Time => Some(MAX_TIME),
            Self::Delay => None,
            Self::Product(_) => Some(MAX_PRODUCT),
        }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => f.write_str("time over the quickest peer's"),
            Self::Delay => f.write_str("p99 delay over teo's"),
            Self::Product(curve) => write!(f, "energy x time over best's, {curve}"),
        }
    }
}

impl Cell<'_> {
    pub fn load(&self) -> &str {
        &self.peers[0].load
    }

    pub fn label(&self) -> String {
        format!("{} on {}", self.load(), self.platform.label())
    }

    /// The peer with the least of a figure.
    pub fn best(&self, figure: impl Fn(&Outcome) -> f64) -> &Outcome {
        let best = (self.peers.iter()).min_by(|a, b| figure(a).total_cmp(&figure(b)));
        best.expect("a cell has peers")
    }

    /// `None` for the delay of a load that makes no calls.
    pub fn ratio(&self, ratio: Ratio, run: &Outcome) -> Option<f64> {
        let over_best = |figure: &dyn Fn(&Outcome) -> f64| figure(run) / figure(self.best(figure));
        Some(match ratio {
            Ratio::Time => over_best(&|run| run.elapsed_ns),
            Ratio::Delay => {
                let teo = self.peers.iter().find(|peer| peer.governor == "teo")?;
                run.p99_delay_ns? / teo.p99_delay_ns?
            }
            Ratio::Product(curve) => over_best(&|run| run.product(curve)),
        })
    }
}

/// One ratio of one governor in each cell that has it, from the best cell to the worst.
pub struct Ranking<'a>(Vec<(f64, &'a Cell<'a>)>);

impl<'a> Ranking<'a> {
    /// `None` if no cell has the ratio.
    pub fn new(
        cells: impl IntoIterator<Item = &'a Cell<'a>>,
        ratio: Ratio,
        judged: usize,
    ) -> Option<Self> {
        let figure = |cell: &'a Cell<'a>| Some((cell.ratio(ratio, &cell.judged[judged])?, cell));
        let mut ranked = Vec::from_iter(cells.into_iter().filter_map(figure));
        // Without its sign, a figure that is not a number sorts as the worst.
        ranked.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
        (!ranked.is_empty()).then_some(Self(ranked))
    }

    pub fn mean(&self) -> f64 {
        geometric_mean(self.0.iter().map(|cell| cell.0))
    }

    pub fn median(&self) -> f64 {
        let last = self.0.len() - 1;
        self.0[last / 2].0.midpoint(self.0[last.div_ceil(2)].0)
    }

    pub fn worst(&self) -> (f64, &'a Cell<'a>) {
        self.0[self.0.len() - 1]
    }

    pub fn count_over(&self, limit: f64) -> usize {
        self.0.iter().filter(|cell| cell.0 > limit).count()
    }
}

/// All the misses of one governor, over those of the peer that has fewer in all.
fn misses(cells: &[Cell<'_>], judged: usize) -> f64 {
    let of_peer = |peer: usize| cells.iter().map(|cell| cell.peers[peer].misses()).sum();
    let fewest = (0..PEERS.len()).map(of_peer).fold(f64::INFINITY, f64::min);
    let own = cells.iter().map(|cell| cell.judged[judged].misses());
    own.sum::<f64>() / fewest.max(1.0)
}

/// Puts a line on the card for each target that these cells bear on.
pub fn targets(card: &mut Scorecard, cells: &[Cell<'_>], judged: usize) {
    let governor = &cells[0].judged[judged].governor;
    let mut at_most =
        |what: String, figure, target| card.at_most(format!("{governor}, {what}"), figure, target);
    for ratio in Ratio::all() {
        match (Ranking::new(cells, ratio, judged), ratio.limit()) {
            (Some(ranking), Some(limit)) => {
                let (worst, cell) = ranking.worst();
                at_most(format!("{ratio}, worst: {}", cell.label()), worst, limit);
            }
            (Some(ranking), None) => at_most(
                format!("{ratio}, geometric mean"),
                ranking.mean(),
                MAX_MEAN_DELAY,
            ),
            (None, _) => {}
        }
    }
    let (ratio, at_250) = (
        Ratio::Product(Curve::Halving),
        cells.iter().filter(|cell| cell.platform.hz == 250),
    );
    if let Some(ranking) = Ranking::new(at_250, ratio, judged) {
        at_most(
            format!("{ratio}, geometric mean at HZ 250"),
            ranking.mean(),
            MAX_MEAN_PRODUCT,
        );
    }
    at_most(
        "all misses over the better peer's".into(),
        misses(cells, judged),
        MAX_MISSES,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From menu's, teo's and rmenu's energies under the curves, time, p99 delay and misses.
    fn cell<'a>(platform: &'a Platform, runs: [([f64; 3], f64, f64, f64); 3]) -> Cell<'a> {
        let named = runs.into_iter().zip(["menu", "teo", "rmenu"]);
        let mut peers = Vec::from_iter(named.map(
            |((energies_ns, elapsed_ns, delay_ns, above), governor)| Outcome {
                governor: governor.into(),
                energies_ns,
                elapsed_ns,
                p99_delay_ns: Some(delay_ns),
                above,
                ..Outcome::default()
            },
        ));
        let judged = peers.split_off(2);
        Cell {
            platform,
            peers,
            judged,
        }
    }

    #[test]
    fn each_ratio_has_its_own_peer() {
        let platform = &Platform::new("spr").unwrap();
        let menu = ([1.0, 1.0, 8.0], 4.0, 1.0, 0.0);
        let teo = ([4.0, 8.0, 8.0], 2.0, 8.0, 0.0);
        let cell = cell(platform, [menu, teo, ([1.0, 2.0, 4.0], 3.0, 2.0, 0.0)]);
        let ratios = Ratio::all().filter_map(|ratio| cell.ratio(ratio, &cell.judged[0]));
        assert_eq!(Vec::from_iter(ratios), [1.5, 0.25, 0.75, 1.5, 0.75]);
    }

    #[test]
    fn one_bad_cell_misses_a_target_that_the_mean_would_hold() {
        let platform = &Platform::new("spr").unwrap();
        let run = |energies, misses| (energies, 2.0, 1.0, misses);
        let cells = [
            [
                run([1.0; 3], 10.0),
                run([4.0; 3], 50.0),
                run([1.0, 1.0, 2.0], 6.0),
            ],
            [run([8.0; 3], 70.0), run([4.0; 3], 10.0), run([0.5; 3], 9.0)],
        ];
        let cells = cells.map(|runs| cell(platform, runs));
        let flat = Ranking::new(&cells, Ratio::Product(Curve::Flat), 0).unwrap();
        assert!((flat.mean() - 0.5).abs() < 1e-9);
        assert_eq!((flat.median(), flat.worst().0), (1.0625, 2.0));
        assert_eq!(misses(&cells, 0), 0.25);
        let mut card = Scorecard::default();
        targets(&mut card, &cells, 0);
        assert_eq!(card.missed(), 1);
    }
}
