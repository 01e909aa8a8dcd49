// SPDX-License-Identifier: GPL-2.0

//! Hands a source to the reader of its format.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use super::findings::Findings;
use super::{perf_data, perfetto, trace_dat, Format, Source};
use crate::capture::event::Event;
use crate::capture::text;
use crate::input::Lines;

impl Source {
    /// Gives `each` all the events. `kallsyms` stands in for symbols that the file lacks, if the
    /// file shows that they are those of its own boot.
    pub fn read(
        self,
        kallsyms: &Path,
        each: impl FnMut(Event) -> io::Result<()>,
    ) -> Result<Findings> {
        let Self {
            name,
            format,
            bytes,
        } = self;
        let allowance = bytes.allowance.clone();
        let (what, read) = match format {
            Format::TraceDat => (
                "trace.dat",
                bytes
                    .into_file()
                    .and_then(|file| trace_dat::read(&file, &allowance, kallsyms, each)),
            ),
            Format::PerfData => (
                "perf.data",
                bytes
                    .into_file()
                    .and_then(|file| perf_data::read(&file, &allowance, kallsyms, each)),
            ),
            Format::Perfetto => (
                "a Perfetto trace",
                perfetto::read(bytes.into_stream(), &allowance, each),
            ),
            Format::Systrace | Format::Events | Format::Own | Format::Text => {
                let lines = Lines::new(name, bytes.into_stream())?;
                let reader = match format {
                    Format::Systrace => text::Reader::of_page(lines),
                    _ => text::Reader::new(lines),
                };
                return read_text(reader, each);
            }
        };
        read.with_context(|| format!("{name}: cannot read it as {what}"))
    }
}

fn read_text(
    mut reader: text::Reader,
    mut each: impl FnMut(Event) -> io::Result<()>,
) -> Result<Findings> {
    while let Some(event) = reader.read()? {
        each(event)?;
    }
    let mut findings = Findings::of_kernel(reader.kernel);
    if reader.has_zeros {
        let flaw = "a stretch of the file is zeroed, and the events that were there are lost";
        findings.flaws.push(flaw.into());
    }
    if reader.cut_short {
        let warning = "the last line is cut short, and was left out";
        findings.warnings.push(warning.into());
    }
    Ok(findings)
}
