// SPDX-License-Identifier: GPL-2.0

//! One CPU under rmenu, to be put to sleep period by period.

use rand::rngs::SmallRng;
use rand::SeedableRng;
use rmenu_policy::{Cause, Param, Settings, SleepLength, Wakeup};
use rmenu_replay::builtin::{Step, Traced};
use rmenu_replay::format::{Period, Table};
use rmenu_replay::model::{Conditions, Governor, Idle, IdleLoop, Machine, Tally, Totals};

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;
pub const TICK: u64 = 4 * MS;

/// Periods that are played before any is judged.
pub const WARM_UP: usize = 200;

pub fn rng() -> SmallRng {
    SmallRng::seed_from_u64(7)
}

pub fn machine(table: &str, conditions: Conditions) -> Machine {
    Machine::new(Table::load(table).unwrap(), conditions)
}

pub fn tickless() -> Conditions {
    Conditions::default().with_tickless(true)
}

pub fn disabling(disabled: u16) -> Conditions {
    Conditions::default().with_disabled(disabled)
}

/// One period, played.
pub struct Sleep {
    pub idle_ns: u64,
    pub steps: Vec<Step>,
    pub tally: Tally,
}

impl Sleep {
    pub fn first(&self) -> usize {
        self.steps[0].decision.state
    }

    /// The time spent in states shallower than `state`.
    pub fn above_ns(&self, state: usize) -> u64 {
        let wakeups = self.steps.iter().filter_map(|step| step.wakeup);
        wakeups
            .filter(|w| w.state < state)
            .map(|w| w.residency_ns)
            .sum()
    }
}

pub struct Rig {
    pub machine: Machine,
    pub cpu: IdleLoop<Traced>,
    now_ns: u64,
}

impl Rig {
    pub fn new(table: &str) -> Self {
        Self::under(table, Conditions::default())
    }

    pub fn under(table: &str, conditions: Conditions) -> Self {
        Self::tuned(table, conditions, &[])
    }

    pub fn tuned(table: &str, conditions: Conditions, changes: &[(Param, u32)]) -> Self {
        let settings =
            (changes.iter()).fold(Settings::default(), |s, &(t, value)| s.with_value(t, value));
        let machine = machine(table, conditions);
        let cpu = IdleLoop::new(Traced::new(&machine, &settings));
        Self {
            machine,
            cpu,
            now_ns: 0,
        }
    }

    pub fn deepest(&self) -> usize {
        self.machine.table().states.len() - 1
    }

    pub fn play(&mut self, idle_ns: u64, next_timer_ns: Option<u64>) -> Sleep {
        let period = Period::new(0, self.now_ns, idle_ns, next_timer_ns, true);
        // An odd busy time makes the tick fall everywhere in the sleeps.
        self.now_ns += idle_ns + 7_013;
        let tally = self.cpu.play(&self.machine, &period);
        let steps = std::mem::take(&mut self.cpu.governor().steps);
        Sleep {
            idle_ns,
            steps,
            tally,
        }
    }

    /// Wake-ups with no timer in sight. Returns the `count` that follow the warm-up.
    pub fn wake_ups(&mut self, count: usize, mut idle_ns: impl FnMut(usize) -> u64) -> Vec<Sleep> {
        let all: Vec<_> = (0..WARM_UP + count)
            .map(|n| self.play(idle_ns(n), None))
            .collect();
        all.into_iter().skip(WARM_UP).collect()
    }

    /// The same, by timer.
    pub fn timers(&mut self, count: usize, ns: u64) -> Vec<Sleep> {
        let all: Vec<_> = (0..WARM_UP + count)
            .map(|_| self.play(ns, Some(ns)))
            .collect();
        all.into_iter().skip(WARM_UP).collect()
    }

    /// One `select` outside the model, so that a test can withhold or invent its `reflect`.
    pub fn select(&mut self, change: impl FnOnce(&mut Idle)) -> Step {
        self.now_ns += 5 * US;
        let mut idle = Idle::new(
            self.now_ns,
            SleepLength {
                timer_ns: 1000 * MS,
                next_event_ns: TICK,
            },
        );
        change(&mut idle);
        self.cpu.governor().select(&mut idle);
        self.cpu.governor().steps.pop().unwrap()
    }

    pub fn reflect(&mut self, state: usize, residency_ns: u64) {
        self.now_ns += residency_ns;
        let wakeup = Wakeup {
            state,
            residency_ns,
            cause: Cause::Event,
            task_woke: true,
        };
        self.cpu.governor().reflect(&wakeup, false);
    }
}

pub fn share(sleeps: &[Sleep], test: impl Fn(&Sleep) -> bool) -> f64 {
    sleeps.iter().filter(|sleep| test(sleep)).count() as f64 / sleeps.len() as f64
}

pub fn total(sleeps: &[Sleep]) -> Totals {
    let mut tally = Totals::default();
    sleeps.iter().for_each(|sleep| tally += &sleep.tally);
    tally
}
