// SPDX-License-Identifier: GPL-2.0

//! The result of `tune`.

use std::fmt;

use indexmap::IndexMap;
use rmenu_machine::tunables::Tunables;
use rmenu_trace::cpulist::CpuList;

use super::table::{row, TextTable};
use super::Show;

impl Show for Tunables {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(1, ["tunable", "value", "default", "max"]);
        for shown in self
            .tunables
            .iter()
            .filter(|t| !t.is_override || t.value != 0)
        {
            row!(table, shown.name, shown.value, shown.default, shown.max);
        }
        let mut by_weight = IndexMap::<_, CpuList>::new();
        for (&cpu, weight) in &self.cpu_latency_weights {
            by_weight.entry(weight).or_default().extend([cpu]);
        }
        for (weight, cpus) in by_weight {
            row!(table, format!("cpu{}/latency_weight", cpus.brief()), weight);
        }
        writeln!(
            f,
            "{table}stateN_latency_us and stateN_residency_us are listed once they are set."
        )?;
        let (place, line) = match self.built_in {
            true => ("on the kernel's command line", &self.kernel_arguments),
            false => ("in /etc/modprobe.d/rmenu.conf", &self.modprobe),
        };
        writeln!(f, "\n# To keep these, put this line {place}:\n{line}")?;
        if !self.cpu_latency_weights.is_empty() {
            writeln!(
                f,
                "# A CPU's own weight has no module parameter: set it again after loading."
            )?;
        }
        Ok(())
    }
}
