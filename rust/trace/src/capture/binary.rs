// SPDX-License-Identifier: GPL-2.0

//! The tracepoints that a recording uses, and the events in their binary records.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::io::BufRead;

use anyhow::Result;

use super::event::{is_tick_handler, Kind, Pid, HRTIMER_RELATIVE};
use super::layout::{ByteOrder, Field, Layout};
use crate::format::MAX_CPU;

/// Every record starts with its tracepoint's ID, some flags, and the task that was running.
const ID: Field = Field { offset: 0, size: 2 };
const FLAGS: Field = Field { offset: 2, size: 1 };
const PID: Field = Field { offset: 4, size: 4 };

/// In those flags: a hard or a soft interrupt.
const IN_INTERRUPT: u64 = 0x08 | 0x10;

/// The state of a task, and the type of a device's PM QoS request.
const UNINTERRUPTIBLE: u64 = 2;
const RESUME_LATENCY: u64 = 1;

/// In the flags of a wheel timer.
const WHEEL_CPU_MASK: u64 = 0x3_ffff;
const WHEEL_DEFERRABLE: u64 = 0x8_0000;
const WHEEL_PINNED: u64 = 0x10_0000;

/// Far more than any kernel has. It bounds the work that a made-up symbol table causes.
const MAX_TICK_FUNCTIONS: usize = 64;

const MAX_FIELDS: usize = 4;

/// Makes an event from the values of its fields.
type Build = fn([u64; MAX_FIELDS], Record) -> Option<Kind>;

/// What a record says beyond the values of its fields.
#[derive(Clone, Copy)]
struct Record<'a> {
    bytes: &'a [u8],
    decoder: &'a Decoder,
}

impl<'a> Record<'a> {
    fn common(self, field: Field) -> u64 {
        field.read(self.bytes, self.decoder.order).unwrap_or(0)
    }

    fn pid(self) -> Pid {
        self.common(PID) as Pid
    }

    /// The task that made it, which is none in an interrupt.
    fn by(self) -> Pid {
        match self.common(FLAGS) & IN_INTERRUPT {
            0 => self.pid(),
            _ => 0,
        }
    }

    /// The string of a `__data_loc` field, which holds its length above its offset.
    fn string(self, location: u64) -> Option<&'a str> {
        let bytes = self.bytes.get(location as u16 as usize..)?;
        CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()
    }

    /// Whether `function` is the tick's callback, if the kernel's symbols are known.
    fn is_tick(self, function: u64) -> Option<bool> {
        let known = &self.decoder.tick_functions;
        (!known.is_empty()).then(|| known.contains(&function))
    }
}

pub struct Tracepoint {
    /// Its directory under `events`.
    pub path: &'static str,
    /// Whether a kernel without it cannot be recorded.
    pub required: bool,
    /// A filter that passes the records which are of use, if not all are.
    pub filter: Option<&'static str>,
    /// What a filter calls the CPU that it concerns. Timers move, so all of theirs are needed.
    pub cpu_field: Option<&'static str>,
    /// `a|b` is `b` in a kernel that has no `a`, and `a?` is 0 there.
    fields: &'static [&'static str],
    build: Build,
}

