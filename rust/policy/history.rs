// SPDX-License-Identifier: GPL-2.0

//! What a CPU has just been doing, boiled down to a few small numbers: its contexts.

/// How many contexts [`History::contexts`] gives.
pub(super) const CONTEXTS: usize = 6;

/// The context of a timer that was not asked for.
pub(super) const TIMER_UNKNOWN: u32 = 0xff;

/// Timers further off than this are all alike.
const FAR_TIMER_NS: u64 = 16_000_000;

/// A sleep counts for no more than this in the mean, or one would drown out many.
const LONGEST_IN_MEAN_NS: u64 = 8_000_000;

/// A shorter sleep is no pause between bursts, however short the others are.
const SHORTEST_PAUSE_NS: u64 = 100_000;

/// Bursts longer than this are all alike.
const LONGEST_BURST: u8 = 63;

/// A duration on a log scale, four steps to a doubling.
#[derive(Clone, Copy)]
struct Magnitude(u8);

impl Magnitude {
    #[inline]
    fn of(ns: u64) -> Self {
        let units = (ns >> 6).max(4);
        let doublings = units.ilog2().wrapping_sub(2);
        Self((doublings << 2 | (units.wrapping_shr(doublings) as u32 % 4)) as u8)
    }

    fn fine(self) -> u32 {
        self.0.into()
    }

    fn medium(self) -> u32 {
        self.fine() / 2
    }

    fn coarse(self) -> u32 {
        self.fine() / 4
    }
}

pub(super) struct History {
    /// The last sleep.
    idle: Magnitude,
    /// The work that has just ended, and the work before the last sleep.
    busy: [Magnitude; 2],
    mean_idle_ns: u32,
    /// Sleeps since the last pause.
    burst: u8,
    /// A bit for each recent sleep, set if it was longer than the mean.
    rhythm: u8,
}

impl History {
    pub(super) const EMPTY: Self = Self {
        idle: Magnitude(0),
        busy: [Magnitude(0); 2],
        mean_idle_ns: 0,
        burst: 0,
        rhythm: 0,
    };

    #[inline]
    pub(super) fn worked(&mut self, busy_ns: u64) {
        self.busy = [Magnitude::of(busy_ns), self.busy[0]];
    }

    #[inline]
    pub(super) fn slept(&mut self, idle_ns: u64) {
        let mean_ns = u64::from(self.mean_idle_ns);
        let pause = idle_ns >= SHORTEST_PAUSE_NS.max(2 * mean_ns);
        self.burst = if pause {
            0
        } else {
            self.burst.min(LONGEST_BURST - 1) + 1
        };
        self.rhythm = self.rhythm << 1 | u8::from(idle_ns > mean_ns);
        self.mean_idle_ns = ((7 * mean_ns + idle_ns.min(LONGEST_IN_MEAN_NS)) / 8) as u32;
        self.idle = Magnitude::of(idle_ns);
    }

    /// Each is a different guess at what this moment has in common with earlier ones.
    #[inline]
    pub(super) fn contexts(&self) -> [u32; CONTEXTS] {
        let (idle, [busy, busy_before]) = (self.idle, self.busy);
        let pair = |a: u32, b: u32| a << 8 | b;
        [
            // How long the CPU worked tells which request it has sent, and so what it waits for.
            pair(busy.coarse(), 0),
            pair(busy.coarse(), idle.fine()),
            pair(busy_before.coarse(), idle.coarse()),
            // Phases, bursts and repeating patterns.
            pair(Magnitude::of(self.mean_idle_ns.into()).medium(), 0),
            pair(self.burst.into(), 0),
            pair(u32::from(self.rhythm) % 64, 0),
        ]
    }
}

/// A near timer is often the wake-up, and a far one is often the time-out of a known call.
#[inline]
pub(super) fn timer_context(timer_ns: u64) -> u32 {
    Magnitude::of(timer_ns.min(FAR_TIMER_NS)).medium()
}
