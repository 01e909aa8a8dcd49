// SPDX-License-Identifier: GPL-2.0

//! Each reason is given where it decides.

use rmenu_policy::Reason;
use rmenu_policy::Tunable::*;
use rmenu_replay::model::Conditions;

use crate::rig::*;

const ALL: [Reason; 12] = [
    Reason::Forecast,
    Reason::Timer,
    Reason::LatencyLimit,
    Reason::TickNear,
    Reason::TickStopped,
    Reason::Overdue,
    Reason::PollingBias,
    Reason::IoBoost,
    Reason::LatencyMultiplier,
    Reason::Rejected,
    Reason::Repeat,
    Reason::LatencyBudget,
];

/// Brings about a decision that `reason` should settle, and returns the one that is given.
fn provoke(reason: Reason) -> Reason {
    let tuned =
        |table, tunable, value| Rig::tuned(table, Conditions::default(), &[(tunable, value)]);
    let mut long = Rig::new("skx");
    long.wake_ups(0, |_| 50 * MS);
    match reason {
        Reason::Forecast => long.play(50 * MS, None).reason(),
        Reason::Timer => {
            let near = long.play(50 * US, Some(50 * US));
            assert!(near.steps[0].predicted_ns <= 50 * US);
            near.reason()
        }
        Reason::LatencyLimit => {
            long.select(|idle| idle.latency_limit_ns = 20 * US)
                .decision
                .reason
        }
        Reason::TickNear => {
            let mut rig = Rig::new("power9");
            rig.wake_ups(0, |_| 500 * MS);
            let held = rig.play_with(500 * MS, None, |period| period.held_ns = 3 * TICK);
            held.steps[1].decision.reason
        }
        Reason::TickStopped => {
            let mut rig = Rig::under("rk3399", tickless()).without_rescue();
            let sleep = &rig.wake_ups(1, |_| 50 * US)[0];
            assert_eq!(sleep.first(), 2);
            sleep.reason()
        }
        Reason::Overdue => {
            let mut rig = Rig::new("skx");
            rig.wake_ups(0, |_| 100 * US);
            rig.play(100 * MS, None).steps[1].decision.reason
        }
        Reason::PollingBias => {
            tuned("power10", PollingBias, 1).wake_ups(1, |_| 50 * US)[0].reason()
        }
        Reason::IoBoost => tuned("skx", IoBoost, 1).wake_ups(1, |_| 700 * US)[0].reason(),
        Reason::LatencyMultiplier => {
            tuned("skx", LatencyMultiplier, 200).wake_ups(1, |_| MS)[0].reason()
        }
        Reason::Rejected => {
            long.cpu.reject(1 << 3, 3);
            long.play(50 * MS, None).steps[3].decision.reason
        }
        Reason::Repeat => Rig::new("skx").wake_ups(1, |_| 100 * US)[0].reason(),
        Reason::LatencyBudget => tuned("spr", LatencyBudgetPpm, 100).timers(1, 2 * MS)[0].reason(),
    }
}

#[test]
fn every_reason_is_given_where_it_decides() {
    assert_eq!(ALL.map(provoke), ALL);
}

#[test]
fn the_tracepoint_has_the_same_names_for_the_reasons() {
    let header = include_str!("../../../module/rmenu_trace.h");
    for reason in ALL {
        let entry = format!("{{ {}, \"{}\" }}", reason as u8, reason.name());
        assert!(header.contains(&entry), "{reason:?}");
    }
}
