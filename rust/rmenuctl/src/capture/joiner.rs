// SPDX-License-Identifier: GPL-2.0

//! Joins events into idle periods that do not depend on the governor that ran.
//!
//! The kernel logs a *piece* for each state entered, and the governor shapes those in three ways.
//! Each is undone here:
//!
//! - A tick or a poll time-out ends a piece for no reason of the workload's. Unless a task woke,
//!   the period goes on.
//! - An interrupt that wakes no task ends a physical state, but not polling. It ends the period
//!   in both.
//! - A piece lasts until its state's exit latency is paid. The period ends when the wake-up was
//!   raised: at the timer's expiry, or when that of another CPU arrived.

use std::io;

use rmenu_replay::format::{Period, State, MAX_STATES};

use super::event::{Event, Kind, TimerId};
use super::rows::Rows;
use super::timers::{Clocks, Timer, Timers};

/// Which events the trace is known to have.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// Without context switches, a task may have run between any two pieces.
    pub tasks: bool,
    /// Without timers, most causes are unknown, so every piece is left as it was measured.
    pub timers: bool,
}

/// One stay in one state.
#[derive(Clone, Copy)]
struct Piece {
    state: usize,
    polling: bool,
    enter_ns: u64,
    exit_ns: Option<u64>,
    /// When a tick was raised in it.
    tick_ns: Option<u64>,
}

/// What ends a period.
#[derive(Clone, Copy)]
struct Cause {
    /// `None` if it is only known to be the interrupt that ended the piece.
    raised_ns: Option<u64>,
    /// When the CPU last ran a handler for it.
    handled_ns: Option<u64>,
    timer: bool,
}

/// A period whose end is not yet certain.
#[derive(Clone, Copy)]
struct Open {
    start_ns: u64,
    timer_ns: Option<u64>,
    piece: Piece,
    cause: Option<Cause>,
    /// Whether a task is waiting for the CPU.
    runnable: bool,
}

impl Open {
    /// Whether nothing but a tick or a poll time-out has happened.
    fn is_only_cut(&self) -> bool {
        self.cause.is_none() && (self.piece.polling || self.piece.tick_ns.is_some())
    }
}

#[derive(Clone, Default)]
struct Cpu {
    open: Option<Open>,
    /// When the running interrupt handler began, unless it is the timer's.
    irq_ns: Option<u64>,
    /// Since when none of its events is missing.
    whole_since_ns: u64,
}

pub struct Joiner {
    cpus: Vec<Cpu>,
    states: Vec<State>,
    /// What waking from each state last took, up to its advertised latency.
    exit_ns: [u64; MAX_STATES],
    clocks: Clocks,
    timers: Timers,
    evidence: Evidence,
    rows: Rows,
}

impl Joiner {
    /// `states` may be empty. `evidence` grows with the events seen.
    pub fn new(states: &[State], clocks: Clocks, evidence: Evidence, rows: Rows) -> Self {
        Self {
            cpus: vec![Cpu::default(); rmenu_replay::format::MAX_CPU as usize + 1],
            states: states.to_vec(),
            exit_ns: std::array::from_fn(|i| states.get(i).map_or(0, |s| s.exit_latency_ns)),
            clocks,
            timers: Timers::default(),
            evidence,
            rows,
        }
    }

    /// Takes the next event. Those of all CPUs come in one sequence, in the order of time.
    pub fn push(&mut self, Event { cpu, time_ns, kind }: Event) -> io::Result<()> {
        match kind {
            Kind::Enter { state } => self.enter(cpu, time_ns, state as usize)?,
            Kind::Exit => {
                if let Some(open) = self.open(cpu) {
                    open.piece.exit_ns.get_or_insert(time_ns);
                }
            }
            Kind::Switch => {
                self.evidence.tasks = true;
                self.close(cpu, true)?;
            }
            Kind::Wakeup { target } => {
                self.kick(cpu, target, time_ns)?;
                if let Some(open) = self.open(target) {
                    open.runnable = true;
                }
            }
            Kind::Kick { target } => self.kick(cpu, target, time_ns)?,
            Kind::IrqEntry => self.cpu(cpu).irq_ns = Some(time_ns),
            Kind::IrqExit => self.irq_exit(cpu, time_ns)?,
            Kind::HrtimerStart {
                id,
                tick,
                expires_ns,
            } => {
                let timer = Timer {
                    cpu,
                    armed_ns: time_ns,
                    due_ns: self.clocks.hrtimer_ns(expires_ns),
                    expires_ns,
                    bounds_sleep: !tick,
                };
                self.timers.arm(id, timer);
            }
            Kind::HrtimerExpire { id, tick, now_ns } => {
                self.hrtimer_expire(cpu, time_ns, id, tick, now_ns)?;
            }
            Kind::WheelStart {
                id,
                target,
                jiffies,
                deferrable,
            } => {
                let timer = Timer {
                    cpu: target,
                    armed_ns: time_ns,
                    due_ns: self.clocks.wheel_ns(time_ns, jiffies),
                    expires_ns: 0,
                    bounds_sleep: !deferrable,
                };
                self.timers.arm(id, timer);
            }
            Kind::WheelExpire { id } => self.wheel_expire(cpu, time_ns, id)?,
            Kind::TimerCancel { id } => _ = self.timers.remove(id),
            Kind::Gap => {
                self.abandon(cpu)?;
                self.timers.forget(cpu);
                *self.cpu(cpu) = Cpu {
                    whole_since_ns: time_ns,
                    ..Cpu::default()
                };
            }
        }
        Ok(())
    }

