// SPDX-License-Identifier: GPL-2.0

//! The files of debugfs `rmenu/`.

#![forbid(unsafe_code)]

use crate::{
    directory,
    governor::Rmenu,
    policy::Tunable,
    tables::Table, //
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
    Table(Table),
    Reset,
    /// For one CPU, or for all.
    Tunable(Tunable, Option<usize>),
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
            Kind::Table(table) => (CString::try_from_fmt(fmt!("{}", table.name()))?, None),
            Kind::Reset => (c"reset".to_cstring()?, None),
            Kind::Tunable(tunable, cpu) => (CString::try_from_fmt(fmt!("{tunable}"))?, cpu),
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
            Kind::Table(table) => table.write(f, self.rmenu.counters.iter().map(|cpu| &**cpu)),
            // It reads as empty, so that `grep -r` over the directory does not fail.
            Kind::Reset => Ok(()),
            Kind::Tunable(tunable, cpu) => writeln!(f, "{}", self.rmenu.controls.get(tunable, cpu)),
        }
    }
}

impl Reader for File {
    fn read_from_slice(&self, reader: &mut UserSliceReader) -> Result {
        let mut buffer = [0; MAX_WRITE];
        let text = buffer.get_mut(..reader.len()).ok_or(EINVAL)?;
        reader.read_slice(text)?;
        match self.kind {
            Kind::Table(_) => Err(EINVAL),
            Kind::Reset => {
                self.rmenu.counters.iter().for_each(|cpu| cpu.reset());
                Ok(())
            }
            Kind::Tunable(tunable, cpu) => {
                let value = core::str::from_utf8(text.trim_ascii())?.parse();
                let controls = &self.rmenu.controls;
                controls.set(tunable, cpu, value.map_err(|_| EINVAL)?)?;
                let state_counts = self.rmenu.counters.iter().map(|cpu| cpu.state_count());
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
        for table in Table::ALL {
            add(Kind::Table(table))?;
        }
        add(Kind::Reset)?;
        for tunable in Tunable::all() {
            add(Kind::Tunable(tunable, None))?;
        }
        for cpu in 0..rmenu.counters.len() {
            add(Kind::Tunable(Tunable::LatencyWeight, Some(cpu)))?;
        }

        let scope = directory::scope(files, c"rmenu", |files, dir| {
            for file in files {
                match (&file.directory, file.kind) {
                    (Some(name), _) => dir.dir(name).read_write_file(&file.name, file),
                    // Lockdown only lets a file be opened if its mode allows nothing but reading.
                    (None, Kind::Table(_)) => dir.read_only_file(&file.name, file),
                    (None, _) => dir.read_write_file(&file.name, file),
                }
            }
        });
        Ok(Self {
            _scope: KBox::pin_init(scope, GFP_KERNEL)?,
        })
    }
}
