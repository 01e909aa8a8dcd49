// SPDX-License-Identifier: GPL-2.0

//! What a wrong forecast can cost, as algorithm.rst states it, on any table and for any trace.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rmenu_policy::{Cause, Decision, Settings, Tunable};
use rmenu_replay::model::{Conditions, Machine};
use rmenu_trace::format::{PollTimeout, State, Table};

use crate::rig::*;

/// Every order of magnitude from 1 µs to `1 << bits` µs.
fn any_ns(bits: u32) -> impl Strategy<Value = u64> {
    (0..bits, any::<u64>()).prop_map(|(bits, n)| (US << bits) + n % (US << bits))
}

prop_compose! {
    fn any_table()(
        mut residencies in prop::collection::vec(any_ns(18), 1..=9),
        latency_share in 2..50_u64,
        polls: bool,
        timeout in prop::sample::select(vec![PollTimeout::Generic, PollTimeout::Powernv]),
    ) -> Table {
        residencies.sort();
        let mut table = Table::named("random");
        table.poll_timeout = timeout;
        table.states.push(State::new("first", 0, 0, polls));
        let physical = |ns: u64| State::new("state", ns / latency_share, ns, false);
        table.states.extend(residencies.into_iter().map(physical));
        table
    }
}

/// A habit for the policy to learn, and the sleep that breaks it.
#[derive(Clone, Debug)]
struct Trap {
    habit_ns: [u64; 2],
    times: usize,
    sleep_ns: u64,
    /// How long after each sleep's end its timer is due.
    timer_after_ns: Option<u64>,
    wakes_task: bool,
}

prop_compose! {
    fn any_trap()(
        habit_ns in [any_ns(20), any_ns(12)],
        times in 0..40_usize,
        sleep_ns in any_ns(23),
        timer_after_ns in prop::option::of(prop_oneof![Just(0), any_ns(20)]),
        wakes_task: bool,
    ) -> Trap {
        Trap { habit_ns, times, sleep_ns, timer_after_ns, wakes_task }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_wrong_forecast_costs_a_bounded_amount(
        table in any_table(),
        hz in prop::sample::select(vec![100, 250, 300, 1000]),
        tickless: bool,
        budget_ppm in prop::sample::select(vec![0, Tunable::LatencyBudgetPpm.initial()]),
        traps in prop::collection::vec(any_trap(), 1..8),
    ) {
        let states = table.states.clone();
        let machine = Machine::new(table, Conditions::default().with_hz(hz).with_tickless(tickless));
        let tick_ns = machine.tick_ns();
        let mut rig = Rig::on(machine, &Settings::default().with_value(Tunable::LatencyBudgetPpm, budget_ppm));

        for trap in traps {
            let habit = trap.habit_ns.into_iter().cycle().take(trap.times);
            for idle_ns in habit.chain([trap.sleep_ns]) {
                let timer_ns = trap.timer_after_ns.map(|after_ns| idle_ns + after_ns);
                let sleep = rig.play_with(idle_ns, timer_ns, |p| p.wakes_task = trap.wakes_task);
                let wakeups = Vec::from_iter(sleep.steps.iter().filter_map(|step| step.wakeup));

                // A poll's time-out is the platform's, and stands in for the tick.
                let polls = wakeups.iter().filter(|w| states[w.state].polling);
                let blind_ns = polls.map(|w| w.residency_ns).fold(tick_ns, u64::max);
                for (index, state) in states.iter().enumerate() {
                    let budget_ns = (state.exit_latency_ns * 1_000_000).checked_div(budget_ppm.into());
                    let residency_ns = state.target_residency_ns;
                    let overdue_ns = (4 * residency_ns).max(residency_ns + budget_ns.unwrap_or(0));
                    let shallower = wakeups.iter().filter(|w| w.state < index);
                    let slept_ns: u64 = shallower.map(|w| w.residency_ns - states[w.state].exit_latency_ns).sum();
                    prop_assert!(slept_ns <= overdue_ns + residency_ns + blind_ns + 1, "{slept_ns} ns above state {index}");
                }

                let ticks = wakeups.iter().filter(|w| w.cause == Cause::Tick).count();
                let doublings = (idle_ns / US).ilog2() as usize;
                prop_assert!(ticks <= 2 + states.len() + doublings, "{ticks} interruptions");
            }
        }
    }
}

/// A `select` with the tick stopped.
fn select(rig: &mut Rig, timer_ns: u64) -> Decision {
    let step = rig.select(|idle| {
        idle.tick_stopped = true;
        (idle.sleep_length.timer_ns, idle.sleep_length.next_event_ns) = (timer_ns, timer_ns);
    });
    step.decision
}

#[test]
fn a_timer_that_is_cancelled_during_a_poll_is_not_counted_on() {
    let mut tried = 0;
    for table in ["power10", "power9", "spr", "adl"] {
        for timer_ns in (12..200).step_by(4).map(|us| us * US) {
            let mut rig = Rig::under(table, tickless());
            // Enough to poll, but too few for a habit, which would not ask for the timer.
            (0..3).for_each(|_| _ = rig.play(500, Some(timer_ns)));
            let first = select(&mut rig, timer_ns);
            if first.state != 0 || first.timer_ns.is_none() {
                continue;
            }
            tried += 1;
            rig.wake(0, 2 * US, Cause::PollTimeout);
            let next = select(&mut rig, 10_000 * MS);
            let wakes_itself = next.state == 0 || next.rescue_ns.is_some();
            assert!(
                next.state == rig.deepest() || wakes_itself,
                "{table}: {next:?}"
            );
        }
    }
    assert!(tried > 0);
}
