// SPDX-License-Identifier: GPL-2.0

//! Text that several commands print. Every line ends in a newline, and fits a mail.

use std::collections::BTreeMap;
use std::fmt;

use rmenu_machine::measure::conditions::{Conditions, SharedState};
use rmenu_machine::measure::energy::Energy;
use rmenu_machine::qos::Limits;
use rmenu_trace::cpulist::CpuList;

use crate::present::table::{row, TextTable};
use crate::present::Show;

/// Leaves room for one level of quoting in a mail of 80 columns.
pub const WIDTH: usize = 78;

fn paragraph(text: &str) -> String {
    textwrap::fill(text, WIDTH) + "\n"
}

/// A counter that the kernel may lack.
pub fn count(value: Option<u64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// A percentage of such a counter.
pub fn share(percent: Option<f64>) -> String {
    percent.map_or("-".into(), |percent| format!("{percent:.2}"))
}

/// The decimals that show about four significant digits of `largest`.
pub fn decimals(largest: f64) -> usize {
    match largest.abs() {
        0.0 => 0,
        largest => (3.0 - largest.log10().floor()).clamp(0.0, 9.0) as usize,
    }
}

/// Names the counters that the kernel lacks, if any.
pub fn missing(counters: &[&str]) -> String {
    let since = |&name: &&str| match name {
        "rejected" => format!("{name} (Linux 5.10)"),
        _ => format!("{name} (Linux 5.0)"),
    };
    match Vec::from_iter(counters.iter().map(since)).join(", ") {
        names if names.is_empty() => names,
        names => paragraph(&format!("This kernel lacks the counters {names}.")),
    }
}

/// A row for each domain of each run, after the run's labels. Empty if there are none.
pub fn energy<'a>(
    labels: &[&str],
    runs: impl IntoIterator<Item = (Vec<String>, &'a [Energy])>,
) -> String {
    let header = ["energy"].iter().chain(labels).chain(&["joules", "watts"]);
    let mut table = TextTable::new(1 + labels.len(), header);
    let mut is_empty = true;
    for (labels, domains) in runs {
        for energy in domains {
            let figures = [energy.joules, energy.watts].map(|figure| format!("{figure:.3}"));
            row!(table, energy.domain; labels.iter(); figures);
            is_empty = false;
        }
    }
    match is_empty {
        true => String::new(),
        false => format!("\n{table}"),
    }
}

/// Why energy is not measured, if it is not.
pub fn energy_note(note: Option<&str>) -> String {
    note.map(paragraph).unwrap_or_default()
}

fn limits(limits: &Limits) -> String {
    let mut parts = Vec::new();
    parts.extend((limits.latency_limit_us).map(|us| format!("{us} us for all CPUs")));
    let mut by_limit = BTreeMap::<_, CpuList>::new();
    for (&cpu, us) in &limits.cpu_latency_limits_us {
        by_limit.entry(us).or_default().extend([cpu]);
    }
    parts.extend((by_limit.iter()).map(|(us, cpus)| format!("{us} us for CPU {cpus}")));
    if !limits.latency_limit_known {
        parts.push("one for all CPUs would show only to root, in /dev/cpu_dma_latency".into());
    } else if parts.is_empty() {
        parts.push("none".into());
    }
    paragraph(&format!("PM QoS latency limit: {}.", parts.join("; ")))
}

impl Show for Conditions {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all: CpuList = (self.states.iter().flat_map(|state| state.cpus.iter())).collect();
        let is_mixed = self.states.iter().any(|state| state.cpus != all);
        let header = ["state", "exit latency", "target residency", "rejected"];
        let mut table = TextTable::new(1, header.into_iter().chain(is_mixed.then_some("CPUs")));
        for SharedState {
            name,
            cpus,
            facts,
            rejected,
        } in &self.states
        {
            let times = [facts.exit_latency_ns, facts.target_residency_ns];
            let disabled = facts.disabled.then(|| match facts.disabled_cpus == *cpus {
                true => "disabled".into(),
                false => format!("disabled on CPU {}", facts.disabled_cpus),
            });
            row!(table, name; times.map(|ns| format!("{} us", ns / 1000)); [count(*rejected)];
                is_mixed.then_some(cpus); disabled);
        }
        write!(
            f,
            "{table}\n{}{}",
            limits(&self.limits),
            missing(&self.missing)
        )
    }
}
