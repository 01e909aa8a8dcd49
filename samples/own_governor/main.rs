// SPDX-License-Identifier: GPL-2.0

//! A governor of your own, replayed beside rmenu, menu and teo: `own-governor TABLE TRACE`.

use std::error::Error;
use std::path::Path;

use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{Choice, Conditions, Figures, Governor, Idle, Machine, Replay, Wakeup};
use rmenu_trace::format::{Reader, Table};

/// Expects each sleep to be as long as the last, unless a timer comes first. One for each CPU.
struct LastSleep<'a> {
    machine: &'a Machine,
    last_ns: u64,
    slept_ns: u64,
}

impl Governor for LastSleep<'_> {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        idle.queries += 1;
        // A sleep that has outlasted the guess may go on for as long again.
        let guess_ns = self
            .last_ns
            .max(2 * self.slept_ns)
            .min(idle.sleep_length.timer_ns);
        Choice::new(
            self.machine.ideal_state(guess_ns),
            guess_ns > self.machine.tick_ns(),
        )
    }

    fn reflect(&mut self, wakeup: &Wakeup, _got_tick: bool) {
        // Ticks and poll time-outs cut a sleep into pieces.
        self.slept_ns += wakeup.residency_ns;
        if wakeup.task_woke {
            self.last_ns = std::mem::take(&mut self.slept_ns);
        }
    }
}

fn compare(table: &str, trace: &Path) -> Result<Vec<(String, Figures)>, Box<dyn Error>> {
    let machine = &Machine::new(Table::load(table)?, Conditions::default());
    let own = Replay::new(machine, |_| LastSleep {
        machine,
        last_ns: 0,
        slept_ns: 0,
    });
    let mut replays = vec![("last-sleep".to_owned(), own)];
    for kind in [Kind::Rmenu, Kind::Menu, Kind::Teo] {
        // menu and teo are there if RMENU_KERNEL_SOURCE was set for the build.
        let replay = kind.replay(machine, Default::default());
        replays.extend(replay.map(|replay| (kind.to_string(), replay)));
    }
    for period in Reader::open(trace)? {
        let period = [period?];
        replays
            .iter_mut()
            .for_each(|(_, replay)| _ = replay.play(&period));
    }
    Ok(replays
        .into_iter()
        .map(|(name, replay)| (name, replay.totals().figures()))
        .collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, table, trace] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: own-governor TABLE TRACE".into());
    };
    for (name, figures) in compare(table, Path::new(trace))? {
        let (energy, latency) = (figures.energy_ns / 1000.0, figures.latency_ns / 1000.0);
        println!("{name:10}  energy {energy:8.1} us  latency {latency:6.1} us");
    }
    Ok(())
}

#[test]
fn it_is_replayed_beside_rmenu_and_beats_polling() {
    let results = compare("spr", Path::new("../traces/dd-sync-4k.csv.gz")).unwrap();
    let [(_, own), (name, rmenu), ..] = &results[..] else {
        panic!("{results:?}")
    };
    assert_eq!((name.as_str(), own.periods), ("rmenu", rmenu.periods));
    assert_ne!(own, rmenu);
    // On spr, polling throughout costs about four times the oracle's energy.
    assert!((1.0..2.0).contains(&own.energy), "{own:?}");
}
