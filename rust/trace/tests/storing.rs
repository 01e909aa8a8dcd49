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
