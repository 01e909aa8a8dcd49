// SPDX-License-Identifier: GPL-2.0

//! Ctrl-C, SIGTERM and SIGHUP as requests to stop, so that a command can tidy up first.
//!
//! Waiting is done in `ppoll` on a pipe that the handlers write to. A tool that measures idle
//! CPUs must not wake one just to look at a flag.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{ppoll, PollFd, PollFlags};
use nix::sys::signal::{kill, Signal};
use nix::unistd::Pid;
use signal_hook::low_level::{pipe, unregister};
use signal_hook::{flag, SigId};

/// How long a child has to act on the Ctrl-C that the terminal sent it, before we send one too.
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

/// The error that [`check`] gives.
#[derive(Debug)]
struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// From now on the three signals do not end the process: the caller must look for them.
pub fn install() -> Result<()> {
    if HANDLERS.get().is_some() {
        return Ok(());
    }
    let received = Arc::new(AtomicUsize::new(0));
    let (reader, writer) = io::pipe()?;
    let hangup = (!under_nohup()).then_some(Signal::SIGHUP);
    for signal in [Signal::SIGINT, Signal::SIGTERM].into_iter().chain(hangup) {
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

/// A running command. It is stopped if it is dropped, or if a signal comes while we wait for it.
pub struct Child {
    process: process::Child,
    /// Gets a byte for each SIGCHLD.
    exits: PipeReader,
    handler: SigId,
}

impl Child {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        install()?;
        let (exits, writer) = io::pipe()?;
        let handler = pipe::register(Signal::SIGCHLD as i32, writer)?;
        let process = command.spawn().inspect_err(|_| _ = unregister(handler));
        Ok(Self {
            process: process.with_context(|| format!("cannot run {:?}", command.get_program()))?,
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
        match self.reap(timeout, &files)? {
            None if signal().is_some() => self.stop().map(Some),
            status => Ok(status),
        }
    }

    /// Passes our signal on, or else SIGTERM, and kills the command if it takes no notice.
    pub fn stop(&mut self) -> Result<ExitStatus> {
        let grace = match signal() {
            Some(Signal::SIGINT) => OWN_SIGNAL_GRACE,
            _ => Duration::ZERO,
        };
        let polite = signal().unwrap_or(Signal::SIGTERM);
        for (grace, signal) in [(grace, polite), (KILL_GRACE, Signal::SIGKILL)] {
            if let Some(status) = self.reap(Some(grace), &[])? {
                return Ok(status);
            }
            kill(Pid::from_raw(self.process.id() as i32), signal)
                .context("cannot stop the command")?;
        }
        Ok(self.process.wait()?)
    }

    fn reap(
        &mut self,
        timeout: Option<Duration>,
        files: &[BorrowedFd<'_>],
    ) -> Result<Option<ExitStatus>> {
        let deadline = deadline(timeout);
        let files = [&[self.exits.as_fd()], files].concat();
        loop {
            let status = self.process.try_wait()?;
            if status.is_some() || first_readable(&files, deadline)? != Some(0) {
                return Ok(status);
            }
            (&self.exits).read_exact(&mut [0])?;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Either it has ended already, or another error is on its way to the user.
        let _ = self.stop();
        unregister(self.handler);
    }
}
