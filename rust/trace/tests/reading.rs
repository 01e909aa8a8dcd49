// SPDX-License-Identifier: GPL-2.0

//! Traces and state tables read alike however they were saved, and errors say where and why.

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use rmenu_trace::format::{CpuRange, Header, Period, PollTimeout, Reader, Table};
use rmenu_trace::input::{Error, Lines, MAX_LINE_BYTES};

const NAMES: &str = "cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n";
const TRACE: &str =
    "# hz: 100\ncpu,start_ns,idle_ns,next_timer_ns,wakes_task\n0,0,50,,1\n3,10,7,7,0\n";
const TABLE_NAMES: &str = "name,exit_latency_us,target_residency_us,polling\n";

fn lines(bytes: impl Into<Vec<u8>>) -> Result<Lines, Error> {
    Lines::new("in.csv", Cursor::new(bytes.into()))
}

fn trace(bytes: impl Into<Vec<u8>>) -> Result<(Header, Vec<Period>), Error> {
    let reader = Reader::new(lines(bytes)?)?;
    Ok((reader.header().clone(), reader.collect::<Result<_, _>>()?))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, Error>, line: u32, cause: &str) {
    let message = result.unwrap_err().to_string();
    let start = format!("in.csv: line {line}: ");
    assert!(
        message.starts_with(&start) && message.contains(cause),
        "{message}"
    );
    assert!(!message.contains('\n'), "{message}");
}

#[test]
fn a_clean_trace_gives_its_values() {
    let (header, periods) = trace(TRACE).unwrap();
    assert_eq!(header.hz, Some(100));
    let timer_wakeup = Period::new(3, 10, 7, Some(7), false);
    assert_eq!(periods[1], timer_wakeup);
    assert_eq!(periods[0].to_string(), "0,0,50,,1");
}

