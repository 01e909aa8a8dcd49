// SPDX-License-Identifier: GPL-2.0

//! What the events say of the tick: its phase, and when it could not be stopped.
//!
//! No event marks a held tick. A tick that runs on in idle may be held, or only retained by the
//! governor, and a trace must not depend on the governor. Two things tell them apart:
//!
//! - RCU holds the tick while the CPU has callbacks. Its softirq runs there at least twice for
//!   them, to ask for a grace period and to invoke them, and the tick never stops in between. The
//!   last run ends the hold. A CPU with no callbacks runs it too, but is free to stop its tick.
//! - No governor keeps the tick for long while it chooses the deepest state, whatever holds it.

use std::ops::Range;

use super::event::TimerId;

/// While a CPU has callbacks, RCU's softirq runs there at least once in a grace period, which takes
/// an idle machine a few ticks.
const RCU_GAP_TICKS: u64 = 8;

/// menu stops the tick once three of its last eight sleeps were ended by it, and teo after about
/// four in a row. This is twice as many.
const MOST_RETAINED_TICKS: u32 = 8;

/// One CPU's tick.
#[derive(Clone, Copy, Default)]
pub struct Tick {
    /// Its hrtimer, once an event has shown which that is.
    id: Option<TimerId>,
    due_ns: Option<u64>,
    /// When an idle entry last found it stopped.
    stopped_ns: Option<u64>,
    /// Until when it was then stopped. The kernel saw no wheel timer before that.
    pub stopped_until_ns: u64,
    /// When RCU's softirq last ran since then, and when its callbacks may have been queued.
    rcu: Option<(u64, u64)>,
    /// How often in a row it has woken the CPU from the deepest state.
    deep_wakeups: u32,
}

impl Tick {
    pub fn arm(&mut self, id: TimerId, due_ns: Option<u64>) {
        (self.id, self.due_ns) = (Some(id), due_ns);
    }

    /// Notes that a timer, which may be any, was cancelled or has expired.
    pub fn disarm(&mut self, id: TimerId) {
        if self.id == Some(id) {
            self.due_ns = None;
        }
    }

    pub fn is_running(&self, time_ns: u64, tick_ns: u64) -> bool {
        self.due_ns.is_some_and(|ns| ns <= time_ns + tick_ns)
    }

    /// Notes an idle entry.
    pub fn enter(&mut self, time_ns: u64, tick_ns: u64) {
        if self.id.is_some() && !self.is_running(time_ns, tick_ns) {
            (self.stopped_ns, self.rcu, self.deep_wakeups) = (Some(time_ns), None, 0);
            self.stopped_until_ns = self.due_ns.unwrap_or(u64::MAX);
        }
    }

    /// Notes a run of RCU's softirq after the tick at `time_ns`, in an idle period that began at
    /// `idle_since_ns`. Returns the time for which that shows the tick to have been held.
    pub fn rcu(&mut self, time_ns: u64, idle_since_ns: u64, tick_ns: u64) -> Option<Range<u64>> {
        let near = |&(last_ns, _): &(u64, u64)| time_ns <= last_ns + RCU_GAP_TICKS * tick_ns;
        let earlier = self.rcu.filter(near).map(|(_, since_ns)| since_ns);
        let first_ns = self.not_stopped_since(idle_since_ns.min(time_ns.saturating_sub(tick_ns)));
        self.rcu = Some((time_ns, earlier.unwrap_or(first_ns)));
        earlier.map(|since_ns| since_ns..time_ns)
    }

    /// Notes a tick in an idle period that began at `idle_since_ns`. Returns as [`Tick::rcu`] does.
    pub fn woke(&mut self, time_ns: u64, idle_since_ns: u64, deepest: bool) -> Option<Range<u64>> {
        self.deep_wakeups = if deepest {
            self.deep_wakeups.saturating_add(1)
        } else {
            0
        };
        (self.deep_wakeups > MOST_RETAINED_TICKS)
            .then(|| self.not_stopped_since(idle_since_ns)..time_ns)
    }

    /// Notes the end of an idle period. A governor may keep the tick through many short ones.
    pub fn leave(&mut self) {
        self.deep_wakeups = 0;
    }

    fn not_stopped_since(&self, time_ns: u64) -> u64 {
        time_ns.max(self.stopped_ns.map_or(0, |ns| ns + 1))
    }
}

/// Where in its period the tick is due, on its own clock.
///
/// A governor can ask for a tick at another time, so this is a majority vote.
#[derive(Clone, Copy, Default)]
pub struct Phase {
    /// An expiry that has the leading phase.
    leader_ns: u64,
    lead: u64,
}

impl Phase {
    pub fn vote(&mut self, expires_ns: u64, tick_ns: u64) {
        if self.lead == 0 || expires_ns % tick_ns == self.leader_ns % tick_ns {
            (self.leader_ns, self.lead) = (expires_ns, self.lead + 1);
        } else {
            self.lead -= 1;
        }
    }

    /// When some tick was due. With `skew_tick`, where no phase leads, that of any CPU will do.
    pub fn expiry_ns(&self) -> Option<u64> {
        (self.leader_ns != 0).then_some(self.leader_ns)
    }
}
