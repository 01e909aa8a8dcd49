// SPDX-License-Identifier: GPL-2.0

//! A client and its servers, in a ring of pipes. With one server, a call is a plain round trip.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{poll, PollFd, PollFlags, PollTimeout};
use nix::time::{clock_nanosleep, ClockId, ClockNanosleepFlags};

use super::script::Call;
use crate::measure::wakeup::threads::settle_on;

/// The nanoseconds that each server is to work, and then to wait.
type Message = [[u8; 8]; 2];

/// One thread's place in the ring.
struct Link {
    from: PipeReader,
    to: PipeWriter,
}

impl Link {
    fn send(&mut self, message: Message) -> io::Result<()> {
        self.to.write_all(message.as_flattened())
    }

    fn receive(&mut self) -> io::Result<Message> {
        let mut message = Message::default();
        self.from.read_exact(message.as_flattened_mut())?;
        Ok(message)
    }
}

/// Makes the calls. Dropping it ends the servers.
pub struct Client {
    link: Link,
    servers: u32,
    /// What the times at which calls are due count from.
    start: Duration,
}

/// Passes each call on, after its work and its wait.
pub struct Server {
    link: Link,
    cpu: u32,
}

/// A client, and a server for each of `cpus`.
pub fn connect(cpus: &[u32]) -> Result<(Client, Vec<Server>)> {
    let pipe = || io::pipe().context("cannot make a pipe");
    let (mut from, first) = pipe()?;
    let mut servers = Vec::new();
    for &cpu in cpus {
        let (next, to) = pipe()?;
        let from = mem::replace(&mut from, next);
        let link = Link { from, to };
        servers.push(Server { link, cpu });
    }
    let client = Client {
        link: Link { from, to: first },
        servers: cpus.len() as u32,
        start: now()?,
    };
    Ok((client, servers))
}

impl Server {
    /// Answers until a neighbour hangs up.
    pub fn serve(mut self) -> Result<()> {
        settle_on(self.cpu)?;
        while let Ok(message) = self.link.receive() {
            let [to_work, to_wait] = message.map(u64::from_ne_bytes).map(Duration::from_nanos);
            if !to_work.is_zero() {
                work(to_work);
            }
            if !to_wait.is_zero() {
                thread::sleep(to_wait);
            }
            if self.link.send(message).is_err() {
                break;
            }
        }
        Ok(())
    }
}

impl Client {
    /// Waits until every server runs, so that no call is charged for their start.
    pub fn start(mut self) -> Result<Self> {
        self.link.send(Message::default())?;
        self.link.receive()?;
        self.start = now()?;
        Ok(self)
    }

    /// Makes a call, and returns its delay: how much longer it took than the servers' work and
    /// wait, counted from when it was due.
    pub fn call(&mut self, call: Call) -> Result<Duration> {
        let due = match call.due {
            Some(due) => sleep_until(self.start + due)?,
            None => now()?,
        };
        let message = [call.work, call.wait].map(|time| (time.as_nanos() as u64).to_ne_bytes());
        self.link.send(message)?;
        if let Some(timeout) = call.timeout {
            self.poll_for_answer(timeout.try_into()?)?;
        }
        self.link.receive()?;
        Ok(now()?.saturating_sub(due + (call.work + call.wait) * self.servers))
    }

    fn poll_for_answer(&self, timeout: PollTimeout) -> Result<()> {
        let mut files = [PollFd::new(self.link.from.as_fd(), PollFlags::POLLIN)];
        loop {
            match poll(&mut files, timeout) {
                Ok(0) | Err(Errno::EINTR) => {}
                ready => return ready.map(drop).context("cannot wait for an answer"),
            }
        }
    }
}

/// Spins.
pub fn work(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

fn now() -> Result<Duration> {
    Ok(ClockId::CLOCK_MONOTONIC.now()?.into())
}

/// Returns `deadline`, which may have passed long ago.
fn sleep_until(deadline: Duration) -> Result<Duration> {
    let absolute = ClockNanosleepFlags::TIMER_ABSTIME;
    loop {
        match clock_nanosleep(ClockId::CLOCK_MONOTONIC, absolute, &deadline.into()) {
            Err(Errno::EINTR) => {}
            slept => return slept.map(|_| deadline).context("cannot sleep"),
        }
    }
}

#[cfg(test)]
mod tests {
    use nix::sched::sched_getcpu;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// The delay of a call through three servers, and the time from `age` before it until its end.
    fn make(call: Call, age: Duration) -> (Duration, Duration) {
        let (client, servers) = connect(&[sched_getcpu().unwrap() as u32; 3]).unwrap();
        for server in servers {
            thread::spawn(|| server.serve());
        }
        let mut client = client.start().unwrap();
        client.start -= age;
        (client.call(call).unwrap(), now().unwrap() - client.start)
    }

    #[test]
    fn the_delay_leaves_out_each_servers_work_and_wait() {
        for timeout in [None, Some(MS)] {
            let call = Call {
                work: 2 * MS,
                timeout,
                ..Call::waiting(5 * MS)
            };
            let (delay, elapsed) = make(call, Duration::ZERO);
            assert!(
                !delay.is_zero() && delay + 21 * MS <= elapsed,
                "{delay:?} of {elapsed:?}"
            );
        }
    }

    #[test]
    fn a_call_by_the_clock_is_never_early_and_is_late_from_when_it_was_due() {
        let call = Call {
            due: Some(50 * MS),
            ..Call::waiting(Duration::ZERO)
        };
        let (delay, elapsed) = make(call, Duration::ZERO);
        assert!(delay + 50 * MS <= elapsed, "{delay:?} of {elapsed:?}");
        let (delay, _) = make(call, 1050 * MS);
        assert!(delay >= 1000 * MS, "{delay:?}");
    }
}
