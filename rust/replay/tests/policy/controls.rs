// SPDX-License-Identifier: GPL-2.0

//! Each tunable changes the choices as documented.

use rand::Rng;
use rmenu_policy::Tunable::{self, *};
use rmenu_policy::{Reason, Settings};
use rmenu_replay::model::Conditions;

use crate::rig::*;

fn with(table: &str, changes: &[(Tunable, u32)]) -> Rig {
    Rig::tuned(table, Conditions::default(), changes)
}

#[test]
fn polling_bias_trusts_the_timer_alone() {
    let mut rig = with("power10", &[(PollingBias, 1)]);
    let woken = rig.wake_ups(1000, |_| 50 * US);
    assert!(total(&woken).figures().above > 0.99);
    assert_eq!(woken[0].reason(), Reason::PollingBias);
    assert_eq!(total(&rig.timers(1000, 50 * US)).above, 0);
}

#[test]
fn the_fix_is_counted_where_the_bias_would_have_chosen_otherwise() {
    let fixed = |sleep: &Sleep| sleep.steps[0].decision.bias_fixed;
    let mut rig = Rig::new("power10");
    let woken = rig.wake_ups(1000, |_| 50 * US);
    assert_eq!(share(&woken, fixed), 1.0);
    assert!(total(&woken).figures().timer_queries == 0.0);
    assert_eq!(
        share(&Rig::new("power10").timers(1000, 50 * US), fixed),
        0.0
    );
}

#[test]
fn latency_weight_trades_energy_for_latency() {
    let [low, usual, high] = [0, 300, 10_000].map(|weight| {
        let mut rng = rng();
        let mut rig = with("spr", &[(LatencyWeight, weight), (LatencyBudgetPpm, 0)]);
        // A quarter of the sleeps with a near timer are too short for C6, and 3% of the others.
        let sleeps = (0..5000).map(|n| {
            let (timer_ns, percent) = [(10 * MS, 25), (100 * MS, 3)][n % 2];
            let is_short = rng.random_ratio(percent, 100);
            rig.play(if is_short { 700 * US } else { 2 * MS }, Some(timer_ns))
        });
        total(&Vec::from_iter(sleeps)).figures()
    });
    assert!(
        low.excess_latency_ns > usual.excess_latency_ns
            && usual.excess_latency_ns > high.excess_latency_ns
    );
    assert!(low.energy < usual.energy && usual.energy < high.energy);
}

#[test]
fn latency_multiplier_bounds_the_exit_latency_by_the_mean() {
    // C6 wakes in 133 us.
    for (factor, state) in [(0, 3), (7, 3), (8, 2), (200, 1)] {
        let sleeps = with("skx", &[(LatencyMultiplier, factor)]).wake_ups(100, |_| MS);
        assert!(share(&sleeps, |s| s.first() == state) > 0.99, "{factor}");
        assert_eq!(sleeps[0].reason() == Reason::LatencyMultiplier, state != 3);
    }
}

#[test]
fn latency_multiplier_lets_a_long_sleep_go_deep() {
    let mut rig = with("skx", &[(LatencyMultiplier, 10)]);
    rig.wake_ups(0, |_| 100 * US);
    assert!(rig.play(500 * MS, None).above_ns(3) < 3 * TICK);
}

#[test]
fn io_boost_climbs_a_step_at_a_time_and_lets_go() {
    let mut rig = with("skx", &[(IoBoost, 1)]);
    // Early wake-ups that are far apart teach the forecast, and do not boost.
    for _ in 0..WARM_UP {
        rig.play(1500 * US, Some(1900 * US));
        rig.play(9 * MS, Some(9 * MS));
    }
    let by_timer = rig.timers(100, 1900 * US);
    assert_eq!(
        share(&by_timer, |s| s.first() == 3),
        1.0,
        "timers do not boost"
    );

    let early = [(); 6].map(|()| rig.play(1500 * US, Some(1900 * US)));
    assert_eq!(early.each_ref().map(Sleep::first), [3, 3, 2, 1, 0, 0]);
    assert_eq!(early[2].reason(), Reason::IoBoost);

    let later = [(); 4].map(|()| rig.play(1900 * US, Some(1900 * US)).first());
    assert_eq!(later, [0, 0, 3, 3], "3 ms are over in the second");
}

#[test]
fn io_boost_holds_one_state_shallower_than_the_choice() {
    let mut rig = with("skx", &[(IoBoost, 1)]);
    rig.timers(0, 100 * US);
    let early: Vec<_> = (0..4)
        .map(|_| rig.play(70 * US, Some(100 * US)).first())
        .collect();
    assert_eq!(early, [2, 2, 1, 0]);
}

#[test]
fn io_boost_ignores_wakeups_more_than_two_ticks_apart() {
    let sleeps = with("skx", &[(IoBoost, 1)]).wake_ups(100, |_| 9 * MS);
    assert_eq!(share(&sleeps, |s| s.first() == 3), 1.0);
}

#[test]
fn an_overridden_latency_gives_ten_times_the_residency() {
    for (changes, us, state) in [
        (&[][..], 50, 0),
        (&[(LatencyUs(1), 2)], 50, 1),
        (&[(LatencyUs(1), 30)], 250, 0),
        (&[(LatencyUs(1), 30), (ResidencyUs(1), 100)], 250, 1),
        (&[(ResidencyUs(1), 20)], 50, 1),
    ] {
        let sleeps = with("power10", changes).timers(100, us * US);
        assert!(share(&sleeps, |s| s.first() == state) > 0.95, "{changes:?}");
    }
}

#[test]
fn a_latency_limit_is_held_against_the_larger_latency() {
    for (override_us, limit_us, state) in [(2, 11, 0), (2, 12, 1), (30, 29, 0), (30, 30, 1)] {
        let conditions = Conditions::default().with_latency_limit_ns(limit_us * US);
        let sleeps =
            Rig::tuned("power10", conditions, &[(LatencyUs(1), override_us)]).timers(1, MS);
        assert_eq!(
            sleeps[0].first(),
            state,
            "{override_us} us under {limit_us} us"
        );
    }
}

#[test]
fn settings_are_capped_and_each_has_its_own_place() {
    assert_eq!(Settings::default().with_value(IoBoost, 5).value(IoBoost), 1);
    assert!(Tunable::all().map(Tunable::position).eq(0..Tunable::COUNT));
}