impl Tracepoint {
    const fn new(path: &'static str, fields: &'static [&'static str], build: Build) -> Self {
        Self {
            path,
            required: false,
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

const SWITCH: Build = |[task, state, ..], _| match state {
    UNINTERRUPTIBLE => Some(Kind::Block { task: task as Pid }),
    _ => Some(Kind::Switch),
};
const WAKING: Build = |[task, ..], record| {
    let (task, by) = (task as Pid, record.by());
    Some(Kind::Waking { task, by })
};
const WAKEUP: Build = |[target, task, ..], record| {
    let (target, task, by) = (cpu(target)?, task as Pid, record.by());
    Some(Kind::Wakeup { target, task, by })
};
const MIGRATION: Build = |[target, ..], _| cpu(target).map(|target| Kind::Migration { target });
const KICK: Build = |[target, ..], record| {
    let (target, by) = (cpu(target)?, record.by());
    Some(Kind::Kick { target, by })
};
const RESCHED: Build = |[target, ..], record| {
    let (target, by) = (cpu(target)?, record.by());
    Some(Kind::Resched { target, by })
};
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
const HRTIMER_START: Build = |[id, function, expires_ns, mode], record| {
    Some(Kind::HrtimerStart {
        id,
        tick: record.is_tick(function) == Some(true),
        expires_ns,
        relative: mode & HRTIMER_RELATIVE != 0,
        by: record.by(),
    })
};
const HRTIMER_EXPIRE: Build = |[id, function, now_ns, _], record| {
    let tick = record.is_tick(function);
    Some(Kind::HrtimerExpire { id, tick, now_ns })
};
const QOS_REQUEST: Build = |_, record| {
    let by = record.pid();
    Some(Kind::QosRequest { cpu: None, by })
};
const DEVICE_REQUEST: Build = |[name, kind, ..], record| {
    Kind::device_request(record.string(name)?, record.pid()).filter(|_| kind == RESUME_LATENCY)
};
const QOS_TARGET: Build = |[old, new, ..], record| {
    let (old, new, by) = (old as u32, new as u32, record.pid());
    Some(Kind::QosTarget { old, new, by })
};

/// A wake-up or a migration says as well as `sched_switch` that a task has come to an idle CPU, with
/// one event in place of two large ones. So only the few switches that tell more are recorded.
/// Only `sched_waking` always names the sender: a wake-up that is queued behind another call to the
/// same CPU has no IPI of its own.
#[rustfmt::skip]
pub const TRACEPOINTS: [Tracepoint; 25] = [
    Tracepoint::new("power/cpu_idle", &["state"], IDLE).about("cpu_id").required(),
    Tracepoint::new("sched/sched_switch", &["prev_pid?", "prev_state?"], SWITCH).only("prev_state == 2"),
    Tracepoint::new("sched/sched_wakeup", &["target_cpu", "pid?"], WAKEUP).about("target_cpu").required(),
    Tracepoint::new("sched/sched_wakeup_new", &["target_cpu", "pid?"], WAKEUP).about("target_cpu"),
    Tracepoint::new("sched/sched_wake_idle_without_ipi", &["cpu"], RESCHED).about("cpu"),
    Tracepoint::new("ipi/ipi_send_cpu", &["cpu"], KICK).about("cpu"),
    Tracepoint::new("irq/irq_handler_entry", &[], |_, _| Some(Kind::IrqEntry)).about("CPU"),
    Tracepoint::new("irq/irq_handler_exit", &[], |_, _| Some(Kind::IrqExit)).about("CPU"),
    Tracepoint::new("timer/hrtimer_start", &["hrtimer", "function", "expires", "mode?"], HRTIMER_START).required(),
    Tracepoint::new("timer/hrtimer_expire_entry", &["hrtimer", "function", "now"], HRTIMER_EXPIRE).required(),
    Tracepoint::new("timer/hrtimer_cancel", &["hrtimer"], CANCEL).required(),
    Tracepoint::new("timer/hrtimer_start_expired", &["hrtimer"], CANCEL),
    Tracepoint::new("timer/timer_start", &["timer", "bucket_expiry|expires", "now", "flags"], WHEEL_START),
    Tracepoint::new("timer/timer_expire_entry", &["timer"], WHEEL_EXPIRE),
    Tracepoint::new("timer/timer_cancel", &["timer"], CANCEL),
    Tracepoint::new("sched/sched_migrate_task", &["dest_cpu"], MIGRATION).about("dest_cpu"),
    Tracepoint::new("irq/softirq_entry", &["vec"], SOFTIRQ).only("vec == 9"),
    Tracepoint::new("sched/sched_waking", &["pid?"], WAKING),
    Tracepoint::new("power/pm_qos_add_request", &[], QOS_REQUEST),
    Tracepoint::new("power/pm_qos_update_request", &[], QOS_REQUEST),
    Tracepoint::new("power/pm_qos_remove_request", &[], QOS_REQUEST),
    Tracepoint::new("power/dev_pm_qos_add_request", &["name", "type"], DEVICE_REQUEST),
    Tracepoint::new("power/dev_pm_qos_update_request", &["name", "type"], DEVICE_REQUEST),
    Tracepoint::new("power/dev_pm_qos_remove_request", &["name", "type"], DEVICE_REQUEST),
    Tracepoint::new("power/pm_qos_update_target", &["prev_value", "curr_value"], QOS_TARGET),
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
    by_id: BTreeMap<u16, (Vec<Option<Field>>, Build)>,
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
        let find = |names: &&str| match (names.split_once('|'), names.strip_suffix('?')) {
            (Some((new, old)), _) => layout.field(new).or_else(|_| layout.field(old)).map(Some),
            (_, Some(name)) => Ok(layout.field(name).ok()),
            _ => layout.field(names).map(Some),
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
            *value = field.map_or(Some(0), |field| field.read(record, self.order))?;
        }
        let (bytes, decoder) = (record, self);
        build(values, Record { bytes, decoder })
    }
}
