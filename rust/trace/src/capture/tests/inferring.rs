// SPDX-License-Identifier: GPL-2.0

//! What no event says outright. CPU 1 is recorded, CPU 0 wakes it, and times are in microseconds.

use super::joining::{arm, expire, wheel, CEDE, KICK, OTHER, POLL, TICK, TIMER, WAKEUP};
use super::on_cpus;
use crate::capture::event::Kind::{self, Exit, IrqEntry, IrqExit, RcuSoftirq, TimerCancel};
use crate::format::{Header, Period};

const RESCHED: Kind = Kind::Resched { target: 1, by: 0 };

fn trace(events: &[(u64, Kind)]) -> (Header, Vec<Period>) {
    let cpu = |kind| u32::from(kind != KICK && kind != RESCHED);
    on_cpus(
        events
            .iter()
            .map(|&(time_us, kind)| (cpu(kind), time_us, kind)),
    )
}

/// Each period's length, and one more of its figures.
fn lengths_and(events: &[(u64, Kind)], figure_ns: fn(&Period) -> u64) -> Vec<(u64, u64)> {
    let periods = trace(events).1.into_iter();
    periods
        .map(|p| (p.idle_ns / 1000, figure_ns(&p) / 1000))
        .collect()
}

/// One sleep from 1 ms, through ticks of which those in `rcu` run its softirq. The tick is stopped
/// after those in `stops`, until the next.
fn ticking(ticks: u64, rcu: &[u64], stops: &[u64]) -> Vec<(u64, u64)> {
    let mut events = vec![(1000, arm(TICK, 4000)), (1000, CEDE)];
    for tick in 1..=ticks {
        let us = tick * 4000;
        events.extend([(us + 12, Exit), (us + 13, expire(TICK, us + 13))]);
        events.extend(rcu.contains(&tick).then_some((us + 15, RcuSoftirq)));
        events.extend((!stops.contains(&tick)).then_some((us + 16, arm(TICK, us + 4000))));
        events.push((us + 20, CEDE));
    }
    let us = ticks * 4000 + 2000;
    events.extend([(us, KICK), (us + 12, Exit), (us + 14, WAKEUP)]);
    lengths_and(&events, |p| p.held_ns)
}

#[test]
fn rcu_holds_the_tick_until_its_last_softirq() {
    assert_eq!(ticking(5, &[1, 3], &[]), [(21_000, 11_000)]);
}

#[test]
fn a_tick_that_is_only_retained_is_not_held() {
    assert_eq!(ticking(5, &[], &[]), [(21_000, 0)]);
    assert_eq!(ticking(5, &[2], &[]), [(21_000, 0)]);
    assert_eq!(ticking(5, &[1, 3], &[2]), [(21_000, 0)]);
}

#[test]
fn a_tick_that_never_stops_in_the_deepest_state_is_held() {
    assert_eq!(ticking(12, &[], &[]), [(49_000, 47_000)]);
}

#[test]
#[rustfmt::skip]
fn a_wheel_timer_holds_the_tick_only_in_its_last_jiffy() {
    let events = [
        (1000, wheel(TIMER, 2, false)), (1000, CEDE), (1500, KICK), (1512, Exit), (1514, WAKEUP),
        (5000, CEDE), (5500, KICK), (5512, Exit), (5514, WAKEUP),
    ];
    assert_eq!(lengths_and(&events, |p| p.held_ns), [(500, 0), (500, 500)]);
}

#[test]
#[rustfmt::skip]
fn the_phase_outlives_the_move_to_zero_and_a_governors_own_tick() {
    let events = [
        (900, arm(TICK, 4100)), (950, arm(TICK, 8100)), (990, arm(TICK, 1234)),
        (1000, CEDE), (1100, KICK), (1112, Exit), (1114, WAKEUP),
    ];
    assert_eq!(trace(&events).0.tick_phase_ns, 3_100_000);
}

#[test]
#[rustfmt::skip]
fn a_task_that_needs_no_ipi_between_periods_aborted_a_select() {
    let events = [
        (0, POLL), (50, RESCHED), (50, Exit), (52, WAKEUP),
        (70, RESCHED), (72, WAKEUP),
        (90, KICK), (92, WAKEUP),
    ];
    let rows = Vec::from_iter(trace(&events).1.iter().map(|p| (p.start_ns, p.idle_ns, p.aborted)));
    assert_eq!(rows, [(0, 50_000, false), (70_000, 0, true)]);
}

#[test]
#[rustfmt::skip]
fn a_period_is_as_long_whether_the_handler_runs_before_the_exit_or_after() {
    let after = [(0, CEDE), (112, Exit), (112, IrqEntry), (118, WAKEUP), (120, IrqExit)];
    let before = [(0, CEDE), (112, IrqEntry), (118, WAKEUP), (120, IrqExit), (120, Exit)];
    let polling = [(0, POLL), (100, IrqEntry), (106, WAKEUP), (108, IrqExit), (108, Exit)];
    assert_eq!(lengths_and(&after, |p| p.handler_ns), [(100, 0)]);
    assert_eq!(lengths_and(&before, |p| p.handler_ns), [(100, 8)]);
    assert_eq!(lengths_and(&polling, |p| p.handler_ns), [(100, 8)]);
}

