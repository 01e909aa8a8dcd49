// SPDX-License-Identifier: GPL-2.0

//! The idle loop's arithmetic, worked by hand, and the baselines on the sample traces.

use rmenu_policy::{Cause, Wakeup};
use rmenu_replay::model::{play_oracle, Choice, Conditions, Governor, Idle, IdleLoop, Tally};
use rmenu_trace::format::Period;

use crate::rig::*;

/// Always makes the same choice, and notes what it is told.
struct Stubborn(Choice, Vec<(u64, Cause)>);

impl Governor for Stubborn {
    fn select(&mut self, _: &mut Idle) -> Choice {
        self.0
    }

    fn reflect(&mut self, wakeup: &Wakeup, _: bool) {
        self.1.push((wakeup.residency_ns / US, wakeup.cause));
    }
}

fn row(start_us: u64, idle_us: u64, wakes_task: bool) -> Period {
    Period::new(0, start_us * US, idle_us * US, None, wakes_task)
}

fn on_power10(state: usize, stop_tick: bool, rows: &[Period]) -> (Tally, Vec<(u64, Cause)>) {
    let machine = machine("power10", Conditions::default());
    let mut cpu = IdleLoop::new(Stubborn(Choice::new(state, stop_tick), Vec::new()));
    let mut tally = Tally::default();
    rows.iter()
        .for_each(|row| tally += &cpu.play(&machine, row));
    (tally, cpu.governor().1.clone())
}

#[test]
fn a_sleep_that_is_too_deep_pays_latency_and_entry() {
    let (tally, seen) = on_power10(1, false, &[row(0, 50, true)]);
    assert_eq!(seen, [(62, Cause::Event)]);
    assert_eq!(
        (tally.above, tally.below, tally.excess_latency_ns),
        (1, 0, 12 * US)
    );
    assert_eq!((tally.energy, tally.oracle_energy), (60e3 + 25e3, 50e3));
}

#[test]
fn the_tick_cuts_a_sleep_unless_it_is_stopped() {
    let (tally, seen) = on_power10(1, false, &[row(3900, 300, true)]);
    assert_eq!(seen, [(112, Cause::Tick), (198, Cause::Event)]);
    assert_eq!((tally.above, tally.energy), (1, 110e3 + 2e3 + 153e3));

    let (tally, seen) = on_power10(1, true, &[row(3900, 300, true)]);
    assert_eq!(seen, [(312, Cause::Event)]);
    assert_eq!((tally.tick_stops, tally.energy), (1, 2e3 + 210e3));
}

#[test]
fn a_wakeup_soon_after_the_tick_pays_what_is_left_of_the_latency() {
    assert_eq!(
        on_power10(1, false, &[row(3000, 1005, true)]).0.latency_ns,
        7 * US
    );
}

#[test]
fn the_tick_stays_stopped_until_a_task_wakes() {
    let rows = [row(0, 10, false), row(20, 10, true), row(40, 10, true)];
    assert_eq!(on_power10(1, true, &rows).0.tick_stops, 2);
}

#[test]
fn polling_ends_at_its_timeout_but_not_at_a_tick_or_a_bare_interrupt() {
    let (tally, seen) = on_power10(0, false, &[row(3950, 200, true)]);
    assert_eq!(seen, [(120, Cause::PollTimeout), (78, Cause::Event)]);
    assert_eq!(
        (tally.below, tally.poll_ns, tally.latency_ns),
        (1, 198e3, 0)
    );

    let (tally, seen) = on_power10(0, false, &[row(0, 30, false), row(35, 30, true)]);
    assert_eq!((tally.selects, seen), (1, vec![(65, Cause::Event)]));
}

#[test]
fn the_oracle_obeys_the_latency_limit() {
    let limited = Conditions::default().with_latency_limit_ns(20 * US);
    let tally = play_oracle(&machine("skx", limited), &row(0, 1000, true));
    assert_eq!((tally.latency_ns, tally.below), (10 * US, 1));
}

/// The expected figures are those of an independent implementation of the model.
#[test]
#[cfg_attr(not(baselines), ignore = "menu and teo need RMENU_KERNEL_SOURCE")]
fn menu_and_teo_give_the_reference_figures_and_rmenu_beats_both() {
    use rmenu_policy::Settings;
    use rmenu_replay::builtin::Kind;
    use rmenu_replay::model::Figures;
    use rmenu_trace::format::Reader;

    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/traces"));
    let paths = directory.unwrap().map(|entry| entry.unwrap().path());
    let traces: Vec<Vec<_>> = (paths.filter(|path| path.extension() == Some("gz".as_ref())))
        .map(|path| Reader::open(&path).unwrap().map(Result::unwrap).collect())
        .collect();
    assert_eq!(traces.len(), 12);

    // Above %, below %, excess latency in us, and waste %, for menu and then teo.
    for (table, reference) in [
        ("power10", [[11.3, 4.7, 1.32, 5.0], [5.2, 9.9, 0.55, 4.4]]),
        ("skx", [[14.1, 0.8, 17.8, 18.0], [2.6, 1.8, 3.31, 3.8]]),
        ("spr", [[14.9, 0.4, 46.3, 31.0], [2.4, 1.7, 7.92, 4.1]]),
    ] {
        let tied = Conditions {
            polls_overrun: false,
            ..Conditions::default()
        };
        let machine = machine(table, tied);
        let mean = |kind: Kind| {
            let replay = || kind.replay(&machine, Settings::default()).unwrap();
            Figures::mean(
                &traces
                    .iter()
                    .map(|t| replay().play(t).figures())
                    .collect::<Vec<_>>(),
            )
        };
        let rmenu = mean(Kind::Rmenu);
        for (kind, [above, below, latency_us, waste]) in
            [Kind::Menu, Kind::Teo].into_iter().zip(reference)
        {
            let got = mean(kind);
            for (got, wanted) in [(got.above, above), (got.below, below), (got.waste(), waste)] {
                assert!(
                    (got * 100.0 - wanted).abs() < 1.0,
                    "{kind} on {table}: {got}"
                );
            }
            assert!(
                (got.excess_latency_ns / 1000.0 / latency_us - 1.0).abs() < 0.1,
                "{kind} on {table}"
            );
            assert!(
                rmenu.misses() < 0.75 * got.misses() && rmenu.cost < got.cost,
                "{kind} on {table}"
            );
        }
    }
}
