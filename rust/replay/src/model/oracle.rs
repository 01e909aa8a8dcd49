// SPDX-License-Identifier: GPL-2.0

//! The governor that knows each period's length, enters one state, and pays no more.

use rmenu_trace::format::Period;

use super::machine::Machine;
use super::tally::Tally;

/// One CPU under the oracle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Oracle {
    /// When its latest period ended.
    end_ns: Option<u64>,
}

impl Oracle {
    /// Plays this CPU's next period.
    #[inline]
    pub fn play(&mut self, machine: &Machine, period: &Period) -> Tally {
        let since_ns = self
            .end_ns
            .replace(period.end_ns())
            .unwrap_or(period.start_ns);
        let mut tally = Tally {
            periods: 1,
            selects: 1,
            span_ns: period.end_ns().saturating_sub(since_ns) as f64,
            ..Tally::default()
        };
        if !period.aborted {
            let costs = &machine.states[machine.ideal_state_of(period)];
            tally.latency_ns = costs.latency_ns;
            tally.energy = costs.energy(period.idle_ns);
            tally.oracle_energy = tally.energy;
            tally.poll_ns = if costs.polling { tally.energy } else { 0.0 };
            tally.count_stay(costs, period.idle_ns + costs.latency_ns);
        }
        tally
    }
}

/// Plays a period by itself under the oracle.
pub fn play_oracle(machine: &Machine, period: &Period) -> Tally {
    Oracle::default().play(machine, period)
}
