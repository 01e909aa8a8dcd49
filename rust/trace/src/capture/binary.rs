// SPDX-License-Identifier: GPL-2.0

//! The tracepoints that a recording uses, and the events in their binary records.

use std::collections::BTreeMap;
use std::io::BufRead;

use anyhow::Result;

use super::event::{is_tick_handler, Kind};
use super::layout::{ByteOrder, Field, Layout};
use crate::format::MAX_CPU;

/// Every record starts with its tracepoint's ID.
const ID: Field = Field { offset: 0, size: 2 };

/// In the flags of a wheel timer.
const WHEEL_CPU_MASK: u64 = 0x3_ffff;
const WHEEL_DEFERRABLE: u64 = 0x8_0000;
const WHEEL_PINNED: u64 = 0x10_0000;

/// Far more than any kernel has. It bounds the work that a made-up symbol table causes.
const MAX_TICK_FUNCTIONS: usize = 64;

const MAX_FIELDS: usize = 4;

/// Makes an event from the values of its fields and the addresses of the tick's callback.
type Build = fn([u64; MAX_FIELDS], &[u64]) -> Option<Kind>;

pub struct Tracepoint {
    /// Its directory under `events`.
    pub path: &'static str,
    /// Whether a kernel without it cannot be recorded.
    pub required: bool,
    /// Whether `record` enables it. Other tracers' files may have the rest.
    pub recorded: bool,
    /// A filter that passes the records which are of use, if not all are.
    pub filter: Option<&'static str>,
    /// What a filter calls the CPU that it concerns. Timers move, so all of theirs are needed.
    pub cpu_field: Option<&'static str>,
    /// `a|b` is `b` in a kernel that has no `a`.
    fields: &'static [&'static str],
    build: Build,
}

