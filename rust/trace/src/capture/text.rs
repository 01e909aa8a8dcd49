// SPDX-License-Identifier: GPL-2.0

//! Events from the text of tracefs, `trace-cmd report` and `perf script`.
//!
//! The layouts differ in what comes before the timestamp, and a task's name may hold anything.
//! So a line is read outwards from the timestamp:
//!
//! ```text
//! <idle>-0 (-----) [006] d..2 538.064674: cpu_idle: state=2 cpu_id=6
//! swapper 0 [006] 538.064674: power:cpu_idle: state=2 cpu_id=6
//! ```

use super::event::{is_bare_address, is_tick_handler, Event, Kind, Pid, TimerId};
use crate::format::{MAX_CPU, MAX_TIME_NS};
use crate::input::{Error, Lines, MAX_LINE_BYTES};

/// Streams the events of a text trace, and skips every other line.
pub struct Reader {
    lines: Lines,
    /// The latest timestamp.
    time_ns: u64,
    /// Whether it is a systrace page, and whether its viewer's code may be what is being read.
    is_page: bool,
    in_code: bool,
    /// Whether it stops in the middle of a `cpu_idle` line.
    pub cut_short: bool,
}

impl Reader {
    pub fn new(lines: Lines) -> Self {
        Self {
            lines,
            time_ns: 0,
            is_page: false,
            in_code: false,
            cut_short: false,
        }
    }

    /// For a systrace page, which has the text among the HTML and the scripts of a viewer.
    pub fn of_page(lines: Lines) -> Self {
        Self {
            is_page: true,
            in_code: true,
            ..Self::new(lines.cut_long_lines())
        }
    }

    pub fn read(&mut self) -> Result<Option<Event>, Error> {
        while self.lines.advance()? {
            let line = String::from_utf8_lossy(self.lines.line());
            let (text, ends_script) = if self.is_page {
                in_page(&line)
            } else {
                (&*line, false)
            };
            self.in_code |= ends_script;
            match parse(text, self.time_ns) {
                Ok(None) => {}
                Ok(Some(event)) => {
                    (self.time_ns, self.in_code) = (event.time_ns, ends_script);
                    return Ok(Some(event));
                }
                Err(_) if self.in_code => {}
                Err(_) if !self.lines.is_terminated() => self.cut_short = true,
                Err(cause) => return Err(self.lines.error(cause)),
            }
        }
        Ok(None)
    }
}

/// The part of a page's line that may be an event, and whether a script ends in that line.
fn in_page(line: &str) -> (&str, bool) {
    if line.len() >= MAX_LINE_BYTES {
        return ("", true);
    }
    let text = line.split("</script").next().unwrap_or(line);
    // Old pages have the events in a string of JavaScript.
    (
        text.rsplit_once("\\n").map_or(text, |split| split.0),
        text.len() < line.len(),
    )
}

/// Whether `text` is the line of any event.
pub fn is_event(text: &str) -> bool {
    Line::split(text).is_some_and(|line| line.cpu.is_some() || line.name == "cpu_idle")
}

/// An event's line, split.
struct Line<'a> {
    /// What comes before the timestamp: the task, the CPU and any flags.
    context: &'a str,
    cpu: Option<u32>,
    /// `None` if it is too large.
    time_ns: Option<u64>,
    name: &'a str,
    fields: &'a str,
}

/// Only a bad `cpu_idle` line is an error: other events vary between kernels, and merely add detail.
fn parse(text: &str, latest_ns: u64) -> Result<Option<Event>, String> {
    let Some(line) = Line::split(text) else {
        if text.contains("cpu_idle:") && text.contains(" cpu_id=") && !text.starts_with('#') {
            return Err("expected a time in seconds, with 6 to 9 decimals, before cpu_idle".into());
        }
        return Ok(lost_marker(text).map(|cpu| Event {
            cpu,
            time_ns: latest_ns,
            kind: Kind::Gap,
        }));
    };
    let (cpu, kind) = match line.name {
        "cpu_idle" => line.idle()?,
        _ => match line.cpu.zip(line.other()) {
            Some(known) => known,
            None => return Ok(None),
        },
    };
    let time_ns = line
        .time_ns
        .ok_or("the time is over the limit of 73 years")?;
    Ok(Some(Event { cpu, time_ns, kind }))
}

