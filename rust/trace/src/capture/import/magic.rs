// SPDX-License-Identifier: GPL-2.0

//! Tells formats apart by their first bytes. A file's name plays no part.

use std::io::{self, Cursor, Read};

use micropb::PbDecoder;

use crate::capture::text;
use crate::format::Reader;
use crate::input::Lines;

/// How much of a file is looked at. `perf script --header` has long preambles on big machines.
const HEAD_BYTES: u64 = 256 * 1024;

pub const TRACING_DATA: &[u8] = b"\x17\x08\x44tracing";
pub const PERF_LITTLE_ENDIAN: &[u8] = b"PERFILE2";

/// Perfetto has no magic number, but each packet starts with this: field 1, with a length.
pub const PERFETTO_PACKET: u8 = 0x0a;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Xz,
    Zstd,
    Zip,
}

/// What a tracer wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    TraceDat,
    PerfData,
    Perfetto,
    Systrace,
    /// Lines of tracefs, `trace-cmd report` or `perf script`.
    Events,
    /// A trace from `record` or `import`.
    Own,
    /// Any other text. It may yet have events further on.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Packed(Packing),
    Plain(Format),
    /// What it is, and what to do instead.
    Unread(&'static str, &'static str),
}

const UNPACK: &str = "unpack it first";

pub const LTTNG: Content = Content::Unread(
    "an LTTng (CTF) trace",
    "record with rmenuctl, trace-cmd, perf or Perfetto",
);

const UNKNOWN: Content = Content::Unread(
    "a binary file of some other format",
    "give trace.dat, perf.data, a Perfetto trace, a systrace page or a tracer's text",
);

/// An offset, the bytes there, and what they mean.
#[rustfmt::skip]
const MAGIC: &[(usize, &[u8], Content)] = &[
    (0, b"\x1f\x8b", Content::Packed(Packing::Gzip)),
    (0, b"\xfd7zXZ\0", Content::Packed(Packing::Xz)),
    (0, b"\x28\xb5\x2f\xfd", Content::Packed(Packing::Zstd)),
    // A skippable frame, with which pzstd begins.
    (0, b"\x50\x2a\x4d\x18", Content::Packed(Packing::Zstd)),
    (0, b"PK\x03\x04", Content::Packed(Packing::Zip)),
    (0, TRACING_DATA, Content::Plain(Format::TraceDat)),
    (0, PERF_LITTLE_ENDIAN, Content::Plain(Format::PerfData)),
    (0, b"2ELIFREP", Content::Plain(Format::PerfData)),
    // A stream in either byte order, then the metadata in either, and as text.
    (0, b"\xc1\x1f\xfc\xc1", LTTNG),
    (0, b"\xc1\xfc\x1f\xc1", LTTNG),
    (0, b"\x57\x1d\xd1\x75", LTTNG),
    (0, b"\x75\xd1\x1d\x57", LTTNG),
    (0, b"/* CTF ", LTTNG),
    (0, b"PERFFILE", Content::Unread("perf.data of version 1", "give the output of `perf script`")),
    (0, b"TRACE:\n\x78\x9c", Content::Unread("the output of atrace -z", "record without -z")),
    (0, b"{\"traceEvents\"", Content::Unread("a Chrome JSON trace", "give the trace that it was made from")),
    (4, b"1AY&SY", Content::Unread("bzip2 data", UNPACK)),
    (0, b"\x04\x22\x4d\x18", Content::Unread("LZ4 data", UNPACK)),
    (0, b"7z\xbc\xaf\x27\x1c", Content::Unread("a 7-Zip archive", UNPACK)),
    (0, b"Rar!\x1a\x07", Content::Unread("a RAR archive", UNPACK)),
    (257, b"ustar\0", Content::Unread("a tar archive", UNPACK)),
    (257, b"ustar  \0", Content::Unread("a tar archive", UNPACK)),
];

/// As much of `stream` as [`identify`] looks at.
pub fn head(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

pub fn identify(head: &[u8]) -> Content {
    let has = |at: usize, magic| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
    if let Some(&(.., content)) = MAGIC.iter().find(|&&(at, magic, _)| has(at, magic)) {
        return content;
    }
    let is_utf16 = has(0, b"\xff\xfe") || has(0, b"\xfe\xff");
    let is_binary =
        !is_utf16 && (head.iter().take(512)).any(|byte| matches!(byte, 0..=8 | 0x10..=0x19));
    let lines = || Lines::new("", Cursor::new(head.to_vec())).ok();
    if lines().is_some_and(|lines| Reader::new(lines).is_ok()) {
        return Content::Plain(Format::Own);
    }
    if is_binary && starts_with_packet(head) {
        return Content::Plain(Format::Perfetto);
    }
    // A console's log can start with a few bytes of noise.
    match lines().and_then(identify_text) {
        None if is_binary => UNKNOWN,
        format => Content::Plain(format.unwrap_or(Format::Text)),
    }
}

/// Whether a packet of Perfetto's is followed by another, or by nothing that can be seen.
fn starts_with_packet(head: &[u8]) -> bool {
    let Some(rest) = head.strip_prefix(&[PERFETTO_PACKET]) else {
        return false;
    };
    let mut rest = PbDecoder::new(rest);
    let length = rest.decode_varint64().unwrap_or(u64::MAX) as usize;
    (rest.as_reader().get(length)).is_none_or(|&next| next == PERFETTO_PACKET)
}

fn identify_text(lines: Lines) -> Option<Format> {
    const HTML: [&[u8]; 4] = [b"<!doctype html", b"<html", b"<head", b"<!--"];
    let mut lines = lines.cut_long_lines();
    while lines.advance().ok()? {
        let line = lines.line().trim_ascii_start();
        let opens =
            |tag: &[u8]| (line.get(..tag.len())).is_some_and(|l| l.eq_ignore_ascii_case(tag));
        if HTML.into_iter().any(opens) {
            return Some(Format::Systrace);
        }
        if opens(b"# tracer:") || text::is_event(&lines.text()) {
            return Some(Format::Events);
        }
    }
    None
}
