// SPDX-License-Identifier: GPL-2.0

//! The traces and machines that the replay's targets hold on.

use std::env;
use std::path::PathBuf;

use anyhow::{ensure, Context, Result};
use rmenu_policy::Settings;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Conditions, Figures, Governor, Machine, Replay};
use rmenu_trace::format::{Period, Reader, Table};

use crate::bench::results::traces_in;
use crate::bench::synthetic;

const SYNTHETIC_ROWS: usize = 15_000;

pub struct Trace {
    pub name: String,
    pub periods: Vec<Period>,
}

fn read(paths: Vec<PathBuf>) -> Result<Vec<Trace>> {
    let read = |path: PathBuf| {
        Ok(Trace {
            name: path.file_prefix().unwrap_or_default().display().to_string(),
            periods: Reader::open(&path)?.collect::<Result<_, _>>()?,
        })
    };
    paths.into_iter().map(read).collect()
}

/// The samples, and any traces in the folder that `TRACES` names.
pub fn samples() -> Result<Vec<Trace>> {
    let mut paths = traces_in("samples/traces")?;
    if let Some(folder) = env::var_os("TRACES").filter(|folder| !folder.is_empty()) {
        let folder = PathBuf::from(folder);
        let context = || format!("TRACES={}", folder.display());
        let mut further = Vec::new();
        for entry in folder.read_dir().with_context(context)? {
            let path = entry?.path();
            let name = path.to_string_lossy();
            if name.ends_with(".csv") || name.ends_with(".csv.gz") {
                further.push(path);
            }
        }
        ensure!(!further.is_empty(), "{} has no .csv or .csv.gz", context());
        further.sort();
        paths.extend(further);
    }
    read(paths)
}

/// The traces that the policy was not tuned on.
pub fn held_out() -> Result<Vec<Trace>> {
    let mut traces = read(traces_in("samples/traces/held-out")?)?;
    traces.extend(synthetic::WORKLOADS.map(|(name, sources)| Trace {
        name: format!("made-up {name}"),
        periods: synthetic::periods(sources).take(SYNTHETIC_ROWS).collect(),
    }));
    Ok(traces)
}

/// Every table but power10-shared, which is much like power10, at each of the tick rates.
pub fn machines(rates: &[u32]) -> Result<Vec<Machine>> {
    let mut machines = Vec::new();
    for name in Table::all_names().filter(|&name| name != "power10-shared") {
        let table = Table::load(name)?;
        let at = |&hz: &u32| Machine::new(table.clone(), Conditions::default().with_hz(hz));
        machines.extend(rates.iter().map(at));
    }
    Ok(machines)
}

/// One trace on one machine.
#[derive(Clone)]
pub struct Cell<'a> {
    pub machine: &'a Machine,
    pub trace: &'a Trace,
    pub rmenu: Figures,
    pub menu: Figures,
    pub teo: Figures,
}

impl Cell<'_> {
    /// The better of menu and teo, by this figure alone.
    pub fn best(&self, figure: fn(&Figures) -> f64) -> f64 {
        figure(&self.menu).min(figure(&self.teo))
    }

    pub fn cost_over_best(&self) -> f64 {
        self.rmenu.cost / self.best(|figures| figures.cost)
    }
}

pub fn cells<'a>(machines: &'a [Machine], traces: &'a [Trace]) -> Result<Vec<Cell<'a>>> {
    let mut cells = Vec::new();
    for machine in machines {
        for trace in traces {
            let play = |kind: Kind| -> Result<Figures> {
                let replay = kind.replay(machine, Settings::default());
                let mut replay = replay.with_context(|| format!("this build has no {kind}"))?;
                Ok(replay.play(&trace.periods).figures())
            };
            cells.push(Cell {
                machine,
                trace,
                rmenu: play(Kind::Rmenu)?,
                menu: play(Kind::Menu)?,
                teo: play(Kind::Teo)?,
            });
        }
    }
    Ok(cells)
}

/// The same cells, with another form of rmenu in its place.
pub fn again<'a, G: Governor + 'a>(cells: &[Cell<'a>], build: fn(&Machine) -> G) -> Vec<Cell<'a>> {
    let replayed = |cell: &Cell<'a>| Cell {
        rmenu: Replay::new(cell.machine, build)
            .play(&cell.trace.periods)
            .figures(),
        ..cell.clone()
    };
    cells.iter().map(replayed).collect()
}

/// The sum of rmenu's figure over the sum of each cell's best.
pub fn sum_over_best(cells: &[Cell<'_>], figure: fn(&Figures) -> f64) -> f64 {
    let ours: f64 = cells.iter().map(|cell| figure(&cell.rmenu)).sum();
    ours / cells.iter().map(|cell| cell.best(figure)).sum::<f64>()
}

pub fn worst_cost(cells: &[Cell<'_>]) -> f64 {
    cells.iter().map(Cell::cost_over_best).fold(0.0, f64::max)
}
