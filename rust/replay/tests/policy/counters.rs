// SPDX-License-Identifier: GPL-2.0

//! The statistics, and their text.

use rand::Rng;
use rmenu_policy::{Counters, Report, State};
use rmenu_replay::builtin::Rmenu;
use rmenu_replay::model::Conditions;

use crate::rig::*;

fn text<'a>(report: Report, cpus: impl Iterator<Item = &'a Counters>) -> String {
    let mut text = String::new();
    report.write(&mut text, cpus).unwrap();
    text
}

fn column(counters: &Counters, name: &str) -> u64 {
    let text = text(Report::Stats, [counters].into_iter());
    let mut rows = text.lines().map(|line| line.split(' '));
    let position = rows
        .next()
        .unwrap()
        .position(|column| column == name)
        .unwrap();
    rows.map(|mut row| row.nth(position).unwrap().parse::<u64>().unwrap())
        .sum()
}

#[test]
fn the_misses_are_those_that_the_model_counts() {
    for (table, disabled) in [
        ("power10", 0),
        ("power9", 0b101),
        ("adl", 0b100),
        ("rk3399", 0),
    ] {
        let (mut rig, mut rng) = (Rig::under(table, disabling(disabled)), rng());
        let sleeps = Vec::from_iter((0..3000).map(|n| {
            let idle_ns = US << rng.random_range(0..[8, 8, 14][n / 50 % 3]);
            rig.play_with(idle_ns, None, |period| period.held_ns = n as u64 % 2 * TICK)
        }));
        let states: Vec<_> = rig.machine.table().states.iter().map(State::from).collect();
        let (counters, rmenu) = (
            Counters::new(),
            Rmenu::new(&rig.machine, &Default::default()),
        );
        counters.set_state_count(states.len());
        for step in sleeps.iter().flat_map(|sleep| &sleep.steps) {
            counters.count_wakeup(
                &step.wakeup.unwrap(),
                &states,
                |s| disabled >> s & 1 == 0,
                rmenu.policy(),
            );
        }

        let tally = total(&sleeps);
        assert!(tally.above > 10 && tally.below > 10, "{table}");
        let counted = ["usage", "above", "below"].map(|name| column(&counters, name));
        assert_eq!(
            counted,
            [tally.selects, tally.above, tally.below],
            "{table}"
        );
        // With one physical state, the tick can neither come too soon for it nor too late.
        assert_eq!(column(&counters, "tick") > 0, states.len() > 2, "{table}");
        assert_eq!(column(&counters, "latency_limited"), 0, "{table}");

        counters.reset();
        assert_eq!(column(&counters, "usage"), 0);
    }
}

#[test]
fn misses_under_a_latency_limit_are_put_down_to_it() {
    let mut rig = Rig::under("power10", Conditions::default().with_latency_limit_ns(0));
    let steps = rig.play(MS, None).steps;
    let states: Vec<_> = rig.machine.table().states.iter().map(State::from).collect();
    let (counters, mut rmenu) = (
        Counters::new(),
        Rmenu::new(&rig.machine, &Default::default()),
    );
    counters.set_state_count(2);
    for mut step in steps {
        rmenu.decide(&mut step.idle);
        counters.count_wakeup(&step.wakeup.unwrap(), &states, |_| true, rmenu.policy());
    }
    let counted = ["below", "latency_limited", "poll_timeout"].map(|name| column(&counters, name));
    assert_eq!(counted, [8; 3], "1 ms holds eight polls of 120 us");
}

#[test]
fn stats_has_a_row_for_each_state_of_2048_cpus() {
    let cpus: Vec<_> = (0..2048).map(|_| Counters::new()).collect();
    cpus.iter()
        .for_each(|counters| counters.set_state_count(10));
    let text = text(Report::Stats, cpus.iter());
    assert!(text.starts_with("cpu state usage above below "));
    assert_eq!(text.lines().count(), 1 + 20480);
    assert!(text.ends_with("\n2047 9 0 0 0 0 0 0 0\n"));
}
