// SPDX-License-Identifier: GPL-2.0

//! The decisions of the rmenu governor. It knows nothing of the kernel.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Follow each idle period | `governor`, `period` |
//! | Predict its length | `history`, `predictor`, `forecast`, `bins`, `lanes` |
//! | Choose a state | `states`, `costs`, `chooser`, `brakes` |
//! | Account for it | `counters`, `report` |
//!
//! Documentation/algorithm.rst explains why it works as it does.

#![forbid(unsafe_code)]
#![deny(
    clippy::float_arithmetic,
    clippy::panic,
    clippy::unwrap_used,
    clippy::expect_used
)]

mod bins;
mod brakes;
mod chooser;
mod costs;
mod counters;
mod decision;
mod forecast;
mod governor;
mod history;
mod host;
mod lanes;
mod period;
mod predictor;
mod report;
mod states;
mod tunables;

pub use bins::{Bins, BINS, EDGES};
pub use counters::Counters;
pub use decision::{Decision, Outcome, Rationale, Rule};
pub use forecast::Forecast;
pub use governor::Policy;
pub use host::{Cause, Cpu, SleepLength, State, Wakeup, MAX_STATES};
pub use report::Report;
pub use tunables::{Param, Settings};
