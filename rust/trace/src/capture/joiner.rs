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
//! - A piece lasts until its state's exit latency is paid, and in some states until the handler
//!   has run. The period ends when the wake-up was raised: at the timer's expiry, or when another
//!   CPU sent it.
//!
//! A `select` that a waking task aborts leaves no piece. It shows as a CPU that is told to
//! reschedule with no IPI, which only works on the idle task, while it is in no piece.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::chain::{Chains, Link};
use super::event::{Event, Kind, TimerId};
use super::rows::Rows;
use super::tick::{Phase, Tick};
use super::timers::{Clocks, Queue, Timer, Timers};
use crate::format::{Period, State, MAX_IDLE_NS, MAX_STATES};

/// Without context switches, a longer time between two pieces is taken for a task's. One can come
/// with no wake-up, as when its cgroup is no longer throttled.
const LONGEST_HANDLER_NS: u64 = 1_000_000;

/// How long after a cancelled timer's expiry a wake-up with no event is still put down to it.
const STALE_SLACK_NS: u64 = 20_000;

/// A shorter exit latency cannot be told from the time that a handler takes.
const TELLING_LATENCY_NS: u64 = 10_000;

/// Which events the trace is known to have.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// Without context switches or every wake-up, a task may have run between any two pieces.
    pub tasks: bool,
    /// Without timers, most causes are unknown, so every piece is left as it was measured.
    pub timers: bool,
}

impl Evidence {
    /// What `record` starts with.
    pub const RECORDED: Self = Self {
        tasks: true,
        timers: true,
    };
}

/// One stay in one state.
#[derive(Clone, Copy)]
struct Piece {
    state: usize,
    polling: bool,
    enter_ns: u64,
    exit_ns: Option<u64>,
    /// When a handler first ran in it, before the exit.
    handler_ns: Option<u64>,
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
    /// The exit latency that the CPU which sent it had paid, within this period, to do so.
    waited_ns: u64,
}

/// A period whose end is not yet certain.
#[derive(Clone, Copy)]
struct Open {
    start_ns: u64,
    timer_ns: Option<u64>,
    /// For how long a timer in the next jiffy held the tick.
    held_ns: u64,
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
    /// When it was told to reschedule while in no period. A task that follows aborted a `select`.
    resched_ns: Option<u64>,
    /// When it last paid an exit latency to run a task.
    woken: Range<u64>,
    /// The first expiry to come of an hrtimer that is gone. Its interrupt may come all the same.
    stale_ns: u64,
    /// The timer that it took off a queue last. The kernel logs that before an expiry too.
    dequeued: Option<(TimerId, Timer)>,
    tick: Tick,
    chains: Chains,
    /// What waking from each state last took, if less than its advertised latency.
    exit_ns: [Option<u32>; MAX_STATES],
}

pub struct Joiner {
    cpus: Vec<Cpu>,
    /// Those of each CPU.
    states: Vec<Rc<[State]>>,
    clocks: Clocks,
    timers: Timers,
    phase: Phase,
    /// The CPUs whose tick runs.
    ticking: BTreeSet<u32>,
    /// Whether a CPU has been seen to run a timer from another's wheel.
    timers_migrate: bool,
    evidence: Evidence,
    has_switches: bool,
    /// How many more wake-ups paid the exit latency after their handler than before it.
    late_latencies: i64,
    rows: Rows,
}

impl Joiner {
    /// `states` may be empty. `evidence` grows with the events seen.
    pub fn new(states: &[State], clocks: Clocks, evidence: Evidence, rows: Rows) -> Self {
        let count = crate::format::MAX_CPU as usize + 1;
        Self {
            cpus: vec![Cpu::default(); count],
            states: std::iter::repeat_n(states.into(), count).collect(),
            clocks,
            timers: Timers::default(),
            phase: Phase::default(),
            ticking: BTreeSet::new(),
            timers_migrate: false,
            evidence,
            has_switches: false,
            late_latencies: 0,
            rows,
        }
    }

    /// For a CPU of another kind than the rest.
    pub fn set_states(&mut self, cpu: u32, states: &[State]) {
        self.states[cpu as usize] = states.into();
    }

