// SPDX-License-Identifier: GPL-2.0

//! The files of debugfs `rmenu/`.

#![forbid(unsafe_code)]

use crate::{
    debugfs::{
        self,
        Entry, //
    },
    governor::Rmenu,
    policy::{
        Counters,
        Param, //
        Report,
    },
    RmenuModule,
};
use kernel::{
    fmt,
    prelude::*,
    str::CString,
    sync::Arc, //
};

#[derive(Clone, Copy)]
enum Kind {
    Report(Report),
    Reset,
    /// For one CPU, or for all.
    Param(Param, Option<usize>),
}

pub(crate) struct File {
    rmenu: Arc<Rmenu>,
    kind: Kind,
}

impl debugfs::File for File {
    type Owner = RmenuModule;

    fn mode(&self) -> u16 {
        match self.kind {
            Kind::Report(_) => 0o444,
            Kind::Reset => 0o200,
            Kind::Param(..) => 0o644,
        }
    }

    fn show(&self, out: &mut dyn fmt::Write) -> fmt::Result {
        match self.kind {
            Kind::Report(report) => report.write(out, self.rmenu.counters.iter()),
            Kind::Reset => Ok(()),
            Kind::Param(tunable, cpu) => {
                writeln!(out, "{}", self.rmenu.controls.get(tunable, cpu))
            }
        }
    }

    fn store(&self, text: &[u8]) -> Result {
        match self.kind {
            Kind::Report(_) => Err(EINVAL),
            Kind::Reset => {
                self.rmenu.counters.iter().for_each(Counters::reset);
                Ok(())
            }
            Kind::Param(tunable, cpu) => {
                let value = core::str::from_utf8(text.trim_ascii())?
                    .parse()
                    .map_err(|_| EINVAL)?;
                self.rmenu.controls.set(tunable, cpu, value)
            }
        }
    }
}

pub(crate) fn name(tunable: Param) -> Result<CString> {
    CString::try_from_fmt(format_args!("{tunable}"))
}

/// Every file, ready to publish.
pub(crate) fn entries(rmenu: &Arc<Rmenu>) -> Result<KVVec<Entry<File>>> {
    let mut entries = KVVec::new();
    let mut add = |kind| -> Result { Ok(entries.push(entry(rmenu, kind)?, GFP_KERNEL)?) };
    add(Kind::Reset)?;
    for report in Report::ALL {
        add(Kind::Report(report))?;
    }
    for tunable in Param::all() {
        add(Kind::Param(tunable, None))?;
    }
    for cpu in 0..rmenu.counters.len() {
        add(Kind::Param(Param::LatencyWeight, Some(cpu)))?;
    }
    Ok(entries)
}

fn entry(rmenu: &Arc<Rmenu>, kind: Kind) -> Result<Entry<File>> {
    let (name, cpu) = match kind {
        Kind::Report(report) => (CString::try_from_fmt(fmt!("{}", report.name()))?, None),
        Kind::Reset => (c"reset".to_cstring()?, None),
        Kind::Param(tunable, cpu) => (name(tunable)?, cpu),
    };
    let directory = cpu.map(|cpu| CString::try_from_fmt(fmt!("cpu{cpu}")));
    Ok(Entry {
        directory: directory.transpose()?,
        name,
        file: File {
            rmenu: rmenu.clone(),
            kind,
        },
    })
}
