// SPDX-License-Identifier: GPL-2.0

//! The machine, at the head of a report.

use std::fmt;

use rmenu_machine::measure::platform::{Lpar, Platform, Topology};

use crate::present::text::WIDTH;
use crate::present::Show;

fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

fn lpar(lpar: &Lpar) -> String {
    let mut parts = vec![format!("{} processors", lpar.mode)];
    parts.extend((lpar.capped).map(|is| if is { "capped" } else { "uncapped" }.into()));
    parts.extend((lpar.entitled_processors).map(|count| format!("entitled to {count:.2}")));
    parts.join(", ")
}

impl Show for Platform {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = |text: Option<String>| text.unwrap_or_else(|| "unknown".into());
        let Topology {
            packages,
            cores,
            threads_per_core,
        } = self.topology;
        let (kernel, hz) = (self.kernel.clone(), self.hz.map(|hz| hz.to_string()));
        let (processor, online) = (known(self.processor.clone()), self.online.len());
        let sizes = [(packages, "package"), (cores, "core"), (online, "CPU")];
        let control = self
            .smt
            .as_ref()
            .map(|word| format!(" (smt/control: {word})"));
        let smt = counted(threads_per_core, "thread") + " a core" + &control.unwrap_or_default();
        let disabled = self
            .disabled_states
            .iter()
            .map(|(name, cpus)| format!("{name} on CPU {cpus}"));
        let disabled = disabled.reduce(|all, one| all + "; " + &one);
        let tunables = self
            .tunables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        for (name, text) in [
            ("Kernel:", format!("{}, HZ={}", known(kernel), known(hz))),
            ("Booted:", self.arguments.join(" ")),
            ("CPU:", format!("{processor}; {online} online")),
            (
                "Topology:",
                sizes.map(|(count, what)| counted(count, what)).join(", "),
            ),
            ("SMT:", smt),
            ("LPAR:", self.lpar.as_ref().map_or("no".into(), lpar)),
            ("Driver:", self.driver.clone()),
            ("Disabled:", disabled.unwrap_or_else(|| "no state".into())),
            ("rmenu:", tunables.collect::<Vec<_>>().join(" ")),
        ] {
            let (name, blank) = (format!("{name:10}"), " ".repeat(10));
            let layout = textwrap::Options::new(WIDTH)
                .initial_indent(&name)
                .subsequent_indent(&blank);
            if !text.is_empty() {
                writeln!(f, "{}", textwrap::fill(&text, layout))?;
            }
        }
        Ok(())
    }
}
