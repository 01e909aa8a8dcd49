// SPDX-License-Identifier: GPL-2.0

//! trace-cmd's trace.dat, as `trace-cmd.dat.v6(5)` and `trace-cmd.dat.v7(5)` describe it.
//!
//! Both hold the ring buffer's pages for each CPU. Version 6 has its parts in a fixed order.
//! Version 7 has a chain of options that point to sections, any of which may be compressed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use anyhow::{bail, ensure, Context, Result};

use super::fields::{Extent, Fields, CUT_SHORT};
use super::findings::Findings;
use super::records::Records;
use super::tracing_data::{Scanner, TracingData};
use super::unpack::{Allowance, Codec};
use crate::capture::event::{Event, Kind};
use crate::capture::page::PageLayout;
use crate::capture::text::release_in_uname;
use crate::format::MAX_CPU;

/// The IDs of options. The last three are also those of the sections that they point to.
const DONE: u64 = 0;
const BUFFER: u64 = 3;
const TRACECLOCK: u64 = 4;
const UNAME: u64 = 5;
const TSC2NSEC: u64 = 14;
const HEADER_INFO: u64 = 16;
const EVENT_FORMATS: u64 = 18;
const KALLSYMS: u64 = 19;

const OPTIONS_SECTION: u64 = 0;
const SECTION_IS_COMPRESSED: u64 = 1;

const MAX_BUFFERS: usize = 64;

/// Four of the fields of `uname`.
const UNAME_BYTES: u64 = 4 * 65;

/// A page's timestamp and length take no more.
const PAGE_HEADER_BYTES: usize = 16;

/// The trace clocks that count something other than nanoseconds.
const COUNTING_CLOCKS: [&str; 5] = ["counter", "uptime", "x86-tsc", "ppc-tb", "s390-tod"];

/// The pages of one tracefs instance.
#[derive(Default)]
struct Buffer {
    clock: String,
    /// `None` if it is that of `header_page`.
    page_bytes: Option<u64>,
    /// The section that says whether the pages are compressed.
    section: Option<u64>,
    cpus: Vec<(u64, Extent)>,
}

struct TraceDat<'a> {
    file: &'a File,
    allowance: &'a Allowance,
    kernel: TracingData,
    codec: Option<Codec>,
    buffers: Vec<Buffer>,
    /// The multiplier and the shift that turn cycles into nanoseconds.
    scale: Option<(u64, u64)>,
    uname: String,
}

/// Gives `each` the events of the first instance that has `cpu_idle` events.
pub fn read(
    file: &File,
    allowance: &Allowance,
    kallsyms: &Path,
    each: impl FnMut(Event) -> io::Result<()>,
) -> Result<Findings> {
    let mut input = Fields::at(file, 0, Default::default())?;
    let mut dat = TraceDat {
        file,
        allowance,
        kernel: TracingData::read_start(&mut input)?,
        codec: None,
        buffers: Vec::new(),
        scale: None,
        uname: String::new(),
    };
    match dat.kernel.version.as_str() {
        "6" => dat.read_v6(input)?,
        "7" => dat.read_v7(input)?,
        other => bail!("it has version {other:.20?}, and only 6 and 7 are read"),
    }
    dat.check_extents()?;
    let mut scanner = dat.kernel.scanner(kallsyms)?;
    for buffer in &dat.buffers {
        if let Some(records) = dat.records(buffer, &mut scanner)? {
            let decoder = scanner.into_decoder();
            records.replay(|record| decoder.decode(record), each)?;
            return Ok(records.findings(release_in_uname(&dat.uname)));
        }
    }
    Ok(Findings::default())
}

