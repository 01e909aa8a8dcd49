// SPDX-License-Identifier: GPL-2.0

//! perf.data, saved to a file or a pipe, as the kernel's `perf.data-file-format.txt` describes it.
//!
//! linux-perf-data 0.13 does not fit. It allocates whatever size a section claims, so a damaged file
//! can abort the process. It sorts each round of samples in memory, and a round grows with perf's
//! buffers and the number of CPUs. And it does not know that a pipe's tracing data lies outside its
//! record, so it cannot read tracepoints from `perf record -o -`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{bail, ensure, Context, Result};

use super::fields::{Extent, Fields, CUT_SHORT};
use super::findings::{Findings, MAX_RELEASE_BYTES};
use super::magic::PERF_LITTLE_ENDIAN;
use super::perf_events::Events;
use super::records::Records;
use super::tracing_data::{Scanner, TracingData};
use super::unpack::{Allowance, Codec};
use crate::capture::event::{Event, Kind};
use crate::capture::layout::ByteOrder;
use crate::capture::spool::Spool;

const PIPE_HEADER_BYTES: u64 = 16;
const EXTENT_BYTES: u64 = 16;
const RECORD_HEADER_BYTES: u64 = 8;

/// The numbers of features. The header has a bit for each, and their sections are in this order.
const TRACING_DATA: u64 = 1;
const OS_RELEASE: u64 = 4;
const DIRECTORY: u64 = 24;

/// The types of record.
const LOST: u64 = 2;
const SAMPLE: u64 = 9;
const HEADER_ATTR: u64 = 64;
const HEADER_TRACING_DATA: u64 = 66;
const AUXTRACE: u64 = 71;
const HEADER_FEATURE: u64 = 80;
const COMPRESSED: u64 = 81;
const COMPRESSED2: u64 = 83;

/// perf never ends its zstd frame. This does: an empty block, marked as the last.
const END_OF_FRAME: &[u8] = &[1, 0, 0];

const NO_TRACEPOINTS: &str = "it was recorded without the event power:cpu_idle";

struct PerfData<'a> {
    kallsyms: &'a Path,
    events: Events,
    scanner: Option<Scanner>,
    release: Option<String>,
    records: Records,
    /// The pieces of the zstd stream of `perf record -z`.
    compressed: Spool,
}

pub fn read(
    file: &File,
    allowance: &Allowance,
    kallsyms: &Path,
    each: impl FnMut(Event) -> io::Result<()>,
) -> Result<Findings> {
    let mut header = Fields::at(file, 0, ByteOrder::Little)?;
    if header.array::<8>()? != PERF_LITTLE_ENDIAN {
        header.order = ByteOrder::Big;
    }
    let order = header.order;
    let mut perf = PerfData {
        kallsyms,
        events: Events::default(),
        scanner: None,
        release: None,
        records: Records::new()?,
        compressed: Spool::new()?,
    };
    let data = match header.number::<8>()? {
        PIPE_HEADER_BYTES => header,
        _ => perf.read_sections(file, header)?,
    };
    perf.read_records(data)?;
    let compressed = std::mem::replace(&mut perf.compressed, Spool::new()?);
    if compressed.cpus().next().is_some() {
        let unpacked = allowance.unpack(Codec::Zstd, compressed.reader(0).chain(END_OF_FRAME));
        perf.read_records(Fields::new(BufReader::new(unpacked), order))?;
    }
    let decoder = perf.scanner.context(NO_TRACEPOINTS)?.into_decoder();
    perf.records.replay(|record| decoder.decode(record), each)?;
    Ok(perf.records.findings(perf.release))
}

