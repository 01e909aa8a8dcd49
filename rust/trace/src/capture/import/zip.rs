// SPDX-License-Identifier: GPL-2.0

//! The trace in a zip archive.

use std::fs::File;
use std::io::Read;

use anyhow::{bail, ensure, Context, Result};
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, RECOMMENDED_BUFFER_SIZE};

use super::magic::{head, identify, Content, Format, LTTNG};
use super::unpack::{Allowance, Codec};
use crate::capture::spool;

/// How many files of an archive are searched for the trace.
const MAX_MEMBERS: usize = 64;

const DAMAGED: &str = "the zip archive is cut short or damaged";

/// Unpacks the archive's only file, or else its only trace, to a temporary file.
pub fn extract(file: File, allowance: &Allowance) -> Result<File> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file, &mut buffer).context(DAMAGED)?;
    let (mut entries, mut members) = (archive.entries(&mut buffer), Vec::new());
    while let Some(entry) = entries.next_entry().context(DAMAGED)? {
        // macOS adds a shadow of each file.
        if !entry.is_dir() && !entry.file_path().as_bytes().starts_with(b"__MACOSX/") {
            ensure!(
                !entry.flags().is_encrypted(),
                "the zip archive is encrypted: unpack it first"
            );
            ensure!(
                members.len() < MAX_MEMBERS,
                "the zip archive holds over {MAX_MEMBERS} files: unpack it, and name the trace"
            );
            members.push((entry.wayfinder(), entry.compression_method()));
        }
    }
    let open = |(place, method)| {
        let entry = archive.get_entry(place).context(DAMAGED)?;
        let unpacked: Box<dyn Read> = match method {
            CompressionMethod::STORE => Box::new(entry.reader()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.reader())),
            CompressionMethod::ZSTD => allowance.unpack(Codec::Zstd, entry.reader()),
            CompressionMethod::XZ => allowance.unpack(Codec::Xz, entry.reader()),
            _ => bail!(
                "the zip archive has a compression that rmenuctl does not read: unpack it first"
            ),
        };
        Ok(allowance.spending("zip", entry.verifying_reader(unpacked)))
    };
    let mut traces = Vec::new();
    for &member in &members {
        let content = identify(&head(open(member)?)?);
        let is_other = matches!(content, Content::Plain(Format::Text) | Content::Unread(..));
        if content == LTTNG {
            traces = vec![member];
            break;
        }
        traces.extend((members.len() == 1 || !is_other).then_some(member));
    }
    let [trace] = traces[..] else {
        bail!(
            "the zip archive holds {} traces among {} files: unpack it, and name one",
            traces.len(),
            members.len()
        );
    };
    let extracted = spool::copy(open(trace)?)?;
    Ok(extracted)
}
