// SPDX-License-Identifier: GPL-2.0

//! Cases 21 to 33: what a governor that forecasts is apt to get wrong. The kselftests run 22, 25,
//! 27 and 31 in the kernel as well.

use std::path::Path;

use rand::Rng;
use rmenu_policy::{Cause, Reason, Settings, BINS};
use rmenu_replay::builtin::{Kind, Step};
use rmenu_replay::model::{Conditions, Figures, Machine};
use rmenu_trace::format::{Period, Reader, Table};

use crate::rig::*;

fn read(path: &Path) -> Vec<Period> {
    Reader::open(path).unwrap().map(Result::unwrap).collect()
}

fn input(name: &str) -> Vec<Period> {
    read(format!("tests/policy/inputs/{name}.csv.gz").as_ref())
}

fn figures(kind: Kind, machine: &Machine, periods: &[Period]) -> Figures {
    let replay = kind.replay(machine, Settings::default());
    let mut replay = replay.expect("menu and teo need RMENU_KERNEL_SOURCE: run make test");
    replay.play(periods).figures()
}

/// rmenu's cost over that of the better of menu and teo.
fn over_best(periods: &[Period], table: &str, hz: u32) -> f64 {
    let machine = machine(table, Conditions::default().with_hz(hz));
    let [rmenu, menu, teo] =
        [Kind::Rmenu, Kind::Menu, Kind::Teo].map(|kind| figures(kind, &machine, periods).cost);
    rmenu / menu.min(teo)
}

fn assert_close_to_best(name: &str, platforms: &[(&str, u32)]) {
    for &(table, hz) in platforms {
        let ratio = over_best(&input(name), table, hz);
        assert!(ratio <= 1.03, "{table} at HZ {hz}: {ratio}");
    }
}

#[test]
fn case_21_a_residency_longer_than_a_tick_strands_nobody() {
    assert_close_to_best("short-or-long", &[("epyc-c2-800", 1000), ("apple-m1", 250)]);
}

#[test]
fn case_22_an_idle_power9_sleeps_in_its_deepest_state() {
    let (mut rig, mut rng) = (Rig::new("power9"), rng());
    // Its few wake-ups each leave work for RCU, which holds the tick.
    let sleeps = Vec::from_iter((0..30).map(|n| {
        let idle_ns = [40 * US, rng.random_range(200 * MS..2000 * MS)][n % 2];
        rig.play_with(idle_ns, Some(idle_ns), |period| period.held_ns = 2 * TICK)
    }));
    let all_ns: u64 = sleeps.iter().map(|sleep| sleep.idle_ns).sum();
    let shallow_ns: u64 = sleeps.iter().map(|s| s.above_ns(rig.deepest())).sum();
    assert!(shallow_ns < all_ns / 20, "{shallow_ns} of {all_ns}");
}

#[test]
fn case_23_a_sleep_that_outlasts_a_tick_need_not_be_long() {
    assert_close_to_best("burst-then-pause", &[("rk3399", 1000)]);
}

#[test]
fn case_24_a_timer_that_is_often_beaten_is_not_trusted() {
    assert_close_to_best("beaten-timer", &[("spr", 250), ("amd", 250)]);
}

#[test]
fn case_25_a_held_tick_is_not_a_timer() {
    let (mut rng, mut start_ns) = (rng(), 0);
    let periods = Vec::from_iter((0..300).map(|_| {
        let idle_ns = rng.random_range(10 * MS..30 * MS);
        let mut period = Period::new(0, start_ns, idle_ns, Some(idle_ns), true);
        period.held_ns = 2 * TICK;
        start_ns += idle_ns + 50 * US;
        period
    }));
    for table in ["spr", "amd"] {
        let machine = machine(table, Conditions::default());
        let [rmenu, menu] = [Kind::Rmenu, Kind::Menu].map(|kind| {
            let mut replay = kind.replay(&machine, Settings::default()).unwrap();
            let mut misses = |periods| {
                let totals = replay.play(periods);
                totals.above + totals.below
            };
            let warm_up = misses(&periods[..50]);
            misses(&periods[50..]) - warm_up
        });
        assert!(rmenu <= menu, "{table}: {rmenu} against {menu}");
    }
}

