// SPDX-License-Identifier: GPL-2.0

//! A tracefs instance of our own, which leaves other tracing alone and is removed when dropped.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process;

use anyhow::{anyhow, bail, Result};
use nix::fcntl::OFlag;
use rmenu_trace::cpulist::CpuList;
use rmenu_trace::number;

use super::sysroot;

const MOUNTS: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

/// An instance's name is this and its owner's process ID.
const PREFIX: &str = "rmenuctl-";

pub struct Instance {
    directory: PathBuf,
    /// Closing this stops tracing and frees the buffers, even if we are killed.
    free_buffer: Option<File>,
}

fn explain(error: io::Error, path: &Path) -> anyhow::Error {
    let path = path.display();
    match error.kind() {
        ErrorKind::PermissionDenied => {
            anyhow!("no permission to use {path}: run as root, on a kernel that is not locked down")
        }
        ErrorKind::ReadOnlyFilesystem => anyhow!("{path} is read-only: run outside the container"),
        ErrorKind::OutOfMemory => anyhow!("no memory for the trace buffers: lower --buffer-kb"),
        _ => anyhow!("{path}: {error}"),
    }
}

fn find_instances() -> Result<PathBuf> {
    for mount in MOUNTS {
        let path = sysroot::path(mount).join("instances");
        if path.try_exists().map_err(|e| explain(e, &path))? {
            return Ok(path);
        }
    }
    bail!("tracefs is not mounted: run `mount -t tracefs nodev /sys/kernel/tracing` as root")
}

/// Removes what killed recorders left. The kernel refuses while an instance has a file open.
fn remove_orphans(instances: &Path) {
    for entry in fs::read_dir(instances).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = (name.to_str()).and_then(|name| number::parse(name.strip_prefix(PREFIX)?, ..));
        let is_gone =
            |pid: u32| pid == process::id() || !Path::new(&format!("/proc/{pid}")).exists();
        if owner.is_some_and(is_gone) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// A filter that passes the events whose `field` is one of `cpus`.
fn cpu_filter(field: &str, cpus: &CpuList) -> String {
    let cpus = Vec::from_iter(cpus.iter());
    let tests = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| {
        let (first, last) = (run[0], run[run.len() - 1]);
        format!("({field} >= {first} && {field} <= {last})")
    });
    tests.collect::<Vec<_>>().join(" || ")
}

impl Instance {
    /// Makes a stopped instance with `buffer_kb` for each CPU.
    pub fn create(buffer_kb: u32) -> Result<Self> {
        let instances = find_instances()?;
        remove_orphans(&instances);
        let directory = instances.join(format!("{PREFIX}{}", process::id()));
        fs::create_dir(&directory).map_err(|e| explain(e, &instances))?;
        let mut instance = Self {
            free_buffer: (File::options().write(true))
                .open(directory.join("free_buffer"))
                .ok(),
            directory,
        };
        instance.set_tracing(false)?;
        instance.write("options/disable_on_free", "1")?;
        // Only an overwritten buffer marks the place where events were lost.
        instance.write("options/overwrite", "1")?;
        instance.write("trace_clock", "mono")?;
        instance.write("buffer_size_kb", &buffer_kb.to_string())?;
        Ok(instance)
    }

    pub fn read(&self, file: &str) -> Result<String> {
        let path = self.directory.join(file);
        let read = |file| {
            // header_page gives nothing after the first read, so that must be a large one.
            let mut reader = BufReader::new(file);
            reader.fill_buf()?;
            io::read_to_string(reader)
        };
        (File::open(&path).and_then(read)).map_err(|e| explain(e, &path))
    }

    fn write(&mut self, file: &str, value: &str) -> Result<()> {
        let path = self.directory.join(file);
        fs::write(&path, value).map_err(|e| explain(e, &path))
    }

    pub fn set_tracing(&mut self, on: bool) -> Result<()> {
        self.write("tracing_on", if on { "1" } else { "0" })
    }

    /// Enables an event such as `power/cpu_idle`: the records that pass `filter`, or else `only`
    /// those where a field names some CPUs.
    pub fn enable(
        &mut self,
        event: &str,
        filter: Option<&str>,
        only: Option<(&str, &CpuList)>,
    ) -> Result<()> {
        let cpus = only.map(|(field, cpus)| cpu_filter(field, cpus));
        if let Some(filter) = filter.or(cpus.as_deref()) {
            // A filter only saves space, so a kernel may refuse it.
            let _ = self.write(&format!("events/{event}/filter"), filter);
        }
        self.write(&format!("events/{event}/enable"), "1")
    }

    /// A CPU's pages. It is opened for each use, as there may be more CPUs than open files.
    pub fn pipe(&self, cpu: u32) -> Result<File> {
        let path = (self.directory).join(format!("per_cpu/cpu{cpu}/trace_pipe_raw"));
        let mut options = File::options();
        options.read(true).custom_flags(OFlag::O_NONBLOCK.bits());
        options.open(&path).map_err(|e| explain(e, &path))
    }

    /// How many of a CPU's events found no room.
    pub fn lost_events(&self, cpu: u32) -> Result<u64> {
        let stats = self.read(&format!("per_cpu/cpu{cpu}/stats"))?;
        let counts = stats.lines().filter_map(|line| line.split_once(':'));
        Ok(counts
            .filter(|(name, _)| ["overrun", "commit overrun", "dropped events"].contains(name))
            .filter_map(|(_, count)| number::parse::<u64>(count, ..))
            .sum())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.free_buffer = None;
        if let Err(error) = fs::remove_dir(&self.directory) {
            let directory = self.directory.display();
            log::warn!("cannot remove {directory}: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_spells_out_a_list_that_prints_folded() {
        assert_eq!(
            cpu_filter("c", &"0-13:2/4".parse().unwrap()),
            "(c >= 0 && c <= 1) || (c >= 4 && c <= 5) || (c >= 8 && c <= 9) || (c >= 12 && c <= 13)"
        );
    }
}
