// SPDX-License-Identifier: GPL-2.0

//! Reads the numbers and strings of a binary file, and trusts none of its lengths.
//!
//! binrw does not fit. Nearly all of the work here is to bound and skip the parts of streams that
//! are being decompressed. binrw skips by seeking, which its wrapper for such streams refuses, and
//! its strings have no limit on their length.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use anyhow::{ensure, Result};

use crate::capture::layout::ByteOrder;

pub const CUT_SHORT: &str = "it is cut short or damaged";

/// The longest name of anything.
const MAX_STRING_BYTES: u64 = 4096;

/// A place in a file, as the file gives it.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u64,
    pub size: u64,
}

pub struct Fields<'a> {
    input: Box<dyn BufRead + 'a>,
    pub order: ByteOrder,
}

impl<'a> Fields<'a> {
    pub fn new(input: impl BufRead + 'a, order: ByteOrder) -> Self {
        Self {
            input: Box::new(input),
            order,
        }
    }

    /// A part of `file`. All share the file's position, so only the newest may be read.
    pub fn within(mut file: &'a File, extent: Extent, order: ByteOrder) -> Result<Self> {
        let (end, length) = (
            extent.offset.saturating_add(extent.size),
            file.metadata()?.len(),
        );
        ensure!(
            end <= length,
            "{CUT_SHORT}: it has {length} bytes, and refers to {end}"
        );
        file.seek(SeekFrom::Start(extent.offset))?;
        Ok(Self::new(BufReader::new(file.take(extent.size)), order))
    }

    /// From `offset` to the end of `file`.
    pub fn at(file: &'a File, offset: u64, order: ByteOrder) -> Result<Self> {
        let size = file.metadata()?.len().saturating_sub(offset);
        Self::within(file, Extent { offset, size }, order)
    }

    pub fn is_empty(&mut self) -> Result<bool> {
        Ok(self.input.fill_buf()?.is_empty())
    }

    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        match self.input.read_exact(buffer) {
            Err(e) if e.kind() == io::ErrorKind::UnexpectedEof => anyhow::bail!(CUT_SHORT),
            other => Ok(other?),
        }
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// A number that is `N` bytes wide.
    pub fn number<const N: usize>(&mut self) -> Result<u64> {
        let bytes = self.array::<N>()?;
        Ok(self.order.number(&bytes))
    }

    pub fn extent(&mut self) -> Result<Extent> {
        Ok(Extent {
            offset: self.number::<8>()?,
            size: self.number::<8>()?,
        })
    }

    /// A string that ends with a NUL.
    pub fn string(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        (self.input.by_ref().take(MAX_STRING_BYTES)).read_until(0, &mut bytes)?;
        ensure!(bytes.pop() == Some(0), CUT_SHORT);
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Gives `read` the next `size` bytes, and skips those that it leaves.
    pub fn part<T>(&mut self, size: u64, read: impl FnOnce(&mut Fields) -> Result<T>) -> Result<T> {
        let mut part = self.input.by_ref().take(size);
        let value = read(&mut Fields::new(&mut part, self.order))?;
        io::copy(&mut part, &mut io::sink())?;
        ensure!(part.limit() == 0, CUT_SHORT);
        Ok(value)
    }

    /// The same for a part that starts with its size, which is `N` bytes wide.
    pub fn sized<const N: usize, T>(
        &mut self,
        read: impl FnOnce(&mut Fields) -> Result<T>,
    ) -> Result<T> {
        let size = self.number::<N>()?;
        self.part(size, read)
    }

    pub fn skip(&mut self, size: u64) -> Result<()> {
        self.part(size, |_| Ok(()))
    }

    /// The rest as text, up to `limit` bytes of it.
    pub fn text(&mut self, limit: u64) -> Result<String> {
        let mut bytes = Vec::new();
        self.rest().take(limit).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// The same for text that is padded with NULs.
    pub fn padded_text(&mut self, limit: u64) -> Result<String> {
        Ok(self.text(limit)?.trim_end_matches('\0').into())
    }

    pub fn rest(&mut self) -> &mut dyn BufRead {
        &mut self.input
    }

    pub fn into_rest(self) -> Box<dyn BufRead + 'a> {
        self.input
    }
}
