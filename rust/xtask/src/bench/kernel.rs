// SPDX-License-Identifier: GPL-2.0

//! Misses in the real kernel, and how well a replay of the same wake-ups agrees with them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::cmd;

use super::results::{each_governor, mean, Report, GOVERNORS};
use super::scorecard::{print_table, Scorecard};
use crate::{guest::Guest, host};

const MAX_MISSES_OVER_BEST: f64 = 0.6;
const MAX_GAP_POINTS: f64 = 2.0;

/// The kernel's counters.
#[derive(Deserialize)]
struct Played {
    trace: PathBuf,
    governor: String,
    above: f64,
    below: f64,
}

/// The replay's, over `periods`.
#[derive(Deserialize)]
struct Replayed {
    trace: PathBuf,
    governor: String,
    periods: f64,
    above: f64,
    below: f64,
}

/// Above and below, in percent of the recorded periods.
struct Pair<'a> {
    trace: &'a str,
    governor: &'a str,
    periods: f64,
    kernel: [f64; 2],
    replay: [f64; 2],
}

impl<'a> Pair<'a> {
    /// Every governor replayed every recording. The one that counts ran while it was made.
    fn new(played: &'a Played, replays: &[Replayed]) -> Option<Self> {
        let trace = played.trace.file_prefix()?.to_str()?;
        let governor = &played.governor;
        let recording = format!("{trace}.{governor}.csv");
        let replayed = replays
            .iter()
            .find(|replay| replay.trace.ends_with(&recording) && replay.governor == *governor)?;
        Some(Self {
            trace,
            governor,
            periods: replayed.periods,
            kernel: [played.above, played.below].map(|count| 100.0 * count / replayed.periods),
            replay: [replayed.above, replayed.below].map(|share| 100.0 * share),
        })
    }

    fn kernel_misses(&self) -> f64 {
        self.kernel.iter().sum()
    }

    fn gap_points(&self) -> f64 {
        self.replay.iter().sum::<f64>() - self.kernel_misses()
    }

    fn row(&self) -> Vec<String> {
        let mut row = vec![
            self.trace.into(),
            self.governor.into(),
            self.periods.to_string(),
        ];
        for [above, below] in [self.kernel, self.replay] {
            row.extend([above, below, above + below].map(|percent| format!("{percent:.1}")));
        }
        row.push(format!("{:+.1}", self.gap_points()));
        row
    }
}

/// Plays every sample in the guest, and replays what the CPU really did.
fn measure() -> Result<(Vec<Played>, Vec<Replayed>)> {
    let (sh, rmenuctl) = (host::shell()?, host::rmenuctl()?);
    let work = sh.create_temp_dir()?;
    sh.change_dir(work.path());
    let archive = Guest::x86().run("sh /guest/kernel.sh")?;
    cmd!(sh, "tar -xmz").stdin(archive).quiet().run()?;
    let played: Vec<Report<_>> = host::json(&sh.read_file("played.json")?)?;
    let played = played.into_iter().flat_map(|report| report.results);
    let recordings = sh.read_dir("recordings")?;
    let replayed = cmd!(sh, "{rmenuctl} compare --json {recordings...}").read()?;
    let replayed: Report<_> = serde_json::from_str(&replayed)?;
    Ok((played.collect(), replayed.results))
}

pub fn run(card: &mut Scorecard, _: &[&str]) -> Result<()> {
    let (played, replays) = measure()?;
    let pairs = played.iter().map(|run| {
        Pair::new(run, &replays).with_context(|| {
            format!(
                "no replay of {} under {}",
                run.trace.display(),
                run.governor
            )
        })
    });
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    print_table(
        "Traces played in the emulated x86 kernel on power10, in % of the recorded periods",
        2,
        &[
            "trace",
            "governor",
            "periods",
            "kernel\nabove",
            "\nbelow",
            "\nmisses",
            "replay\nabove",
            "\nbelow",
            "\nmisses",
            "gap",
        ],
        pairs.iter().map(Pair::row).collect(),
    );

    let misses @ [menu, teo, rmenu] = each_governor(|governor| {
        let pairs = pairs.iter().filter(|pair| pair.governor == governor);
        mean(pairs.map(Pair::kernel_misses))
    })?;
    let means = misses.map(|percent| format!("{percent:.1}"));
    print_table(
        "Mean misses in the kernel, %",
        0,
        &GOVERNORS,
        vec![means.into()],
    );

    card.at_most(
        "misses, rmenu over best",
        rmenu / menu.min(teo),
        MAX_MISSES_OVER_BEST,
    );
    for pair in &pairs {
        let what = format!("replay's gap in points: {}, {}", pair.trace, pair.governor);
        card.at_most(what, pair.gap_points().abs(), MAX_GAP_POINTS);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_held_against_its_own_recording_and_governor() {
        let played = Played {
            trace: "/traces/db.csv.gz".into(),
            governor: "menu".into(),
            above: 10.0,
            below: 30.0,
        };
        let replay = |trace: &str, governor: &str, below| Replayed {
            trace: trace.into(),
            governor: governor.into(),
            periods: 200.0,
            above: 0.125,
            below,
        };
        let replays = [
            replay("/tmp/db.rmenu.csv", "menu", 0.5),
            replay("/tmp/db.menu.csv", "rmenu", 0.5),
            replay("/tmp/db.menu.csv", "menu", 0.0625),
        ];
        let pair = Pair::new(&played, &replays).unwrap();
        assert_eq!((pair.kernel, pair.gap_points()), ([5.0, 15.0], -1.25));
        assert!(Pair::new(&played, &replays[..2]).is_none());
    }
}
