// SPDX-License-Identifier: GPL-2.0

//! What the policy is told by its host, which is the kernel or the replay.

use super::Outcome;

/// The most states that a table can have.
pub const MAX_STATES: usize = 10;

/// One idle state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// How long waking from it takes.
    pub exit_latency_ns: u64,
    /// The shortest sleep for which it pays off.
    pub target_residency_ns: u64,
    /// Whether the CPU spins in it.
    pub polling: bool,
}

impl State {
    /// Filler for an array of states.
    pub const NONE: Self = Self {
        exit_latency_ns: 0,
        target_residency_ns: 0,
        polling: false,
    };
}

/// How far off a CPU's timers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SleepLength {
    /// The first timer, the tick aside.
    pub timer_ns: u64,
    /// The first timer or tick.
    pub next_event_ns: u64,
}

/// A CPU that is about to go idle.
pub trait Cpu {
    /// A clock that runs through idle states.
    fn now_ns(&self) -> u64;
    /// The longest exit latency allowed.
    fn latency_limit_ns(&self) -> u64;
    /// A bit for each state that is turned off.
    fn disabled(&self) -> u16;
    /// Whether the tick is stopped already.
    fn tick_stopped(&self) -> bool;
    /// Looks for the next timer. It is costly, so the policy asks only when it has to.
    fn sleep_length(&mut self) -> SleepLength;
    /// Is told how the last idle period turned out, for statistics.
    fn account(&mut self, _outcome: &Outcome) {}
    /// Is told now and then how much exit latency was paid in how much time, for statistics.
    fn account_latency(&mut self, _latency_ns: u64, _elapsed_ns: u64) {}
    /// Whether [`Cpu::limit_sleep_length`] works.
    fn can_limit_sleep_length(&self) -> bool {
        false
    }
    /// Has one tick come within `_limit_ns`, although the tick is stopped. It is called after
    /// [`Cpu::sleep_length`], and holds for this `select` only.
    fn limit_sleep_length(&mut self, _limit_ns: u32) {}
    /// How many entries the driver has rejected, over all states. Without it, every `select` that
    /// no `reflect` follows is taken for a rejection.
    fn rejections(&self) -> Option<u64> {
        None
    }
}

/// What ended an idle state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A timer, a device or another CPU.
    Event,
    /// The scheduler tick.
    Tick,
    /// Polling gave up.
    PollTimeout,
}

/// A CPU that has left an idle state.
#[derive(Clone, Copy, Debug)]
pub struct Wakeup {
    /// The state that it was in, which need not be the one chosen.
    pub state: usize,
    /// The time spent there, the exit latency included.
    pub residency_ns: u64,
    /// What ended it.
    pub cause: Cause,
    /// Whether a task is waiting to run.
    pub task_woke: bool,
}
