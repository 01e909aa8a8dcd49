// SPDX-License-Identifier: GPL-2.0

//! Tests of capturing, and what they share.

mod chaining;
mod fuzz;
mod inferring;
mod joining;
pub mod pages;

use std::io::Cursor;

use super::joiner::{Evidence, Joiner};
use super::rows::Rows;
use super::timers::Clocks;
use crate::format::{Header, Period, Reader, Table};
use crate::input::Lines;

const TICK_NS: u64 = 4_000_000;

/// When the recorded machine booted: late in 2023.
const BOOT_NS: u64 = 1_700_000_000_000_000_000;

fn lines(bytes: &[u8]) -> Option<Lines> {
    Lines::new("input", Cursor::new(bytes.to_vec())).ok()
}

/// A joiner as `record` has it, on power10: polling, and CEDE with an exit latency of 12 us.
fn recording_joiner() -> Joiner {
    let states = Table::load("power10").unwrap().states;
    let clocks = Clocks::monotonic(BOOT_NS, TICK_NS);
    Joiner::new(
        &states,
        clocks,
        Evidence::RECORDED,
        Rows::new(None).unwrap(),
    )
}

/// Writes the trace and reads it back, so that every test also checks that it is valid.
fn read_back(joiner: Joiner) -> Vec<Period> {
    let mut text = Vec::new();
    let (rows, _) = joiner.finish().unwrap();
    let totals = rows.write(&Header::default(), &mut text).unwrap();
    let reader = Reader::new(lines(&text).unwrap()).unwrap();
    let periods: Vec<_> = reader.map(Result::unwrap).collect();
    assert_eq!(totals.periods, periods.len() as u64);
    assert!(periods.is_sorted_by_key(|p| (p.cpu, p.start_ns)));
    assert_eq!(periods.iter().map(|p| p.start_ns).min().unwrap_or(0), 0);
    periods
}