#[test]
fn case_26_aborted_selects_are_learnt_as_short_sleeps() {
    for table in Table::all_names() {
        let mut rig = Rig::new(table);
        rig.wake_ups(0, |_| 2000 * MS);
        let aborted = Vec::from_iter(
            (0..100).map(|_| rig.play_with(0, None, |period| period.aborted = true)),
        );
        assert_eq!(aborted[0].first(), rig.deepest(), "{table}");
        assert_eq!(
            share(&aborted, |s| s.reason() == Reason::Rejected),
            0.0,
            "{table}"
        );
        // A rejection would be forgotten with the first entry that succeeds.
        rig.play(100, None);
        assert_eq!(rig.play(100, None).first(), 0, "{table}");
    }
}

#[test]
fn case_27_sleeps_under_nohz_full_neither_poll_nor_go_deep() {
    let mut rng = rng();
    let sleeps = Rig::under("spr", tickless()).wake_ups(3000, |_| rng.random_range(200..=700) * US);
    let idle_ns: u64 = sleeps.iter().map(|sleep| sleep.idle_ns).sum();
    assert!(total(&sleeps).poll_ns < 0.1 * idle_ns as f64);
    let steps = sleeps.iter().flat_map(|sleep| &sleep.steps);
    let deep = steps
        .clone()
        .filter(|step| step.decision.state == 3)
        .count();
    assert!(deep < steps.count() / 100);
}

#[test]
fn case_28_interrupts_that_wake_no_task_do_not_keep_the_cpu_deep() {
    assert_close_to_best("bare-interrupts", &[("spr", 250)]);
}

#[test]
fn case_29_a_cold_start_costs_little() {
    let files = std::fs::read_dir("../../samples/traces").unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let traces = paths.filter(|path| path.extension().is_some_and(|last| last == "gz"));
    let starts = Vec::from_iter(traces.map(|path| {
        let rows = Reader::open(&path).unwrap().take(100);
        (path, Vec::from_iter(rows.map(Result::unwrap)))
    }));
    assert_eq!(starts.len(), 12);
    for (table, hz) in Table::all_names().flat_map(|t| [(t, 100), (t, 250), (t, 1000)]) {
        let mut sum = 0.0;
        for (path, periods) in &starts {
            let ratio = over_best(periods, table, hz);
            assert!(ratio <= 1.25, "{path:?} on {table} at HZ {hz}: {ratio}");
            sum += ratio;
        }
        assert!(sum / 12.0 <= 1.03, "{table} at HZ {hz}: {}", sum / 12.0);
    }
}

/// `reasons.rs` has a test for each rule.
#[test]
fn case_30_a_decision_gives_the_rule_and_the_forecast_that_made_it() {
    // Where the timer goes unasked, the forecast is still that of these sleeps, not of older ones.
    let mut rig = Rig::new("power10");
    rig.wake_ups(0, |_| 100 * US);
    for sleep in rig.wake_ups(100, |_| 5 * US) {
        let step = sleep.steps[0];
        assert_eq!(
            (step.decision.timer_ns, sleep.reason()),
            (None, Reason::Repeat)
        );
        assert!(step.predicted_ns < 10 * US);
    }

    // After an interruption, it is about what is left.
    let long = rig.play(50 * MS, None);
    assert_eq!(long.steps[1].decision.reason, Reason::Overdue);
    assert_eq!(long.steps[1].forecast, [0; BINS]);

    // A limit that changes nothing is not the reason.
    let limited = Conditions::default().with_latency_limit_ns(20 * US);
    let sleeps = Rig::under("skx", limited).wake_ups(100, |n| [5 * US, 100 * US][n % 2]);
    let is_unlimited = |s: &Sleep| matches!(s.reason(), Reason::Forecast | Reason::Repeat);
    assert_eq!(share(&sleeps, is_unlimited), 1.0);
}

