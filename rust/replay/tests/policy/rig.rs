// SPDX-License-Identifier: GPL-2.0

//! One CPU under rmenu, to be put to sleep period by period.

use rand::rngs::SmallRng;
use rand::SeedableRng;
use rmenu_policy::{Cause, Reason, Settings, SleepLength, Tunable, Wakeup};
use rmenu_replay::builtin::{Rmenu, Step, Traced};
use rmenu_replay::model::{Conditions, Governor, Idle, IdleLoop, Machine, Tally, Totals};
use rmenu_trace::format::{Period, Table};

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;
pub const TICK: u64 = 4 * MS;

/// The work between two sleeps. It is odd, so that the tick falls everywhere in them.
const BUSY: u64 = 7_013;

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

    /// The reason for its first state.
    pub fn reason(&self) -> Reason {
        self.steps[0].decision.reason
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
    /// How far the governor's clock is ahead, by the exit latency that it has paid.
    delay_ns: u64,
}

impl Rig {
    pub fn new(table: &str) -> Self {
        Self::under(table, Conditions::default())
    }

    pub fn under(table: &str, conditions: Conditions) -> Self {
        Self::tuned(table, conditions, &[])
    }

    pub fn tuned(table: &str, conditions: Conditions, changes: &[(Tunable, u32)]) -> Self {
        let settings =
            (changes.iter()).fold(Settings::default(), |s, &(t, value)| s.with_value(t, value));
        Self::on(machine(table, conditions), &settings)
    }

    pub fn on(machine: Machine, settings: &Settings) -> Self {
        let cpu = IdleLoop::new(Traced::new(&machine, settings));
        Self {
            machine,
            cpu,
            now_ns: 0,
            delay_ns: 0,
        }
    }

    /// The same from the start, with the default settings, for a kernel that has no rescue.
    pub fn without_rescue(mut self) -> Self {
        let rmenu = Rmenu::new(&self.machine, &Settings::default()).without_rescue();
        self.cpu = IdleLoop::new(rmenu.into());
        self
    }

    pub fn deepest(&self) -> usize {
        self.machine.table().states.len() - 1
    }

    pub fn play(&mut self, idle_ns: u64, next_timer_ns: Option<u64>) -> Sleep {
        self.play_with(idle_ns, next_timer_ns, |_| ())
    }

    pub fn play_with(
        &mut self,
        idle_ns: u64,
        next_timer_ns: Option<u64>,
        change: impl FnOnce(&mut Period),
    ) -> Sleep {
        let mut period = Period::new(0, self.now_ns, idle_ns, next_timer_ns, true);
        change(&mut period);
        self.now_ns += idle_ns + BUSY;
        let tally = self.cpu.play(&self.machine, &period);
        self.delay_ns += tally.latency_ns;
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
        let mut idle = Idle::new(
            self.now_ns + self.delay_ns,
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
        self.wake(state, residency_ns, Cause::Event);
    }

    pub fn wake(&mut self, state: usize, residency_ns: u64, cause: Cause) {
        self.now_ns += residency_ns + BUSY;
        let wakeup = Wakeup {
            state,
            residency_ns,
            cause,
            task_woke: cause == Cause::Event,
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
