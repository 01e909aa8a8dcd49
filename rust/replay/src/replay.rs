// SPDX-License-Identifier: GPL-2.0

//! A whole trace under one governor: each CPU by itself, from a fresh start.

use rmenu_policy::Settings;

#[cfg(baselines)]
use crate::governors::Baseline;
use crate::governors::{Kind, Rmenu};
use crate::idle_loop::{play_oracle, Governor, IdleLoop};
use crate::machine::Machine;
use crate::tally::Tally;
use crate::trace::Period;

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
        let cpu = cpu as usize;
        if self.0.len() <= cpu {
            self.0.resize_with(cpu + 1, || None);
        }
        self.0[cpu].get_or_insert_with(|| Box::new(IdleLoop::new(enable())))
    }
}

type Player<'a> = Box<dyn FnMut(&[Period], &mut Tally) + 'a>;

fn player<'a, G: Governor + 'a>(
    machine: &'a Machine,
    enable: impl Fn(&Machine) -> G + 'a,
) -> Player<'a> {
    let mut cpus = Cpus::default();
    Box::new(move |periods, tally| {
        for period in periods {
            *tally += &cpus
                .get(period.cpu, || enable(machine))
                .play(machine, period);
        }
    })
}

/// Takes a trace a piece at a time, and keeps none of it.
pub struct Replay<'a> {
    player: Player<'a>,
    tally: Tally,
}

impl<'a> Replay<'a> {
    /// `None` if this build does not have that governor. Only rmenu has `settings`.
    pub fn new(kind: Kind, machine: &'a Machine, settings: Settings) -> Option<Self> {
        let player = match kind {
            Kind::Rmenu => player(machine, move |machine| Rmenu::new(machine, &settings)),
            #[cfg(baselines)]
            Kind::Menu => player(machine, Baseline::menu),
            #[cfg(baselines)]
            Kind::Teo => player(machine, Baseline::teo),
            #[cfg(not(baselines))]
            Kind::Menu | Kind::Teo => return None,
            Kind::Oracle => Box::new(|periods: &[Period], tally: &mut Tally| {
                (periods.iter()).for_each(|period| *tally += &play_oracle(machine, period));
            }),
        };
        Some(Self {
            player,
            tally: Tally::default(),
        })
    }

    /// Plays the next periods, and returns the sums so far.
    pub fn play(&mut self, periods: &[Period]) -> &Tally {
        (self.player)(periods, &mut self.tally);
        &self.tally
    }

    /// The sums so far.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }
}