/// The client's side. The kselftest has both CPUs, and the load's real time.
#[test]
fn case_31_a_client_that_commits_waits_no_longer_than_under_teo() {
    let (mut rng, mut start_ns, mut periods) = (rng(), 0, Vec::new());
    for _ in 0..400 {
        let mut sleeps = vec![(40 * US, false); rng.random_range(2..=6)];
        let mut random_ns = |mean: f64| (-mean * rng.random::<f64>().ln()) as u64;
        sleeps.extend([
            (270 * US + random_ns(60e3), false),
            (random_ns(1500e3), true),
        ]);
        for (idle_ns, by_timer) in sleeps {
            periods.push(Period::new(
                0,
                start_ns,
                idle_ns,
                by_timer.then_some(idle_ns),
                true,
            ));
            start_ns += idle_ns + 15 * US;
        }
    }
    for table in ["spr", "amd", "adl"] {
        let machine = machine(table, Conditions::default());
        let [rmenu, teo] = [Kind::Rmenu, Kind::Teo].map(|kind| figures(kind, &machine, &periods));
        // The server's CPU may add as much again.
        assert!(
            rmenu.latency_share < teo.latency_share + 0.015,
            "{table}: {rmenu:?} {teo:?}"
        );
        assert!(
            rmenu.p99_latency_ns <= teo.p99_latency_ns,
            "{table}: {rmenu:?} {teo:?}"
        );
    }
}

#[test]
fn case_32_a_state_that_is_mostly_refused_is_tried_ever_more_rarely() {
    for mut rig in [Rig::new("mt8196"), Rig::new("mt8196").without_rescue()] {
        let deepest = rig.deepest();
        rig.wake_ups(0, |_| 300 * MS);
        rig.cpu.reject(1 << deepest, 250);
        let sleeps = Vec::from_iter((0..400).map(|_| rig.play(300 * MS, None)));
        let is_try = |step: &&Step| step.decision.state == deepest;
        let tries = |sleeps: &[Sleep]| sleeps.iter().flat_map(|s| &s.steps).filter(is_try).count();
        let (early, late) = (tries(&sleeps[..20]), tries(&sleeps[380..]));
        assert!(
            late > 0 && late < 10 && early > late,
            "{early}, and then {late}"
        );

        for sleep in &sleeps {
            for step in sleep.steps.iter().filter(|step| step.wakeup.is_some()) {
                assert_eq!(step.decision.state, deepest - 1);
                assert!(step.decision.stop_tick || step.idle.tick_stopped);
            }
            let short = &sleep.steps[0].forecast[..BINS - 1];
            assert!(short.iter().all(|&weight| weight == 0), "{short:?}");
        }
    }
}

#[test]
fn case_33_a_stretched_poll_does_not_move_the_poll_limit() {
    // A sleep of just over 10 ms begins with a poll, and then the same sleeps follow.
    let choices_after = |poll_ns: u64| {
        let (mut rig, mut rng) = (Rig::new("skx"), rng());
        rig.wake_ups(0, |_| 500);
        assert_eq!(rig.select(|_| ()).decision.state, 0);
        rig.wake(0, poll_ns, Cause::PollTimeout);
        let state = rig.select(|_| ()).decision.state;
        rig.reflect(state, 10_500 * US - poll_ns);
        let sleeps = rig.wake_ups(2000, |_| {
            if rng.random_ratio(1, 300) {
                20 * MS
            } else {
                500
            }
        });
        assert!(share(&sleeps, |s| s.first() == 0) > 0.9);
        Vec::from_iter(sleeps.iter().map(Sleep::first))
    };
    assert_eq!(choices_after(10 * MS), choices_after(20 * US));
}

/// Whatever the plan that was made last, as here for a short sleep.
#[test]
fn a_habit_does_not_let_the_tick_cut_its_sleeps() {
    let mut rig = Rig::new("power10");
    let sleeps = rig.wake_ups(3000, |n| if n % 100 == 0 { 5 * US } else { 301 * US });
    assert!(share(&sleeps, |s| s.reason() == Reason::Repeat) > 0.5);
    assert!(share(&sleeps, |s| s.steps.len() > 1) < 0.02);
}
