// SPDX-License-Identifier: GPL-2.0

//! The events of a perf.data file and the layout of their samples, as in `uapi/linux/perf_event.h`.
//!
//! linux-perf-event-reader 0.10, on which linux-perf-data rests, does not fit either. It reads a
//! big-endian machine's flags from the wrong end, and does not know `PERF_FORMAT_LOST`, so it looks
//! in the wrong place for the record of a sample that has counts.

use std::collections::HashMap;

use anyhow::{ensure, Context, Result};

use super::fields::{Fields, CUT_SHORT};
use crate::capture::layout::{ByteOrder, Field};

const TYPE_TRACEPOINT: u64 = 2;

/// Bits of `sample_type`.
const IP: u64 = 1 << 0;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const IDENTIFIER: u64 = 1 << 16;

/// The members of one word each with which a sample starts, in their order.
const LEADING: [u64; 9] = [IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD];

/// Bits of `read_format`: words that come once, words that come with each value, and many values.
const READ_TIMES: u64 = 0b11;
const READ_ID_AND_LOST: u64 = 0b1_0100;
const READ_GROUP: u64 = 0b1000;

/// Bits of the flags.
const FREQ: u64 = 1 << 10;
const SAMPLE_ID_ALL: u64 = 1 << 18;

/// There is an ID for each event on each CPU.
const MAX_EVENTS: usize = 1 << 14;
const MAX_IDS: usize = 1 << 20;

/// What matters of a `perf_event_attr`.
struct Attr {
    is_tracepoint: bool,
    period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
}

/// A hit of a tracepoint.
pub struct Sample<'a> {
    pub cpu: u64,
    pub time_ns: u64,
    /// As in the ring buffer.
    pub record: &'a [u8],
    /// Whether perf was told to leave out some of the hits.
    pub is_sparse: bool,
}

#[derive(Default)]
pub struct Events {
    attrs: Vec<Attr>,
    by_id: HashMap<u64, usize>,
    ids: usize,
}

/// The `size` bytes at the start of word `index`.
fn word(body: &[u8], index: usize, size: usize, order: ByteOrder) -> Result<u64> {
    Field {
        offset: index * 8,
        size,
    }
    .read(body, order)
    .context(CUT_SHORT)
}

impl Attr {
    fn has(&self, members: u64) -> bool {
        self.sample_type & members == members
    }

    /// How many words of a sample come before `member`, or before all that follows [`LEADING`].
    fn place(&self, member: u64) -> usize {
        let before = LEADING.into_iter().take_while(|&other| other != member);
        before.filter(|&other| self.has(other)).count()
    }

    fn record<'a>(&self, body: &'a [u8], order: ByteOrder) -> Result<&'a [u8]> {
        // A count that is too large leads past the end of the body.
        let count =
            |at| word(body, at, 8, order).map(|count| count.min(body.len() as u64) as usize);
        let bits = |mask: u64| (self.read_format & mask).count_ones() as usize;
        let mut at = self.place(READ);
        if self.has(READ) {
            let values = if bits(READ_GROUP) == 1 { count(at)? } else { 1 };
            at += bits(READ_GROUP | READ_TIMES) + values * (1 + bits(READ_ID_AND_LOST));
        }
        if self.has(CALLCHAIN) {
            at += 1 + count(at)?;
        }
        let bytes = word(body, at, 4, order)? as usize;
        body[at * 8 + 4..].get(..bytes).context(CUT_SHORT)
    }
}

impl Events {
    pub fn add(&mut self, attr: &mut Fields) -> Result<()> {
        ensure!(
            self.attrs.len() < MAX_EVENTS,
            "it has more than {MAX_EVENTS} events"
        );
        let is_tracepoint = attr.number::<4>()? == TYPE_TRACEPOINT;
        // Its size, and which event it is.
        attr.skip(4 + 8)?;
        self.attrs.push(Attr {
            is_tracepoint,
            period: attr.number::<8>()?,
            sample_type: attr.number::<8>()?,
            read_format: attr.number::<8>()?,
            // They are bit-fields, which a big-endian machine fills from the top.
            flags: match attr.order {
                ByteOrder::Little => attr.number::<8>()?,
                ByteOrder::Big => attr.number::<8>()?.reverse_bits(),
            },
        });
        Ok(())
    }

    /// Reads the IDs of the event that was added last.
    pub fn add_ids(&mut self, ids: &mut Fields) -> Result<()> {
        while !ids.is_empty()? {
            self.ids += 1;
            ensure!(
                self.ids <= MAX_IDS,
                "its events have more than {MAX_IDS} IDs"
            );
            self.by_id.insert(ids.number::<8>()?, self.attrs.len() - 1);
        }
        Ok(())
    }

    fn with_id(&self, id: u64) -> Option<&Attr> {
        self.by_id.get(&id).map(|&index| &self.attrs[index])
    }

    /// The sample in `body`, if it is a tracepoint's.
    pub fn sample<'a>(&self, body: &'a [u8], order: ByteOrder) -> Result<Option<Sample<'a>>> {
        let first = self.attrs.first().context(CUT_SHORT)?;
        // perf sees to it that all events have their ID in the same place.
        let attr = match [IDENTIFIER, ID]
            .into_iter()
            .find(|&member| first.has(member))
        {
            Some(member) if self.attrs.len() > 1 => {
                self.with_id(word(body, first.place(member), 8, order)?)
            }
            _ => Some(first),
        };
        let Some(attr) = attr.filter(|attr| attr.is_tracepoint && attr.has(RAW)) else {
            return Ok(None);
        };
        ensure!(
            attr.has(TIME | CPU),
            "its samples lack a time or a CPU: record with -a"
        );
        Ok(Some(Sample {
            cpu: word(body, attr.place(CPU), 4, order)?,
            time_ns: word(body, attr.place(TIME), 8, order)?,
            record: attr.record(body, order)?,
            is_sparse: attr.flags & FREQ != 0 || (attr.period > 1 && !attr.has(PERIOD)),
        }))
    }

    /// The CPU of a record of lost events, which starts with an ID and ends as that event says.
    pub fn cpu_of_loss(&self, body: &[u8], order: ByteOrder) -> Result<u64> {
        let attr = self
            .with_id(word(body, 0, 8, order)?)
            .or(self.attrs.first());
        let attr = (attr.filter(|attr| attr.flags & SAMPLE_ID_ALL != 0 && attr.has(CPU)))
            .context("events were lost, and it does not say on which CPU")?;
        let at = (body.len() / 8).checked_sub(1 + usize::from(attr.has(IDENTIFIER)));
        word(body, at.context(CUT_SHORT)?, 4, order)
    }
}
