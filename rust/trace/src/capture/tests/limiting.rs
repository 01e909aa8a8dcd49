// SPDX-License-Identifier: GPL-2.0

//! Latency limits that change during a trace. Its rows are CPU 1's.

use std::collections::BTreeMap;

use super::joining::{CEDE, WAKEUP};
use super::{feed, joiner_with, read_back};
use crate::capture::event::Kind::{self, Exit};
use crate::capture::limits::Limits;

const NONE: u32 = 2_000_000_000;
const NONE_ON_A_DEVICE: u32 = i32::MAX as u32;

fn change(cpu: Option<u32>, old: u32, new: u32) -> Vec<Kind> {
    let by = 7;
    vec![
        Kind::QosRequest { cpu, by },
        Kind::QosTarget { old, new, by },
    ]
}

/// The header's limit, and those of a row before the first of `changes` and after each.
fn limits(start: Limits, changes: &[Vec<Kind>]) -> (Option<u64>, Vec<Option<u32>>) {
    let sleep = [CEDE, Exit, WAKEUP];
    let kinds = changes
        .iter()
        .flat_map(|change| change.iter().chain(&sleep));
    let events = (0..)
        .zip(sleep.iter().chain(kinds))
        .map(|(n, &kind)| (1, n * 100, kind));
    let (header, periods) = read_back(feed(joiner_with(start), events));
    let limit_ns = header.range_of(1).and_then(|range| range.latency_limit_ns);
    let rows = periods.iter().map(|period| period.latency_limit_us);
    (limit_ns.map(|ns| ns / 1000), rows.collect())
}

#[test]
fn a_limit_that_a_command_holds_is_in_its_rows() {
    let changes = [
        change(None, NONE, 2),
        change(None, 2, 0),
        change(None, 0, NONE),
    ];
    let rows = vec![None, Some(2), Some(0), None];
    assert_eq!(limits(Limits::default(), &changes), (None, rows));
}

#[test]
fn the_header_has_the_highest_limit_and_a_row_a_lower_one() {
    let start = Limits::new(Some(20), None, &BTreeMap::new());
    let changes = [change(None, 20, 50), change(None, 50, 5)];
    assert_eq!(
        limits(start, &changes),
        (Some(50), vec![Some(20), None, Some(5)])
    );
}

#[test]
fn a_limit_from_before_the_trace_is_found_when_it_is_lifted() {
    let changes = [change(None, 2, NONE)];
    assert_eq!(
        limits(Limits::default(), &changes),
        (None, vec![Some(2), None])
    );
}

#[test]
fn a_cpu_obeys_the_lowest_of_its_own_limit_and_the_general_ones() {
    let start = Limits::new(None, Some(90), &BTreeMap::from([(1, 100)]));
    let changes = [
        change(Some(0), NONE_ON_A_DEVICE, 1),
        change(Some(1), 100, 7),
        change(None, NONE, 30),
        change(Some(1), 7, NONE_ON_A_DEVICE),
    ];
    let rows = vec![None, None, Some(7), Some(7), Some(30)];
    assert_eq!(limits(start, &changes), (Some(90), rows));
}

#[test]
fn a_frequencys_limit_is_not_taken_for_a_latencys() {
    let (cpu, old, new) = (None, 800_000, 400_000);
    let frequency = |by| Kind::QosTarget { old, new, by };
    let changes = [
        vec![frequency(7)],
        vec![Kind::QosRequest { cpu, by: 7 }, frequency(8)],
    ];
    assert_eq!(limits(Limits::default(), &changes), (None, vec![None; 3]));
}
