// SPDX-License-Identifier: GPL-2.0

//! The idle loop, the machine that it runs on, and what it adds up.

mod curve;
mod governor;
mod idle_loop;
mod machine;
mod oracle;
mod quantiles;
mod recorded;
mod replay;
mod tally;

pub use curve::Curve;
pub use governor::{Choice, Governor, Idle};
pub use idle_loop::IdleLoop;
pub use machine::{Conditions, Machine, DEFAULT_HZ};
pub use oracle::{play_oracle, Oracle};
pub use recorded::Recorded;
pub use replay::{Cpus, Replay};
pub use rmenu_policy::{Cause, Wakeup};
pub use tally::{Figures, Tally, Totals};
