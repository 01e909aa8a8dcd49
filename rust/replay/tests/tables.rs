// SPDX-License-Identifier: GPL-2.0

//! What the model makes of unusual state tables.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use rmenu_policy::Settings;
use rmenu_replay::builtin::Kind;
use rmenu_replay::model::{play_oracle, Conditions, Machine, Totals};
use rmenu_trace::format::{Period, Reader, Table, Tables};
use rmenu_trace::input::Lines;

const NAMES: &str = "name,exit_latency_us,target_residency_us,polling";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("../trace/tests/fixtures/{name}")).unwrap()
}

fn table(text: &str) -> Table {
    let lines = Lines::new("in", Cursor::new(text.to_owned())).unwrap();
    Tables::read(lines).unwrap().first().clone()
}

/// Each governor's sums over `periods`.
fn replay(table: Table, periods: &[Period]) -> Vec<Totals> {
    let machine = Machine::new(table, Conditions::default());
    let replays = Kind::ALL
        .iter()
        .filter_map(|kind| kind.replay(&machine, Settings::default()));
    replays
        .map(|mut replay| {
            replay.play(periods);
            replay.totals().clone()
        })
        .collect()
}

#[test]
fn a_disabled_or_suspend_only_state_is_never_chosen() {
    let hour_ns = 3_600_000_000_000;
    let periods =
        [0, 1, 2].map(|n| Period::new(0, n * 2 * hour_ns, hour_ns, Some(9 * hour_ns), true));
    let recorded = fixture("suspend-only-state.csv");
    let ordinary = recorded.replace("=4294967295", "=40000");
    for (text, latency_us) in [
        (ordinary.replace("cpu,", "# state_disabled: 5\ncpu,"), 4440),
        (ordinary.replace("=20000", "=4294967295"), 4440),
        (ordinary, 20_000),
        (recorded, 4440),
    ] {
        let latencies = replay(table(&text), &periods)
            .into_iter()
            .map(|totals| totals.latency_ns);
        assert_eq!(latencies.max(), Some(3 * 1000 * latency_us), "{text}");
    }
}

#[test]
fn latencies_far_above_residencies_get_a_warning_and_no_negative_waste() {
    let table = table(&fixture("ampere-altra.csv"));
    assert!(table.warnings()[0].contains("far above the target residency for LPI-1, LPI-2, LPI-3"));
    let trace = Reader::open(Path::new("../../samples/traces/cyclictest-3t.csv.gz")).unwrap();
    let periods: Vec<_> = trace.map(Result::unwrap).collect();
    for totals in replay(table, &periods) {
        assert!(totals.figures().waste() >= 0.0, "{:?}", totals.figures());
    }
    assert!(Table::all_names().all(|name| Table::load(name).unwrap().warnings().is_empty()));
}

#[test]
fn residencies_that_are_not_in_order_are_used_as_the_kernel_uses_them() {
    let (cluster, cpu) = (
        "cluster-sleep-0,1800,2000,0\n",
        "cpu-sleep-0-0,1200,1200,0\n",
    );
    let mt8516 = format!("{NAMES}\nWFI,1,1,0\n{}{}", cluster.repeat(2), cpu.repeat(3));
    let machine = Machine::new(table(&mt8516), Conditions::default().with_tickless(true));
    let mean_latency_us = |kind: Kind, idle_ns| {
        let periods = Vec::from_iter(
            (0..1000).map(|n| Period::new(0, n * 100_000_000, idle_ns, Some(idle_ns), true)),
        );
        let mut replay = kind.replay(&machine, Settings::default()).unwrap();
        replay.play(&periods);
        (replay.totals().latency_ns as f64 / 1e6).round()
    };
    // menu stops at the first state that does not fit, so it never reaches a later one that does.
    assert_eq!(mean_latency_us(Kind::Menu, 1_500_000), 1.0);
    // The last state is the deepest, though it is not the slowest.
    for kind in [Kind::Menu, Kind::Teo] {
        assert_eq!(mean_latency_us(kind, 50_000_000), 1200.0);
    }
}

#[test]
fn measured_powers_take_the_place_of_halving() {
    let energy = |[poll, c1, c6]: [&str; 3]| {
        let text = format!("{NAMES},power_mw\nPOLL,0,0,1,{poll}\nC1,1,10,0,{c1}\nC6,9,100,0,{c6}");
        let machine = Machine::new(table(&text), Conditions::default());
        play_oracle(&machine, &Period::new(0, 0, 1_000_000, None, true))
            .energy
            .round()
    };
    // The first 10 µs cost what polling does, the next 90 what C1 does, and the rest what C6 does.
    let expected = |c1: f64, c6: f64| (10_000.0 + 90_000.0 * c1 + 900_000.0 * c6).round();
    assert_eq!(energy(["", "", ""]), expected(0.5, 0.25));
    assert_eq!(energy(["2000", "1600", "200"]), expected(0.8, 0.1));
    assert_eq!(energy(["2000", "1600", ""]), expected(0.8, 0.4));
    assert_eq!(energy(["", "1000", "200"]), expected(0.5, 0.1));
    assert_eq!(energy(["2000", "1600", "1700"]), expected(0.8, 0.8));
}
