// SPDX-License-Identifier: GPL-2.0

//! One stressor's dice and pace.

use crate::progress::{Deed, Progress};
use anyhow::Result;
use rand::{rngs::SmallRng, seq::IndexedRandom};
use std::{
    thread,
    time::{Duration, Instant},
};

pub struct Worker<'a> {
    pub progress: &'a Progress,
    dice: SmallRng,
}

impl<'a> Worker<'a> {
    pub fn new(progress: &'a Progress, dice: SmallRng) -> Self {
        Self { progress, dice }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        let choice = choices.choose(&mut self.dice);
        choice.expect("there is a choice").clone()
    }

    pub fn did(&self, deed: Deed) {
        self.progress.add(deed, 1);
    }

    /// Repeats `step` until the run stops, and rests for at least `rest_ms` in between.
    ///
    /// The rest grows with the step, so that a slow kernel is not swamped by side shows.
    pub fn repeat(
        &mut self,
        rest_ms: u64,
        mut step: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        while self.progress.is_running() {
            let start = Instant::now();
            step(self)?;
            self.rest((start.elapsed() * 10).max(Duration::from_millis(rest_ms)));
        }
        Ok(())
    }

    /// Sleeps, and notices within half a second that the run has stopped.
    pub fn rest(&self, time: Duration) {
        let end = Instant::now() + time;
        while self.progress.is_running() && Instant::now() < end {
            thread::sleep((end - Instant::now()).min(Duration::from_millis(500)));
        }
    }

    /// Returns false if the run stopped first.
    pub fn wait_until(&self, ready: impl Fn(&Progress) -> bool) -> bool {
        while self.progress.is_running() && !ready(self.progress) {
            thread::sleep(Duration::from_millis(20));
        }
        self.progress.is_running()
    }
}
