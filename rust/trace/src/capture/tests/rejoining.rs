// SPDX-License-Identifier: GPL-2.0

//! A table that comes after the import. Times are in microseconds.

use std::io::Cursor;

use super::joining::{arm, expire, CEDE, KICK, OTHER, POLL, TICK, TIMER, WAKEUP};
use super::{feed, power10, read_back};
use crate::capture::event::Kind::{self, Exit, IrqEntry, IrqExit, Switch};
use crate::capture::joiner::Joiner;
use crate::format::{Header, Reader};
use crate::input::Lines;
use crate::open::Periods;

/// Checks that `events` give the same trace whenever the table comes, and returns its lengths.
fn lengths(events: &[(u64, Kind)]) -> Vec<u64> {
    let start = [(0, Switch), (0, expire(OTHER, 0))];
    let import = |header| {
        let events = start.iter().chain(events);
        let events = events.map(|&(us, kind)| (u32::from(kind != KICK), us, kind));
        feed(Joiner::importing(header).unwrap(), events)
    };
    let direct = read_back(import(power10()));
    let stored = import(Header::new(None, power10().hz)).finish().unwrap();
    let later = Periods::new(
        stored.into_reader("stored").unwrap(),
        power10().tables().as_ref(),
    );
    let header = later.header().clone();
    assert_eq!(header.to_string(), direct.0.to_string());
    assert_eq!(Vec::from_iter(later.map(Result::unwrap)), direct.1);
    Vec::from_iter(direct.1.iter().map(|period| period.idle_ns / 1000))
}

#[test]
#[rustfmt::skip]
fn poll_time_outs_are_joined() {
    let events = [
        (0, arm(TIMER, 3000)),
        (0, POLL), (120, Exit), (122, CEDE), (1000, KICK), (1012, Exit), (1014, WAKEUP),
        (1100, POLL), (1220, Exit), (1222, POLL), (1342, Exit),
        (1344, CEDE), (3020, Exit), (3021, expire(TIMER, 3021)), (3025, Switch),
        (3100, POLL), (3220, Exit), (3222, CEDE),
    ];
    assert_eq!(lengths(&events), [1000, 1900]);
}

#[test]
#[rustfmt::skip]
fn refused_entries_are_joined() {
    let events = [(0, CEDE), (2, Exit), (3, CEDE), (6, Exit), (7, CEDE), (512, Exit), (515, Switch)];
    assert_eq!(lengths(&events), [500]);
}

#[test]
#[rustfmt::skip]
fn a_refusal_is_still_known_after_one_has_met_a_wakeup() {
    let events = [
        (0, CEDE), (1, KICK), (2, Exit), (4, Switch),
        (10, CEDE), (16, Exit), (17, CEDE), (510, KICK), (522, Exit), (525, Switch),
    ];
    assert_eq!(lengths(&events), [1, 500]);
}

#[test]
#[rustfmt::skip]
fn a_tick_does_not_end_a_poll() {
    let events = [
        (0, arm(TICK, 4000)), (3950, POLL), (4001, expire(TICK, 4001)), (4050, Exit), (4052, Switch),
    ];
    assert_eq!(lengths(&events), [100]);
}

#[test]
#[rustfmt::skip]
fn the_exit_latency_comes_off_and_an_interrupt_still_ends_a_period() {
    let events = [
        (0, CEDE), (112, Exit), (113, IrqEntry), (115, IrqExit),
        (120, CEDE), (232, IrqEntry), (240, IrqExit), (240, Exit),
        (250, CEDE), (350, KICK), (354, Exit), (356, Switch),
        (400, CEDE), (504, Exit), (506, Switch),
    ];
    assert_eq!(lengths(&events), [100; 4]);
}

#[test]
fn a_trace_with_no_entered_states_is_not_taken_to_be_of_the_table() {
    let text = "cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n0,0,5,,0\n0,6,500,,1\n";
    let reader = Reader::new(Lines::new("plain", Cursor::new(text)).unwrap()).unwrap();
    let periods = Periods::new(reader, power10().tables().as_ref());
    assert_eq!(
        (periods.header().table.is_some(), periods.count()),
        (false, 2)
    );
}
