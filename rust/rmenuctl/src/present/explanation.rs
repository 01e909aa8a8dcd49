// SPDX-License-Identifier: GPL-2.0

//! A governor's costliest decisions.

use std::fmt;

use rmenu_analysis::explain::{Explanation, Reasons, Shown};
use rmenu_policy::Reason;

use super::output::duration;
use super::replayed::{conditions, ENERGY_NOTE};
use super::Show;

fn in_words(reason: Reason) -> &'static str {
    match reason {
        Reason::Forecast => "it had the least expected cost",
        Reason::Timer => "nothing deeper pays off before the timer",
        Reason::LatencyLimit => "the latency limit rules out a deeper state",
        Reason::TickNear => "the tick would have cut a deeper state short",
        Reason::TickStopped => "with no tick, a shallow state could strand the CPU",
        Reason::Overdue => "the sleep had outlasted its forecast",
        Reason::PollingBias => "the old rule leaves polling when the timer is far",
        Reason::IoBoost => "early wake-ups hold the CPU in shallower states",
        Reason::LatencyMultiplier => "a deeper state wakes too slowly for the mean idle time",
        Reason::Rejected => "the driver kept rejecting a deeper state",
        Reason::Repeat => "it was right for nearly all recent sleeps",
        Reason::LatencyBudget => "the sleep is too short to be worth a deeper state's exit latency",
    }
}

fn write_step(f: &mut fmt::Formatter<'_>, step: &Shown) -> fmt::Result {
    let timer = step.timer_ns.map_or("not asked".into(), duration);
    let tick = if step.tick_stopped {
        "stopped"
    } else {
        "running"
    };
    writeln!(f, "   - timer {timer}; tick {tick}")?;
    if let Some(Reasons {
        predicted_ns,
        forecast,
        ..
    }) = &step.reasons
    {
        let likely = forecast.iter().filter(|bin| bin.chance >= 0.005);
        let bins =
            likely.map(|bin| format!("{:.0}% from {}", bin.chance * 100.0, duration(bin.from_ns)));
        writeln!(
            f,
            "     predicted {}; forecast: {}",
            duration(*predicted_ns),
            Vec::from_iter(bins).join(", ")
        )?;
    }
    write!(f, "     chose {}", step.state)?;
    if step.stop_tick && !step.tick_stopped {
        f.write_str(" and stopped the tick")?;
    }
    if let Some(Reasons { reason, why, .. }) = step.reasons {
        write!(f, "; reason {reason}: {}", in_words(why))?;
    }
    match step.residency_ns.zip(step.ended_by) {
        Some((ns, cause)) => writeln!(f, "\n     ended by {cause} after {}", duration(ns)),
        None => writeln!(f, "\n     went on polling through an interrupt"),
    }
}

impl Show for Explanation {
    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}\n", self.trace, conditions(&self.conditions))?;
        writeln!(
            f,
            "{} costs {} in all: its energy and latency beyond the oracle's.",
            self.governor,
            duration(self.cost_ns as u64)
        )?;
        writeln!(f, "{ENERGY_NOTE}")?;
        for (rank, costly) in (1..).zip(&self.decisions) {
            writeln!(
                f,
                "\n{rank}. CPU {} at start_ns {}: idle for {}, which called for {}; cost {}",
                costly.cpu,
                costly.start_ns,
                duration(costly.idle_ns),
                costly.ideal_state,
                duration(costly.cost_ns as u64),
            )?;
            if let Some((busy_ns, idle_ns)) = costly.busy_ns.zip(costly.previous_idle_ns) {
                writeln!(
                    f,
                    "   after a sleep of {} and {} of work",
                    duration(idle_ns),
                    duration(busy_ns)
                )?;
            }
            costly
                .steps
                .iter()
                .try_for_each(|step| write_step(f, step))?;
            let more = costly.selects - costly.steps.len() as u64;
            if more != 0 {
                writeln!(f, "   - and {more} more")?;
            }
        }
        Ok(())
    }
}
