// SPDX-License-Identifier: GPL-2.0

//! rmenu's debugfs files. They may be gone at any moment, but one that has opened must work.

use crate::{
    machine::{self, Removal},
    progress::{Deed, Progress},
    worker::Worker,
};
use anyhow::{ensure, Context, Result};
use nix::errno::Errno;
use rmenu_policy::Tunable;
use std::{
    fs::{File, OpenOptions},
    io::{self, Write},
    sync::{Mutex, PoisonError},
};

const RUBBISH: [&[u8]; 8] = [
    b"-1",
    b"99999999",
    b"18446744073709551616",
    b"\xff\xfe",
    b"1\x001",
    b"\n",
    b"rubbish",
    &[b'1'; 5000],
];

fn open(name: &str, options: &OpenOptions) -> Result<Option<File>> {
    match options.open(format!("/sys/kernel/debug/rmenu/{name}")) {
        Ok(file) => Ok(Some(file)),
        Err(error) => match error.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOENT | Errno::ENXIO) => Ok(None),
            _ => Err(error).with_context(|| format!("cannot open {name}")),
        },
    }
}

fn open_to_read(name: &str) -> Result<Option<File>> {
    open(name, File::options().read(true))
}

fn open_to_write(name: &str) -> Result<Option<File>> {
    open(name, File::options().write(true))
}

/// The rows under the header. It is an error if any is torn.
fn parse_table(text: &str) -> Result<Vec<Vec<u64>>> {
    let mut lines = text.strip_suffix('\n').context("no last newline")?.lines();
    let columns = lines.next().context("no header")?.split(' ').count();
    let parse_row = |line: &str| {
        let row: Result<Vec<u64>, _> = line.split(' ').map(str::parse).collect();
        let whole = row.ok().filter(|row| row.len() == columns);
        whole.with_context(|| format!("the row '{line}' is not {columns} numbers"))
    };
    lines.map(parse_row).collect()
}

fn read_table(name: &str) -> Result<Option<Vec<Vec<u64>>>> {
    let read = |file: File| parse_table(&io::read_to_string(file)?);
    let table = open_to_read(name)?.map(read).transpose();
    table.with_context(|| format!("cannot read {name} whole"))
}

/// Moves rmenu's count of sleeps to ours, and returns it if rmenu is loaded.
pub fn take_sleeps(progress: &Progress) -> Result<Option<u64>> {
    // Two takers at once would count the same sleeps.
    static TAKER: Mutex<()> = Mutex::new(());
    let _taker = TAKER.lock().unwrap_or_else(PoisonError::into_inner);

    let Some(mut reset) = open_to_write("reset")? else {
        return Ok(None);
    };
    let Some(cpus) = read_table("cpus")? else {
        return Ok(None);
    };
    reset.write_all(b"1").context("cannot reset")?;
    let sleeps = cpus.iter().filter_map(|row| row.get(1)).sum();
    progress.add(Deed::Sleep, sleeps);
    progress.add(Deed::Reset, 1);
    Ok(Some(sleeps))
}

pub fn read_tables(worker: &mut Worker) -> Result<()> {
    worker.repeat(100, |worker| {
        if read_table(worker.pick(&["stats", "cpus", "histogram", "predictor"]))?.is_some() {
            worker.did(Deed::Read);
        }
        Ok(())
    })
}

pub fn write_controls(worker: &mut Worker) -> Result<()> {
    let mut controls: Vec<_> = Tunable::all().map(|t| (t.to_string(), t.max())).collect();
    controls.push(("cpu2/latency_weight".into(), Tunable::LatencyWeight.max()));
    worker.repeat(100, |worker| {
        let (name, max) = worker.pick(&controls);
        let Some(mut file) = open_to_write(&name)? else {
            return Ok(());
        };
        let value = worker.pick(&[0, 1, max / 100, max]);
        file.write_all(value.to_string().as_bytes())
            .with_context(|| format!("{name} refused {value}"))?;
        worker.did(Deed::Tuning);

        let rubbish = worker.pick(&RUBBISH);
        let answer = file.write(rubbish).map_err(|error| error.kind());
        ensure!(
            answer == Err(io::ErrorKind::InvalidInput),
            "{name} answered {answer:?} to '{:.30}'",
            rubbish.escape_ascii().to_string()
        );
        worker.did(Deed::Rubbish);
        Ok(())
    })
}

pub fn hold_open(worker: &mut Worker) -> Result<()> {
    worker.repeat(300, |worker| {
        let names = [
            "stats",
            "histogram",
            "latency_weight",
            "cpu1/latency_weight",
        ];
        let name = worker.pick(&names);
        if let Some(file) = open_to_read(name)? {
            let removal = machine::try_unload("rmenu")?;
            ensure!(removal != Removal::Done, "{name} did not pin the module");
            let text = io::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
            ensure!(!text.is_empty(), "{name} was empty after rmmod");
            worker
                .progress
                .add(Deed::Hold, (removal == Removal::Pinned).into());
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::parse_table;

    #[test]
    fn a_whole_table_gives_its_rows() {
        assert_eq!(parse_table("a b\n0 7\n1 9\n").unwrap(), [[0, 7], [1, 9]]);
        assert!(parse_table("a b\n").unwrap().is_empty());
    }

    #[test]
    fn a_torn_table_is_refused() {
        for text in [
            "",
            "\n",
            "a b\n0 7",
            "a b\n0\n",
            "a b\n0 7 1\n",
            "a b\na b\n",
        ] {
            assert!(parse_table(text).is_err(), "{text:?}");
        }
    }
}
