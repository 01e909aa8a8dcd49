// SPDX-License-Identifier: GPL-2.0

//! The files: traces of idle periods, and tables of idle states.

mod columns;
mod table;
mod trace;

pub use table::{LatencyLimit, PollTimeout, State, Table, Tables, MAX_STATES, MAX_STATE_US};
pub use trace::{parse_hz, Header, Period, Reader, HZ_RANGE, MAX_CPU, MAX_IDLE_NS, MAX_TIME_NS};
