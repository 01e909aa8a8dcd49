// SPDX-License-Identifier: GPL-2.0

//! Which wake-ups wait for each other. Times are in microseconds.

use super::inferring::on_cpus;
use super::joining::{arm, expire, wheel, CEDE, KICK, OTHER, TICK, TIMER, WAKEUP};
use crate::capture::event::Kind::{self, Exit, Switch, WheelExpire};

/// `cpu` sleeps for the 500 us before `us`, handles `events` then, and runs a task.
fn wake(cpu: u32, us: u64, events: &[Kind]) -> Vec<(u32, u64, Kind)> {
    let mut all = vec![(cpu, us - 500, CEDE), (cpu, us + 13, Exit)];
    all.extend((events.iter().chain([&Switch])).map(|&kind| (cpu, us + 13, kind)));
    all
}

/// Those of CPU 0, and then of CPU 1.
fn lengths(mut events: Vec<(u32, u64, Kind)>) -> Vec<u64> {
    events.sort_by_key(|event| event.1);
    Vec::from_iter(on_cpus(events).1.iter().map(|period| period.chain_length))
}

#[test]
fn threads_that_sleep_side_by_side_have_a_chain_each() {
    let mut events = vec![(1, 0, arm(TIMER, 1000)), (1, 0, arm(OTHER, 4000))];
    let sleeps = [(TIMER, 1, 2), (TIMER, 2, 3), (TIMER, 3, 5), (OTHER, 4, 6)];
    for (id, ms, next_ms) in sleeps.into_iter().chain([(TIMER, 5, 9), (OTHER, 6, 8)]) {
        events.extend(wake(1, ms * 1000, &[expire(id, ms * 1000 + 13)]));
        events.push((1, ms * 1000 + 20, arm(id, next_ms * 1000)));
    }
    assert_eq!(lengths(events), [1, 2, 3, 1, 4, 2]);
}

#[test]
fn a_call_and_its_answer_are_one_chain() {
    let mut events = Vec::new();
    for us in [1000, 3000] {
        events.extend([(0, us, KICK), (1, us + 1000, Kind::Kick { target: 0 })]);
        events.extend([wake(1, us, &[]), wake(0, us + 1000, &[])].concat());
    }
    assert_eq!(lengths(events), [2, 4, 1, 3]);
}

#[test]
fn a_device_goes_on_with_the_longest_chain_whatever_came_between() {
    let mut events = vec![(1, 0, arm(OTHER, 3000))];
    for (us, handlers) in [
        (1000, None),
        (2000, None),
        (3000, Some(expire(OTHER, 3013))),
    ] {
        events.extend(wake(1, us, handlers.as_slice()));
    }
    events.extend(wake(1, 4000, &[]));
    assert_eq!(lengths(events), [1, 2, 1, 3]);
}

#[test]
fn what_the_tick_raises_is_in_no_chain() {
    let mut events = wake(1, 1000, &[]);
    events.extend([
        (1, 1020, arm(TICK, 4000)),
        (1, 1020, wheel(TIMER, 1, false)),
    ]);
    events.extend(wake(
        1,
        4000,
        &[expire(TICK, 4013), WheelExpire { id: TIMER }],
    ));
    // The other CPU's tick wakes it next.
    events.extend([(0, 7000, arm(TICK, 8000)), (0, 7001, CEDE), (0, 8012, Exit)]);
    events.extend([(0, 8013, expire(TICK, 8013)), (0, 8020, WAKEUP)]);
    events.extend([wake(1, 8020, &[]), wake(1, 9000, &[])].concat());
    assert_eq!(lengths(events), [1, 0, 0, 2]);
}
