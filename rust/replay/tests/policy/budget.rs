// SPDX-License-Identifier: GPL-2.0

//! The latency budget gives up energy for time where tasks are likely to be waiting.

use rand::Rng;
use rmenu_policy::Tunable::LatencyBudgetPpm;
use rmenu_replay::model::{Conditions, Figures};

use crate::rig::*;

fn with_budget(table: &str, ppm: u32) -> Rig {
    Rig::tuned(table, Conditions::default(), &[(LatencyBudgetPpm, ppm)])
}

/// A client that pauses at random, by timer, between its requests.
fn requests(mut rig: Rig) -> Figures {
    let mut rng = rng();
    let pauses = (0..6000).map(|_| (-700e3 * rng.random::<f64>().ln()) as u64);
    total(&Vec::from_iter(pauses.map(|ns| rig.play(ns, Some(ns))))).figures()
}

#[test]
fn a_low_budget_holds_the_share() {
    for (table, us, ppm) in [
        ("spr", 2000, 10_000),
        ("power10", 300, 5000),
        ("amd", 5000, 2000),
    ] {
        let share = |ppm| {
            let sleeps = with_budget(table, ppm).timers(5_000_000 / us as usize, us * US);
            total(&sleeps).figures().latency_share * 1e6
        };
        assert!(share(0) > 5.0 * f64::from(ppm), "{table}");
        let held = share(ppm) / f64::from(ppm);
        assert!((0.5..1.2).contains(&held), "{table}: {held} of the budget");
    }
}

#[test]
fn a_low_budget_keeps_polling_through_time_outs() {
    let sleeps = with_budget("power10", 2500).wake_ups(10_000, |_| 480 * US);
    assert!(total(&sleeps).figures().latency_share < 0.003);
}

#[test]
fn a_busy_cpu_gives_a_little_energy_for_much_latency() {
    let (off, usual) = (requests(with_budget("amd", 0)), requests(Rig::new("amd")));
    assert!(usual.latency_ns < 0.5 * off.latency_ns, "{usual:?} {off:?}");
    assert!(usual.energy < 1.06 * off.energy, "{usual:?} {off:?}");
}

#[test]
fn a_quiet_cpu_is_not_held_up_even_after_a_busy_time() {
    let mut rig = Rig::new("spr");
    rig.timers(2000, 900 * US);
    rig.timers(0, 20 * MS);
    assert_eq!(rig.play(900 * US, Some(900 * US)).first(), 3);
}

#[test]
fn a_pause_among_requests_goes_deep_only_if_it_is_long() {
    for (mut rig, pause_ns, state) in [
        (Rig::new("spr"), 2 * MS, 2),
        (Rig::new("spr"), 40 * MS, 3),
        (with_budget("spr", 0), 2 * MS, 3),
    ] {
        let mut pause = |_| {
            (0..5).for_each(|_| _ = rig.play(40 * US, None));
            rig.play(pause_ns, Some(pause_ns))
        };
        let pauses = Vec::from_iter((0..300).map(&mut pause));
        assert_eq!(
            share(&pauses[100..], |s| s.first() == state),
            1.0,
            "{pause_ns} ns"
        );
    }
}
