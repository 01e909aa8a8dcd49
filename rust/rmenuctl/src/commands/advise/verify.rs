// SPDX-License-Identifier: GPL-2.0

//! The command under the current and the recommended setting: measured beside predicted.

use std::ffi::OsString;
use std::fmt;

use anyhow::{ensure, Result};
use rmenu_machine::interrupt::{self, Child};
use rmenu_machine::measure::meter;
use rmenu_machine::selection;
use rmenu_machine::sysfs;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::setting::Setting;
use serde::Serialize;

use super::choice::Wishes;
use super::pace::Cost;
use super::search::Candidate;
use crate::commands::conditions::Replayed;
use crate::present::modelled::Modelled;
use crate::present::table::{row, TextTable};

#[derive(Serialize)]
pub struct Verified {
    current: Trial,
    recommended: Trial,
    /// False if the current setting served the goal notably better.
    confirmed: bool,
}

#[derive(Serialize)]
struct Trial {
    setting: Setting,
    predicted: Cost,
    /// The mean of `runs`.
    measured: Cost,
    runs: Vec<Cost>,
}

impl Trial {
    fn new(setting: Setting, predicted: Cost, runs: Vec<Cost>) -> Self {
        let mean =
            |figure: fn(&Cost) -> f64| runs.iter().map(figure).sum::<f64>() / runs.len() as f64;
        let measured = Cost {
            energy_ns: mean(|run| run.energy_ns),
            time_ns: mean(|run| run.time_ns),
        };
        Self {
            setting,
            predicted,
            measured,
            runs,
        }
    }

    /// How far a run came from the mean, in either figure, as a percentage.
    fn spread(&self) -> f64 {
        let changes = self
            .runs
            .iter()
            .flat_map(|&run| run.change_from(self.measured));
        changes.map(f64::abs).fold(0.0, f64::max)
    }
}

/// Runs the current and the recommended setting in turn, so that drift falls on both alike.
pub fn run(
    pair: [&Candidate; 2],
    wishes: Wishes,
    replayed: &Replayed,
    command: &[OsString],
    repeat: u32,
) -> Result<Verified> {
    ensure!(
        !pair[1].lifts_limit,
        "cannot verify the advice: only whoever asked for the latency limit can lift it"
    );
    selection::check_advised(&pair[1].setting)?;
    let settings = selection::resolve(&pair.map(|candidate| candidate.setting.clone()))?;
    let traced = CpuList::from_iter(replayed.groups.iter().flat_map(|group| group.cpus.iter()));
    let cpus = Vec::from_iter(sysfs::select_cpus(Some(&traced))?.iter());
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..repeat {
        for (setting, runs) in settings.iter().zip(&mut runs) {
            let metered = meter::measure(setting, &cpus, || {
                let status = Child::spawn(&mut interrupt::command(command, true))?.wait()?;
                interrupt::check()?;
                ensure!(
                    status.success(),
                    "the command failed under {setting} ({status})"
                );
                Ok(())
            })?;
            let run = Modelled::from(metered);
            runs.push(Cost {
                energy_ns: run.energy_ns.max(1.0),
                time_ns: run.elapsed_ns as f64,
            });
        }
    }
    let [current, recommended] =
        [0, 1].map(|at| Trial::new(settings[at].clone(), pair[at].run, runs[at].clone()));
    Ok(Verified {
        confirmed: wishes.confirms(pair, [current.measured, recommended.measured]),
        current,
        recommended,
    })
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            current,
            recommended,
            confirmed,
        } = self;
        let mut table = TextTable::new(1, ["", "energy ms", "energy ms", "time ms", "time ms"]);
        table.row(["setting", "predicted", "measured", "predicted", "measured"]);
        for Trial {
            setting,
            predicted,
            measured,
            ..
        } in [current, recommended]
        {
            let ns = [
                predicted.energy_ns,
                measured.energy_ns,
                predicted.time_ns,
                measured.time_ns,
            ];
            row!(table, setting; ns.map(|ns| format!("{:.1}", ns / 1e6)));
        }
        let predicted = recommended.predicted.change_from(current.predicted);
        let measured = recommended.measured.change_from(current.measured);
        let percents = [predicted[0], measured[0], predicted[1], measured[1]];
        row!(table, "change"; percents.map(|percent| format!("{percent:+.1}%")));
        writeln!(
            f,
            "{table}\nMeasured energy is the model's, on the kernel's counters."
        )?;
        match current.runs.len() {
            1 => writeln!(f, "One run of each says nothing of the noise."),
            runs => {
                let spread = current.spread().max(recommended.spread());
                writeln!(
                    f,
                    "Each is the mean of {runs} runs, which came within {spread:.1}% of it."
                )
            }
        }?;
        match confirmed {
            true => Ok(()),
            false => writeln!(
                f,
                "\nThe measurement does not bear the advice out: keep what you have."
            ),
        }
    }
}
