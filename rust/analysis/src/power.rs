// SPDX-License-Identifier: GPL-2.0

//! What one CPU draws in each idle state, from the watts of many CPUs that were held in it.

use rmenu_trace::format::Table;
use serde::Serialize;

use crate::spread::Spread;

/// The states take turns so many times, and the median counts.
pub const ROUNDS: usize = 3;

#[derive(Serialize)]
pub struct Finding {
    state: usize,
    name: String,
    /// The sensors' sum in each round.
    watts: Spread,
    /// The median, for one CPU.
    power_mw: f64,
}

/// Shares each state's watts out among `cpus` CPUs, and enters the result in `table`. A state with
/// no rounds is left as it is.
pub fn share_out(watts: Vec<Vec<f64>>, cpus: usize, table: &mut Table) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, (state, rounds)) in table.states.iter_mut().zip(watts).enumerate() {
        let watts = Spread::new(rounds);
        let Some(median) = watts.median() else {
            continue;
        };
        let power_uw = (median * 1e6 / cpus as f64).round();
        state.power_uw = Some(power_uw as u64);
        findings.push(Finding {
            state: index,
            name: state.name.clone(),
            watts,
            power_mw: power_uw / 1000.0,
        });
    }
    findings
}

/// One for each state that saves nothing over the one before it.
pub fn warnings(findings: &[Finding]) -> Vec<String> {
    let pairs = findings.iter().zip(findings.iter().skip(1));
    pairs
        .filter(|(shallow, deep)| shallow.power_mw <= deep.power_mw)
        .map(|(shallow, deep)| {
            let (shallow, deep) = (&shallow.name, &deep.name);
            format!("{deep} drew no less than {shallow}: is the machine idle?")
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_counts_and_a_state_that_saves_nothing_is_named() {
        let mut table = Table::load("spr").unwrap();
        let watts = [&[8.0, 90.0, 7.0][..], &[], &[4.0; 3], &[4.0; 3]].map(Vec::from);
        let findings = share_out(watts.into(), 4, &mut table);
        let powers = Vec::from_iter(table.states.iter().map(|state| state.power_uw));
        assert_eq!(
            powers,
            [Some(2_000_000), None, Some(1_000_000), Some(1_000_000)]
        );
        assert_eq!(
            warnings(&findings),
            ["C6 drew no less than C1E: is the machine idle?"]
        );
    }
}
