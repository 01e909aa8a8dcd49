// SPDX-License-Identifier: GPL-2.0

//! The parts of the policy that a benchmark can leave out, to show what each buys.

/// A context or a rule. See [`Policy::select_without`](super::Policy::select_without).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The context of the work that has just ended.
    Work,
    /// The context of the work before the last sleep, with that sleep.
    EarlierWork,
    /// The context of how many sleeps in a row have called for one state.
    Run,
    /// The context of the next timer.
    Timer,
    /// A tick at a time of the policy's choosing.
    Rescue,
    /// Going deeper once a period has paid for it, whatever the forecast.
    Overdue,
    /// Learning an aborted `select` as a short sleep.
    Abort,
    /// The price on all exit latency.
    Budget,
    /// Doing without a forecast in a long run of like sleeps.
    Repeat,
    /// Doing without the timer for a cheap state.
    SkipTimer,
}

impl Part {
    /// Every one.
    pub const ALL: &[Self] = &[
        Self::Work,
        Self::EarlierWork,
        Self::Run,
        Self::Timer,
        Self::Rescue,
        Self::Overdue,
        Self::Abort,
        Self::Budget,
        Self::Repeat,
        Self::SkipTimer,
    ];
}

/// The part that is left out, if any. The kernel's is a constant, so it tests nothing.
#[derive(Clone, Copy)]
pub(super) struct Without(pub(super) Option<Part>);

impl Without {
    #[inline(always)]
    pub(super) fn has(self, part: Part) -> bool {
        self.0 != Some(part)
    }
}
