// SPDX-License-Identifier: GPL-2.0

//! A stream of bytes for each CPU, kept in one temporary file.

use std::collections::{BTreeMap, VecDeque};
use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::FileExt;

/// How much of each stream is held in memory.
const CHUNK_BYTES: usize = 16 * 1024;

#[derive(Default)]
struct Stream {
    /// Where its chunks are in the file.
    offsets: Vec<u64>,
    tail: Vec<u8>,
}

pub struct Spool {
    file: File,
    file_bytes: u64,
    streams: BTreeMap<u32, Stream>,
}

fn explain(error: io::Error) -> io::Error {
    let directory = env::temp_dir();
    io::Error::other(format!(
        "cannot keep a temporary file in {}: {error}; set TMPDIR to a directory with room",
        directory.display()
    ))
}

/// An unnamed file that holds what `fill` writes, to be read from its start.
pub fn temporary<T>(fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<(File, T)> {
    let mut out = io::BufWriter::new(tempfile::tempfile().map_err(explain)?);
    let value = fill(&mut out).map_err(explain)?;
    let mut file = out.into_inner().map_err(|e| explain(e.into()))?;
    file.rewind()?;
    Ok((file, value))
}

/// The same for a copy of `input`, whose own errors are not blamed on the file.
pub fn copy(input: impl Read) -> io::Result<File> {
    let (mut file, mut input) = (
        tempfile::tempfile().map_err(explain)?,
        BufReader::with_capacity(4 * CHUNK_BYTES, input),
    );
    while let bytes @ [_, ..] = input.fill_buf()? {
        file.write_all(bytes).map_err(explain)?;
        input.consume(input.buffer().len());
    }
    file.rewind()?;
    Ok(file)
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(explain)?,
            file_bytes: 0,
            streams: BTreeMap::new(),
        })
    }

    pub fn append(&mut self, cpu: u32, bytes: &[u8]) -> io::Result<()> {
        let stream = self.streams.entry(cpu).or_default();
        stream.tail.extend_from_slice(bytes);
        while stream.tail.len() >= CHUNK_BYTES {
            (self.file.write_all(&stream.tail[..CHUNK_BYTES])).map_err(explain)?;
            stream.tail.drain(..CHUNK_BYTES);
            stream.offsets.push(self.file_bytes);
            self.file_bytes += CHUNK_BYTES as u64;
        }
        Ok(())
    }

    pub fn append_words<const N: usize>(&mut self, cpu: u32, words: &[u64; N]) -> io::Result<()> {
        self.append(cpu, words.map(u64::to_ne_bytes).as_flattened())
    }

    /// The CPUs that have a stream, in order.
    pub fn cpus(&self) -> impl Iterator<Item = u32> + '_ {
        self.streams.keys().copied()
    }

    pub fn reader(&self, cpu: u32) -> Reader<'_> {
        let stream = self.streams.get(&cpu);
        Reader {
            file: &self.file,
            offsets: stream.map_or(&[], |stream| &stream.offsets),
            tail: stream.map_or(&[], |stream| &stream.tail),
            chunk: VecDeque::new(),
        }
    }
}

/// Reads one CPU's stream from its start.
pub struct Reader<'a> {
    file: &'a File,
    offsets: &'a [u64],
    tail: &'a [u8],
    chunk: VecDeque<u8>,
}

impl Reader<'_> {
    /// The next words, or `None` at the end.
    pub fn words<const N: usize>(&mut self) -> io::Result<Option<[u64; N]>> {
        if self.chunk.is_empty() && self.offsets.is_empty() && self.tail.is_empty() {
            return Ok(None);
        }
        let mut words = [[0; 8]; N];
        self.read_exact(words.as_flattened_mut())?;
        Ok(Some(words.map(u64::from_ne_bytes)))
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.is_empty() {
            let Some(&offset) = self.offsets.split_off_first() else {
                return self.tail.read(buffer);
            };
            let mut chunk = vec![0; CHUNK_BYTES];
            self.file.read_exact_at(&mut chunk, offset)?;
            self.chunk = chunk.into();
        }
        self.chunk.read(buffer)
    }
}