impl Tracepoint {
    const fn new(path: &'static str, fields: &'static [&'static str], build: Build) -> Self {
        Self {
            path,
            required: false,
            recorded: true,
            filter: None,
            cpu_field: None,
            fields,
            build,
        }
    }

    const fn required(mut self) -> Self {
        self.required = true;
        self
    }

    const fn not_recorded(mut self) -> Self {
        self.recorded = false;
        self
    }

    const fn only(mut self, filter: &'static str) -> Self {
        self.filter = Some(filter);
        self
    }

    const fn about(mut self, cpu_field: &'static str) -> Self {
        self.cpu_field = Some(cpu_field);
        self
    }
}

fn cpu(number: u64) -> Option<u32> {
    (number <= MAX_CPU.into()).then_some(number as u32)
}

const WAKEUP: Build = |[target, ..], _| cpu(target).map(|target| Kind::Wakeup { target });
const KICK: Build = |[target, ..], _| cpu(target).map(|target| Kind::Kick { target });
const RESCHED: Build = |[target, ..], _| cpu(target).map(|target| Kind::Resched { target });
const SOFTIRQ: Build = |[vector, ..], _| Kind::softirq(vector);
const CANCEL: Build = |[id, ..], _| Some(Kind::TimerCancel { id });
const IDLE: Build = |[state, ..], _| Some(Kind::idle(state as u32));
const WHEEL_EXPIRE: Build = |[id, ..], _| Some(Kind::WheelExpire { id });
const WHEEL_START: Build = |[id, expires, now, flags], _| {
    Some(Kind::WheelStart {
        id,
        target: cpu(flags & WHEEL_CPU_MASK)?,
        jiffies: Kind::jiffies_until(expires, now),
        deferrable: flags & WHEEL_DEFERRABLE != 0,
        pinned: flags & WHEEL_PINNED != 0,
    })
};
const HRTIMER_START: Build = |[id, function, expires_ns, _], tick_functions| {
    Some(Kind::HrtimerStart {
        id,
        tick: tick_functions.contains(&function),
        expires_ns,
    })
};
const HRTIMER_EXPIRE: Build = |[id, function, now_ns, _], tick_functions| {
    let tick = (!tick_functions.is_empty()).then(|| tick_functions.contains(&function));
    Some(Kind::HrtimerExpire { id, tick, now_ns })
};

/// A wake-up or a migration says as well as `sched_switch` that a task has come to an idle CPU, with
/// one event in place of two large ones.
#[rustfmt::skip]
pub const TRACEPOINTS: [Tracepoint; 17] = [
    Tracepoint::new("power/cpu_idle", &["state"], IDLE).about("cpu_id").required(),
    Tracepoint::new("sched/sched_switch", &[], |_, _| Some(Kind::Switch)).not_recorded(),
    Tracepoint::new("sched/sched_wakeup", &["target_cpu"], WAKEUP).about("target_cpu").required(),
    Tracepoint::new("sched/sched_wakeup_new", &["target_cpu"], WAKEUP).about("target_cpu"),
    Tracepoint::new("sched/sched_wake_idle_without_ipi", &["cpu"], RESCHED).about("cpu"),
    Tracepoint::new("ipi/ipi_send_cpu", &["cpu"], KICK).about("cpu"),
    Tracepoint::new("irq/irq_handler_entry", &[], |_, _| Some(Kind::IrqEntry)).about("CPU"),
    Tracepoint::new("irq/irq_handler_exit", &[], |_, _| Some(Kind::IrqExit)).about("CPU"),
    Tracepoint::new("timer/hrtimer_start", &["hrtimer", "function", "expires"], HRTIMER_START).required(),
    Tracepoint::new("timer/hrtimer_expire_entry", &["hrtimer", "function", "now"], HRTIMER_EXPIRE).required(),
    Tracepoint::new("timer/hrtimer_cancel", &["hrtimer"], CANCEL).required(),
    Tracepoint::new("timer/hrtimer_start_expired", &["hrtimer"], CANCEL),
    Tracepoint::new("timer/timer_start", &["timer", "bucket_expiry|expires", "now", "flags"], WHEEL_START),
    Tracepoint::new("timer/timer_expire_entry", &["timer"], WHEEL_EXPIRE),
    Tracepoint::new("timer/timer_cancel", &["timer"], CANCEL),
    Tracepoint::new("sched/sched_migrate_task", &["dest_cpu"], WAKEUP).about("dest_cpu"),
    Tracepoint::new("irq/softirq_entry", &["vec"], SOFTIRQ).only("vec == 9"),
];

/// The addresses in `/proc/kallsyms` that may be the tick's callback. A hidden one reads as 0.
///
/// A kernel has several such symbols: the name of today's callback was once that of another
/// function, and a compiler splits parts off. Only the right one is ever an hrtimer's handler.
pub fn tick_functions(kallsyms: impl BufRead) -> Vec<u64> {
    let address = |line: String| {
        let mut words = line.split_ascii_whitespace();
        let address = words.next()?;
        words.nth(1).filter(|name| is_tick_handler(name))?;
        u64::from_str_radix(address, 16).ok().filter(|&a| a != 0)
    };
    kallsyms
        .lines()
        .map_while(Result::ok)
        .filter_map(address)
        .take(MAX_TICK_FUNCTIONS)
        .collect()
}

/// Turns the records of one kernel into events.
pub struct Decoder {
    by_id: BTreeMap<u16, (Vec<Field>, Build)>,
    tick_functions: Vec<u64>,
    order: ByteOrder,
}

impl Decoder {
    pub fn new(tick_functions: Vec<u64>) -> Self {
        Self {
            by_id: BTreeMap::new(),
            tick_functions,
            order: ByteOrder::NATIVE,
        }
    }

    /// The same for another machine's records.
    pub fn with_order(self, order: ByteOrder) -> Self {
        Self { order, ..self }
    }

    /// Learns a tracepoint from the text of its `format` file.
    pub fn learn(&mut self, tracepoint: &Tracepoint, format: &str) -> Result<()> {
        let layout = Layout(format);
        let find = |names: &&str| match names.split_once('|') {
            Some((new, old)) => layout.field(new).or_else(|_| layout.field(old)),
            None => layout.field(names),
        };
        let fields = tracepoint.fields.iter().map(find).collect::<Result<_>>()?;
        self.by_id.insert(layout.id()?, (fields, tracepoint.build));
        Ok(())
    }

    /// The event in `record`, if it is one that was learnt.
    pub fn decode(&self, record: &[u8]) -> Option<Kind> {
        let (fields, build) = self.by_id.get(&(ID.read(record, self.order)? as u16))?;
        let mut values = [0; MAX_FIELDS];
        for (value, field) in values.iter_mut().zip(fields) {
            *value = field.read(record, self.order)?;
        }
        build(values, &self.tick_functions)
    }
}
