// SPDX-License-Identifier: GPL-2.0

//! The pages of the kernel's ring buffer, as `trace_pipe_raw` gives them.
//!
//! A page has a timestamp and a length, then entries. Each entry starts with a 32-bit word that
//! holds 5 bits of type or length, and 27 bits of time since the entry before.

use std::ops::Range;

use anyhow::{ensure, Context, Result};

use super::layout::{ByteOrder, Field, Layout};

const MAX_PAGE_BYTES: usize = 16 << 20;

/// The bits of the commit field that are the length. The two above it are flags.
const LENGTH_MASK: u64 = (1 << 30) - 1;
const MISSED_EVENTS: u64 = 1 << 31;

const WORD_BYTES: usize = 4;
const TYPE_BITS: u32 = 5;
const DELTA_BITS: u32 = 27;

/// The types of entry. One in between is a record of that many words.
const LONG_RECORD: u64 = 0;
const PADDING: u64 = 29;
const TIME_EXTEND: u64 = 30;
const TIME_STAMP: u64 = 31;

/// The shape of this kernel's pages.
#[derive(Clone, Copy)]
pub struct PageLayout {
    timestamp: Field,
    commit: Field,
    data: Field,
    order: ByteOrder,
}

/// A place in a page.
#[derive(Default)]
pub struct Cursor {
    /// The entries still to be read.
    rest: Range<usize>,
    /// The time of the entry last read.
    pub time_ns: u64,
    /// Whether events were lost before this page.
    pub follows_gap: bool,
    order: ByteOrder,
}

impl PageLayout {
    /// Parses `events/header_page`.
    pub fn parse(text: &str, order: ByteOrder) -> Result<Self> {
        let layout = Self {
            timestamp: Layout(text).field("timestamp")?,
            commit: Layout(text).field("commit")?,
            data: Layout(text).field("data")?,
            order,
        };
        layout.resized(layout.page_bytes())
    }

    /// The same for pages of another size, as an instance can have.
    pub fn resized(mut self, bytes: usize) -> Result<Self> {
        ensure!(
            bytes > self.data.offset && bytes <= MAX_PAGE_BYTES,
            "a page cannot be {bytes} bytes long"
        );
        self.data.size = bytes - self.data.offset;
        Ok(self)
    }

    pub fn page_bytes(&self) -> usize {
        self.data.offset.saturating_add(self.data.size)
    }

    /// The start of `page`.
    pub fn open(&self, page: &[u8]) -> Result<Cursor> {
        let header =
            (self.timestamp.read(page, self.order)).zip(self.commit.read(page, self.order));
        let (time_ns, commit) = header.context("a page has no header")?;
        let rest = self.data.offset..self.data.offset + (commit & LENGTH_MASK) as usize;
        ensure!(rest.end <= page.len(), "a page is shorter than it says");
        Ok(Cursor {
            rest,
            time_ns,
            follows_gap: commit & MISSED_EVENTS != 0,
            order: self.order,
        })
    }
}

impl Cursor {
    /// How much of the page is in use.
    pub fn used_bytes(&self) -> usize {
        self.rest.end
    }

    /// The next record of the page that this was opened on.
    pub fn next<'a>(&mut self, page: &'a [u8]) -> Result<Option<&'a [u8]>> {
        const CUT: &str = "an entry runs past the end of its page";
        let order = self.order;
        while !self.rest.is_empty() {
            let entry = &page[self.rest.clone()];
            let word = |index| {
                let (offset, size) = (index * WORD_BYTES, WORD_BYTES);
                Field { offset, size }.read(entry, order).context(CUT)
            };
            let head = word(0)?;
            let (kind, delta_ns) = if order == ByteOrder::Little {
                (head % (1 << TYPE_BITS), head >> TYPE_BITS)
            } else {
                (head >> DELTA_BITS, head % (1 << DELTA_BITS))
            };
            // A length in the second word counts that word too.
            let body = match kind {
                PADDING if delta_ns == 0 => break,
                PADDING | LONG_RECORD => 2 * WORD_BYTES..WORD_BYTES + word(1)? as usize,
                TIME_EXTEND | TIME_STAMP => 2 * WORD_BYTES..2 * WORD_BYTES,
                words => WORD_BYTES..WORD_BYTES * (1 + words as usize),
            };
            self.rest.start += body.end;
            let record = entry.get(body).context(CUT)?;
            self.time_ns = match kind {
                TIME_STAMP => word(1)? << DELTA_BITS | delta_ns,
                TIME_EXTEND => (self.time_ns).wrapping_add(word(1)? << DELTA_BITS | delta_ns),
                _ => self.time_ns.wrapping_add(delta_ns),
            };
            if kind < PADDING {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}
