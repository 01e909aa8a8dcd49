// SPDX-License-Identifier: GPL-2.0

//! Decompression, with a bound on the work that a small file can cause.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use liblzma::read::XzDecoder;
use liblzma::stream::{Stream, CONCATENATED};

/// Traces shrink by a factor of 5 to 50, and a gzipped run of one byte by 1000.
const MAX_RATIO: u64 = 500;

/// What any file may unpack to, so that mostly empty buffers pass.
const FREE_BYTES: u64 = 32 << 20;

/// `xz -9` needs half of it. zstd has the same limit on its window.
const MAX_XZ_MEMORY: u64 = 128 << 20;

#[derive(Clone, Copy)]
pub enum Codec {
    Gzip,
    Xz,
    Zlib,
    Zstd,
}

/// How many more bytes may be unpacked from one input, in all of its layers together.
#[derive(Clone)]
pub struct Allowance(Rc<Cell<u64>>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Rc::new(Cell::new(FREE_BYTES)))
    }
}

impl Allowance {
    /// Notes that the input, as it was saved, has this many more bytes.
    pub fn earn(&self, bytes: u64) {
        (self.0).update(|left| left.saturating_add(bytes.saturating_mul(MAX_RATIO)));
    }

    /// Reads the input as it was saved.
    pub fn earning<'a>(&self, mut input: impl Read + 'a) -> Box<dyn Read + 'a> {
        let allowance = self.clone();
        Box::new(ReadWith(move |buffer: &mut [u8]| {
            (input.read(buffer)).inspect(|&bytes| allowance.earn(bytes as u64))
        }))
    }

    /// Reads what `decoder` unpacks, and says in its errors that they are about `name`.
    pub fn spending<'a>(&self, name: &'a str, mut decoder: impl Read + 'a) -> Box<dyn Read + 'a> {
        let left = self.0.clone();
        Box::new(ReadWith(move |buffer: &mut [u8]| {
            let bytes = decoder.read(buffer).map_err(|e| {
                io::Error::other(format!("{name} data is cut short or damaged: {e}"))
            })?;
            left.set(left.get().checked_sub(bytes as u64).ok_or_else(|| {
                io::Error::other(format!(
                    "{name} data unpacks to over {MAX_RATIO} times its size: if it really is a \
                     trace, unpack it first"
                ))
            })?);
            Ok(bytes)
        }))
    }

    pub fn unpack<'a>(&self, codec: Codec, packed: impl Read + 'a) -> Box<dyn Read + 'a> {
        match codec {
            Codec::Gzip => self.spending("gzip", MultiGzDecoder::new(packed)),
            Codec::Xz => {
                let stream = Stream::new_stream_decoder(MAX_XZ_MEMORY, CONCATENATED);
                self.spending(
                    "xz",
                    XzDecoder::new_stream(packed, stream.expect("the flags are valid")),
                )
            }
            Codec::Zlib => self.spending("zlib", ZlibDecoder::new(packed)),
            Codec::Zstd => {
                let decoder = zstd::Decoder::new(packed);
                self.spending("zstd", decoder.expect("it has no dictionary to load"))
            }
        }
    }
}

struct ReadWith<F>(F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for ReadWith<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0(buffer)
    }
}
