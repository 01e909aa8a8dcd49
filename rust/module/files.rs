// SPDX-License-Identifier: GPL-2.0

//! The files of debugfs `rmenu/`.

#![forbid(unsafe_code)]

use crate::{
    directory,
    governor::Rmenu,
    policy::{
        Counters,
        Param,
        Report, //
    },
};
use kernel::{
    debugfs::{
        Reader,
        Scope,
        Writer, //
    },
    fmt,
    prelude::*,
    str::CString,
    sync::Arc,
    uaccess::UserSliceReader, //
};

/// The longest write that a file accepts.
const MAX_WRITE: usize = 64;

#[derive(Clone, Copy)]
enum Kind {
    Report(Report),
    Reset,
    /// For one CPU, or for all.
    Param(Param, Option<usize>),
}

struct File {
    rmenu: Arc<Rmenu>,
    kind: Kind,
    /// A subdirectory of its own.
    directory: Option<CString>,
    name: CString,
}

impl File {
    fn new(rmenu: &Arc<Rmenu>, kind: Kind) -> Result<Self> {
        let (name, cpu) = match kind {
            Kind::Report(report) => (CString::try_from_fmt(fmt!("{}", report.name()))?, None),
            Kind::Reset => (c"reset".to_cstring()?, None),
            Kind::Param(param, cpu) => (CString::try_from_fmt(fmt!("{param}"))?, cpu),
        };
        let directory = cpu.map(|cpu| CString::try_from_fmt(fmt!("cpu{cpu}")));
        Ok(Self {
            rmenu: rmenu.clone(),
            kind,
            directory: directory.transpose()?,
            name,
        })
    }
}

impl Writer for File {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Report(report) => report.write(f, self.rmenu.counters.iter()),
            // It reads as empty, so that `grep -r` over the directory does not fail.
            Kind::Reset => Ok(()),
            Kind::Param(param, cpu) => writeln!(f, "{}", self.rmenu.controls.get(param, cpu)),
        }
    }
}

impl Reader for File {
    fn read_from_slice(&self, reader: &mut UserSliceReader) -> Result {
        let mut buffer = [0; MAX_WRITE];
        let text = buffer.get_mut(..reader.len()).ok_or(EINVAL)?;
        reader.read_slice(text)?;
        match self.kind {
            Kind::Report(_) => Err(EINVAL),
            Kind::Reset => {
                self.rmenu.counters.iter().for_each(Counters::reset);
                Ok(())
            }
            Kind::Param(param, cpu) => {
                let value = core::str::from_utf8(text.trim_ascii())?.parse();
                let controls = &self.rmenu.controls;
                controls.set(param, cpu, value.map_err(|_| EINVAL)?)?;
                let state_counts = self.rmenu.counters.iter().map(Counters::state_count);
                for (cpu, count) in state_counts.enumerate().filter(|&(_, count)| count != 0) {
                    controls.check_overrides(cpu, count);
                }
                Ok(())
            }
        }
    }
}

/// The directory, removed on drop.
pub(crate) struct Files {
    _scope: Pin<KBox<Scope<KVVec<File>>>>,
}

impl Files {
    /// Creates the files. Nothing may fail once the first appears, so call this last in `init`.
    pub(crate) fn publish(rmenu: &Arc<Rmenu>) -> Result<Self> {
        let mut files = KVVec::new();
        let mut add = |kind| -> Result { Ok(files.push(File::new(rmenu, kind)?, GFP_KERNEL)?) };
        for report in Report::ALL {
            add(Kind::Report(report))?;
        }
        add(Kind::Reset)?;
        for param in Param::all() {
            add(Kind::Param(param, None))?;
        }
        for cpu in 0..rmenu.counters.len() {
            add(Kind::Param(Param::LatencyWeight, Some(cpu)))?;
        }

        let scope = directory::scope(files, c"rmenu", |files, dir| {
            for file in files {
                match (&file.directory, file.kind) {
                    (Some(name), _) => dir.dir(name).read_write_file(&file.name, file),
                    // Lockdown only lets a file be opened if its mode allows nothing but reading.
                    (None, Kind::Report(_)) => dir.read_only_file(&file.name, file),
                    (None, _) => dir.read_write_file(&file.name, file),
                }
            }
        });
        Ok(Self {
            _scope: KBox::pin_init(scope, GFP_KERNEL)?,
        })
    }
}
