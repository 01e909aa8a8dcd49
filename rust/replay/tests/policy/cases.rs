// SPDX-License-Identifier: GPL-2.0

//! Cases 1 to 20: faults that were reported against menu or teo, and rules of the core.

use rand::Rng;
use rmenu_policy::{Cause, Policy, Settings, SleepLength, State, Wakeup, BINS};
use rmenu_replay::builtin::Host;
use rmenu_replay::model::Idle;
use rmenu_trace::format::Table;

use crate::rig::*;

const C6: usize = 3;

fn ten_short_then_one_long(n: usize) -> u64 {
    if n % 11 == 10 {
        999 * MS
    } else {
        10 * US
    }
}

fn long_ones(sleeps: &[Sleep]) -> impl Iterator<Item = &Sleep> {
    assert!(sleeps.iter().any(|sleep| sleep.idle_ns > TICK));
    sleeps.iter().filter(|sleep| sleep.idle_ns > TICK)
}

fn timer_in(timer_ns: u64) -> impl Fn(&mut Idle) {
    move |idle| {
        idle.sleep_length = SleepLength {
            timer_ns,
            next_event_ns: timer_ns.min(TICK),
        }
    }
}

#[test]
fn case_01_frequent_wakeups_poll_though_the_timer_is_far() {
    for us in [15, 50, 100] {
        let sleeps = Rig::new("power10").wake_ups(5000, |_| us * US);
        assert_eq!(share(&sleeps, |s| s.first() == 0), 1.0, "{us} us");
        assert!(total(&sleeps).figures().above < 0.001, "{us} us");
    }
}

#[test]
fn case_02_sleeps_near_the_residency_settle_on_one_state() {
    let (mut rig, mut rng) = (Rig::new("power10"), rng());
    for (us, state) in [(111, 0), (130, 1)] {
        let sleeps = rig.wake_ups(3000, |_| us * rng.random_range(950..=1050));
        let changes = sleeps.windows(2).filter(|w| w[0].first() != w[1].first());
        assert!(changes.count() < sleeps.len() / 20, "{us} us");
        assert!(share(&sleeps, |s| s.first() == state) > 0.95, "{us} us");
    }
}

#[test]
fn case_03_a_poll_timeout_is_not_learnt_as_a_wakeup() {
    let mut rig = Rig::new("power10");
    rig.wake_ups(100, |_| 50 * US);
    let first = rig.play(2 * MS, None);
    assert_eq!(first.steps[0].wakeup.unwrap().cause, Cause::PollTimeout);
    assert_eq!(first.steps[1].decision.state, 1);
    assert_eq!(
        share(&rig.wake_ups(500, |_| 2 * MS), |s| s.first() == 1),
        1.0
    );
}

#[test]
fn case_04_polling_is_compared_with_the_next_enabled_state() {
    for (us, state) in [(15, 0), (30, 2)] {
        let sleeps = Rig::under("power9", disabling(0b10)).wake_ups(1000, |_| us * US);
        assert!(share(&sleeps, |s| s.first() == state) > 0.99, "{us} us");
    }
}

#[test]
fn case_05_a_disabled_state_0_is_the_last_resort() {
    for table in Table::all_names() {
        let mut rig = Rig::new(table);
        rig.wake_ups(50, |_| 500);
        let near_timer = rig.select(|idle| {
            timer_in(100)(idle);
            idle.disabled = 1;
        });
        assert_eq!(near_timer.decision.state, 1, "{table}");
        let no_latency = rig.select(|idle| (idle.disabled, idle.latency_limit_ns) = (1, 0));
        assert_eq!(no_latency.decision.state, 1, "{table}");
        assert_eq!(
            rig.select(|idle| idle.disabled = !0).decision.state,
            0,
            "{table}"
        );
    }
}

#[test]
fn case_06_a_table_of_one_state_gives_that_state() {
    for polling in [false, true] {
        let mut policy = Policy::NEW;
        policy.reset(
            &[State {
                polling,
                ..State::NONE
            }],
            TICK,
            &Settings::default(),
        );
        let mut idle = Rig::new("skx").select(|_| ()).idle;
        for n in 0..200 {
            (idle.disabled, idle.tick_stopped) = (n % 3, n % 5 == 0);
            let wakeup = Wakeup {
                state: 0,
                residency_ns: u64::from(n) * MS,
                cause: Cause::Event,
                task_woke: true,
            };
            assert_eq!(
                policy
                    .select(&mut Host::<true>(&mut idle), Some(wakeup))
                    .state,
                0
            );
        }
    }
}