    /// Ends the trace.
    pub fn finish(mut self) -> io::Result<(Rows, Evidence)> {
        (0..self.cpus.len() as u32).try_for_each(|cpu| self.abandon(cpu))?;
        if !self.evidence.tasks {
            self.rows.assume_tasks();
        }
        Ok((self.rows, self.evidence))
    }

    fn cpu(&mut self, cpu: u32) -> &mut Cpu {
        &mut self.cpus[cpu as usize]
    }

    fn open(&mut self, cpu: u32) -> Option<&mut Open> {
        self.cpu(cpu).open.as_mut()
    }

    fn begin(&mut self, cpu: u32, start_ns: u64, piece: Piece) {
        self.cpu(cpu).open = Some(Open {
            start_ns,
            timer_ns: self.timers.next_ns(cpu, start_ns),
            piece,
            cause: None,
            runnable: false,
        });
    }

    fn enter(&mut self, cpu: u32, time_ns: u64, state: usize) -> io::Result<()> {
        let piece = Piece {
            state,
            polling: self.states.get(state).is_some_and(|state| state.polling),
            enter_ns: time_ns,
            exit_ns: None,
            tick_ns: None,
        };
        self.split_poll(cpu, time_ns)?;
        let may_join = self.evidence.tasks;
        match self.open(cpu) {
            Some(open) if may_join && open.piece.exit_ns.is_some() && open.is_only_cut() => {
                open.piece = piece;
            }
            _ => {
                self.close(cpu, false)?;
                self.begin(cpu, time_ns, piece);
            }
        }
        Ok(())
    }

