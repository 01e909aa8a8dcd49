// SPDX-License-Identifier: GPL-2.0

//! One pass over a trace under several contestants, so that it may come from a pipe.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread;

use rmenu_replay::model::{Governor, IdleLoop, Machine, Oracle, Totals};
use rmenu_trace::format::Period;

use super::scenario::{Contestant, Scenario};

/// One CPU under one contestant.
pub struct Lane {
    pub machine: Machine,
    pub totals: Totals,
    /// The part of the latency that tasks paid, and not just interrupt handlers.
    pub task_latency_ns: u64,
    pub chained: Chained,
    player: Player,
}

/// The wake-ups that have a place in a chain.
#[derive(Default)]
pub struct Chained {
    pub count: u64,
    pub latency_ns: u64,
    pub longest: u64,
}

enum Player {
    Governor(IdleLoop<Box<dyn Governor + Send>>),
    Oracle(Oracle),
}

/// A contestant, and its results so far.
pub struct Run {
    pub contestant: Contestant,
    /// By CPU number.
    lanes: Vec<Option<Box<Lane>>>,
}

impl Run {
    /// The contestant's governor must be built in.
    pub fn new(contestant: Contestant) -> Self {
        assert!(contestant.kind.is_built());
        Self {
            contestant,
            lanes: Vec::new(),
        }
    }

    fn play(&mut self, scenario: &Scenario<'_>, period: &Period) {
        let cpu = period.cpu as usize;
        if self.lanes.len() <= cpu {
            self.lanes.resize_with(cpu + 1, || None);
        }
        let lane = self.lanes[cpu].get_or_insert_with(|| {
            let machine = scenario.machine(period.cpu, &self.contestant);
            let player = match self
                .contestant
                .kind
                .governor(&machine, &self.contestant.settings)
            {
                Some(governor) => Player::Governor(IdleLoop::new(governor)),
                None => Player::Oracle(Oracle::default()),
            };
            Box::new(Lane {
                machine,
                totals: Totals::default(),
                task_latency_ns: 0,
                chained: Chained::default(),
                player,
            })
        });
        let tally = match &mut lane.player {
            Player::Governor(idle_loop) => idle_loop.play(&lane.machine, period),
            Player::Oracle(oracle) => oracle.play(&lane.machine, period),
        };
        lane.totals += &tally;
        lane.task_latency_ns += tally.latency_ns * u64::from(period.wakes_task);
        if period.chain_length != 0 {
            lane.chained.count += 1;
            lane.chained.latency_ns += tally.latency_ns;
            lane.chained.longest = lane.chained.longest.max(period.chain_length);
        }
    }

    /// Those of the CPUs that the trace has, in order.
    pub fn lanes(&self) -> impl Iterator<Item = (u32, &Lane)> {
        (0..)
            .zip(&self.lanes)
            .filter_map(|(cpu, lane)| Some((cpu, lane.as_deref()?)))
    }

    pub fn totals(&self) -> Totals {
        sum(self.lanes().map(|(_, lane)| lane))
    }
}

pub fn sum<'a>(lanes: impl Iterator<Item = &'a Lane>) -> Totals {
    let mut totals = Totals::default();
    lanes.for_each(|lane| totals += &lane.totals);
    totals
}

/// Plays the trace's next periods in every run, on as many threads as there are cores.
pub fn play(scenario: &Scenario<'_>, runs: &mut [Run], periods: &[Period]) {
    let threads = thread::available_parallelism()
        .map_or(1, NonZeroUsize::get)
        .min(runs.len());
    let queue = Mutex::new(runs.iter_mut());
    let next = || queue.lock().ok()?.next();
    let work = || {
        while let Some(run) = next() {
            periods.iter().for_each(|period| run.play(scenario, period));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // The work is done even if no thread can be started.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}
