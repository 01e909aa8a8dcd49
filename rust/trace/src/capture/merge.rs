// SPDX-License-Identifier: GPL-2.0

//! Puts the events of all CPUs into one sequence.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use anyhow::Result;

use super::event::{Event, Kind};

/// Gives `each` what `read` finds in `streams`, by time. Each stream keeps its own order.
///
/// On a coarse clock, what happens at the time of an entry to idle comes before it.
pub fn by_time<S>(
    streams: impl Iterator<Item = S>,
    read: impl Fn(&mut S) -> Result<Option<Event>>,
    mut each: impl FnMut(Event) -> io::Result<()>,
) -> Result<()> {
    let mut streams: Vec<_> = streams.map(|stream| (stream, None)).collect();
    let mut earliest: BinaryHeap<_> = (0..streams.len())
        .map(|i| Reverse(((0, false), i)))
        .collect();
    while let Some(Reverse((_, index))) = earliest.pop() {
        let (stream, next) = &mut streams[index];
        next.map(&mut each).transpose()?;
        *next = read(stream)?;
        let order = |event: Event| (event.time_ns, matches!(event.kind, Kind::Enter { .. }));
        earliest.extend(next.map(|event| Reverse((order(event), index))));
    }
    Ok(())
}
