// SPDX-License-Identifier: GPL-2.0

//! A whole trace under one governor: each CPU by itself, from a fresh start.

use rmenu_trace::format::Period;

use super::governor::Governor;
use super::idle_loop::IdleLoop;
use super::machine::Machine;
use super::oracle::Oracle;
use super::tally::{Tally, Totals};

/// An idle loop for each CPU that has been seen.
pub struct Cpus<G>(Vec<Option<Box<IdleLoop<G>>>>);

impl<G> Default for Cpus<G> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<G: Governor> Cpus<G> {
    /// That of `cpu`, which gets its governor from `enable` the first time.
    pub fn get(&mut self, cpu: u32, enable: impl FnOnce() -> G) -> &mut IdleLoop<G> {
        slot(&mut self.0, cpu).get_or_insert_with(|| Box::new(IdleLoop::new(enable())))
    }
}

fn slot<T: Default>(cpus: &mut Vec<T>, cpu: u32) -> &mut T {
    let cpu = cpu as usize;
    if cpus.len() <= cpu {
        cpus.resize_with(cpu + 1, T::default);
    }
    &mut cpus[cpu]
}

type Player<'a> = Box<dyn FnMut(&[Period], &mut Totals) + 'a>;

/// Takes a trace a piece at a time, and keeps none of it.
pub struct Replay<'a> {
    player: Player<'a>,
    totals: Totals,
}

impl<'a> Replay<'a> {
    /// Under any governor. `enable` makes an instance of it for each CPU.
    pub fn new<G: Governor + 'a>(
        machine: &'a Machine,
        enable: impl Fn(&Machine) -> G + 'a,
    ) -> Self {
        let mut cpus = Cpus::default();
        Self::of(move |period| {
            cpus.get(period.cpu, || enable(machine))
                .play(machine, period)
        })
    }

    /// Under the oracle.
    pub fn oracle(machine: &'a Machine) -> Self {
        let mut cpus = Vec::new();
        Self::of(move |period| slot::<Oracle>(&mut cpus, period.cpu).play(machine, period))
    }

    fn of(mut play: impl FnMut(&Period) -> Tally + 'a) -> Self {
        Self {
            player: Box::new(move |periods, totals| {
                periods.iter().for_each(|period| *totals += &play(period))
            }),
            totals: Totals::default(),
        }
    }

    /// Plays the next periods, and returns the totals so far.
    pub fn play(&mut self, periods: &[Period]) -> &Totals {
        (self.player)(periods, &mut self.totals);
        &self.totals
    }

    /// The totals so far.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }
}