impl PerfData<'_> {
    /// Reads what a file's header points to, and returns its records.
    fn read_sections<'f>(&mut self, file: &'f File, mut header: Fields) -> Result<Fields<'f>> {
        let order = header.order;
        let (entry_bytes, attrs, data) =
            (header.number::<8>()?, header.extent()?, header.extent()?);
        let (_event_types, features) = (header.extent()?, header.number::<8>()?);
        let has = |feature: u64| features >> feature & 1 == 1;
        ensure!(
            !has(DIRECTORY),
            "it is part of a directory: record without --threads"
        );
        ensure!(
            data.size != 0,
            "{CUT_SHORT}: perf did not finish writing it"
        );
        Fields::within(file, data, order)?;
        // A list of where the sections are follows the data.
        let section = |feature: u64| {
            let index = (0..feature).filter(|&other| has(other)).count() as u64;
            let entry = data.offset + data.size + index * EXTENT_BYTES;
            Fields::within(file, Fields::at(file, entry, order)?.extent()?, order)
        };
        ensure!(has(TRACING_DATA), NO_TRACEPOINTS);
        self.read_tracing_data(&mut section(TRACING_DATA)?)?;
        if has(OS_RELEASE) {
            self.read_release(&mut section(OS_RELEASE)?)?;
        }

        Fields::within(file, attrs, order)?;
        ensure!(entry_bytes > EXTENT_BYTES, CUT_SHORT);
        for index in 0..attrs.size / entry_bytes {
            let (offset, size) = (
                attrs.offset + index * entry_bytes,
                entry_bytes - EXTENT_BYTES,
            );
            self.events
                .add(&mut Fields::within(file, Extent { offset, size }, order)?)?;
            let ids = Fields::at(file, offset + size, order)?.extent()?;
            self.events
                .add_ids(&mut Fields::within(file, ids, order)?)?;
        }
        Fields::within(file, data, order)
    }

    fn read_tracing_data(&mut self, input: &mut Fields) -> Result<()> {
        ensure!(
            self.scanner.is_none(),
            "{CUT_SHORT}: it describes its events twice"
        );
        let mut kernel = TracingData::read_start(input)?;
        kernel.read_inline(input)?;
        self.scanner = Some(kernel.scanner(self.kallsyms)?);
        Ok(())
    }

    fn read_release(&mut self, input: &mut Fields) -> Result<()> {
        self.release = Some(input.sized::<4, _>(|text| text.padded_text(MAX_RELEASE_BYTES))?);
        Ok(())
    }

    fn read_records(&mut self, mut input: Fields) -> Result<()> {
        let (order, mut body) = (input.order, Vec::new());
        while !input.is_empty()? {
            let (kind, _misc, size) = (
                input.number::<4>()?,
                input.number::<2>()?,
                input.number::<2>()?,
            );
            body.resize(
                size.checked_sub(RECORD_HEADER_BYTES).context(CUT_SHORT)? as usize,
                0,
            );
            input.fill(&mut body)?;
            let fields = || Fields::new(&body[..], order);
            match kind {
                SAMPLE => self.read_sample(&body, order)?,
                LOST => self
                    .records
                    .add_gap(self.events.cpu_of_loss(&body, order)?)?,
                HEADER_ATTR => {
                    let attr_bytes = order.number(body.get(4..8).context(CUT_SHORT)?);
                    let mut fields = fields();
                    fields.part(attr_bytes, |attr| self.events.add(attr))?;
                    self.events.add_ids(&mut fields)?;
                }
                HEADER_FEATURE => {
                    let mut fields = fields();
                    if fields.number::<8>()? == OS_RELEASE {
                        self.read_release(&mut fields)?;
                    }
                }
                // What these two announce follows them, and is not counted in their size.
                HEADER_TRACING_DATA => {
                    input.part(fields().number::<4>()?, |data| self.read_tracing_data(data))?
                }
                AUXTRACE => input.skip(fields().number::<8>()?)?,
                COMPRESSED => self.compressed.append(0, &body)?,
                COMPRESSED2 => {
                    let bytes = fields().number::<8>()? as usize;
                    self.compressed
                        .append(0, body[8..].get(..bytes).context(CUT_SHORT)?)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_sample(&mut self, body: &[u8], order: ByteOrder) -> Result<()> {
        let Some(sample) = self.events.sample(body, order)? else {
            return Ok(());
        };
        let scanner = self.scanner.as_mut().context(NO_TRACEPOINTS)?;
        match scanner.scan(sample.record) {
            Some(Kind::Exit) if sample.is_sparse => {
                bail!("it holds only some of the cpu_idle events: record without -F and -c")
            }
            Some(_) => self.records.add(sample.cpu, sample.time_ns, sample.record),
            None => Ok(()),
        }
    }
}
