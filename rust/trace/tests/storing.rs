// SPDX-License-Identifier: GPL-2.0

//! What a trace keeps once it has been imported, stored and opened again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rmenu_trace::capture::import::{import, Source, Traced};
use rmenu_trace::format::{Header, Period, Tables};
use rmenu_trace::open::open;

const EXIT: &str = "cpu_idle: state=4294967295 cpu_id=0";
const TO_IDLE: &str = "sched_switch: prev_comm=a prev_pid=7 prev_state=S ==> next_pid=0";
const TO_TASK: &str = "sched_switch: prev_comm=swapper/0 prev_pid=0 prev_state=R ==> next_pid=7";

type Trace = (Header, Vec<Period>);

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

fn traced(tables: Option<&Tables>) -> Traced<'_> {
    let (hz, kallsyms) = (Some(250), Path::new(""));
    Traced {
        tables,
        hz,
        kallsyms,
    }
}

fn opened(path: &Path, table: Option<&str>) -> Trace {
    let tables = table.map(|name| Tables::load(name).unwrap());
    let periods = open(path, traced(tables.as_ref()), || ()).unwrap();
    (
        periods.header().clone(),
        periods.map(Result::unwrap).collect(),
    )
}

/// Imports `path` with no table, stores the trace, and opens that with `table`.
fn stored(path: &Path, table: Option<&str>) -> Trace {
    let file = tempfile::NamedTempFile::new().unwrap();
    let trace = import(Source::open(path).unwrap(), traced(None), || ()).unwrap();
    trace.write(&mut File::create(&file).unwrap()).unwrap();
    opened(file.path(), table)
}

/// The trace of `text` on spr, which must be the same if it is stored before that table is given.
fn on_spr(text: &str) -> Trace {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let direct = opened(file.path(), Some("spr"));
    let later = stored(file.path(), Some("spr"));
    assert_eq!(
        (later.0.to_string(), later.1),
        (direct.0.to_string(), direct.1.clone())
    );
    direct
}

/// Events of CPU 0 as tracefs prints them, each at its time in microseconds.
fn text(events: &[(u32, &str)]) -> String {
    String::from_iter(
        (events.iter()).map(|(us, event)| format!("a-7 [000] d..1. 1.{us:06}: {event}\n")),
    )
}

#[test]
fn relative_sleeps_certainly_follow_each_other_however_the_mode_is_printed() {
    for (mode, certain) in [("REL", 3), ("0x1", 3), ("ABS", 1), ("0x0", 1)] {
        let sleep = |(from, to): (u32, u32)| {
            let timer = "hrtimer=0xa0 function=hrtimer_wakeup";
            text(&[
                (
                    from,
                    &format!("hrtimer_start: {timer} expires=1{to:06}000 mode={mode}"),
                ),
                (from + 1, TO_IDLE),
                (from + 2, "cpu_idle: state=1 cpu_id=0"),
                (to + 1, EXIT),
                (
                    to + 2,
                    &format!("hrtimer_expire_entry: {timer} now=1{:06}000", to + 2),
                ),
                (to + 3, "sched_wakeup: comm=a pid=7 prio=120 target_cpu=000"),
                (to + 4, TO_TASK),
            ])
        };
        let (_, periods) = on_spr(&[(0, 100), (110, 400), (410, 1200)].map(sleep).concat());
        let last = periods[2];
        assert_eq!(
            (last.chain_length, last.certain_chain_length),
            (3, certain),
            "{mode}"
        );
    }
}

#[test]
fn a6_a_limit_that_a_command_holds_is_in_the_trace() {
    let sleep = |us| {
        text(&[
            (us, TO_IDLE),
            (us + 1, "cpu_idle: state=1 cpu_id=0"),
            (us + 90, EXIT),
            (us + 91, TO_TASK),
        ])
    };
    let hold = text(&[
        (100, "pm_qos_update_request: CPU_DMA_LATENCY value=2"),
        (
            101,
            "pm_qos_update_target: action=UPDATE_REQ prev_value=2000000000 curr_value=2",
        ),
    ]);
    let release = text(&[
        (300, "pm_qos_remove_request: CPU_DMA_LATENCY value=-1"),
        (
            301,
            "pm_qos_update_target: action=REMOVE_REQ prev_value=2 curr_value=2000000000",
        ),
    ]);
    let (_, periods) = on_spr(&[sleep(0), hold, sleep(200), release, sleep(400)].concat());
    let limits = Vec::from_iter(periods.iter().map(|period| period.latency_limit_us));
    assert_eq!(limits, [None, Some(2), None]);
}

