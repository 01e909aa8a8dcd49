// SPDX-License-Identifier: GPL-2.0

//! rmenu's policy: predict how long the CPU will be idle, and choose the state and what to do with
//! the tick.
//!
//! An idle *period* runs from the first `select` to the real wake-up. A tick or a poll time-out
//! ends the state but not the period, and is never learnt as a wake-up.
//!
//! **Predict.** Idle durations fall into *bins*, about one for each doubling, whose edges are the
//! target residencies where possible. A period's *context* is how long the CPU has just worked,
//! the bin of the period before, and the bin of the sleep length. Each context has a *row* that
//! counts the bins in which its periods have ended. That histogram is the *forecast*.
//!
//! **Plan.** Each row also keeps the *plan* with the least expected cost under its forecast. The
//! cost is energy, plus exit latency beyond that of the right state. Polling is weighed like any
//! other state. A plan has a step for each bin that the period may be found in: the state, whether
//! the tick is worth stopping, and when a stopped tick should come all the same so that the CPU
//! can go deeper. That last tick is the *rescue*. A row is planned again only when its counts
//! have moved enough, so an ordinary `select` is one increment and one look-up.
//!
//! **Choose.** `select` takes the step for the time slept so far, and corrects it:
//!
//! 1. A period that has lasted several residencies of a deeper state is *overdue*, and gets that
//!    state whatever the forecast. This bounds the cost of a wrong one.
//! 2. The state must meet the latency limit, and pay off before the next timer.
//! 3. Even the right state delays the task that wakes from it. If few of the recent periods were
//!    long enough for a slow state, the CPU is probably serving requests and a task is waiting.
//!    The state is then kept for periods so long that its exit latency is within the budget.
//! 4. The tunables that hold a CPU shallower, and the driver's rejections, come last.
//!
//! A CPU that wakes often cannot afford even that. Where one quick state has been chosen, and been
//! right, for nearly all recent periods, it becomes a *habit*. It is then repeated with no
//! clock and no row, until it is wrong or a timer or a tick gets in the way. For the cheapest
//! states even the sleep length, which is the costly part of going idle, goes unasked.
//!
//! A host with no rescue leaves the tick running wherever one would be needed.
//!
//! `bins`, `states`, `plan`, `predictor`, `habit`, `budget` and `limits` each own one part of this,
//! and `governor` joins them. Nothing here allocates, locks, panics or uses floating point.

#![forbid(unsafe_code)]
#![deny(
    clippy::float_arithmetic,
    clippy::panic,
    clippy::unwrap_used,
    clippy::expect_used
)]

mod bins;
mod budget;
mod governor;
mod habit;
mod host;
mod limits;
mod plan;
mod predictor;
mod states;
mod tunables;

pub use bins::{Bins, BINS};
pub use governor::Policy;
pub use host::{Cause, Cpu, Decision, Outcome, Reason, SleepLength, State, Wakeup, MAX_STATES};
pub use tunables::{Settings, Tunable};
