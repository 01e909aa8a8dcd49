// SPDX-License-Identifier: GPL-2.0

//! Puts the events of all CPUs into one sequence.

use std::{io, iter};

use anyhow::Result;
use itertools::Itertools;

use super::event::{Event, Kind};

/// Gives `each` what `read` finds in `streams`, by time. Each stream keeps its own order.
///
/// On a coarse clock, what happens at the time of an entry to idle comes before it.
pub fn by_time<S>(
    streams: impl Iterator<Item = S>,
    read: impl Fn(&mut S) -> Result<Option<Event>>,
    mut each: impl FnMut(Event) -> io::Result<()>,
) -> Result<()> {
    let read = &read;
    // The merge moves the streams about, so they are boxed.
    let events = streams
        .map(Box::new)
        .enumerate()
        .map(|(index, mut stream)| {
            iter::from_fn(move || read(&mut stream).transpose()).map(move |event| (event, index))
        });
    // An error comes before any event.
    let order = |(event, index): &(Result<Event>, usize)| match event {
        Ok(event) => (
            event.time_ns,
            matches!(event.kind, Kind::Enter { .. }),
            *index,
        ),
        Err(_) => (0, false, 0),
    };
    for (event, _) in events.kmerge_by(|a, b| order(a) < order(b)) {
        each(event?)?;
    }
    Ok(())
}
