// SPDX-License-Identifier: GPL-2.0

//! The module's statistics, and their text.

use rand::Rng;
use rmenu_policy::Tunable::{LatencyBudgetPpm, LatencyWeight};
use rmenu_policy::{Cause, Outcome, State, Wakeup, BINS};
use rmenu_replay::model::Conditions;

use crate::module::counters::Counters;
use crate::module::tables::Table;
use crate::rig::*;

fn text<'a>(table: Table, cpus: impl IntoIterator<Item = &'a Counters>) -> String {
    let mut text = String::new();
    table.write(&mut text, cpus.into_iter()).unwrap();
    text
}

fn column(table: Table, counters: &Counters, name: &str) -> u64 {
    let text = text(table, [counters]);
    let mut rows = text.lines().map(|line| line.split(' '));
    let position = rows
        .next()
        .unwrap()
        .position(|column| column == name)
        .unwrap();
    rows.map(|mut row| row.nth(position).unwrap().parse::<u64>().unwrap())
        .sum()
}

fn note(counters: &Counters, wakeup: Wakeup) {
    counters.note(wakeup.state, wakeup.residency_ns);
    counters.note_cause(wakeup.cause, wakeup.task_woke);
}

/// Counts the sleeps as the module would. The last wake-up is only noted.
fn count(rig: &Rig, sleeps: &[Sleep], too_slow: u16) -> Counters {
    let states = Vec::from_iter(rig.machine.table().states.iter().map(State::from));
    let counters = Counters::new();
    counters.set_state_count(states.len());
    counters.restrict(&states, rig.machine.conditions().disabled, too_slow);
    for step in sleeps.iter().flat_map(|sleep| &sleep.steps) {
        counters.take_wakeup();
        counters.count_decision(&step.decision);
        note(&counters, step.wakeup.unwrap());
    }
    counters
}

#[test]
fn the_counts_are_those_of_the_model() {
    // With these, it makes both kinds of miss on any table.
    let bold = [(LatencyBudgetPpm, 0), (LatencyWeight, 0)];
    for (table, disabled) in [
        ("power10", 0),
        ("power9", 0b101),
        ("adl", 0b100),
        ("rk3399", 0),
    ] {
        let (mut rig, mut rng) = (Rig::tuned(table, disabling(disabled), &bold), rng());
        let sleeps = Vec::from_iter((0..3000).map(|n| {
            let idle_ns = US << rng.random_range(0..[8, 8, 14][n / 50 % 3]);
            rig.play_with(idle_ns, None, |period| period.held_ns = n as u64 % 2 * TICK)
        }));
        let (counters, tally) = (count(&rig, &sleeps, 0), total(&sleeps));
        let stats = |name| column(Table::Stats, &counters, name);
        assert!(tally.above > 10 && tally.below > 10, "{table}");
        let counted = ["usage", "above", "below"].map(stats);
        assert_eq!(
            counted,
            [tally.selects, tally.above, tally.below],
            "{table}"
        );
        assert_eq!(stats("latency_limited"), 0, "{table}");
        assert_eq!(
            column(Table::Cpus, &counters, "timer_queries"),
            tally.timer_queries
        );
    }
}

#[test]
fn a_noted_wakeup_counts_once_whenever_it_is_read_or_reset() {
    let counters = count(&Rig::new("power10"), &[], 0);
    let above = || column(Table::Stats, &counters, "above");
    let wakeup = Wakeup {
        state: 1,
        residency_ns: 50 * US,
        cause: Cause::Tick,
        task_woke: true,
    };
    note(&counters, wakeup);
    assert_eq!((above(), column(Table::Stats, &counters, "tick")), (1, 1));
    assert_eq!(counters.take_wakeup(), Some(wakeup));
    assert_eq!((above(), counters.take_wakeup()), (1, None));

    note(&counters, wakeup);
    counters.reset();
    assert_eq!(above(), 0);
    counters.take_wakeup();
    assert_eq!(above(), 0);
}

#[test]
fn misses_under_a_latency_limit_are_put_down_to_it() {
    let mut rig = Rig::under("power10", Conditions::default().with_latency_limit_ns(0));
    let sleep = rig.play(MS, None);
    let counters = count(&rig, &[sleep], 0b10);
    let counted = ["below", "latency_limited", "poll_timeout"]
        .map(|name| column(Table::Stats, &counters, name));
    assert_eq!(counted, [8; 3], "1 ms holds eight polls of 120 us");
}

#[test]
fn a_period_shows_in_the_other_tables() {
    let mut rig = Rig::new("power10");
    let counters = count(&rig, &[], 0);
    counters.set_bins(rig.cpu.governor().bins());
    let mut counts = [0; BINS];
    (counts[0], counts[6]) = (1, 3);
    let (latency_ns, time_ns) = (12 * US, 240 * US);
    counters.count_period(&Outcome {
        counts: Some(&counts),
        predicted_bin: 0,
        observed_bin: 6,
        latency_ns,
        time_ns,
        boosted: true,
    });
    let [_, cpus, histogram, predictor] = Table::ALL.map(|table| text(table, [&counters]));
    assert!(cpus.ends_with("\n0 1 0 0 1 0 50000 12000 0\n"), "{cpus}");
    assert!(histogram.ends_with("count\n0 0 120000 1\n"), "{histogram}");
    assert!(predictor.contains("\n0 0 250\n") && predictor.contains("\n0 120000 750\n"));
    assert_eq!(
        Table::ALL.map(Table::name),
        ["stats", "cpus", "histogram", "predictor"]
    );
}

#[test]
fn stats_has_a_row_for_each_state_of_2048_cpus() {
    let cpus: Vec<_> = (0..2048).map(|_| Counters::new()).collect();
    cpus.iter()
        .for_each(|counters| counters.set_state_count(10));
    let text = text(Table::Stats, &cpus);
    assert!(text.starts_with("cpu state usage above below "));
    assert_eq!(text.lines().count(), 1 + 20480);
    assert!(text.ends_with("\n2047 9 0 0 0 0 0 0 0\n"));
}
