// SPDX-License-Identifier: GPL-2.0

//! The decisions of the rmenu governor. It knows nothing of the kernel.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Follow each idle period | `governor`, `learn`, `choose`, `mode`, `period` |
//! | Predict its length | `history`, `predictor`, `surprise`, `forecast`, `bins`, `packed` |
//! | Plan the state and the tick | `states`, `costs`, `budget`, `plan`, `limits` |
//! | Account for it | `decision`, `rationale`, `counters`, `report` |
//!
//! `constants` has every figure, and `ablation` leaves a part out to measure it.
//! Documentation/algorithm.rst explains why it works as it does.

#![forbid(unsafe_code)]
#![deny(
    clippy::float_arithmetic,
    clippy::panic,
    clippy::unwrap_used,
    clippy::expect_used
)]

mod ablation;
mod bins;
mod budget;
mod choose;
mod constants;
mod costs;
mod counters;
mod decision;
mod forecast;
mod governor;
mod history;
mod host;
mod learn;
mod limits;
mod mode;
mod packed;
mod period;
mod plan;
mod predictor;
mod rationale;
mod report;
mod states;
mod surprise;
mod tunables;

pub use ablation::Part;
pub use bins::{Bins, BINS, EDGES};
pub use counters::Counters;
pub use decision::{Decision, Outcome, Rationale, Rule};
pub use forecast::Forecast;
pub use governor::Policy;
pub use host::{Cause, Cpu, SleepLength, State, Wakeup, MAX_STATES};
pub use report::Report;
pub use tunables::{Param, Settings};