/// The CPU of tracefs's `CPU:3 [LOST 12 EVENTS]` or trace-cmd's `CPU:3 [12 EVENTS DROPPED]`.
fn lost_marker(text: &str) -> Option<u32> {
    let (cpu, rest) = text.split_once("CPU:")?.1.split_once(" [")?;
    cpu_number(cpu).filter(|_| rest.starts_with("LOST ") || rest.contains("EVENTS DROPPED]"))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn cpu_number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&cpu| cpu <= MAX_CPU)
}

/// The number that `text` ends in, or else 0.
fn last_pid(text: &str) -> Pid {
    let digits = text.rsplit(|c: char| !c.is_ascii_digit()).next();
    digits.and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

impl<'a> Line<'a> {
    fn split(text: &'a str) -> Option<Self> {
        (text.match_indices(':')).find_map(|(at, _)| Self::around(&text[..at], &text[at + 1..]))
    }

    /// Splits a line at a colon, if that ends the timestamp.
    fn around(before: &'a str, after: &'a str) -> Option<Self> {
        let not_digits = |text: &'a str| text.trim_end_matches(|c: char| c.is_ascii_digit());
        let decimals = &before[not_digits(before).len()..];
        let before = not_digits(before).strip_suffix('.')?;
        let (task, seconds) = before.split_at(not_digits(before).len());
        if seconds.is_empty() || !(6..=9).contains(&decimals.len()) {
            return None;
        }
        let fraction_ns = decimals.parse::<u64>().ok()? * 10_u64.pow(9 - decimals.len() as u32);
        let time_ns = (seconds.parse::<u64>().ok())
            .and_then(|s| s.checked_mul(1_000_000_000)?.checked_add(fraction_ns))
            .filter(|&ns| ns <= MAX_TIME_NS);

        let word = |text: &'a str| {
            let text = text.trim_ascii_start();
            text.split_once([' ', '\t']).unwrap_or((text, ""))
        };
        // perf may print a sample period, and prints the subsystem.
        let (name, fields) = match word(after) {
            (period, rest) if is_digits(period) => word(rest),
            split => split,
        };
        let bracket = task.rsplit_once('[').and_then(|(_, s)| s.split_once(']'));
        Some(Self {
            context: task,
            cpu: bracket.and_then(|(cpu, _)| cpu_number(cpu)),
            time_ns,
            name: name.trim_end_matches(':').rsplit(':').next()?,
            fields,
        })
    }

    /// What follows `key`. The search is from the end, because task names come first.
    fn field(&self, key: &str) -> Option<&'a str> {
        (self.fields.split_ascii_whitespace().rev()).find_map(|word| word.strip_prefix(key))
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.field(key)?.parse().ok()
    }

    fn target(&self, key: &str) -> Option<u32> {
        cpu_number(self.field(key)?)
    }

    /// The running task, from `name-77 (tgid) [001]` or perf's `name 77 [001]`.
    fn pid(&self) -> Pid {
        let task = (self.context.rsplit_once('[')).map_or("", |split| split.0.trim_ascii_end());
        let without_tgid = task.strip_suffix(')').and_then(|t| t.rsplit_once('('));
        last_pid(without_tgid.map_or(task, |split| split.0.trim_ascii_end()))
    }

    /// The task that made the event, which is none if the flags show an interrupt.
    fn by(&self) -> Pid {
        match self.context.rsplit_once(']') {
            Some((_, flags)) if flags.contains(['h', 'H', 's']) => 0,
            _ => self.pid(),
        }
    }

    /// The task that wakes, from `pid=77` or trace-cmd's `name:77 [120]`.
    fn woken(&self) -> Pid {
        let short = || Some(self.fields.rsplit_once(" [")?.0);
        self.field("pid=").or_else(short).map_or(0, last_pid)
    }

    fn timer(&self) -> Option<TimerId> {
        let address = self.field("hrtimer=").or_else(|| self.field("timer="))?;
        u64::from_str_radix(address.trim_start_matches("0x"), 16).ok()
    }

    fn is_tick(&self) -> bool {
        self.field("function=").is_some_and(is_tick_handler)
    }

    fn idle(&self) -> Result<(u32, Kind), String> {
        let state = match self.field("state=") {
            Some("-1") => Some(u32::MAX),
            state => state.and_then(|state| state.parse().ok()),
        };
        let state = state.ok_or("cpu_idle needs state=, with a state's number or 4294967295")?;
        let cpu = (self.target("cpu_id="))
            .ok_or_else(|| format!("cpu_idle needs cpu_id=, with a number up to {MAX_CPU}"))?;
        Ok((cpu, Kind::idle(state)))
    }

    fn other(&self) -> Option<Kind> {
        Some(match self.name {
            "sched_switch" if self.fields.contains("D ==> ") => Kind::Block { task: self.pid() },
            "sched_switch" => Kind::Switch,
            "sched_waking" => Kind::Waking {
                task: self.woken(),
                by: self.by(),
            },
            "sched_wakeup" | "sched_wakeup_new" => Kind::Wakeup {
                target: self.target("target_cpu=").or_else(|| self.target("CPU:"))?,
                task: self.woken(),
                by: self.by(),
            },
            "sched_migrate_task" => Kind::Migration {
                target: self.target("dest_cpu=")?,
            },
            "sched_wake_idle_without_ipi" => Kind::Resched {
                target: self.target("cpu=")?,
                by: self.by(),
            },
            "softirq_entry" => Kind::softirq(self.number("vec=")?)?,
            "ipi_send_cpu" => Kind::Kick {
                target: self.target("cpu=")?,
                by: self.by(),
            },
            "irq_handler_entry" => Kind::IrqEntry,
            "irq_handler_exit" => Kind::IrqExit,
            "hrtimer_start" => Kind::HrtimerStart {
                id: self.timer()?,
                tick: self.is_tick(),
                expires_ns: self.number("expires=")?,
                relative: (self.field("mode=")).is_some_and(|mode| mode.starts_with("REL")),
                by: self.by(),
            },
            "hrtimer_expire_entry" => Kind::HrtimerExpire {
                // Early in a boot, every address reads `(____ptrval____)`.
                id: self.timer().unwrap_or(0),
                tick: (self
                    .field("function=")
                    .filter(|symbol| !is_bare_address(symbol)))
                .map(is_tick_handler),
                now_ns: self.number("now=")?,
            },
            "timer_start" => self.wheel_start()?,
            "timer_expire_entry" => Kind::WheelExpire { id: self.timer()? },
            "hrtimer_cancel" | "hrtimer_start_expired" | "timer_cancel" => {
                Kind::TimerCancel { id: self.timer()? }
            }
            "pm_qos_add_request" | "pm_qos_update_request" | "pm_qos_remove_request" => {
                let by = self.pid();
                Kind::QosRequest { cpu: None, by }
            }
            "dev_pm_qos_add_request"
            | "dev_pm_qos_update_request"
            | "dev_pm_qos_remove_request"
                if self.field("type=")?.ends_with("RESUME_LATENCY") =>
            {
                Kind::device_request(self.field("device=")?, self.pid())?
            }
            "pm_qos_update_target" => Kind::QosTarget {
                old: self.field("prev_value=")?.parse().ok()?,
                new: self.field("curr_value=")?.parse().ok()?,
                by: self.pid(),
            },
            "PERF_RECORD_LOST" => Kind::Gap,
            _ => return None,
        })
    }

    fn wheel_start(&self) -> Option<Kind> {
        let expires = self.number("expires=")?;
        let timeout = self.field("[timeout=")?.strip_suffix(']')?.parse().ok()?;
        let now = expires.wrapping_sub_signed(timeout);
        let has_flag =
            |flag| (self.field("flags=")).is_some_and(|f| f.split('|').any(|f| f == flag));
        Some(Kind::WheelStart {
            id: self.timer()?,
            target: self.target("cpu=").or(self.cpu)?,
            jiffies: Kind::jiffies_until(self.number("bucket_expiry=").unwrap_or(expires), now),
            deferrable: has_flag("D"),
            pinned: has_flag("P"),
        })
    }
}
