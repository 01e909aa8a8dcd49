// SPDX-License-Identifier: GPL-2.0

//! SIGINT, SIGQUIT, SIGTERM and SIGHUP as requests to stop, so that a command can tidy up first.
//!
//! Waiting is done in `ppoll` on a pipe that the handlers write to. A tool that measures idle
//! CPUs must not wake one just to look at a flag.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{ppoll, PollFd, PollFlags};
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use signal_hook::low_level::{pipe, unregister};
use signal_hook::{flag, SigId};

use super::family::{self, Family};

/// How long a child has to act on the Ctrl-C or Ctrl-\ that the terminal sent it, before we send one too.
const OWN_SIGNAL_GRACE: Duration = Duration::from_millis(300);

/// How long a child has after our signal, before it is killed.
const KILL_GRACE: Duration = Duration::from_secs(5);

struct Handlers {
    /// The number of the latest signal, or 0.
    received: Arc<AtomicUsize>,
    /// Readable for good once there has been one.
    pipe: PipeReader,
}

static HANDLERS: OnceLock<Handlers> = OnceLock::new();

static HAS_RUN_COMMAND: AtomicBool = AtomicBool::new(false);

static COMMAND_FAILURE: OnceLock<ExitCode> = OnceLock::new();

/// The error that [`check`] gives.
#[derive(Debug)]
struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// From now on those signals do not end the process: the caller must look for them.
pub fn install() -> Result<()> {
    if HANDLERS.get().is_some() {
        return Ok(());
    }
    let received = Arc::new(AtomicUsize::new(0));
    let (reader, writer) = io::pipe()?;
    let hangup = (!under_nohup()).then_some(Signal::SIGHUP);
    let signals = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
    for signal in signals.into_iter().chain(hangup) {
        flag::register_usize(signal as i32, Arc::clone(&received), signal as usize)?;
        pipe::register(signal as i32, writer.try_clone()?)?;
    }
    HANDLERS.get_or_init(|| Handlers {
        received,
        pipe: reader,
    });
    Ok(())
}

fn under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 << (Signal::SIGHUP as u32 - 1) != 0)
}

/// Runs `work` with the handlers installed. If [`check`] ends it, exits as a shell reports a signal.
pub fn guarded(work: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    install()?;
    match (work(), signal()) {
        (Err(error), Some(signal)) if error.is::<Interrupted>() => Ok(killed_by(signal as i32)),
        (result, _) => result,
    }
}

/// The signal that asked us to stop, if one has.
pub fn signal() -> Option<Signal> {
    let number = HANDLERS.get()?.received.load(Ordering::SeqCst);
    Signal::try_from(number as i32).ok()
}

/// Fails once a signal has asked us to stop.
pub fn check() -> Result<()> {
    signal().map_or(Ok(()), |_| Err(Interrupted.into()))
}

/// Sleeps for `time`, or until a signal if it is `None`. Returns whether it slept to the end.
pub fn sleep(time: Option<Duration>) -> Result<bool> {
    wait_readable(&[], time)?;
    Ok(signal().is_none())
}

/// Waits for one of `files`, a signal or the time-out. Returns whether a file is readable.
pub fn wait_readable(files: &[BorrowedFd<'_>], timeout: Option<Duration>) -> Result<bool> {
    let mut all = files.to_vec();
    all.extend(HANDLERS.get().map(|handlers| handlers.pipe.as_fd()));
    let first = first_readable(&all, deadline(timeout))?;
    Ok(first.is_some_and(|index| index < files.len()))
}

fn deadline(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

fn first_readable(files: &[BorrowedFd<'_>], deadline: Option<Instant>) -> Result<Option<usize>> {
    let files = files.iter().map(|&fd| PollFd::new(fd, PollFlags::POLLIN));
    let mut files: Vec<_> = files.collect();
    loop {
        let left = deadline.map(|end| end.saturating_duration_since(Instant::now()).into());
        match ppoll(&mut files, left, None) {
            Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno).context("cannot wait"),
            Ok(_) => return Ok(files.iter().position(|file| file.any() != Some(false))),
        }
    }
}

fn killed_by(signal: i32) -> ExitCode {
    ExitCode::from(128 + signal as u8)
}

/// A child's status as our own, the way that a shell passes it on.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    match status.signal() {
        Some(signal) => killed_by(signal),
        None => ExitCode::from(status.code().unwrap_or(1) as u8),
    }
}

/// The user's `-- COMMAND`. If `stdout_is_ours`, what it prints goes to standard error.
pub fn command(words: &[OsString], stdout_is_ours: bool) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1));
    if stdout_is_ours {
        command.stdout(io::stderr());
    }
    command
}