#[test]
fn case_07_a_long_sleep_among_short_ones_is_shallow_for_a_tick_at_most() {
    let sleeps = Rig::new("skx").wake_ups(5500, ten_short_then_one_long);
    assert!(long_ones(&sleeps).all(|sleep| sleep.above_ns(C6) <= TICK));
}

#[test]
fn case_08_with_the_tick_stopped_the_cpu_is_never_stranded() {
    let sleeps = Rig::under("skx", tickless()).wake_ups(5500, ten_short_then_one_long);
    assert!(long_ones(&sleeps).all(|sleep| sleep.above_ns(C6) < 100 * US));

    // Nor when nothing foretells the long sleep, on any table.
    for table in Table::all_names() {
        let (mut rig, mut rng) = (Rig::under(table, tickless()), rng());
        let resting = rig.machine.ideal_state(TICK);
        let sleeps = rig.wake_ups(5000, |_| {
            if rng.random_ratio(1, 40) {
                999 * MS
            } else {
                10 * US
            }
        });
        assert!(
            long_ones(&sleeps).all(|sleep| sleep.above_ns(resting) < MS),
            "{table}"
        );
    }
}

#[test]
fn case_09_ticks_do_not_confirm_a_short_guess() {
    let mut rig = Rig::new("skx");
    rig.wake_ups(100, |_| 10 * US);
    let long = rig.play(100 * MS, None);
    assert_eq!(long.steps[0].wakeup.unwrap().cause, Cause::Tick);
    assert_eq!(long.steps[1].decision.state, C6);
    assert!(long.steps[1].decision.stop_tick);
    assert_eq!(
        share(&rig.wake_ups(100, |_| 100 * MS), |s| s.first() == C6),
        1.0
    );
}

#[test]
fn case_10_long_timers_get_the_deepest_state_and_no_tick() {
    for sleep in Rig::new("rk3399").timers(500, 50 * MS) {
        assert_eq!((sleep.first(), sleep.steps.len()), (2, 1));
        assert!(sleep.steps[0].decision.stop_tick);
    }
}

#[test]
fn case_11_long_sleeps_mixed_with_short_ones_are_spent_deep() {
    for long_in_ten in [1, 5, 9] {
        let (mut rig, mut rng) = (Rig::new("adl"), rng());
        let sleeps = rig.wake_ups(3000, |_| match rng.random_ratio(long_in_ten, 10) {
            true => rng.random_range(100 * MS..110 * MS),
            false => rng.random_range(10 * US..400 * US),
        });
        let all_ns: u64 = sleeps.iter().map(|sleep| sleep.idle_ns).sum();
        let shallow_ns: u64 = sleeps
            .iter()
            .map(|sleep| sleep.above_ns(rig.deepest()))
            .sum();
        assert!(shallow_ns < all_ns / 20, "{long_in_ten} in 10");
    }
}

#[test]
fn case_12_rejected_entries_teach_nothing_and_nothing_sticks() {
    for table in Table::all_names() {
        let mut rig = Rig::new(table);
        rig.wake_ups(0, |_| 2000 * MS);
        let deepest = rig.deepest();
        rig.cpu.reject(!1, 100);
        let rejected = rig.play(2000 * MS, None);
        assert_eq!(rejected.first(), deepest, "{table}");
        let entered = rejected.steps.iter().find(|step| step.wakeup.is_some());
        let entered = entered.unwrap();
        assert_eq!(
            entered.decision.state, 0,
            "{table}: it tries shallower states"
        );
        assert!(entered.idle.rejected[deepest] >= 3, "{table}");

        rig.cpu.reject(0, 0);
        let next = rig.play(2000 * MS, None);
        assert_eq!(next.first(), deepest, "{table}: nothing sticks");
        assert!(
            next.steps[0].forecast[..BINS - 1]
                .iter()
                .all(|&weight| weight == 0),
            "{table}: it learnt no short sleeps"
        );
    }
}

#[test]
fn case_13_synchronous_io_polls_with_no_iowait_signal() {
    let mut rng = rng();
    let sleeps = Rig::new("power10").wake_ups(5000, |_| rng.random_range(30 * US..=80 * US));
    assert_eq!(share(&sleeps, |s| s.first() == 0), 1.0);
}