    /// If a poll went on after an interrupt before `time_ns`, makes the rest a period of its own.
    fn split_poll(&mut self, cpu: u32, time_ns: u64) -> io::Result<()> {
        let Some(&mut open) = self.open(cpu).filter(|o| o.piece.polling && !o.runnable) else {
            return Ok(());
        };
        let polled_until_ns = open.piece.exit_ns.unwrap_or(time_ns).min(time_ns);
        match open.cause.and_then(|cause| cause.handled_ns) {
            Some(handled_ns) if handled_ns < polled_until_ns => {
                self.emit(cpu, open, handled_ns, false)?;
                self.begin(cpu, handled_ns, open.piece);
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the open period of `cpu` a cause. Of several for one wake-up, the first raised counts.
    fn wake(&mut self, cpu: u32, new: Cause) -> io::Result<()> {
        if !self.evidence.timers {
            return Ok(());
        }
        if let Some(raised_ns) = new.raised_ns {
            self.split_poll(cpu, raised_ns)?;
        }
        if let Some(open) = self.open(cpu) {
            let old = open.cause.unwrap_or(new);
            let first = std::cmp::min_by_key(old, new, |c| c.raised_ns.unwrap_or(u64::MAX));
            open.cause = Some(Cause {
                handled_ns: old.handled_ns.max(new.handled_ns),
                ..first
            });
        }
        Ok(())
    }

    fn kick(&mut self, cpu: u32, target: u32, time_ns: u64) -> io::Result<()> {
        if cpu == target {
            return Ok(());
        }
        let cause = Cause {
            raised_ns: Some(time_ns),
            handled_ns: None,
            timer: false,
        };
        self.wake(target, cause)
    }

    /// A handler runs after a physical state's exit, so it only tells the time in a poll.
    fn irq_exit(&mut self, cpu: u32, time_ns: u64) -> io::Result<()> {
        let raised_ns = self.cpu(cpu).irq_ns.take();
        if raised_ns.is_none() || !self.open(cpu).is_some_and(|open| open.piece.polling) {
            return Ok(());
        }
        let cause = Cause {
            raised_ns,
            handled_ns: Some(time_ns),
            timer: false,
        };
        self.wake(cpu, cause)
    }

    fn hrtimer_expire(
        &mut self,
        cpu: u32,
        time_ns: u64,
        id: TimerId,
        tick: bool,
        now_ns: u64,
    ) -> io::Result<()> {
        self.evidence.timers = true;
        self.cpu(cpu).irq_ns = None;
        self.clocks.observe(now_ns, time_ns);
        let timer = self.timers.remove(id);
        // Within its slack, a timer also runs early, on an interrupt that came for another reason.
        let late_ns = timer.map(|timer| now_ns.checked_sub(timer.expires_ns));
        let interrupt_ns = (self.clocks.hrtimer_ns(now_ns)).map_or(time_ns, |ns| ns.min(time_ns));
        let expiry_ns = late_ns.flatten().map(|ns| interrupt_ns.saturating_sub(ns));
        let piece = self.open(cpu).map(|open| &mut open.piece);
        if tick {
            if let Some(piece) = piece {
                piece.tick_ns = expiry_ns.or(Some(interrupt_ns));
            }
            return Ok(());
        }
        let polling = piece.is_some_and(|piece| piece.polling);
        if !timer.is_some_and(|timer| timer.cpu == cpu && timer.due_ns.is_some()) {
            self.reveal(cpu, timer, expiry_ns.unwrap_or(interrupt_ns))?;
        }
        let cause = Cause {
            raised_ns: expiry_ns.or(polling.then_some(interrupt_ns)),
            handled_ns: Some(time_ns),
            timer: late_ns != Some(None),
        };
        self.wake(cpu, cause)
    }

    /// The wheel turns in the tick, so that is what raises its timers.
    fn wheel_expire(&mut self, cpu: u32, time_ns: u64, id: TimerId) -> io::Result<()> {
        let timer = self.timers.remove(id);
        // These only ride on a tick that happened to be running.
        if timer.is_some_and(|timer| !timer.bounds_sleep || timer.cpu != cpu) {
            return Ok(());
        }
        let tick_ns = self.open(cpu).and_then(|open| open.piece.tick_ns);
        if timer.is_none_or(|timer| timer.due_ns.is_none()) {
            self.reveal(cpu, timer, tick_ns.unwrap_or(time_ns))?;
        }
        let cause = Cause {
            raised_ns: tick_ns,
            handled_ns: Some(time_ns),
            timer: true,
        };
        self.wake(cpu, cause)
    }

    /// Tells the periods before it of a timer that was not known to be pending on `cpu`.
    fn reveal(&mut self, cpu: u32, timer: Option<Timer>, due_ns: u64) -> io::Result<()> {
        let armed_ns = timer.map_or(self.cpu(cpu).whole_since_ns, |timer| timer.armed_ns);
        self.rows.add_timer(cpu, armed_ns, due_ns)
    }

    /// Ends the open period, if its piece has ended.
    fn close(&mut self, cpu: u32, wakes_task: bool) -> io::Result<()> {
        let open = self.cpu(cpu).open.take();
        match open.and_then(|open| Some((open, open.piece.exit_ns?))) {
            Some((open, exit_ns)) => self.emit(cpu, open, exit_ns, wakes_task),
            None => Ok(()),
        }
    }

    /// Ends the open period where the events do. One that may have gone on is dropped.
    fn abandon(&mut self, cpu: u32) -> io::Result<()> {
        let may_go_on = |open: &mut Open| open.piece.polling || open.piece.tick_ns.is_some();
        self.cpu(cpu).open.take_if(may_go_on);
        self.close(cpu, true)
    }

    /// When the wake-up was raised that had the CPU running again at `awake_ns`.
    fn end_ns(&mut self, open: &Open, awake_ns: u64) -> u64 {
        let Open { piece, cause, .. } = open;
        let mut raised_ns = cause.and_then(|cause| cause.raised_ns);
        // The replay adds only the table's latency. Whatever more another CPU's wake-up took to
        // arrive was idle time to the kernel's counters, and so it is here.
        let sent = cause.is_some_and(|cause| cause.handled_ns.is_none());
        if let Some(state) = self.states.get(piece.state).filter(|_| sent) {
            raised_ns = raised_ns.max(awake_ns.checked_sub(state.exit_latency_ns));
        }
        if piece.polling {
            return raised_ns.unwrap_or(awake_ns);
        }
        if let Some(tick_ns) = piece.tick_ns {
            return raised_ns.unwrap_or(tick_ns);
        }
        // What was raised after the exit did not cause it.
        let raised_ns = raised_ns.filter(|&ns| ns <= awake_ns);
        let Some(state) = self.states.get(piece.state) else {
            return raised_ns.unwrap_or(awake_ns);
        };
        let exit_ns = &mut self.exit_ns[piece.state];
        if let Some(raised_ns) = raised_ns {
            *exit_ns = state.exit_latency_ns.min(awake_ns - raised_ns);
        }
        raised_ns.unwrap_or(awake_ns.saturating_sub(*exit_ns).max(piece.enter_ns))
    }

    fn emit(&mut self, cpu: u32, open: Open, awake_ns: u64, wakes_task: bool) -> io::Result<()> {
        let start_ns = open.start_ns;
        if awake_ns < start_ns {
            self.rows.count_backwards();
            return Ok(());
        }
        let end_ns = self.end_ns(&open, awake_ns).max(start_ns);
        let timer_ns = match open.timer_ns {
            _ if open.cause.is_some_and(|cause| cause.timer) => Some(end_ns),
            // Another CPU has cancelled it, or run it.
            Some(timer_ns) if timer_ns <= end_ns => self.timers.next_ns(cpu, end_ns),
            timer_ns => timer_ns,
        };
        let (idle_ns, timer_ns) = (end_ns - start_ns, timer_ns.map(|ns| ns - start_ns));
        self.rows
            .add(Period::new(cpu, start_ns, idle_ns, timer_ns, wakes_task))
    }
}