    /// Takes the next event. Those of all CPUs come in one sequence, in the order of time.
    pub fn push(&mut self, Event { cpu, time_ns, kind }: Event) -> io::Result<()> {
        if let Some(Open { piece, .. }) = self.open(cpu) {
            if piece.exit_ns.is_none() && kind != Kind::Exit {
                piece.handler_ns.get_or_insert(time_ns);
            }
        }
        match kind {
            Kind::Enter { state } => self.enter(cpu, time_ns, state as usize)?,
            Kind::Exit => {
                self.cpu(cpu).resched_ns = None;
                if let Some(open) = self.open(cpu) {
                    open.piece.exit_ns.get_or_insert(time_ns);
                }
                self.close_for_task(cpu)?;
            }
            Kind::Switch => {
                (self.evidence.tasks, self.has_switches) = (true, true);
                self.close(cpu, true)?;
                self.abort(cpu)?;
            }
            Kind::Wakeup { target } => {
                self.kick(cpu, target, time_ns)?;
                if let Some(open) = self.open(target) {
                    open.runnable = true;
                }
                self.close_for_task(target)?;
                self.abort(target)?;
            }
            Kind::Kick { target } => self.kick(cpu, target, time_ns)?,
            Kind::Resched { target } if self.open(target).is_none() => {
                self.cpu(target).resched_ns.get_or_insert(time_ns);
            }
            Kind::Resched { target } => self.kick(cpu, target, time_ns)?,
            Kind::RcuSoftirq => self.rcu_softirq(cpu, time_ns)?,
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
                    queue: Queue::Hrtimers,
                    chain_length: self.link(cpu).length,
                };
                if let Some(tick_ns) = self.clocks.tick_ns().filter(|_| tick) {
                    self.cpu(cpu).tick.arm(id, timer.due_ns);
                    self.note_ticking(cpu, time_ns);
                    self.phase.vote(expires_ns, tick_ns);
                }
                self.cancel(id, time_ns);
                self.timers.arm(id, timer);
            }
            Kind::HrtimerExpire { id, tick, now_ns } => {
                self.rows.unnamed_handlers += u64::from(tick.is_none());
                self.hrtimer_expire(cpu, time_ns, id, tick == Some(true), now_ns)?;
            }
            Kind::WheelStart {
                id,
                target,
                jiffies,
                deferrable,
                pinned,
            } => {
                let timer = Timer {
                    cpu: target,
                    armed_ns: time_ns,
                    due_ns: self.clocks.wheel_ns(time_ns, jiffies),
                    expires_ns: 0,
                    bounds_sleep: !deferrable,
                    queue: if pinned { Queue::Pinned } else { Queue::Global },
                    chain_length: self.link(cpu).length,
                };
                self.cancel(id, time_ns);
                self.timers.arm(id, timer);
            }
            Kind::WheelExpire { id } => self.wheel_expire(cpu, time_ns, id)?,
            Kind::TimerCancel { id } => {
                self.cpu(cpu).dequeued = self.cancel(id, time_ns).map(|timer| (id, timer));
                self.cpu(cpu).tick.disarm(id);
                self.note_ticking(cpu, time_ns);
            }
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
        self.rows.tick_at_ns = self
            .phase
            .expiry_ns()
            .and_then(|ns| self.clocks.hrtimer_ns(ns));
        self.rows.latency_after_handler = self.late_latencies > 0;
        Ok((self.rows, self.evidence))
    }

    fn cpu(&mut self, cpu: u32) -> &mut Cpu {
        &mut self.cpus[cpu as usize]
    }

    fn open(&mut self, cpu: u32) -> Option<&mut Open> {
        self.cpu(cpu).open.as_mut()
    }

    fn state(&self, cpu: u32, index: usize) -> Option<&State> {
        self.states[cpu as usize].get(index)
    }

    /// What the work or the handler that `cpu` is running had to wait for.
    fn link(&self, cpu: u32) -> Link {
        let Cpu {
            open,
            irq_ns,
            chains,
            ..
        } = &self.cpus[cpu as usize];
        chains.current(irq_ns.is_none() && open.is_some_and(|open| open.piece.tick_ns.is_some()))
    }

    /// The first timer after `time_ns` that a governor on `cpu` would be told of.
    fn next_timer_ns(&self, cpu: u32, time_ns: u64) -> Option<u64> {
        let handed_over = self.timers_migrate && self.ticking.iter().any(|&other| other != cpu);
        let queues = if handed_over {
            Queue::LOCAL
        } else {
            Queue::ALL
        };
        self.timers.next_ns(queues, cpu, time_ns)
    }

    fn note_ticking(&mut self, cpu: u32, time_ns: u64) {
        let tick_ns = self.clocks.tick_ns().unwrap_or(0);
        match self.cpu(cpu).tick.is_running(time_ns, tick_ns) {
            true => self.ticking.insert(cpu),
            false => self.ticking.remove(&cpu),
        };
    }

    fn begin(&mut self, cpu: u32, start_ns: u64, piece: Piece) {
        let wheel_ns = self
            .timers
            .next_ns(Queue::WHEEL, cpu, start_ns)
            .map(|ns| ns - start_ns);
        let held_ns = wheel_ns.filter(|&ns| Some(ns) <= self.clocks.tick_ns());
        self.cpu(cpu).chains.go_idle();
        self.cpu(cpu).open = Some(Open {
            start_ns,
            timer_ns: self.next_timer_ns(cpu, start_ns),
            held_ns: held_ns.unwrap_or(0),
            piece,
            cause: None,
            runnable: false,
        });
    }

    fn enter(&mut self, cpu: u32, time_ns: u64, state: usize) -> io::Result<()> {
        let piece = Piece {
            state,
            polling: self.state(cpu, state).is_some_and(|state| state.polling),
            enter_ns: time_ns,
            exit_ns: None,
            handler_ns: None,
            tick_ns: None,
        };
        self.cpu(cpu).resched_ns = None;
        if let Some(tick_ns) = self.clocks.tick_ns() {
            self.cpu(cpu).tick.enter(time_ns, tick_ns);
        }
        let exit_ns = self.open(cpu).and_then(|open| open.piece.exit_ns);
        if !self.has_switches && exit_ns.is_some_and(|ns| time_ns > ns + LONGEST_HANDLER_NS) {
            self.close(cpu, true)?;
        }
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
    fn wake(&mut self, cpu: u32, new: Cause, link: Link) -> io::Result<()> {
        if !self.evidence.timers {
            return Ok(());
        }
        if let Some(raised_ns) = new.raised_ns {
            self.split_poll(cpu, raised_ns)?;
        }
        self.cpu(cpu).chains.join(link);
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
        let start_ns = self.open(target).map_or(u64::MAX, |open| open.start_ns);
        let woken = &self.cpu(cpu).woken;
        let cause = Cause {
            raised_ns: Some(time_ns),
            handled_ns: None,
            timer: false,
            waited_ns: woken.end.saturating_sub(woken.start.max(start_ns)),
        };
        let link = self.cpus[target as usize].chains.sent(self.link(cpu));
        self.wake(target, cause, link)
    }

    /// In a physical state the handler waits for the exit, so it only tells the time in a poll.
    fn irq_exit(&mut self, cpu: u32, time_ns: u64) -> io::Result<()> {
        let raised_ns = self.cpu(cpu).irq_ns.take();
        if raised_ns.is_none() || !self.open(cpu).is_some_and(|open| open.piece.polling) {
            return Ok(());
        }
        let cause = Cause {
            raised_ns,
            handled_ns: Some(time_ns),
            timer: false,
            waited_ns: 0,
        };
        let link = self.cpu(cpu).chains.unknown(false);
        self.wake(cpu, cause, link)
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
        let timer = self.expire(cpu, id);
        // Within its slack, a timer also runs early, on an interrupt that came for another reason.
        let late_ns = timer.map(|timer| now_ns.checked_sub(timer.expires_ns));
        let interrupt_ns = (self.clocks.hrtimer_ns(now_ns)).map_or(time_ns, |ns| ns.min(time_ns));
        let expiry_ns = late_ns.flatten().map(|ns| interrupt_ns.saturating_sub(ns));
        if tick {
            self.cpu(cpu).tick.disarm(id);
            return self.tick(cpu, expiry_ns.unwrap_or(interrupt_ns));
        }
        let polling = self.open(cpu).is_some_and(|open| open.piece.polling);
        if !timer.is_some_and(|timer| timer.cpu == cpu && timer.due_ns.is_some()) {
            self.reveal(cpu, timer, expiry_ns.unwrap_or(interrupt_ns))?;
        }
        let cause = Cause {
            raised_ns: expiry_ns.or(polling.then_some(interrupt_ns)),
            handled_ns: Some(time_ns),
            timer: late_ns != Some(None),
            waited_ns: 0,
        };
        let link = Link {
            length: timer.map_or(0, |timer| timer.chain_length),
            by_tick: false,
        };
        self.wake(cpu, cause, link)
    }

    fn cancel(&mut self, id: TimerId, time_ns: u64) -> Option<Timer> {
        let timer = self.timers.remove(id)?;
        if let Some(due_ns) = timer
            .due_ns
            .filter(|_| timer.bounds_sleep && timer.queue == Queue::Hrtimers)
        {
            let stale_ns = &mut self.cpu(timer.cpu).stale_ns;
            if due_ns > time_ns && !(time_ns + 1..due_ns).contains(stale_ns) {
                *stale_ns = due_ns;
            }
        }
        Some(timer)
    }

    /// The timer that `cpu` is about to run, if it was seen to be armed.
    fn expire(&mut self, cpu: u32, id: TimerId) -> Option<Timer> {
        let dequeued = self.cpu(cpu).dequeued.take().filter(|last| last.0 == id);
        self.timers.remove(id).or(dequeued.map(|last| last.1))
    }

    fn tick(&mut self, cpu: u32, time_ns: u64) -> io::Result<()> {
        let state_count = self.states[cpu as usize].len();
        let Cpu {
            open: Some(open),
            tick,
            ..
        } = self.cpu(cpu)
        else {
            return Ok(());
        };
        open.piece.tick_ns = Some(time_ns);
        let deepest = open.piece.state + 1 == state_count && !open.piece.polling;
        let hold = tick.woke(time_ns, open.start_ns, deepest);
        hold.map_or(Ok(()), |hold| self.rows.add_hold(cpu, hold))
    }

    fn rcu_softirq(&mut self, cpu: u32, time_ns: u64) -> io::Result<()> {
        let Some(tick_ns) = self.clocks.tick_ns() else {
            return Ok(());
        };
        let Cpu { open, tick, .. } = self.cpu(cpu);
        // The replay's next `select` comes right after the tick, and must find the hold over.
        let time_ns = open.and_then(|open| open.piece.tick_ns).unwrap_or(time_ns);
        let hold = tick.rcu(time_ns, open.map_or(time_ns, |open| open.start_ns), tick_ns);
        hold.map_or(Ok(()), |hold| self.rows.add_hold(cpu, hold))
    }

    /// The wheel turns in the tick, so that is what raises its timers.
    fn wheel_expire(&mut self, cpu: u32, time_ns: u64, id: TimerId) -> io::Result<()> {
        let timer = self.expire(cpu, id);
        self.timers_migrate |= timer.is_some_and(|timer| timer.cpu != cpu);
        // These only ride on a tick that happened to be running.
        if timer.is_some_and(|timer| !timer.bounds_sleep || timer.cpu != cpu) {
            return Ok(());
        }
        let tick_ns = self.open(cpu).and_then(|open| open.piece.tick_ns);
        // One from before the trace is deferrable or another CPU's, if the tick was stopped past it.
        if timer.is_none() && self.cpu(cpu).tick.stopped_until_ns > time_ns {
            return Ok(());
        }
        if timer.is_none_or(|timer| timer.due_ns.is_none()) {
            self.reveal(cpu, timer, tick_ns.unwrap_or(time_ns))?;
        }
        let cause = Cause {
            raised_ns: tick_ns,
            handled_ns: Some(time_ns),
            timer: true,
            waited_ns: 0,
        };
        let link = Link {
            length: timer.map_or(0, |timer| timer.chain_length),
            by_tick: true,
        };
        self.wake(cpu, cause, link)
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

    /// Ends the open period, if a task is waiting and the CPU is there to run it.
    fn close_for_task(&mut self, cpu: u32) -> io::Result<()> {
        match self.open(cpu) {
            Some(open) if open.runnable && open.piece.exit_ns.is_some() => self.close(cpu, true),
            _ => Ok(()),
        }
    }

    /// Now that a task has come to `cpu`, writes the `select` that it aborted, if it did.
    fn abort(&mut self, cpu: u32) -> io::Result<()> {
        let Some(time_ns) = self.cpu(cpu).resched_ns.take() else {
            return Ok(());
        };
        let timer_ns = self.next_timer_ns(cpu, time_ns).map(|ns| ns - time_ns);
        let mut period = Period::new(cpu, time_ns, 0, timer_ns, true);
        period.aborted = true;
        self.rows.add(period, false)
    }

    /// Ends the open period where the events do. One that may have gone on is dropped.
    fn abandon(&mut self, cpu: u32) -> io::Result<()> {
        let may_go_on = |open: &mut Open| open.piece.polling || open.piece.tick_ns.is_some();
        self.cpu(cpu).open.take_if(may_go_on);
        self.close(cpu, true)
    }

    /// When the wake-up was raised that had the CPU running again at `awake_ns`.
    fn end_ns(&mut self, cpu: u32, open: &Open, awake_ns: u64) -> u64 {
        let Open { piece, cause, .. } = open;
        let raised_ns = cause.and_then(|cause| cause.raised_ns);
        if piece.polling {
            return raised_ns.unwrap_or(awake_ns);
        }
        if let Some(tick_ns) = piece.tick_ns {
            return raised_ns.unwrap_or(tick_ns);
        }
        // What was raised after the exit did not cause it.
        let raised_ns = raised_ns.filter(|&ns| ns <= awake_ns);
        let awake_ns = piece.handler_ns.map_or(awake_ns, |ns| ns.min(awake_ns));
        let Some(latency_ns) = self
            .state(cpu, piece.state)
            .map(|state| state.exit_latency_ns)
        else {
            return raised_ns.unwrap_or(awake_ns);
        };
        let seen_ns = &mut self.cpu(cpu).exit_ns[piece.state];
        if let Some(raised_ns) = raised_ns {
            *seen_ns = awake_ns.saturating_sub(raised_ns).try_into().ok();
        }
        let exit_ns = seen_ns.map_or(latency_ns, |ns| latency_ns.min(ns.into()));
        raised_ns.unwrap_or(awake_ns.saturating_sub(exit_ns).max(piece.enter_ns))
    }

    fn emit(&mut self, cpu: u32, open: Open, awake_ns: u64, wakes_task: bool) -> io::Result<()> {
        let start_ns = open.start_ns;
        if awake_ns < start_ns {
            self.rows.count_backwards();
            return Ok(());
        }
        // The scheduler's hrtick, for one, leaves the clock event device set when it is cancelled.
        let stale_ns = self.cpu(cpu).stale_ns;
        let unexplained = open.cause.is_none() && open.piece.handler_ns.is_none() && !wakes_task;
        let stale = unexplained && (open.piece.enter_ns..awake_ns).contains(&stale_ns);
        let latency_ns = self
            .state(cpu, open.piece.state)
            .map(|state| state.exit_latency_ns);
        let stale = stale && awake_ns < stale_ns + latency_ns.unwrap_or(0) + STALE_SLACK_NS;
        let end_ns = if stale {
            stale_ns
        } else {
            self.end_ns(cpu, &open, awake_ns)
        }
        .max(start_ns);
        let timer_ns = match open.timer_ns {
            _ if open.cause.is_some_and(|cause| cause.timer) => Some(end_ns),
            // Another CPU has cancelled it, or run it.
            Some(timer_ns) if timer_ns <= end_ns => self.next_timer_ns(cpu, end_ns),
            timer_ns => timer_ns,
        };
        let (idle_ns, timer_ns) = (end_ns - start_ns, timer_ns.map(|ns| ns - start_ns));
        let mut period = Period::new(cpu, start_ns, idle_ns, timer_ns, wakes_task);
        period.held_ns = open.held_ns;
        period.waited_ns = open.cause.map_or(0, |cause| cause.waited_ns.min(idle_ns));
        if wakes_task && self.evidence.tasks && self.evidence.timers {
            let by_tick = open.piece.tick_ns.is_some();
            period.chain_length = self.cpu(cpu).chains.wake_task(by_tick);
        }
        if let Some(latency_ns) = latency_ns {
            if latency_ns >= TELLING_LATENCY_NS && open.cause.is_some_and(|cause| cause.timer) {
                let late = |ns| ns < end_ns + latency_ns && ns + latency_ns <= awake_ns;
                self.late_latencies += if open.piece.handler_ns.is_some_and(late) {
                    1
                } else {
                    -1
                };
            }
            let waking_ns = awake_ns.saturating_sub(end_ns);
            period.handler_ns = waking_ns.saturating_sub(latency_ns).min(MAX_IDLE_NS);
            self.cpu(cpu).woken = end_ns..end_ns + waking_ns.min(latency_ns);
        }
        self.cpu(cpu).tick.leave();
        self.rows.add(period, stale)
    }
}
