// SPDX-License-Identifier: GPL-2.0

//! `rmenuctl import`, run as a user runs it.

use std::fs;
use std::io::{Seek, Write};
use std::process::Command;

use flate2::write::GzEncoder;
use rmenu_trace::format::Reader;
use serde_json::{json, Value};

/// The same events in each layout.
const LAYOUTS: [&str; 4] = [
    include_str!("../../../trace/tests/fixtures/tracefs.txt"),
    include_str!("../../../trace/tests/fixtures/tracefs-tgid.txt"),
    include_str!("../../../trace/tests/fixtures/trace-cmd.txt"),
    include_str!("../../../trace/tests/fixtures/perf-script.txt"),
];
const JOINED: &str = include_str!("../../../trace/tests/fixtures/joined.csv");
const MACHINE: [&str; 4] = ["--table", "power10", "--hz", "250"];
const EXIT: &str = "4294967295";

#[derive(Debug)]
struct Outcome {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Outcome {
    /// With only the columns that every trace has.
    fn rows(&self) -> Vec<String> {
        assert!(self.succeeded, "{}", self.stderr);
        let lines = self.stdout.lines().filter(|line| !line.starts_with('#'));
        let required = |line: &str| Vec::from_iter(line.split(',').take(5)).join(",");
        lines.skip(1).map(required).collect()
    }
}

fn import(input: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rmenuctl"));
    let command = command.args(["import", "-"]).args(options).stdin(stdin);
    let output = command.output().unwrap();
    Outcome {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn idle(time: &str, state: &str) -> String {
    format!("<idle>-0 [000] d..1 {time}: cpu_idle: state={state} cpu_id=0\n")
}

fn pair(enter: &str, exit: &str) -> String {
    idle(enter, "1") + &idle(exit, EXIT)
}

fn without(word: &str) -> String {
    let lines = LAYOUTS[0].split_inclusive('\n');
    lines.filter(|line| !line.contains(word)).collect()
}

#[test]
fn every_layout_gives_the_same_joined_trace() {
    for text in LAYOUTS {
        let outcome = import(text, &MACHINE);
        assert_eq!((&*outcome.stdout, &*outcome.stderr), (JOINED, ""));
    }
}

#[test]
fn gzip_crlf_and_a_missing_final_newline_change_nothing() {
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let text = LAYOUTS[0].trim_end().replace('\n', "\r\n");
    gzip.write_all(text.as_bytes()).unwrap();
    assert_eq!(import(gzip.finish().unwrap(), &MACHINE).stdout, JOINED);
}

#[test]
fn without_a_table_ticks_are_joined_and_time_outs_are_not() {
    assert_eq!(
        import(LAYOUTS[0], &[]).rows()[1..],
        [
            "1,0,120000,5900000,0",
            "1,122000,5778000,5778000,1",
            "1,6000000,300000,,1"
        ]
    );
}

#[test]
fn without_timer_events_pairs_stay_as_measured_with_a_warning() {
    let outcome = import(without("timer="), &[]);
    assert_eq!(
        outcome.rows()[1..],
        [
            "1,0,120000,,0",
            "1,122000,3790000,,0",
            "1,3920000,1992000,,1",
            "1,6000000,312000,,1"
        ]
    );
    assert!(outcome.stdout.contains("# timers: unknown\n"));
    assert!(outcome
        .stderr
        .contains("warning: the trace has no timer events"));
}

#[test]
fn without_context_switches_nothing_is_joined() {
    let outcome = import(without("sched_switch"), &MACHINE);
    assert_eq!(outcome.rows().len(), 5);
    assert!(outcome.rows().iter().all(|row| row.ends_with(",1")));
    assert!(outcome.stderr.contains("no sched_switch events"));
}

#[test]
fn handlers_that_are_bare_addresses_get_a_warning() {
    for address in ["0xffffffff81113840", "00000000a1b2c3d4"] {
        let outcome = import(LAYOUTS[0].replace("tick_sched_timer", address), &MACHINE);
        assert!(outcome.stderr.contains("bare addresses"), "{outcome:?}");
    }
}

#[test]
fn no_period_spans_lost_events() {
    for marker in [
        "CPU:0 [LOST 12 EVENTS]\n",
        "CPU:0 [LOST EVENTS]\n",
        "CPU:0 [12 EVENTS DROPPED]\n",
        "swapper 0 [000] 1.500000: PERF_RECORD_LOST lost 12\n",
    ] {
        let (before, after) = (idle("1.000000", "1"), idle("2.000000", EXIT));
        let outcome = import(
            before + marker + &after + &pair("3.000000", "3.000005"),
            &[],
        );
        assert_eq!(outcome.rows(), ["0,0,5000,,1"], "{marker}");
        assert!(outcome.stderr.contains("events were lost"), "{marker}");
    }
}

#[test]
fn steps_back_in_time_keep_lengths_and_file_order() {
    let pairs = [
        pair("5.000000", "5.000100"),
        pair("5.000098", "5.000108"),
        pair("5.000300", "5.000200"),
        pair("1.000000", "1.000007"),
        pair("1.000010", "1.000011"),
    ];
    let outcome = import(pairs.concat(), &[]);
    assert_eq!(
        outcome.rows(),
        [
            "0,0,100000,,1",
            "0,100000,10000,,1",
            "0,110000,7000,,1",
            "0,120000,1000,,1"
        ]
    );
    assert!(outcome
        .stderr
        .contains("moved forward because time steps back: 2"));
    assert!(outcome
        .stderr
        .contains("dropped because time steps back: 1"));
}

#[test]
fn a_period_over_the_limit_is_cut_to_it() {
    let outcome = import(pair("1.000000", "9000.000000"), &[]);
    assert_eq!(outcome.rows(), ["0,0,3600000000000,,1"]);
    assert!(outcome.stderr.contains("limit of one hour: 1"));
}

#[test]
fn a_last_line_cut_short_is_left_out_with_a_warning() {
    let text = pair("1.000000", "1.000005") + &pair("2.000000", "2.000005");
    let outcome = import(&text[..text.len() - 14], &[]);
    assert_eq!(outcome.rows(), ["0,0,5000,,1"]);
    assert!(outcome.stderr.contains("cut short"));
}

#[test]
fn bad_input_gets_one_line_and_no_trace() {
    for (text, message) in [
        (idle("1.000000", "deep"), "line 1: cpu_idle needs state="),
        (
            idle("1.000000", "1").replace("id=0", "id=8192"),
            "line 1: cpu_idle needs cpu_id=",
        ),
        (idle("123456", "1"), "line 1: expected a time in seconds"),
        (
            idle("99999999999.000000", "1"),
            "line 1: the time is over the limit",
        ),
        ("x".repeat(20_000), "line 1: the line is longer"),
        (JOINED.into(), "no idle period found"),
        (String::new(), "no idle period found"),
    ] {
        let outcome = import(text, &[]);
        let start = format!("rmenuctl: standard input: {message}");
        assert!(outcome.stderr.starts_with(&start), "{outcome:?}");
        assert_eq!(outcome.stderr.lines().count(), 1);
        assert!(!outcome.succeeded && outcome.stdout.is_empty());
    }
}

#[test]
fn json_gives_a_summary() {
    let outcome = import(LAYOUTS[3], &[&MACHINE[..], &["--json"]].concat());
    let expected = json!({
        "format": 1, "periods": 3, "gaps": 0, "timers_known": true, "warnings": [],
        "cpus": [
            {"cpu": 0, "periods": 1, "idle_ns": 1_000_000},
            {"cpu": 1, "periods": 2, "idle_ns": 6_200_000},
        ],
    });
    assert_eq!(
        serde_json::from_str::<Value>(&outcome.stdout).unwrap(),
        expected
    );
}

#[test]
fn an_output_file_changes_only_once_there_is_a_trace() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("idle.csv.gz");
    let options = [&MACHINE[..], &["-o", path.to_str().unwrap()]].concat();
    assert!(!import("", &options).succeeded && !path.exists());

    let old = "old ".repeat(1000);
    fs::write(&path, &old).unwrap();
    assert!(!import("", &options).succeeded);
    assert_eq!(fs::read_to_string(&path).unwrap(), old);

    assert!(import(LAYOUTS[0], &options).succeeded);
    assert!(fs::read(&path).unwrap().starts_with(&[0x1f, 0x8b]));
    assert_eq!(Reader::open(&path).unwrap().map(Result::unwrap).count(), 3);
}
