// SPDX-License-Identifier: GPL-2.0

//! The files of a loaded rmenu: tables of statistics, and tunables.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{bail, ensure, Context, Result};
use rmenu_trace::number;

use super::presence::Presence;
use super::{attribute, sysroot};

/// Every other file is a tunable.
const NOT_TUNABLES: [&str; 5] = ["stats", "cpus", "histogram", "predictor", "reset"];

/// rmenu's directory, whether or not it exists.
pub fn directory() -> PathBuf {
    sysroot::path("/sys/kernel/debug/rmenu")
}

/// Fails, and says what to do, unless rmenu's files can be reached.
pub fn require() -> Result<()> {
    let directory = directory();
    match fs::read_dir(&directory) {
        Ok(_) => Ok(()),
        Err(e) if e.kind() != ErrorKind::NotFound => Err(attribute::failure("read", &directory, e)),
        Err(_) if Presence::read() != Presence::Absent => bail!(
            "rmenu is loaded, but not in debugfs: run `mount -t debugfs none /sys/kernel/debug`, \
             and boot without debugfs=off"
        ),
        Err(_) => bail!("rmenu is not loaded: run `modprobe rmenu`"),
    }
}

/// The names of the tunables that hold for all CPUs, sorted.
pub fn tunables() -> Result<Vec<String>> {
    require()?;
    let mut names = Vec::new();
    for entry in fs::read_dir(directory())? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_file() && !NOT_TUNABLES.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// The file of a tunable such as `io_boost` or `cpu3/latency_weight`. Other names are refused.
pub fn tunable_file(name: &str) -> Result<PathBuf> {
    let names = tunables()?;
    let is_cpu = |text: &str| text.starts_with("cpu");
    let own_name = match name.split_once('/') {
        Some((cpu, rest)) if is_cpu(cpu) => rest,
        _ => name,
    };
    let path = directory().join(name);
    if names.iter().any(|known| known == own_name) && path.is_file() {
        return Ok(path);
    }
    let unnumbered = |name: &String| name.replace(|c: char| c.is_ascii_digit(), "N");
    let mut names: Vec<_> = names.iter().map(unnumbered).collect();
    names.sort();
    names.dedup();
    bail!("rmenu has no tunable {name:?}: it has {}", names.join(", "))
}

/// Each possible CPU's own file for the tunable `name`, from CPU 0 on. Most tunables have none.
pub fn cpu_files(name: &str) -> impl Iterator<Item = PathBuf> + '_ {
    let files = (0..).map(move |cpu: u32| directory().join(format!("cpu{cpu}/{name}")));
    files.take_while(|file| file.exists())
}

/// Tells one load of the module from the next.
pub fn incarnation() -> Option<u64> {
    fs::metadata(directory()).ok().map(|about| about.ino())
}

/// The rows of the table in `file`, cut down to `columns`, which are found by name.
pub fn rows<const N: usize>(file: &str, columns: [&str; N]) -> Result<Vec<[u64; N]>> {
    let path = directory().join(file);
    parse(&attribute::read(&path)?, columns).with_context(|| path.display().to_string())
}

fn parse<const N: usize>(text: &str, columns: [&str; N]) -> Result<Vec<[u64; N]>> {
    let mut lines = text.lines();
    let header: Vec<_> = lines.next().unwrap_or("").split_whitespace().collect();
    let mut positions = [0; N];
    for (position, column) in positions.iter_mut().zip(columns) {
        let found = header.iter().position(|&name| name == column);
        *position = found.with_context(|| format!("no column is called {column}"))?;
    }
    let row = |(line, at): (&str, usize)| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (found, wanted) = (fields.len(), header.len());
        ensure!(found == wanted, "line {at}: {found} fields, not {wanted}");
        let mut values = [0; N];
        for (value, position) in values.iter_mut().zip(positions) {
            *value = number::parse(fields[position], ..)
                .with_context(|| format!("line {at}: {} is not a number", header[position]))?;
        }
        Ok(values)
    };
    lines.zip(2..).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_found_by_name() {
        let rows = parse("cpu a  new b\n0 1 x 2\n7 3 y 4", ["b", "cpu"]).unwrap();
        assert_eq!(rows, [[2, 0], [4, 7]]);
    }

    #[test]
    fn a_damaged_table_names_the_cause() {
        let error = |text| parse(text, ["cpu", "a"]).unwrap_err().to_string();
        assert_eq!(error("cpu b\n0 1"), "no column is called a");
        assert_eq!(error("cpu a\n0 1\n1"), "line 3: 1 fields, not 2");
        assert_eq!(error("cpu a\n0 -1"), "line 2: a is not a number");
    }
}
