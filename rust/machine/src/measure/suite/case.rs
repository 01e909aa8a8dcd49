// SPDX-License-Identifier: GPL-2.0

//! What the suite runs: the built-in loads, and the rest of what a governor's reviewers ask for.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::measure::loads::script::{Call, Script, Side, Step};
use crate::measure::loads::Load;

/// The server's waits in the ping-pong sweep, which span real states' target residencies.
const SWEEP_US: [u64; 6] = [10, 30, 100, 300, 1000, 3000];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Load(Load),
    /// Calls back to back, in each of which the server waits so many microseconds.
    PingPong(u64),
    Threads,
    Messages,
    Reads,
}

impl Case {
    pub fn all() -> impl Iterator<Item = Self> {
        (Load::USUAL.iter().copied().map(Self::Load))
            .chain(SWEEP_US.map(Self::PingPong))
            .chain([Self::Threads, Self::Messages, Self::Reads])
    }

    /// About half a second of ping-pong.
    pub(super) fn ping_pong(wait_us: u64) -> Vec<Script> {
        let call = Step::Call(Call::waiting(Duration::from_micros(wait_us)));
        vec![Script {
            side: Side::Client,
            steps: vec![call; (500_000 / (wait_us + 10)) as usize],
        }]
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(load) => load.fmt(f),
            Self::PingPong(us) => write!(f, "ping-{us}us"),
            Self::Threads => f.write_str("threads"),
            Self::Messages => f.write_str("messages"),
            Self::Reads => f.write_str("reads"),
        }
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::all().find(|case| case.to_string() == name.trim());
        found.ok_or_else(|| {
            let names: Vec<_> = Self::all().map(|case| case.to_string()).collect();
            format!("choose from {}", names.join(", "))
        })
    }
}

impl Serialize for Case {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