#[test]
fn untidy_traces_read_like_the_clean_one() {
    let utf16 = format!("\u{feff}{TRACE}");
    let reordered = "# hz: 100\nwakes_task,note,Idle ns,cpu,next_timer_ns,start_ns\n\
                     1,\"a, b\",50,0,,0\n0,,7,3,7.0,10\n";
    let variants: [(&str, Vec<u8>); 14] = [
        ("CRLF", TRACE.replace('\n', "\r\n").into()),
        ("CR", TRACE.replace('\n', "\r").into()),
        ("BOM", format!("\u{feff}{TRACE}").into()),
        (
            "UTF-16",
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("blank lines", TRACE.replace('\n', "\n\n \n,,,,\n").into()),
        ("no final newline", TRACE.trim_end().into()),
        ("semicolons", TRACE.replace(',', ";").into()),
        ("tabs", TRACE.replace(',', "\t").into()),
        ("spaces", TRACE.replace(',', " , ").into()),
        ("a title", format!("My trace\n{TRACE}").into()),
        ("a comment", format!("{TRACE}# the end\n").into()),
        ("reordered columns", reordered.into()),
        ("gzip", gzip(TRACE)),
        (
            "two gzip members",
            [gzip(&TRACE[..20]), gzip(&TRACE[20..])].concat(),
        ),
    ];
    for (name, bytes) in variants {
        assert_eq!(trace(bytes).expect(name), trace(TRACE).unwrap(), "{name}");
    }
}

#[test]
fn truncated_gzip_is_an_error_wherever_it_is_cut() {
    let whole = gzip(TRACE);
    for length in 2..whole.len() {
        let message = trace(&whole[..length]).unwrap_err().to_string();
        assert!(message.starts_with("in.csv: line "), "{message}");
        assert!(message.contains("gzip"), "{message}");
    }
}

#[test]
fn a_bad_row_is_named_with_its_cause() {
    let long = "1".repeat(MAX_LINE_BYTES + 1);
    for (row, cause) in [
        ("0,100,5", "expected 5 fields, found 3"),
        ("0,100,5,,1,9", "expected 5 fields, found 6"),
        ("0,100,\"5,,1", "quotation mark"),
        ("0,100,-5,,1", "idle_ns must be a whole number"),
        ("0,100,1e3,,1", "not \"1e3\""),
        ("#N/A,100,5,,1", "cpu must be a whole number"),
        ("0,,5,,1", "start_ns must be"),
        ("8192,100,5,,1", "cpu is 8192, over the limit of 8191"),
        ("0,99999999999999999999,5,,1", "over the limit"),
        ("0,100,3600000000001,,1", "over the limit"),
        ("0,100,5,,2", "wakes_task is 2"),
        ("0,100,5,4,1", "is more than next_timer_ns"),
        ("0,49,5,,1", "not overlap"),
        (&long, "longer than 16384 bytes"),
    ] {
        assert_error(trace(format!("{NAMES}0,0,50,,1\r\n\n{row}\n")), 4, cause);
    }
}

#[test]
fn a_bad_header_is_named_with_its_cause() {
    for (line, cause) in [
        ("# format: 2", "format version 2 is newer"),
        ("# format: x", "the format version must be"),
        ("# hz: 5", "under the limit of 10"),
        ("# poll_timeout: arm", "poll_timeout must be"),
        ("# state: name=C1", "expected exit_latency_us="),
        ("cpu,start_ns,idle_ns,wakes_task", "no column next_timer_ns"),
        ("# cpus 4-2 nohz_full: 1", "not a range of CPUs"),
        ("# cpus 0-8192 nohz_full: 1", "not a range of CPUs"),
        ("# cpus 0-1 latency_limit_us: x", "latency_limit_us must be"),
        ("cpu,cpu", "cpu appears twice"),
    ] {
        assert_error(trace(format!("\n{line}\n{NAMES}")), 2, cause);
    }
    assert_error(trace("0,0,50,,1\n"), 1, "expected the header row");
    assert!(trace("")
        .unwrap_err()
        .to_string()
        .starts_with("in.csv: empty"));
}

#[test]
fn headers_read_back_for_every_table() {
    for name in Table::all_names() {
        let mut table = Table::load(name).unwrap();
        table.name = "recorded".into();
        let mut header = Header::new(Some(table), Some(1000));
        header.timers_unknown = true;
        assert_eq!(trace(header.to_string()).unwrap(), (header, vec![]));
    }
}

#[test]
fn the_conditions_of_each_cpu_read_back() {
    let table = |name| {
        let mut table = Table::load(name).unwrap();
        table.name = "recorded".into();
        table
    };
    let mut header = Header::new(None, Some(250));
    (header.kernel, header.governor) = (Some("6.1.0-9".into()), Some("teo".into()));
    header.tick_phase_ns = 77;
    for (cpu, name) in (0..).zip(["adl", "adl", "power9", "power9", "adl"]) {
        let mut range = CpuRange::new(cpu..=cpu);
        range.table = Some(table(name));
        (range.latency_limit_ns, range.nohz_full) = ((cpu == 4).then_some(0), cpu == 4);
        header.push(range);
    }
    let read = trace(header.to_string()).unwrap().0;
    assert_eq!((&read, read.cpus.len()), (&header, 2));
    assert_eq!(
        [1, 3].map(|cpu| read.table_of(cpu)),
        [Some(&table("adl")), Some(&table("power9"))]
    );

    let overlapping = format!("# cpus 2-3 nohz_full: 1\n# cpus 0-2 nohz_full: 1\n{NAMES}");
    assert_error(trace(overlapping), 2, "overlap 2-3");
    let comments = format!("# cpus: 8\n# cpus 0-3 run: the server\n{NAMES}");
    assert_eq!(trace(comments).unwrap().0, Header::default());
}

#[test]
fn the_optional_columns_read_back() {
    let mut rows = vec![
        Period::new(0, 0, 50, None, true),
        Period::new(0, 60, 0, Some(9), true),
    ];
    (rows[1].held_ns, rows[1].aborted) = (7, true);
    (rows[0].handler_ns, rows[0].waited_ns, rows[0].chain_length) = (3, 4, 5);
    (rows[0].certain_chain_length, rows[0].latency_limit_us) = (2, Some(0));
    (rows[0].entered_state, rows[0].first_state) = (Some(1), Some(0));
    let text = format!("{:#}{:#}\n{:#}\n", Header::default(), rows[0], rows[1]);
    assert_eq!(trace(text).unwrap().1, rows);
}

#[test]
fn a_table_file_gives_its_states() {
    let text = "# poll_timeout: powernv\r\npolling;name;target_residency_us;exit_latency_us\r\n\
                1;snooze;0;0\r\n0;\"stop; deep\";20;2\r\n";
    let table = Table::read(lines(text).unwrap()).unwrap();
    assert_eq!(table.poll_timeout, PollTimeout::Powernv);
    let states: Vec<_> = (table.states.iter())
        .map(|s| {
            (
                &*s.name,
                s.exit_latency_ns,
                s.target_residency_ns,
                s.polling,
            )
        })
        .collect();
    assert_eq!(
        states,
        [("snooze", 0, 0, true), ("stop; deep", 2000, 20_000, false)]
    );
}

#[test]
fn a_bad_table_is_named_with_its_cause() {
    let table = |rows: &str| Table::read(lines(format!("{TABLE_NAMES}{rows}"))?);
    assert_error(table("C1,1,5,0\nPOLL,0,5,1"), 3, "only the first state may");
    assert_error(
        table("C1,1.5,5,0"),
        2,
        "exit_latency_us must be a whole number",
    );
    assert_error(table("C1,1,4294967296,0"), 2, "over the limit");
    assert_error(table(&"C1,1,1,0\n".repeat(11)), 12, "at most 10 states");
    assert_eq!(
        table("").unwrap_err().to_string(),
        "in.csv: the table has no states"
    );
}

#[test]
fn an_unknown_table_lists_the_known_ones() {
    let message = Table::load("power11").unwrap_err().to_string();
    assert!(message.starts_with("power11: unknown table") && message.contains("power10, "));
}

#[test]
fn a_state_name_keeps_its_closing_quotation_mark() {
    let state = "# state: exit_latency_us=1 target_residency_us=2 polling=0 name=";
    let name = |line: String| {
        let (header, _) = trace(format!("{line}\n{NAMES}")).unwrap();
        header.table.unwrap().states.remove(0).name
    };
    assert_eq!(name(format!("{state}C1 \"fast\"")), "C1 \"fast\"");
    assert_eq!(name(format!("\"{state}C1\",,,,")), "C1");
}
