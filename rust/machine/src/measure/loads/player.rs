// SPDX-License-Identifier: GPL-2.0

//! The threads that take a load's steps.

use std::fs::{self, File};
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{anyhow, Context, Result};
use nix::sys::wait::waitpid;
use nix::unistd::{fork, ForkResult};

use super::calls::{self, work, Client};
use super::script::{Script, Side, Step};
use crate::interrupt;
use crate::measure::wakeup::threads::settle_on;
use crate::qos::Request;

/// A longer pause ends early at a signal. A shorter one is a plain `nanosleep`, as in a program.
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// Plays the scripts side by side, with their files in `directory`, and returns each call's delay
/// in nanoseconds. `cpus` has the client's CPU, and then one for each server.
pub fn play(scripts: &[Script], cpus: &[u32], directory: &Path) -> Result<Vec<u64>> {
    let file = directory.join("touched");
    thread::scope(|scope| {
        let threads = scripts.iter();
        let threads = threads.map(|script| scope.spawn(|| follow(script, cpus, &file)));
        let delays: Result<Vec<_>> = Vec::from_iter(threads).into_iter().map(join).collect();
        Ok(delays?.concat())
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a thread crashed"))?
}

/// Takes a script's steps, with servers if it makes calls.
fn follow(script: &Script, cpus: &[u32], file: &Path) -> Result<Vec<u64>> {
    settle_on(match script.side {
        Side::Client => cpus[0],
        Side::Server => cpus[1],
    })?;
    let steps = &script.steps;
    if !steps.iter().any(|step| matches!(step, Step::Call(_))) {
        return take_steps(steps, None, file);
    }
    let (client, servers) = calls::connect(&cpus[1..])?;
    thread::scope(|scope| {
        let servers = servers.into_iter();
        let servers = Vec::from_iter(servers.map(|server| scope.spawn(|| server.serve())));
        let delays = (client.start()).and_then(|client| take_steps(steps, Some(client), file));
        // A call fails if a server has, and then the server's error says why.
        servers.into_iter().try_for_each(join)?;
        delays
    })
}

fn take_steps(steps: &[Step], mut client: Option<Client>, file: &Path) -> Result<Vec<u64>> {
    let (mut delays_ns, mut _limit) = (Vec::with_capacity(steps.len()), None);
    for &step in steps {
        match step {
            Step::Pause(time) if time > LONG_PAUSE => _ = interrupt::sleep(Some(time))?,
            Step::Pause(time) => thread::sleep(time),
            Step::Work(time) => work(time),
            Step::Fork(time) => fork_and_wait(time)?,
            Step::Touch => (File::create(file).and_then(|_| fs::remove_file(file)))
                .with_context(|| format!("cannot create and remove {}", file.display()))?,
            Step::Call(call) => {
                let client = client.as_mut().expect("a script that calls has a client");
                delays_ns.push(client.call(call)?.as_nanos() as u64);
            }
            Step::Limit(us) => _limit = Some(Request::new(us)?),
        }
        interrupt::check()?;
    }
    Ok(delays_ns)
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
