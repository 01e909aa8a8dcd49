// SPDX-License-Identifier: GPL-2.0

//! The price of latency follows the share of the time that goes to it.

use rand::Rng;
use rmenu_policy::Param::LatencyBudgetPpm;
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
    assert!(usual.energy < 1.075 * off.energy, "{usual:?} {off:?}");
}

#[test]
fn a_quiet_cpu_pays_no_price_even_after_a_busy_time() {
    let mut rig = Rig::new("spr");
    rig.timers(2000, 900 * US);
    rig.timers(0, 20 * MS);
    assert_eq!(rig.play(900 * US, Some(900 * US)).first(), 3);
}
