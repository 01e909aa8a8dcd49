// SPDX-License-Identifier: GPL-2.0

//! An input, out of its packing and with its format known.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use anyhow::{anyhow, bail, Context, Result};

use super::magic::{head, identify, Content, Format, Packing, LTTNG};
use super::unpack::{Allowance, Codec};
use super::zip;
use crate::capture::spool;

/// A zipped `trace.gz` has two. An archive can be made to hold itself.
const MAX_LAYERS: usize = 3;

/// The bytes of one layer.
pub struct Bytes {
    stream: Box<dyn Read>,
    /// The same bytes, if they are a regular file's.
    file: Option<File>,
    pub allowance: Allowance,
}

impl Bytes {
    fn of_stream(stream: impl Read + 'static) -> Self {
        let allowance = Allowance::default();
        Self {
            stream: allowance.earning(stream),
            file: None,
            allowance,
        }
    }

    pub fn into_stream(self) -> Box<dyn Read> {
        self.stream
    }

    /// For a format that is not read in order. What is packed or piped goes to a temporary file.
    pub fn into_file(self) -> Result<File> {
        let Some(mut file) = self.file else {
            return Ok(spool::copy(self.stream)?);
        };
        self.allowance.earn(file.metadata()?.len());
        file.rewind()?;
        Ok(file)
    }

    fn identify(mut self) -> io::Result<(Content, Self)> {
        let head = head(&mut self.stream)?;
        let content = identify(&head);
        self.stream = Box::new(Cursor::new(head).chain(self.stream));
        Ok((content, self))
    }

    fn unpack(self, packing: Packing) -> Result<Self> {
        let allowance = self.allowance.clone();
        let stream = match packing {
            Packing::Gzip => allowance.unpack(Codec::Gzip, self.stream),
            Packing::Xz => allowance.unpack(Codec::Xz, self.stream),
            Packing::Zstd => allowance.unpack(Codec::Zstd, self.stream),
            Packing::Zip => Box::new(zip::extract(self.into_file()?, &allowance)?),
        };
        Ok(Self {
            stream,
            file: None,
            allowance,
        })
    }
}

pub struct Source {
    /// What messages call it.
    pub name: String,
    pub format: Format,
    pub bytes: Bytes,
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new("standard input", io::stdin());
        }
        let name = path.display().to_string();
        let bytes = open_file(path).with_context(|| name.clone())?;
        Self::unpack(name, bytes)
    }

    pub fn new(name: &str, stream: impl Read + 'static) -> Result<Self> {
        Self::unpack(name.to_owned(), Bytes::of_stream(stream))
    }

    fn unpack(name: String, bytes: Bytes) -> Result<Self> {
        let (format, bytes) = innermost(bytes).with_context(|| name.clone())?;
        Ok(Self {
            name,
            format,
            bytes,
        })
    }
}

fn innermost(mut bytes: Bytes) -> Result<(Format, Bytes)> {
    for _ in 0..=MAX_LAYERS {
        bytes = match bytes.identify()? {
            (Content::Plain(format), bytes) => return Ok((format, bytes)),
            (Content::Packed(packing), bytes) => bytes.unpack(packing)?,
            (Content::Unread(what, advice), _) => return Err(refusal(what, advice)),
        };
    }
    bail!("it is packed more than {MAX_LAYERS} times over: unpack it first")
}

fn refusal(what: &str, advice: &str) -> anyhow::Error {
    anyhow!("this is {what}, which rmenuctl does not read: {advice}")
}

/// Says what a directory is. LTTng saves its traces as such, and so can perf.
fn refuse_directory(path: &Path) -> anyhow::Error {
    let files = ["metadata", "kernel/metadata", "data"].map(|name| path.join(name));
    let heads = files
        .iter()
        .filter(|file| file.is_file())
        .flat_map(File::open)
        .flat_map(head);
    for content in heads.map(|head| identify(&head)) {
        match content {
            Content::Unread(what, advice) if content == LTTNG => return refusal(what, advice),
            Content::Plain(Format::PerfData) => {
                return refusal(
                    "a directory of perf's",
                    "record without --threads and --kcore",
                )
            }
            _ => {}
        }
    }
    anyhow!("this is a directory: name a trace file in it")
}

fn open_file(path: &Path) -> Result<Bytes> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(refuse_directory(path));
    }
    Ok(Bytes {
        file: metadata.is_file().then(|| file.try_clone()).transpose()?,
        ..Bytes::of_stream(file)
    })
}
