// SPDX-License-Identifier: GPL-2.0

//! What a loaded rmenu adds to `stat`: why it missed, and what it predicted.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter;
use std::sync::Once;
use std::time::Instant;

use anyhow::{ensure, Result};
use indexmap::IndexMap;
use serde::Serialize;

use crate::debugfs;
use crate::sysfs::{self, States};

/// With more CPUs than this, their predictions are averaged.
const MAX_PREDICTORS: usize = 8;

pub const STATS: [&str; 6] = [
    "cpu",
    "state",
    "latency_limited",
    "poll_timeout",
    "tick",
    "bias_fixed",
];
const CPUS: [&str; 5] = ["cpu", "periods", "timer_queries", "tick_stops", "boosts"];
const HISTOGRAM: [&str; 4] = ["cpu", "predicted_ns", "observed_ns", "count"];
const PREDICTOR: [&str; 3] = ["cpu", "from_ns", "permille"];
const RESETS: [&str; 2] = ["cpu", "resets"];
const LATENCY: [&str; 3] = ["cpu", "latency_ns", "latency_ppm"];

/// The CPUs to report on.
type Cpus = BTreeMap<u32, States>;

/// The rows of the files, in the columns above.
#[derive(Default)]
pub struct Snapshot {
    taken: Option<Instant>,
    incarnation: Option<u64>,
    resets: Vec<[u64; 2]>,
    pub latency: Vec<[u64; 3]>,
    pub stats: Vec<[u64; 6]>,
    pub cpus: Vec<[u64; 5]>,
    histogram: Vec<[u64; 4]>,
    predictor: Vec<[u64; 3]>,
}

impl Snapshot {
    /// `None` if rmenu's files are out of reach. If it is loaded, the user is told why, once.
    pub fn take() -> Result<Option<Self>> {
        static TOLD: Once = Once::new();
        if let Err(cause) = debugfs::require() {
            if sysfs::available_governors()?
                .iter()
                .any(|name| name == "rmenu")
            {
                TOLD.call_once(|| log::warn!("without rmenu's figures: {cause}"));
            }
            return Ok(None);
        }
        let era = || anyhow::Ok((debugfs::incarnation(), debugfs::rows("cpus", RESETS)?));
        let (incarnation, resets) = era()?;
        let snapshot = Self {
            taken: Some(Instant::now()),
            incarnation,
            resets: resets.clone(),
            latency: debugfs::rows("cpus", LATENCY)?,
            stats: debugfs::rows("stats", STATS)?,
            cpus: debugfs::rows("cpus", CPUS)?,
            histogram: debugfs::rows("histogram", HISTOGRAM)?,
            predictor: debugfs::rows("predictor", PREDICTOR)?,
        };
        ensure!(era()? == (incarnation, resets), "rmenu keeps being reset");
        Ok(Some(snapshot))
    }

    /// Whether the counts have started from 0 since `earlier`, by a reload or by `reset`. They may
    /// well have passed their old values again.
    fn has_restarted(&self, earlier: &Self) -> bool {
        let resets = |snapshot: &Self| snapshot.resets.iter().map(|row| row[1]).max();
        self.incarnation != earlier.incarnation || resets(self) != resets(earlier)
    }

    /// The exit latency paid since `earlier`, or else since the counts started.
    fn latency(&self, earlier: &Self, cpus: &Cpus) -> Option<Latency> {
        let elapsed = self
            .taken
            .zip(earlier.taken)
            .map(|(now, before)| now - before);
        let (mut latency_ns, mut shares_ppm) = (0_u64, Vec::new());
        for [_, ns, ppm] in rise(&self.latency, &earlier.latency, 1, cpus) {
            latency_ns = latency_ns.saturating_add(ns);
            shares_ppm
                .push(elapsed.map_or(ppm as f64, |time| ns as f64 / time.as_secs_f64() / 1e3));
        }
        Some(Latency {
            latency_ns,
            latency_ppm: shares_ppm.iter().sum::<f64>() / shares_ppm.len() as f64,
            max_latency_ppm: shares_ppm.into_iter().reduce(f64::max)?,
        })
    }

