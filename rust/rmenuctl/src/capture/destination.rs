// SPDX-License-Identifier: GPL-2.0

//! Where a trace goes. A file is opened early, but keeps its contents until there is a trace.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::write::GzEncoder;
use flate2::Compression;
use rmenu_replay::format::Header;

use super::rows::{Rows, Totals};

pub struct Destination {
    /// `None` is standard output.
    file: Option<(PathBuf, File)>,
    /// Whether the file is ours and still holds no trace.
    placeholder: bool,
}

impl Destination {
    /// No path, or `-`, is standard output.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|&path| path != Path::new("-"));
        let placeholder = path.is_some_and(|path| path.symlink_metadata().is_err());
        let open = |path: &Path| {
            let mut options = File::options();
            let file = options.write(true).create(true).truncate(false).open(path);
            let file = file.with_context(|| format!("cannot write {}", path.display()))?;
            anyhow::Ok((path.to_owned(), file))
        };
        Ok(Self {
            file: path.map(open).transpose()?,
            placeholder,
        })
    }

    pub fn is_stdout(&self) -> bool {
        self.file.is_none()
    }

    /// Writes the trace, gzipped if the file's name ends in `.gz`.
    pub fn write(mut self, header: &Header, rows: &Rows) -> Result<Totals> {
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(64 * 1024, out);
            let totals = rows.write(header, &mut out)?;
            out.flush().map(|()| totals)
        };
        let Some((path, file)) = &mut self.file else {
            return write(&mut io::stdout().lock()).context("cannot write the trace");
        };
        let mut replace = || {
            if file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            if path.extension().is_none_or(|extension| extension != "gz") {
                return write(file);
            }
            let mut gzip = GzEncoder::new(&*file, Compression::default());
            let totals = write(&mut gzip)?;
            gzip.finish().map(|_| totals)
        };
        let totals = replace().with_context(|| format!("cannot write {}", path.display()))?;
        self.placeholder = false;
        Ok(totals)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if let Some((path, _)) = self.file.as_ref().filter(|_| self.placeholder) {
            // The error that led here is the one to report.
            let _ = fs::remove_file(path);
        }
    }
}