impl<'a> TraceDat<'a> {
    fn at(&self, offset: u64) -> Result<Fields<'a>> {
        Fields::at(self.file, offset, self.kernel.order)
    }

    fn read_v6(&mut self, mut input: Fields) -> Result<()> {
        self.kernel.read_inline(&mut input)?;
        // The formats of trace_printk(), and the names of tasks.
        input.sized::<4, _>(|_| Ok(()))?;
        input.sized::<8, _>(|_| Ok(()))?;
        let cpus = cpu_count(&mut input)?;
        let (mut instances, mut has_clock) = (Vec::new(), false);
        let mut label = input.string()?;
        if label == "options  " {
            while let id @ 1.. = input.number::<2>()? {
                input.sized::<4, _>(|option| {
                    match id {
                        BUFFER if instances.len() < MAX_BUFFERS => {
                            instances.push(option.number::<8>()?)
                        }
                        TRACECLOCK => has_clock = true,
                        UNAME => self.uname = option.padded_text(UNAME_BYTES)?,
                        TSC2NSEC => self.read_scale(option)?,
                        _ => {}
                    }
                    Ok(())
                })?;
            }
            label = input.string()?;
        }
        let buffer = |label: String, input: &mut Fields| {
            ensure!(
                label != "latency  ",
                "it holds a latency tracer's text, and no events"
            );
            ensure!(label == "flyrecord", CUT_SHORT);
            let cpus = (0..cpus).map(|cpu| Ok((cpu, input.extent()?)));
            let mut buffer = Buffer {
                cpus: cpus.collect::<Result<_>>()?,
                ..Buffer::default()
            };
            if has_clock {
                // tracefs's `trace_clock`, which has the one in use in brackets. Some files lack it.
                let size = input.number::<8>().unwrap_or(0);
                let clocks = input.text(size.min(1024))?;
                buffer.clock = clocks.split(['[', ']']).nth(1).unwrap_or_default().into();
            }
            Ok(buffer)
        };
        self.buffers.push(buffer(label, &mut input)?);
        for offset in instances {
            let mut input = self.at(offset)?;
            self.buffers.push(buffer(input.string()?, &mut input)?);
        }
        Ok(())
    }

    fn read_v7(&mut self, mut input: Fields) -> Result<()> {
        self.codec = match input.string()?.as_str() {
            "none" => None,
            "zlib" => Some(Codec::Zlib),
            "zstd" => Some(Codec::Zstd),
            other => bail!("it is compressed with {other:.20?}, and only zstd and zlib are read"),
        };
        let _codec_version = input.string()?;
        let mut sections = BTreeMap::new();
        let (mut next, mut end) = (input.number::<8>()?, 0);
        ensure!(
            next != 0,
            "{CUT_SHORT}: trace-cmd did not finish writing it"
        );
        while next != 0 {
            // Sections are appended, so a chain that turns back is a loop.
            ensure!(next >= end, "{CUT_SHORT}: its options form a loop");
            let (size, mut options) = self.section(next, OPTIONS_SECTION)?;
            end = next.saturating_add(size.max(1));
            next = self.read_options(&mut options, &mut sections)?;
        }
        for (id, offset) in sections {
            let (_, mut input) = self.section(offset, id)?;
            match id {
                HEADER_INFO => self.kernel.read_headers(&mut input)?,
                EVENT_FORMATS => self.kernel.read_formats(&mut input)?,
                _ => self.kernel.read_kallsyms(&mut input)?,
            }
        }
        Ok(())
    }

    /// Returns the offset of the next options, or 0.
    fn read_options(
        &mut self,
        input: &mut Fields,
        sections: &mut BTreeMap<u64, u64>,
    ) -> Result<u64> {
        loop {
            let id = input.number::<2>()?;
            let next = input.sized::<4, _>(|option| {
                match id {
                    DONE => return option.number::<8>().map(Some),
                    BUFFER if self.buffers.len() < MAX_BUFFERS => self.read_buffer(option)?,
                    UNAME => self.uname = option.padded_text(UNAME_BYTES)?,
                    TSC2NSEC => self.read_scale(option)?,
                    HEADER_INFO | EVENT_FORMATS | KALLSYMS => {
                        _ = sections.insert(id, option.number::<8>()?)
                    }
                    _ => {}
                }
                Ok(None)
            })?;
            if let Some(next) = next {
                return Ok(next);
            }
        }
    }

    fn read_buffer(&mut self, option: &mut Fields) -> Result<()> {
        let section = Some(option.number::<8>()?);
        let _instance = option.string()?;
        self.buffers.push(Buffer {
            section,
            clock: option.string()?,
            page_bytes: Some(option.number::<4>()?),
            cpus: (0..cpu_count(option)?)
                .map(|_| Ok((option.number::<4>()?, option.extent()?)))
                .collect::<Result<_>>()?,
        });
        Ok(())
    }

    fn read_scale(&mut self, option: &mut Fields) -> Result<()> {
        let (multiplier, shift) = (option.number::<4>()?, option.number::<4>()?);
        self.scale = (multiplier != 0).then_some((multiplier, shift.min(127)));
        Ok(())
    }

    /// The codec of the section at `offset`, if it has one, and where its bytes are.
    fn section_header(&self, offset: u64, id: u64) -> Result<(Option<Codec>, Extent)> {
        let mut input = self.at(offset)?;
        ensure!(
            input.number::<2>()? == id,
            "{CUT_SHORT}: no section {id} is at {offset}"
        );
        let compressed = input.number::<2>()? & SECTION_IS_COMPRESSED != 0;
        let _description = input.number::<4>()?;
        let (offset, size) = (offset + 16, input.number::<8>()?);
        Ok((self.codec.filter(|_| compressed), Extent { offset, size }))
    }

    /// The size of a section in the file, and its contents.
    fn section(&self, offset: u64, id: u64) -> Result<(u64, Fields<'a>)> {
        let (codec, extent) = self.section_header(offset, id)?;
        let mut input = Fields::within(self.file, extent, self.kernel.order)?;
        if let Some(codec) = codec {
            // The sizes before and after compression.
            input.skip(4 + 4)?;
            let unpacked = self.allowance.unpack(codec, input.into_rest());
            input = Fields::new(BufReader::new(unpacked), self.kernel.order);
        }
        Ok((extent.size, input))
    }

    /// Refuses a file that is cut short before any work, and one whose CPUs share their pages.
    fn check_extents(&self) -> Result<()> {
        let extents = self.buffers.iter().flat_map(|buffer| &buffer.cpus);
        let mut extents: Vec<_> = extents.map(|cpu| cpu.1).filter(|e| e.size != 0).collect();
        extents.sort_by_key(|extent| extent.offset);
        let mut end = 0;
        for extent in extents {
            Fields::within(self.file, extent, self.kernel.order)?;
            ensure!(
                extent.offset >= end,
                "{CUT_SHORT}: the pages of two CPUs overlap"
            );
            end = extent.offset + extent.size;
        }
        Ok(())
    }

    /// The records of `buffer` that `scanner` knows, unless none is of `cpu_idle`.
    fn records(&self, buffer: &Buffer, scanner: &mut Scanner) -> Result<Option<Records>> {
        let layout = PageLayout::parse(&self.kernel.header_page, self.kernel.order)
            .and_then(|layout| {
                buffer
                    .page_bytes
                    .map_or(Ok(layout), |b| layout.resized(b as usize))
            })
            .context("header_page")?;
        let codec = match buffer.section {
            Some(offset) => self.section_header(offset, BUFFER)?.0,
            None => None,
        };
        let mut pages = Pages {
            layout,
            page: vec![0; layout.page_bytes()],
            scanner,
            scale: self.scale.unwrap_or((1, 0)),
            records: Records::new()?,
            has_idle: false,
        };
        for &(cpu, extent) in buffer.cpus.iter().filter(|(_, extent)| extent.size != 0) {
            let is_whole = (self.read_cpu(extent, codec, |input| pages.read(cpu, input)))
                .with_context(|| format!("CPU {cpu}"))?;
            if !is_whole {
                pages.records.add_damage(cpu)?;
            }
        }
        let clock = buffer.clock.as_str();
        ensure!(
            !pages.has_idle || self.scale.is_some() || !COUNTING_CLOCKS.contains(&clock),
            "its clock, {clock}, does not count time: record with -C mono"
        );
        Ok(pages.has_idle.then_some(pages.records))
    }

    /// Gives `read` the pages in `extent`, at once or a chunk at a time. Returns `false` if the
    /// chunks do not fill it, as when their count is zeroed.
    fn read_cpu(
        &self,
        mut extent: Extent,
        codec: Option<Codec>,
        mut read: impl FnMut(&mut Fields) -> Result<()>,
    ) -> Result<bool> {
        let order = self.kernel.order;
        let Some(codec) = codec else {
            return read(&mut Fields::within(self.file, extent, order)?).map(|()| true);
        };
        // trace-cmd leaves the count of chunks out of the size.
        extent.size = (extent.size + 4).min(self.file.metadata()?.len() - extent.offset);
        let mut input = Fields::within(self.file, extent, order)?;
        for _ in 0..input.number::<4>()? {
            let (packed_bytes, bytes) = (input.number::<4>()?, input.number::<4>()?);
            input.part(packed_bytes, |chunk| {
                let unpacked = BufReader::new(self.allowance.unpack(codec, chunk.rest()));
                Fields::new(unpacked, order).part(bytes, &mut read)
            })?;
        }
        Ok(io::copy(input.rest(), &mut io::sink())? <= 4)
    }
}