#[test]
fn a12_poll_time_outs_are_joined_when_the_table_comes_later() {
    let path = fixture("poll-then-sleep.txt.xz");
    assert_eq!(stored(&path, None).1.len(), 1200);
    let (_, periods) = stored(&path, Some("spr"));
    assert_eq!(periods.len(), 600);
    assert_eq!(periods, opened(&path, Some("spr")).1);
    let states = |period: &Period| (period.first_state, period.entered_state);
    assert!(periods
        .iter()
        .all(|period| states(period) == (Some(0), Some(3))));
}

#[test]
fn a_real_recording_has_the_same_periods_whenever_its_table_comes() {
    const LONGEST_EXIT_NS: u64 = 290_000;
    for name in [
        "trace-v6.dat.txt.xz",
        "trace-v7.dat.txt.xz",
        "perf.data.txt.xz",
    ] {
        let path = fixture(name);
        let (direct, later) = (opened(&path, Some("spr")).1, stored(&path, Some("spr")).1);
        assert_eq!(direct.len(), later.len(), "{name}");
        for (a, b) in direct.iter().zip(later) {
            // Where a timer ends a poll, the rows alone date it to within that poll, and the
            // emulator has stalled some of these for milliseconds.
            let is_in_poll = a.entered_state == Some(0)
                && a.next_timer_ns == Some(a.idle_ns)
                && b.next_timer_ns == Some(b.idle_ns)
                && a.idle_ns + a.handler_ns == b.idle_ns + b.handler_ns;
            let is_near = is_in_poll || a.idle_ns.abs_diff(b.idle_ns) <= LONGEST_EXIT_NS;
            assert!(
                a.start_ns == b.start_ns && is_near,
                "{name}: {a:#} and {b:#}"
            );
        }
    }
}

#[test]
fn a_refusal_after_a_tick_does_not_end_a_period() {
    let deep = "cpu_idle: state=3 cpu_id=0";
    let tick = "hrtimer_expire_entry: hrtimer=0xa0 function=tick_nohz_handler now=1004001000";
    let (_, periods) = on_spr(&text(&[
        (0, TO_IDLE),
        (10, deep),
        (4000, EXIT),
        (4001, tick),
        (4010, deep),
        (4040, EXIT),
        (4045, deep),
        (6300, EXIT),
        (6302, TO_TASK),
    ]));
    assert_eq!(
        Vec::from_iter(periods.iter().map(|period| period.idle_ns)),
        [6_000_000]
    );
}

#[test]
fn a13_each_flaw_stays_in_the_header() {
    let whole = fs::read_to_string(fixture("tracefs.txt")).unwrap();
    let without = |word| {
        String::from_iter(
            whole
                .split_inclusive('\n')
                .filter(|line| !line.contains(word)),
        )
    };
    let (sound, periods) = on_spr(&whole);
    assert!(sound.flaws.is_empty() && !sound.timers_unknown, "{sound}");
    assert!(periods.iter().any(|period| period.next_timer_ns.is_none()));
    assert!(on_spr(&without("timer=")).0.timers_unknown);
    // A module's handler may have no name, while the tick's has.
    let (sound, _) = on_spr(&whole.replace("hrtimer_wakeup", "0xffffffffc0113840"));
    assert!(sound.flaws.is_empty(), "{sound}");

    for (header, flaw) in [
        (
            on_spr(&format!("{whole}CPU:1 [LOST 12 EVENTS]\n")).0,
            "events were lost",
        ),
        (
            stored(&fixture("perf.data.xz"), None).0,
            "ticks count as timers",
        ),
        (on_spr(&without("sched_switch")).0, "no sched_switch events"),
    ] {
        assert!(
            header.flaws.iter().any(|found| found.contains(flaw)),
            "{header}"
        );
    }
}

#[test]
fn a16_refused_entries_and_the_sleep_after_them_are_one_period() {
    let [deep, shallow] = ["cpu_idle: state=3 cpu_id=0", "cpu_idle: state=2 cpu_id=0"];
    let (_, periods) = on_spr(&text(&[
        (0, TO_IDLE),
        (10, deep),
        (14, EXIT),
        (16, deep),
        (19, EXIT),
        (21, deep),
        (27, EXIT),
        (29, shallow),
        (5012, EXIT),
        (5015, TO_TASK),
    ]));
    let facts = |period: &Period| (period.idle_ns, period.first_state, period.entered_state);
    assert_eq!(
        Vec::from_iter(periods.iter().map(facts)),
        [(5_000_000, Some(3), Some(2))]
    );
}