    pub fn since(&self, earlier: Option<&Self>, cpus: &Cpus) -> Report {
        let nothing = Self::default();
        let restarted = earlier.is_some_and(|earlier| self.has_restarted(earlier));
        let earlier = earlier.filter(|_| !restarted).unwrap_or(&nothing);

        let mut states = IndexMap::new();
        for [cpu, state, counts @ ..] in rise(&self.stats, &earlier.stats, 2, cpus) {
            if let Some((known, _)) = cpus[&(cpu as u32)].get(state as usize) {
                add(states.entry(known.name.clone()).or_insert([0; 4]), &counts);
            }
        }
        let mut totals = [0; 4];
        for [_, counts @ ..] in rise(&self.cpus, &earlier.cpus, 1, cpus) {
            add(&mut totals, &counts);
        }
        let mut histogram = BTreeMap::new();
        for [_, predicted, observed, count] in rise(&self.histogram, &earlier.histogram, 3, cpus) {
            add(
                histogram.entry((predicted, observed)).or_insert([0]),
                &[count],
            );
        }

        let [periods, timer_queries, tick_stops, boosts] = totals;
        let causes =
            |(name, [latency_limited, poll_timeout, tick, bias_fixed]): (_, [u64; 4])| Causes {
                name,
                latency_limited,
                poll_timeout,
                tick,
                bias_fixed,
            };
        let cell = |((predicted_ns, observed_ns), [count]): (_, [u64; 1])| {
            (count > 0).then_some(Cell {
                predicted_ns,
                observed_ns,
                count,
            })
        };
        Report {
            restarted,
            latency: self.latency(earlier, cpus),
            periods,
            timer_queries,
            tick_stops,
            boosts,
            states: states.into_iter().map(causes).collect(),
            histogram: histogram.into_iter().filter_map(cell).collect(),
            predictor: self.predictions(cpus),
        }
    }

    fn predictions(&self, cpus: &Cpus) -> Vec<Prediction> {
        let is_few = cpus.len() <= MAX_PREDICTORS;
        let mut sums: BTreeMap<_, f64> = BTreeMap::new();
        // A CPU that has predicted nothing yet must not dilute the mean.
        let mut predicting = BTreeSet::new();
        for &[cpu, from_ns, permille] in self.predictor.iter().filter(|row| has(cpus, row[0])) {
            *sums.entry((is_few.then_some(cpu), from_ns)).or_default() += permille as f64;
            predicting.extend((permille > 0).then_some(cpu));
        }
        let divisor = if is_few { 1 } else { predicting.len().max(1) };
        let prediction = |((cpu, from_ns), sum)| Prediction {
            cpu,
            from_ns,
            permille: sum / divisor as f64,
        };
        sums.into_iter().map(prediction).collect()
    }
}

fn has(cpus: &Cpus, cpu: u64) -> bool {
    u32::try_from(cpu).is_ok_and(|cpu| cpus.contains_key(&cpu))
}

fn add(sums: &mut [u64], counts: &[u64]) {
    iter::zip(sums, counts).for_each(|(sum, &count)| *sum = sum.saturating_add(count));
}

/// The rows of `cpus`, less the earlier rows that agree in the first `keys` columns.
///
/// A counter that fell all the same is taken as it stands.
fn rise<const N: usize>(
    now: &[[u64; N]],
    earlier: &[[u64; N]],
    keys: usize,
    cpus: &Cpus,
) -> Vec<[u64; N]> {
    let earlier: HashMap<_, _> = earlier.iter().map(|row| row.split_at(keys)).collect();
    let mut rows: Vec<_> = now
        .iter()
        .filter(|row| has(cpus, row[0]))
        .copied()
        .collect();
    for row in &mut rows {
        let (key, counts) = row.split_at_mut(keys);
        for (count, &before) in iter::zip(counts, earlier.get(&*key).copied().unwrap_or(&[])) {
            *count = count.checked_sub(before).unwrap_or(*count);
        }
    }
    rows
}

#[derive(Serialize)]
pub struct Causes {
    pub name: String,
    pub latency_limited: u64,
    pub poll_timeout: u64,
    pub tick: u64,
    pub bias_fixed: u64,
}

/// Whole idle periods, by the lower edges of their bins.
#[derive(Serialize)]
pub struct Cell {
    pub predicted_ns: u64,
    pub observed_ns: u64,
    pub count: u64,
}

/// The chance of one bin in a CPU's latest prediction. With no CPU, the mean over the CPUs.
#[derive(Serialize)]
pub struct Prediction {
    pub cpu: Option<u64>,
    pub from_ns: u64,
    pub permille: f64,
}

/// Time spent leaving idle states.
#[derive(Serialize)]
pub struct Latency {
    pub latency_ns: u64,
    /// Its share of a CPU's time: the mean over the CPUs, and the greatest.
    pub latency_ppm: f64,
    pub max_latency_ppm: f64,
}

#[derive(Serialize)]
pub struct Report {
    /// If so, the figures cover only the time since rmenu was reloaded or reset.
    pub restarted: bool,
    #[serde(flatten)]
    pub latency: Option<Latency>,
    pub periods: u64,
    pub timer_queries: u64,
    pub tick_stops: u64,
    pub boosts: u64,
    pub states: Vec<Causes>,
    pub histogram: Vec<Cell>,
    pub predictor: Vec<Prediction>,
}
