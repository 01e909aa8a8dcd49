// SPDX-License-Identifier: GPL-2.0

//! A command and all the processes that it has started.
//!
//! A process group of its own would be easier to signal, but would take the command away from the
//! terminal, and from its Ctrl-C and Ctrl-Z. So it stays in ours, and its descendants are found by
//! their parents. Orphans become our children, so that none is lost from sight.

use std::fs;

use anyhow::{Context, Result};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{kill, Signal};
use nix::sys::wait::{waitid, waitpid, Id, WaitPidFlag};
use nix::unistd::Pid;

/// Call it before the command is started.
pub(crate) fn adopt_orphans() -> Result<()> {
    match set_child_subreaper(true) {
        // QEMU's user mode lacks it. The command's living descendants are still found.
        Err(nix::Error::EINVAL) => Ok(()),
        result => result.context("cannot keep track of the command's children"),
    }
}

/// What `/proc/PID/stat` says of a process.
#[derive(Clone, Copy)]
struct Process {
    pid: Pid,
    parent: Pid,
    /// In clock ticks since boot.
    start: u64,
    is_zombie: bool,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The name, in brackets, may hold anything. proc_pid_stat(5) numbers what follows from 3.
        let fields = Vec::from_iter(text.rsplit_once(") ")?.1.split(' '));
        let field = |number: usize| fields.get(number - 3).copied();
        Some(Self {
            pid,
            parent: Pid::from_raw(field(4)?.parse().ok()?),
            start: field(22)?.parse().ok()?,
            // A process whose first thread has ended is shown as a zombie too.
            is_zombie: field(3)? == "Z" && field(20)? == "1",
        })
    }

    fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.map(Pid::from_raw).filter_map(Self::read).collect()
    }
}

pub(crate) struct Family {
    command: Pid,
    /// When the command started. `None` without /proc, where only the command itself is known.
    start: Option<u64>,
}

impl Family {
    /// That of a command which has not been waited for.
    pub(crate) fn of(command: Pid) -> Self {
        let start = Process::read(command).map(|process| process.start);
        Self { command, start }
    }

    /// Sends `signal`, if any, to each living member. Returns whether one could be reached.
    pub(crate) fn send(&self, signal: impl Into<Option<Signal>>) -> bool {
        let signal = signal.into();
        let members = self.members().into_iter();
        members.filter(|&pid| kill(pid, signal).is_ok()).count() > 0
    }

    fn members(&self) -> Vec<Pid> {
        let Some(start) = self.start else {
            let running = waitid(Id::Pid(self.command), PEEK).is_ok_and(|s| s.pid().is_none());
            return Vec::from_iter(running.then_some(self.command));
        };
        let all = Process::all();
        let children = |parent| all.iter().filter(move |one| one.parent == parent);
        // An older child is not the command's: a shell makes `>(gzip)` before it runs us.
        let is_new = |one: &&Process| (one.start, one.pid) >= (start, self.command);
        let mut found = Vec::from_iter(children(Pid::this()).filter(is_new));
        let mut living = Vec::new();
        while let Some(process) = found.pop() {
            found.extend(children(process.pid));
            living.extend((!process.is_zombie).then_some(process.pid));
        }
        living
    }

    /// Waits for the orphans that have ended, which would otherwise pile up as zombies.
    pub(crate) fn reap_orphans(&self) {
        let ended = || waitid(Id::All, PEEK).ok()?.pid();
        while let Some(pid) = ended().filter(|&pid| pid != self.command) {
            let _ = waitpid(pid, None);
        }
    }
}

/// Asks whether a child has ended, and leaves its status to be collected.
const PEEK: WaitPidFlag = WaitPidFlag::WEXITED
    .union(WaitPidFlag::WNOHANG)
    .union(WaitPidFlag::WNOWAIT);
