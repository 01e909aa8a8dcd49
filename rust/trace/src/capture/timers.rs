// SPDX-License-Identifier: GPL-2.0

//! The timers that are pending on each CPU, with their expiries on the trace's clock.

use std::collections::{BTreeSet, HashMap};

use super::chain::Arming;
use super::event::TimerId;

/// An hrtimer's time above this, 18 years, is a date and not an uptime.
const EARLIEST_DATE_NS: u64 = 1 << 59;

/// With this many timers pending, the trace lacks the events that remove them.
const MAX_PENDING: usize = 1 << 18;

/// Turns the times in timer events into the trace's.
#[derive(Clone, Copy, Default)]
pub struct Clocks {
    /// What to add to an uptime, and to a date.
    offsets_ns: [Option<i128>; 2],
    /// Whether the offsets are given, and not estimated.
    exact: bool,
    tick_ns: Option<u64>,
}

impl Clocks {
    /// For a trace on `CLOCK_MONOTONIC`, which read 0 at the date `boot_ns`.
    pub fn monotonic(boot_ns: u64, tick_ns: u64) -> Self {
        Self {
            offsets_ns: [Some(0), Some(-i128::from(boot_ns))],
            exact: true,
            tick_ns: Some(tick_ns),
        }
    }

    /// For a trace on any clock. Each expiry shows how that relates to the timer's.
    pub fn estimated(tick_ns: Option<u64>) -> Self {
        Self {
            tick_ns,
            ..Self::default()
        }
    }

    pub fn tick_ns(&self) -> Option<u64> {
        self.tick_ns
    }

    /// Notes that a timer's clock read `clock_ns` at the trace's `time_ns`.
    pub fn observe(&mut self, clock_ns: u64, time_ns: u64) {
        if !self.exact {
            self.offsets_ns[usize::from(clock_ns >= EARLIEST_DATE_NS)] =
                Some(i128::from(time_ns) - i128::from(clock_ns));
        }
    }

    pub fn hrtimer_ns(&self, clock_ns: u64) -> Option<u64> {
        let offset_ns = self.offsets_ns[usize::from(clock_ns >= EARLIEST_DATE_NS)]?;
        u64::try_from(i128::from(clock_ns) + offset_ns).ok()
    }

    /// The tick that comes `jiffies` after the last one before `time_ns`.
    pub fn wheel_ns(&self, time_ns: u64, jiffies: u64) -> Option<u64> {
        let tick_ns = self.tick_ns?;
        let uptime_ns = i128::from(time_ns) - self.offsets_ns[0]?;
        let since_tick_ns = uptime_ns.rem_euclid(tick_ns.into()) as u64;
        (time_ns + jiffies * tick_ns).checked_sub(since_tick_ns)
    }
}

/// Where a timer waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Hrtimers,
    /// On the wheel, for its own CPU.
    Pinned,
    /// On the wheel. From Linux 6.9, an idle CPU leaves it to one whose tick runs.
    Global,
}

impl Queue {
    pub const ALL: &[Self] = &[Self::Hrtimers, Self::Pinned, Self::Global];
    pub const LOCAL: &[Self] = &[Self::Hrtimers, Self::Pinned];
    pub const WHEEL: &[Self] = &[Self::Pinned, Self::Global];
}

/// A pending timer.
#[derive(Clone, Copy)]
pub struct Timer {
    /// An hrtimer's events do not name its CPU, so this is the one that armed it.
    pub cpu: u32,
    pub armed_ns: u64,
    /// Its expiry on the trace's clock, if that is known.
    pub due_ns: Option<u64>,
    /// An hrtimer's expiry on its own clock.
    pub expires_ns: u64,
    /// Whether it bounds a sleep. The tick and deferrable timers do not.
    pub bounds_sleep: bool,
    pub queue: Queue,
    pub arming: Arming,
}

#[derive(Default)]
pub struct Timers {
    pending: HashMap<TimerId, Timer>,
    /// The CPU and expiry of each that bounds a sleep, for each [`Queue`].
    queues: [BTreeSet<(u32, u64, TimerId)>; 3],
}

impl Timers {
    /// Adds a timer, which must not be pending.
    pub fn arm(&mut self, id: TimerId, timer: Timer) {
        if self.pending.len() == MAX_PENDING {
            *self = Self::default();
        }
        self.pending.insert(id, timer);
        if let Some(due_ns) = timer.due_ns.filter(|_| timer.bounds_sleep) {
            self.queues[timer.queue as usize].insert((timer.cpu, due_ns, id));
        }
    }

    pub fn remove(&mut self, id: TimerId) -> Option<Timer> {
        let timer = self.pending.remove(&id)?;
        if let Some(due_ns) = timer.due_ns {
            self.queues[timer.queue as usize].remove(&(timer.cpu, due_ns, id));
        }
        Some(timer)
    }

    /// The first expiry on `cpu` after `time_ns`.
    pub fn next_ns(&self, queues: &[Queue], cpu: u32, time_ns: u64) -> Option<u64> {
        let later = (cpu, time_ns + 1, 0)..(cpu + 1, 0, 0);
        let first = |&queue: &Queue| self.queues[queue as usize].range(later.clone()).next();
        queues
            .iter()
            .filter_map(first)
            .map(|&(_, due_ns, _)| due_ns)
            .min()
    }

    /// Forgets the timers of `cpu`, which may have gone unseen.
    pub fn forget(&mut self, cpu: u32) {
        let queued =
            (self.queues.iter()).flat_map(|queue| queue.range((cpu, 0, 0)..(cpu + 1, 0, 0)));
        for id in Vec::from_iter(queued.map(|&(.., id)| id)) {
            self.remove(id);
        }
    }
}