#[test]
#[rustfmt::skip]
fn a_feigned_latency_is_told_from_a_real_one() {
    let timer = |handler_us, exit_us| trace(&[
        (0, arm(TIMER, 300)), (0, CEDE), (handler_us, expire(TIMER, handler_us)), (exit_us, Exit), (330, WAKEUP),
    ]).0.latency_after_handler;
    assert!(timer(302, 320) && !timer(312, 320));
}

#[test]
#[rustfmt::skip]
fn a_timer_is_not_pending_before_it_is_armed_although_it_is_dequeued_to_expire() {
    let events = [
        (0, CEDE), (100, KICK), (112, Exit), (115, WAKEUP), (150, arm(TIMER, 700)),
        (200, CEDE), (712, Exit), (713, TimerCancel { id: TIMER }), (713, expire(TIMER, 713)), (715, WAKEUP),
    ];
    assert_eq!(lengths_and(&events, |p| p.next_timer_ns.unwrap_or(0)), [(100, 0), (500, 500)]);
}

#[test]
#[rustfmt::skip]
fn a_cancelled_timers_interrupt_is_foreseen_only_under_a_held_tick() {
    for (jiffies, timer_us) in [(1, 400), (2, 8000)] {
        let events = [
            (0, wheel(OTHER, jiffies, false)), (0, arm(TIMER, 400)), (0, TimerCancel { id: TIMER }),
            (0, CEDE), (415, Exit), (420, CEDE),
        ];
        assert_eq!(lengths_and(&events, |p| p.next_timer_ns.unwrap()), [(400, timer_us)]);
    }
}

#[test]
#[rustfmt::skip]
fn once_wheel_timers_migrate_a_ticking_cpu_takes_them_over() {
    let events = [
        (1, 0, wheel(OTHER, 1, false)), (1, 0, wheel(TIMER, 9, false)),
        (0, 4000, Kind::WheelExpire { id: OTHER }), (0, 4000, arm(TICK, 8000)),
        (1, 5000, CEDE), (0, 5100, KICK), (1, 5112, Exit), (1, 5114, WAKEUP),
        (0, 5500, TimerCancel { id: TICK }),
        (1, 6000, CEDE), (0, 6100, KICK), (1, 6112, Exit), (1, 6114, WAKEUP),
    ];
    let timers = Vec::from_iter(on_cpus(events).1.iter().map(|p| p.next_timer_ns));
    assert_eq!(timers, [None, Some(30_000_000)]);
}

#[test]
#[rustfmt::skip]
fn a_caller_waits_for_the_exit_latency_of_its_server() {
    let events = [
        (0, 0, CEDE), (1, 100, Kind::Kick { target: 0, by: 0 }), (1, 103, POLL), (0, 112, Exit),
        (0, 114, Kind::Wakeup { target: 0, task: 8, by: 0 }), (0, 130, RESCHED), (1, 130, Exit), (1, 132, WAKEUP),
    ];
    assert_eq!(Vec::from_iter(on_cpus(events).1.iter().map(|p| p.waited_ns)), [0, 9000]);
}

#[test]
#[rustfmt::skip]
fn a_task_that_came_with_no_wakeup_is_not_taken_for_idle_time() {
    let events = [(0, POLL), (50, Exit), (5000, POLL), (5050, RESCHED), (5050, Exit), (5052, WAKEUP)];
    assert_eq!(lengths_and(&events, |p| 1000 * u64::from(p.wakes_task)), [(50, 1), (50, 1)]);
}

#[test]
#[rustfmt::skip]
fn a_row_has_the_state_that_it_woke_from_and_the_one_that_it_began_in() {
    let events = [
        (0, POLL), (50, RESCHED), (50, Exit), (52, WAKEUP),
        (70, RESCHED), (72, WAKEUP),
        (100, POLL), (220, Exit), (222, CEDE), (500, KICK), (512, Exit), (514, WAKEUP),
    ];
    let states = Vec::from_iter(trace(&events).1.iter().map(|p| (p.first_state, p.entered_state)));
    assert_eq!(states, [(None, Some(0)), (None, None), (Some(0), Some(1))]);
}

#[test]
#[rustfmt::skip]
fn entries_that_the_driver_refused_are_part_of_the_sleep_that_follows() {
    let sleep = [(10, CEDE), (500, KICK), (512, Exit), (514, WAKEUP)];
    let lengths = |before: &[(u64, Kind)]| lengths_and(&[before, &sleep].concat(), |_| 0);
    assert_eq!(lengths(&[(0, CEDE), (2, Exit), (3, CEDE), (6, Exit)]), [(500, 0)]);
    // An interrupt that was pending is a wake-up, however soon it came.
    assert_eq!(lengths(&[(0, CEDE), (2, Exit), (3, IrqEntry), (5, IrqExit)]), [(0, 0), (490, 0)]);
}
