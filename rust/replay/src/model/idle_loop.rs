// SPDX-License-Identifier: GPL-2.0

//! A model of one CPU's idle loop.
//!
//! The workload's wake-up comes at the end of each period, whatever the governor does. Ticks and
//! poll time-outs cut a period into several calls of `select` and `reflect`.

use rmenu_policy::{Cause, SleepLength, Wakeup};

use super::governor::{Governor, Idle};
use super::machine::{Machine, StateCosts, INTERRUPTION_NS, QUERY_ENERGY, TICK_STOP_ENERGY};
use super::tally::Tally;
use crate::format::Period;

/// The sleep length of a period that has no timer, unless the period is longer.
const NO_TIMER_NS: u64 = 1_000_000_000;

/// One CPU under a governor.
pub struct IdleLoop<G> {
    governor: G,
    tick_stopped: bool,
    /// When the poll began that an interrupt with no task has left running.
    polling_since_ns: Option<u64>,
    /// The exit latency paid so far. It passed on the governor's clock, but not in the trace.
    delay_ns: u64,
}

/// A period, as far as it has been played.
struct Progress<'a> {
    machine: &'a Machine,
    now_ns: u64,
    end_ns: u64,
    timer_at_ns: u64,
    wakes_task: bool,
    tally: Tally,
}

impl<G: Governor> IdleLoop<G> {
    /// A CPU that has not been idle yet.
    pub fn new(governor: G) -> Self {
        Self {
            governor,
            tick_stopped: false,
            polling_since_ns: None,
            delay_ns: 0,
        }
    }

    /// The governor.
    pub fn governor(&mut self) -> &mut G {
        &mut self.governor
    }

    /// Plays this CPU's next period.
    pub fn play(&mut self, machine: &Machine, period: &Period) -> Tally {
        let timer_ns = (period.next_timer_ns).unwrap_or(period.idle_ns.max(NO_TIMER_NS));
        let mut row = Progress {
            machine,
            now_ns: period.start_ns,
            end_ns: period.start_ns + period.idle_ns,
            timer_at_ns: period.start_ns + timer_ns,
            wakes_task: period.wakes_task,
            tally: Tally::default(),
        };
        self.tick_stopped |= machine.conditions().tickless;

        loop {
            let over = if let Some(since_ns) = self.polling_since_ns.take() {
                self.poll(&mut row, since_ns)
            } else {
                let tick_at_ns = next_tick_ns(machine, row.now_ns);
                let state = self.select(&mut row, tick_at_ns);
                if machine.states[state].polling {
                    let since_ns = row.now_ns;
                    self.poll(&mut row, since_ns)
                } else {
                    self.sleep(&mut row, state, tick_at_ns)
                }
            };
            if over {
                break;
            }
        }

        self.tick_stopped &= !period.wakes_task;
        self.delay_ns += row.tally.latency_ns;
        let ideal = &machine.states[machine.ideal_state(period.idle_ns)];
        Tally {
            periods: 1,
            excess_latency_ns: row.tally.latency_ns.saturating_sub(ideal.latency_ns),
            oracle_energy: energy(ideal, period.idle_ns),
            ..row.tally
        }
    }

    fn select(&mut self, row: &mut Progress<'_>, tick_at_ns: u64) -> usize {
        // With nothing to choose from, the kernel calls no governor.
        if row.machine.states.len() == 1 {
            return 0;
        }
        let timer_ns = row.timer_at_ns - row.now_ns;
        let mut idle = Idle {
            now_ns: row.now_ns + self.delay_ns,
            latency_limit_ns: row.machine.conditions().latency_limit_ns,
            disabled: row.machine.conditions().disabled,
            tick_stopped: self.tick_stopped,
            sleep_length: SleepLength {
                timer_ns,
                next_event_ns: timer_ns.min(self.running(tick_at_ns) - row.now_ns),
            },
            queries: 0,
        };
        let choice = self.governor.select(&mut idle);
        row.tally.selects += 1;
        row.tally.timer_queries += u64::from(idle.queries);
        row.tally.energy += f64::from(idle.queries) * QUERY_ENERGY;
        if choice.stop_tick && !self.tick_stopped {
            self.tick_stopped = true;
            row.tally.tick_stops += 1;
            row.tally.energy += TICK_STOP_ENERGY;
        }
        choice.state
    }