fn cpu_count(input: &mut Fields) -> Result<u64> {
    let cpus = input.number::<4>()?;
    ensure!(
        cpus <= u64::from(MAX_CPU) + 1,
        "{CUT_SHORT}: it claims {cpus} CPUs"
    );
    Ok(cpus)
}

/// Takes the records out of pages.
struct Pages<'a> {
    layout: PageLayout,
    page: Vec<u8>,
    scanner: &'a mut Scanner,
    scale: (u64, u64),
    records: Records,
    has_idle: bool,
}

impl Pages<'_> {
    fn read(&mut self, cpu: u64, input: &mut Fields) -> Result<()> {
        let (multiplier, shift) = self.scale;
        while !input.is_empty()? {
            input.fill(&mut self.page)?;
            if self
                .page
                .iter()
                .take(PAGE_HEADER_BYTES)
                .all(|&byte| byte == 0)
            {
                self.records.add_damage(cpu)?;
                continue;
            }
            let mut cursor = self.layout.open(&self.page)?;
            if cursor.follows_gap {
                self.records.add_gap(cpu)?;
            }
            while let Some(record) = cursor.next(&self.page)? {
                let Some(kind) = self.scanner.scan(record) else {
                    continue;
                };
                self.has_idle |= kind == Kind::Exit;
                let time_ns = (u128::from(cursor.time_ns) * u128::from(multiplier)) >> shift;
                self.records
                    .add(cpu, time_ns.try_into().unwrap_or(u64::MAX), record)?;
            }
        }
        Ok(())
    }
}