/// Whether this process has started a command of the user's.
pub fn has_run_command() -> bool {
    HAS_RUN_COMMAND.load(Ordering::Relaxed)
}

/// The status of the first command of the user's that has failed by itself.
pub fn command_failure() -> Option<ExitCode> {
    COMMAND_FAILURE.get().copied()
}

/// A running command. If it is dropped, or if a signal comes while we wait for it, it is stopped
/// with all that it has started. One that ends by itself may leave a daemon behind.
pub struct Child {
    process: process::Child,
    family: Family,
    /// Whether its status has been returned, so that nothing is left to stop.
    is_over: bool,
    /// Gets a byte for each SIGCHLD.
    exits: PipeReader,
    handler: SigId,
}

impl Child {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        install()?;
        family::adopt_orphans()?;
        let (exits, writer) = io::pipe()?;
        let handler = pipe::register(Signal::SIGCHLD as i32, writer)?;
        let process = command.spawn().inspect_err(|_| _ = unregister(handler));
        let process = process.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        HAS_RUN_COMMAND.store(true, Ordering::Relaxed);
        Ok(Self {
            family: Family::of(Pid::from_raw(process.id() as i32)),
            process,
            is_over: false,
            exits,
            handler,
        })
    }

    /// Waits until it has ended.
    pub fn wait(&mut self) -> Result<ExitStatus> {
        loop {
            if let Some(status) = self.wait_for(None, &[])? {
                return Ok(status);
            }
        }
    }

    /// Waits until it has ended. Gives `None` at the time-out, or once one of `files` is readable.
    pub fn wait_for(
        &mut self,
        timeout: Option<Duration>,
        files: &[BorrowedFd<'_>],
    ) -> Result<Option<ExitStatus>> {
        let mut files = files.to_vec();
        files.extend(HANDLERS.get().map(|handlers| handlers.pipe.as_fd()));
        let status = self.reap(deadline(timeout), &files)?;
        // Ctrl-C may have ended the command already, but not its background jobs, which ignore it.
        if signal().is_some() {
            return self.stop().map(Some);
        }
        self.is_over = status.is_some();
        if let Some(failure) = status.filter(|status| !status.success()) {
            COMMAND_FAILURE.get_or_init(|| exit_code(failure));
        }
        Ok(status)
    }

    /// Passes our signal on, or else SIGTERM, and kills whatever takes no notice.
    pub fn stop(&mut self) -> Result<ExitStatus> {
        self.is_over = true;
        let polite = signal().unwrap_or(Signal::SIGTERM);
        let grace = match polite {
            Signal::SIGINT | Signal::SIGQUIT => OWN_SIGNAL_GRACE,
            _ => Duration::ZERO,
        };
        let patience = deadline(Some(grace + KILL_GRACE));
        let has_ended = self.reap(deadline(Some(grace)), &[])?.is_some();
        if !has_ended {
            self.family.send(polite);
            self.reap(patience, &[])?;
        }
        if has_ended || polite != Signal::SIGTERM {
            self.family.send(Signal::SIGTERM);
        }
        self.outlast_family(patience, None)?;
        self.outlast_family(deadline(Some(KILL_GRACE)), Some(Signal::SIGKILL))?;
        let status = self.process.try_wait()?;
        self.family.reap_orphans();
        status.context("cannot stop the command")
    }

    /// Waits until the command and all that it started have ended. `signal` is sent anew each time
    /// that one ends, since it may have forked first.
    fn outlast_family(&mut self, deadline: Option<Instant>, signal: Option<Signal>) -> Result<()> {
        while self.family.send(signal) && self.next_exit(deadline, &[])? {}
        Ok(())
    }

    fn reap(
        &mut self,
        deadline: Option<Instant>,
        files: &[BorrowedFd<'_>],
    ) -> Result<Option<ExitStatus>> {
        loop {
            let status = self.process.try_wait()?;
            if status.is_some() || !self.next_exit(deadline, files)? {
                return Ok(status);
            }
        }
    }

    /// Waits for a SIGCHLD. Gives `false` at the deadline, or once one of `files` is readable.
    fn next_exit(&self, deadline: Option<Instant>, files: &[BorrowedFd<'_>]) -> Result<bool> {
        let files = [&[self.exits.as_fd()], files].concat();
        if first_readable(&files, deadline)? != Some(0) {
            return Ok(false);
        }
        // One signal can stand for several exits, so the bytes are not counted.
        let _ = (&self.exits).read(&mut [0; 256])?;
        self.family.reap_orphans();
        Ok(true)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_over {
            if let Err(error) = self.stop() {
                log::warn!("{error:#}");
            }
        }
        unregister(self.handler);
    }
}