    /// When a tick that is due at `tick_at_ns` will come.
    fn running(&self, tick_at_ns: u64) -> u64 {
        if self.tick_stopped {
            u64::MAX
        } else {
            tick_at_ns
        }
    }

    /// Stays in a physical state until the tick or the end. Returns whether the period is over.
    fn sleep(&mut self, row: &mut Progress<'_>, state: usize, tick_at_ns: u64) -> bool {
        let costs = &row.machine.states[state];
        let woken_ns = row.end_ns.min(self.running(tick_at_ns));
        let by_tick = woken_ns < row.end_ns;
        let residency_ns = woken_ns - row.now_ns + costs.latency_ns;
        row.tally.energy += energy(costs, woken_ns - row.now_ns);
        row.tally.energy += costs.exit_power * costs.latency_ns.min(row.end_ns - woken_ns) as f64;

        row.now_ns += residency_ns;
        row.tally.latency_ns = row.now_ns.saturating_sub(row.end_ns);
        let cause = if by_tick { Cause::Tick } else { Cause::Event };
        self.wake(row, state, residency_ns, cause, by_tick)
    }

    /// Polls until a task wakes or the time-out. Returns whether the period is over.
    fn poll(&mut self, row: &mut Progress<'_>, since_ns: u64) -> bool {
        let timeout_at_ns = since_ns + row.machine.poll_limit_ns;
        let timed_out = timeout_at_ns < row.end_ns;
        let until_ns = timeout_at_ns.min(row.end_ns);
        let polled_ns = until_ns.saturating_sub(row.now_ns);
        row.tally.energy += polled_ns as f64;
        row.tally.poll_ns += polled_ns as f64;
        row.now_ns += polled_ns;

        if !timed_out && !row.wakes_task {
            self.polling_since_ns = Some(since_ns);
            return true;
        }
        let cause = if timed_out {
            Cause::PollTimeout
        } else {
            Cause::Event
        };
        let got_tick = self.running(next_tick_ns(row.machine, since_ns)) < until_ns;
        let by_timer = until_ns == row.timer_at_ns;
        let overrun_ns = u64::from(by_timer && row.machine.conditions().polls_overrun);
        self.wake(row, 0, until_ns - since_ns + overrun_ns, cause, got_tick)
    }

    /// Leaves a state. Returns whether the period is over.
    fn wake(
        &mut self,
        row: &mut Progress<'_>,
        state: usize,
        residency_ns: u64,
        cause: Cause,
        got_tick: bool,
    ) -> bool {
        if cause != Cause::Event {
            row.now_ns += INTERRUPTION_NS;
            row.tally.energy += INTERRUPTION_NS as f64;
        }
        row.tally
            .count_miss(&row.machine.states[state], residency_ns);
        let over = row.now_ns >= row.end_ns;
        if row.machine.states.len() > 1 {
            let wakeup = Wakeup {
                state,
                residency_ns,
                cause,
                task_woke: over && row.wakes_task,
            };
            self.governor.reflect(&wakeup, got_tick);
        }
        over
    }
}

fn next_tick_ns(machine: &Machine, after_ns: u64) -> u64 {
    (after_ns / machine.tick_ns + 1) * machine.tick_ns
}

/// The energy of entering a state and staying for `stay_ns`.
fn energy(costs: &StateCosts, stay_ns: u64) -> f64 {
    costs.entry_energy + costs.power * stay_ns as f64
}

/// Plays a period as the oracle does: it knows the length, enters one state, and pays no more.
pub fn play_oracle(machine: &Machine, period: &Period) -> Tally {
    let costs = &machine.states[machine.ideal_state(period.idle_ns)];
    let energy = energy(costs, period.idle_ns);
    let mut tally = Tally {
        periods: 1,
        selects: 1,
        latency_ns: costs.latency_ns,
        energy,
        oracle_energy: energy,
        poll_ns: if costs.polling { energy } else { 0.0 },
        ..Tally::default()
    };
    tally.count_miss(costs, period.idle_ns + costs.latency_ns);
    tally
}