#[test]
fn case_14_irregular_wakeups_stay_out_of_c6() {
    for table in ["spr", "gnr"] {
        let mut rng = rng();
        let sleeps = Rig::new(table).wake_ups(10_000, |_| rng.random_range(20 * US..=500 * US));
        let steps = sleeps.iter().flat_map(|sleep| &sleep.steps);
        let deep = steps
            .clone()
            .filter(|step| step.decision.state >= C6)
            .count();
        assert!(deep < steps.count() / 100, "{table}");
    }
}

#[test]
fn case_15_frequent_wakeups_with_no_tick_stay_out_of_c6() {
    let sleeps = Rig::under("spr", tickless()).wake_ups(5000, |_| 50 * US);
    assert!(sleeps
        .iter()
        .flat_map(|s| &s.steps)
        .all(|step| step.decision.state < C6));
}

#[test]
fn case_16_near_timers_with_no_tick_get_the_state_that_fits() {
    let sleeps = Rig::under("spr", tickless()).timers(1000, 500 * US);
    assert_eq!(share(&sleeps, |s| s.first() == 2), 1.0);
}

#[test]
fn case_17_the_timer_bounds_the_choice() {
    let mut rig = Rig::new("skx");
    assert_eq!(rig.wake_ups(1, |_| 700 * US)[0].first(), C6);
    assert_eq!(rig.play(50 * US, Some(50 * US)).first(), 2);
}

/// `rules.rs` holds cases 18 and 19 against arbitrary tables and input too.
#[test]
fn case_18_no_residency_beyond_the_timer_and_no_costly_state_unasked() {
    for table in Table::all_names() {
        let (mut rig, mut rng) = (Rig::new(table), rng());
        let states = rig.machine.table().states.clone();
        let mut unasked = 0;
        for n in 0..4000 {
            let idle_ns = [US, 30 * US, 300 * US, 30 * MS][n / 100 % 4];
            let timer_ns = rng
                .random_ratio(1, 20)
                .then(|| rng.random_range(0..=idle_ns));
            for step in rig.play(timer_ns.unwrap_or(idle_ns), timer_ns).steps {
                let state = &states[step.decision.state];
                if step.idle.queries == 0 {
                    unasked += 1;
                    let tick_runs = !step.idle.tick_stopped && !step.decision.stop_tick;
                    assert!(state.polling || (tick_runs && state.target_residency_ns < 15 * US));
                } else if step.decision.state != 0 {
                    assert!(state.target_residency_ns <= step.idle.sleep_length.timer_ns);
                }
            }
        }
        assert!(unasked > 500, "{table}");
    }
}

#[test]
fn case_19_the_latency_limit_holds_at_once_and_allows_an_equal_latency() {
    let mut rig = Rig::new("skx");
    rig.wake_ups(0, |_| 50 * MS);
    for (limit_ns, state) in [
        (133 * US, C6),
        (133 * US - 1, 2),
        (0, 0),
        (2 * US, 1),
        (MS, C6),
    ] {
        let chosen = rig
            .select(|idle| idle.latency_limit_ns = limit_ns)
            .decision
            .state;
        assert_eq!(chosen, state, "{limit_ns} ns");
        rig.reflect(chosen, 50 * MS);
    }

    // The same in the midst of a run of one state.
    assert_eq!(rig.wake_ups(1, |_| 100 * US)[0].first(), 2);
    assert_eq!(
        rig.select(|idle| idle.latency_limit_ns = 9 * US)
            .decision
            .state,
        1
    );
}

#[test]
fn case_20_sleeps_shorter_than_any_exit_latency_poll() {
    let sleeps = Rig::new("amd").wake_ups(2000, |_| 800);
    assert_eq!(share(&sleeps, |s| s.first() == 0), 1.0);
}

#[test]
fn a_new_phase_is_learnt_within_twenty_periods() {
    for (before_us, after_us, state) in [(300, 50, 0), (50, 300, 1)] {
        let mut rig = Rig::new("power10");
        rig.wake_ups(5000, |_| before_us * US);
        let sleeps = (0..200).map(|_| rig.play(after_us * US, None));
        let misses = sleeps.filter(|sleep| sleep.first() != state).count();
        assert!(misses < 20, "{misses} after {before_us} us");
    }
}
