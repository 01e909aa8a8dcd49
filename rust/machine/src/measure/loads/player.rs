// SPDX-License-Identifier: GPL-2.0

//! The threads that take a load's steps, and the server that answers its calls.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{anyhow, Context, Result};
use nix::sys::wait::waitpid;
use nix::unistd::{fork, ForkResult};

use super::script::{Script, Side, Step};
use crate::interrupt;
use crate::measure::wakeup::threads::{settle_on, Cpus};

/// A longer pause ends early at a signal. A shorter one is a plain `nanosleep`, as in a program.
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// Plays the scripts side by side, with their files in `directory`.
pub fn play(scripts: &[Script], cpus: Cpus, directory: &Path) -> Result<()> {
    let file = directory.join("touched");
    thread::scope(|scope| {
        let threads = scripts.iter();
        let threads = threads.map(|script| scope.spawn(|| follow(script, cpus, &file)));
        Vec::from_iter(threads).into_iter().try_for_each(join)
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a thread crashed"))?
}

fn follow(script: &Script, cpus: Cpus, file: &Path) -> Result<()> {
    settle_on(match script.side {
        Side::Client => cpus.waker,
        Side::Server => cpus.wakee,
    })?;
    thread::scope(|scope| {
        let (mut connection, mut server) = (None, None);
        for &step in &script.steps {
            interrupt::check()?;
            match step {
                Step::Pause(time) if time > LONG_PAUSE => _ = interrupt::sleep(Some(time))?,
                Step::Pause(time) => thread::sleep(time),
                Step::Work(time) => work(time),
                Step::Fork(time) => fork_and_wait(time)?,
                Step::Touch => (File::create(file).and_then(|_| fs::remove_file(file)))
                    .with_context(|| format!("cannot create and remove {}", file.display()))?,
                Step::Call(wait) => {
                    if connection.is_none() {
                        let (ours, theirs) = Connection::pair()?;
                        server = Some(scope.spawn(move || serve(theirs, cpus.wakee)));
                        connection = Some(ours);
                    }
                    // A call fails only if the server has, and its error says why.
                    if connection.as_mut().is_some_and(|c| c.call(wait).is_err()) {
                        break;
                    }
                }
            }
        }
        drop(connection);
        server.map_or(Ok(()), join)
    })?;
    interrupt::check()
}

fn work(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

#[allow(unsafe_code)]
fn fork_and_wait(sleep: Duration) -> Result<()> {
    // SAFETY: The child takes no lock and allocates nothing: it sleeps, and ends with `_exit`.
    match unsafe { fork() }.context("cannot fork")? {
        ForkResult::Child => {
            thread::sleep(sleep);
            signal_hook::low_level::exit(0)
        }
        ForkResult::Parent { child } => {
            waitpid(child, None).context("cannot wait for a child")?;
            Ok(())
        }
    }
}

/// One end of two pipes. A message is the time for the server to wait.
struct Connection(PipeReader, PipeWriter);

impl Connection {
    fn pair() -> io::Result<(Self, Self)> {
        let (there, back) = (io::pipe()?, io::pipe()?);
        Ok((Self(back.0, there.1), Self(there.0, back.1)))
    }

    fn send(&mut self, wait: Duration) -> io::Result<()> {
        self.1.write_all(&(wait.as_nanos() as u64).to_ne_bytes())
    }

    fn receive(&mut self) -> io::Result<Duration> {
        let mut ns = [0; 8];
        self.0.read_exact(&mut ns)?;
        Ok(Duration::from_nanos(u64::from_ne_bytes(ns)))
    }

    fn call(&mut self, wait: Duration) -> io::Result<Duration> {
        self.send(wait)?;
        self.receive()
    }
}

/// Answers until the client hangs up.
fn serve(mut client: Connection, cpu: u32) -> Result<()> {
    settle_on(cpu)?;
    while let Ok(wait) = client.receive() {
        thread::sleep(wait);
        client.send(wait)?;
    }
    Ok(())
}
