// SPDX-License-Identifier: GPL-2.0

//! What `record` and `import` say of the trace that they have made.

use std::fmt;

use rmenu_machine::recorder::Cost;
use rmenu_trace::capture::captured::{Captured, Totals};
use rmenu_trace::capture::import::NO_TIMERS;
use serde::Serialize;

use super::{output, Show};

#[derive(Serialize)]
pub struct RecordSummary {
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(flatten)]
    pub totals: Totals,
}

impl Show for RecordSummary {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "recorded {} idle periods in {}; lost {} events; the recorder used {} of CPU time",
            self.totals.periods,
            output::duration(self.cost.duration_ns),
            self.cost.lost_events,
            output::duration(self.cost.recorder_cpu_ns),
        )
    }

    fn warnings(&self) -> &[String] {
        &self.totals.warnings
    }
}

#[derive(Serialize)]
pub struct ImportSummary {
    #[serde(flatten)]
    totals: Totals,
    gaps: u64,
    timers_known: bool,
}

impl ImportSummary {
    pub fn of(trace: &Captured) -> Self {
        let mut totals = trace.totals();
        if trace.header.timers_unknown {
            totals.warnings.push(NO_TIMERS.into());
        }
        Self {
            totals,
            gaps: trace.gaps,
            timers_known: !trace.header.timers_unknown,
        }
    }
}

impl Show for ImportSummary {
    /// Without `--json`, the trace itself is the output.
    fn write(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }

    fn warnings(&self) -> &[String] {
        &self.totals.warnings
    }
}
