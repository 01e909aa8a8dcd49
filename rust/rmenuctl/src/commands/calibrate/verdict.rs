// SPDX-License-Identifier: GPL-2.0

//! What the rounds say of one state's latency, and how far to trust them.

use rmenu_machine::measure::statistics::Sample;
use serde::Serialize;

/// Of nine rounds, the second and the eighth in order hold the true median with a chance of
/// 96%, whatever the distribution.
pub const ROUNDS: usize = 9;

/// Figures agree if they are within a fifth of each other, or within this.
const RESOLUTION_NS: u64 = 1000;

/// The wake-ups from one state in one round.
#[derive(Clone, Copy)]
pub struct Reading {
    pub median_ns: u64,
    /// Whether the CPU really used the state.
    pub entered: bool,
}

fn agree(ns: u64, truth_ns: u64) -> bool {
    ns.abs_diff(truth_ns) <= RESOLUTION_NS.max(truth_ns / 5)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Reference,
    Disabled,
    NotEntered,
    Unsure,
    /// It woke no more slowly than the reference, so it cannot have been reached.
    #[serde(rename = "unsure")]
    TooFast,
    AsAdvertised,
    Differs,
}

impl Verdict {
    pub fn text(self) -> &'static str {
        match self {
            Self::Reference => "the reference",
            Self::Disabled => "disabled, so not measured",
            Self::NotEntered => "unsure: seldom entered",
            Self::Unsure => "unsure: too noisy",
            Self::TooFast => "unsure: no delay seen",
            Self::AsAdvertised => "as advertised",
            Self::Differs => "differs",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Estimate {
    pub latency_ns: u64,
    pub low_ns: u64,
    pub high_ns: u64,
}

/// Judges a state from its readings, each paired with the reference's in the same round.
pub fn judge(
    rounds: &[(Reading, Reading)],
    reference_ns: u64,
    advertised_ns: u64,
) -> (Estimate, Verdict) {
    let latency = |(own, reference): &(Reading, Reading)| {
        (own.median_ns.saturating_add(reference_ns)).saturating_sub(reference.median_ns)
    };
    let sample = Sample::new(rounds.iter().map(latency).collect());
    let [low_ns, latency_ns, high_ns] =
        [2, ROUNDS.div_ceil(2), ROUNDS - 1].map(|rank| sample.at_rank(rank));
    let spoilt = rounds
        .iter()
        .filter(|(own, reference)| !(own.entered && reference.entered));
    // The interval leaves out one round at each end, so it can bear one that is spoilt.
    let verdict = if spoilt.count() > 1 {
        Verdict::NotEntered
    } else if !(agree(low_ns, latency_ns) && agree(high_ns, latency_ns)) {
        Verdict::Unsure
    } else if agree(advertised_ns, latency_ns) {
        Verdict::AsAdvertised
    } else if low_ns < reference_ns.saturating_add(RESOLUTION_NS / 2) {
        Verdict::TooFast
    } else {
        Verdict::Differs
    };
    (
        Estimate {
            latency_ns,
            low_ns,
            high_ns,
        },
        verdict,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds in which the reference drifts, and the state takes `extra_us` longer.
    fn rounds(extra_us: [u64; ROUNDS]) -> Vec<(Reading, Reading)> {
        let reading = |us| Reading {
            median_ns: us * 1000,
            entered: true,
        };
        let pair = |(extra_us, drift_us)| (reading(drift_us + extra_us), reading(drift_us));
        extra_us.into_iter().zip(5..).map(pair).collect()
    }

    #[test]
    fn a_wild_round_at_each_end_is_ignored() {
        let rounds = rounds([60, 900, 58, 61, 0, 60, 63, 59, 60]);
        let estimate = Estimate {
            latency_ns: 60_000,
            low_ns: 58_000,
            high_ns: 63_000,
        };
        assert_eq!(judge(&rounds, 0, 10_000), (estimate, Verdict::Differs));
        assert_eq!(judge(&rounds, 0, 55_000).1, Verdict::AsAdvertised);
        assert_eq!(judge(&rounds, 2000, 10_000).0.latency_ns, 62_000);
    }

    #[test]
    fn a_measurement_of_nothing_corrects_nothing() {
        let nothing = rounds([0; ROUNDS]);
        assert_eq!(judge(&nothing, 0, 10_000).1, Verdict::TooFast);
        assert_eq!(judge(&nothing, 2000, 10_000).1, Verdict::TooFast);
        assert_eq!(judge(&nothing, 0, 1000).1, Verdict::AsAdvertised);
        assert_eq!(judge(&rounds([1; ROUNDS]), 0, 10_000).1, Verdict::Differs);
    }

    #[test]
    fn doubt_is_owned_up_to() {
        let noisy = rounds([60, 90, 58, 61, 95, 60, 63, 59, 60]);
        assert_eq!(judge(&noisy, 0, 10_000).1, Verdict::Unsure);
        let mut limited = rounds([60; ROUNDS]);
        limited[0].0.entered = false;
        limited[1].1.entered = false;
        assert_eq!(judge(&limited, 0, 10_000).1, Verdict::NotEntered);
    }
}
