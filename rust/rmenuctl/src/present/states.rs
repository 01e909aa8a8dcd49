// SPDX-License-Identifier: GPL-2.0

//! A machine's idle states, its latency limits and the counters that it lacks, as text.

use std::collections::BTreeMap;
use std::fmt;

use rmenu_machine::measure::conditions::{Conditions, SharedState};
use rmenu_machine::qos::Limits;
use rmenu_trace::cpulist::CpuList;

use super::table::{row, TextTable};
use super::text::{count, paragraph};
use super::Show;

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
                false => format!("disabled on CPU {}", facts.disabled_cpus.brief()),
            });
            row!(table, name; times.map(|ns| format!("{} us", ns / 1000)); [count(*rejected)];
                is_mixed.then(|| cpus.brief()); disabled);
        }
        write!(
            f,
            "{table}\n{}{}",
            limits(&self.limits),
            missing(&self.missing)
        )
    }
}
