// SPDX-License-Identifier: GPL-2.0

//! The suite's work that is not confined to two CPUs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::iter::repeat_n;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{anyhow, ensure, Context, Result};
use nix::fcntl::{fcntl, FcntlArg, OFlag};
use nix::sys::statfs::{statfs, TMPFS_MAGIC};
use rand::rngs::SmallRng;
use rand::{Rng, RngCore, SeedableRng};

use crate::interrupt;

type Job<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// Runs each job in a thread of its own, wherever the scheduler likes.
fn side_by_side<'a>(jobs: impl Iterator<Item = Job<'a>>) -> Result<()> {
    thread::scope(|scope| {
        let threads = jobs.map(|job| thread::Builder::new().spawn_scoped(scope, job));
        let threads: io::Result<Vec<_>> = threads.collect();
        let mut threads = threads.context("cannot start a thread")?.into_iter();
        threads.try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread crashed"))?)
    })
}

/// 300 threads, each with its own period of 10 to 40 ms, for 2 s.
pub fn periodic_threads() -> Result<()> {
    side_by_side((0..300).map(|index| -> Job<'_> {
        let period_us = 10_000 + 100 * index;
        Box::new(move || {
            (0..2_000_000 / period_us).try_for_each(|_| {
                thread::sleep(Duration::from_micros(period_us));
                interrupt::check()
            })
        })
    }))
}

/// As hackbench: in each of 4 groups, 10 senders write 500 messages to each of 10 receivers.
pub fn messages() -> Result<()> {
    const MESSAGE: [u8; 100] = [0; 100];
    let mut jobs: Vec<Job<'_>> = Vec::new();
    for _group in 0..4 {
        let mut sockets = Vec::new();
        for _receiver in 0..10 {
            let (theirs, mut ours) = UnixStream::pair().context("cannot make a socket")?;
            sockets.push(theirs);
            // It ends when the group's last sender has closed the sockets.
            jobs.push(Box::new(move || {
                while ours.read_exact(&mut { MESSAGE }).is_ok() {}
                Ok(())
            }));
        }
        let sockets = Arc::new(sockets);
        for sockets in repeat_n(sockets, 10) {
            jobs.push(Box::new(move || {
                for mut socket in sockets.iter().cycle().take(500 * sockets.len()) {
                    socket
                        .write_all(&MESSAGE)
                        .context("cannot send a message")?;
                }
                Ok(())
            }));
        }
    }
    side_by_side(jobs.into_iter())
}

const BLOCK: usize = 4096;
const BLOCKS: u64 = 16_384;

/// Direct I/O needs its buffer aligned.
#[repr(align(4096))]
struct Block([u8; BLOCK]);

/// A nameless file of 64 MiB that is read past the page cache.
pub struct Disk(File);

impl Disk {
    pub fn create(directory: &Path) -> Result<Self> {
        let is_memory = statfs(directory)?.filesystem_type() == TMPFS_MAGIC;
        ensure!(!is_memory, "it is in memory");
        let mut file = tempfile::tempfile_in(directory)?;
        // Random, so that nothing below can compress it away.
        let (mut random, mut block) = (SmallRng::seed_from_u64(0), [0; BLOCK]);
        for _ in 0..BLOCKS {
            random.fill_bytes(&mut block);
            file.write_all(&block)?;
        }
        file.sync_all()?;
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_DIRECT)).context("it allows no direct I/O")?;
        Ok(Self(file))
    }

    /// As fio's `randread` at a queue depth of 1: 4,000 reads of 4 KiB.
    pub fn read(&self) -> Result<()> {
        let (mut random, mut block) = (SmallRng::seed_from_u64(1), Block([0; BLOCK]));
        for _ in 0..4000 {
            let offset = random.random_range(0..BLOCKS) * BLOCK as u64;
            (self.0.read_exact_at(&mut block.0, offset)).context("a direct read failed")?;
            interrupt::check()?;
        }
        Ok(())
    }
}
