// SPDX-License-Identifier: GPL-2.0

//! Chains of wake-ups, in which each has to wait for the one before, so that their latencies add up.
//!
//! The events name no tasks. A timer goes on with the chain of the work that armed it, which tells
//! apart the threads that sleep side by side on one CPU. Any other wake-up may be for any of them,
//! so it goes on with the CPU's longest chain, or its sender's if that is longer.

/// What a wake-up had to wait for.
#[derive(Clone, Copy)]
pub struct Link {
    /// How many wake-ups came before it.
    pub length: u64,
    /// Whether the tick raised it. The next tick comes no later for that, so it adds no link.
    pub by_tick: bool,
}

/// One CPU's chains.
#[derive(Clone, Default)]
pub struct Chains {
    /// Behind what the CPU is doing, or is being woken for.
    current: Option<Link>,
    longest: u64,
}

impl Chains {
    pub fn go_idle(&mut self) {
        self.current = None;
    }

    /// The link of what the CPU does now. If nothing is known to have woken it, a device has, unless
    /// it was `by_tick`.
    pub fn current(&self, by_tick: bool) -> Link {
        self.current.unwrap_or(self.unknown(by_tick))
    }

    /// The link of a wake-up that may be for any of the CPU's tasks.
    pub fn unknown(&self, by_tick: bool) -> Link {
        Link {
            length: self.longest,
            by_tick,
        }
    }

    /// The link of a wake-up that another CPU sends to this one.
    pub fn sent(&self, sender: Link) -> Link {
        Link {
            length: sender.length.max(self.longest),
            ..sender
        }
    }

    /// Adds to what the CPU is doing, or is being woken for.
    pub fn join(&mut self, new: Link) {
        let old = self.current.unwrap_or(new);
        self.longest = self.longest.max(new.length);
        self.current = Some(Link {
            length: old.length.max(new.length),
            by_tick: old.by_tick && new.by_tick,
        });
    }

    /// Ends a period in a task's wake-up. Returns its place in its chain, or 0 if it has none.
    pub fn wake_task(&mut self, by_tick: bool) -> u64 {
        let Link { length, by_tick } = self.current(by_tick);
        let place = if by_tick { 0 } else { length + 1 };
        self.join(Link {
            length: length.max(place),
            by_tick: false,
        });
        place
    }
}
