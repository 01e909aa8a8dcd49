// SPDX-License-Identifier: GPL-2.0

//! Files as Debian's trace-cmd 3.1.6 and perf 6.1 saved them in a guest.
//!
//! Each has beside it what `trace-cmd report -t` or `perf script --ns` prints for it. The guest's
//! `/proc/kallsyms` was cut down to a few symbols, to keep the files small.

use std::fs::{self, File};
use std::process::Stdio;

use rmenu_trace::format::Tables;

use crate::common::{assert_has, json, state_file, Machine, CPU};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../trace/tests/fixtures");
const TRACED: &str = "--table spr --hz 250";

/// A machine with the symbols of the boot that the files were recorded in.
fn traced_machine() -> Machine {
    let machine = Machine::empty();
    machine.write(
        "proc/kallsyms",
        include_str!("../../../trace/tests/fixtures/kallsyms"),
    );
    machine
}

/// What a file and its text both give. The text has no release. Nor does it say which events came
/// from an interrupt, which the two lengths of a chain depend on.
fn shared_part(trace: &str) -> String {
    let without_chains = |line: &str| {
        let fields = Vec::from_iter(line.split(','));
        match line.starts_with('#') {
            true => format!("{line}\n"),
            false => [&fields[..9], &fields[11..]].concat().join(",") + "\n",
        }
    };
    let lines = trace.lines().filter(|line| !line.starts_with("# kernel:"));
    lines.map(without_chains).collect()
}

#[test]
fn a_binary_file_gives_the_same_trace_as_its_tools_text() {
    let machine = traced_machine();
    // Version 7 is of an instance. The second of perf's has `-z -g`, and the third `-o -`.
    for name in [
        "trace-v6.dat",
        "trace-v7.dat",
        "perf.data",
        "perf-z.data",
        "perf-pipe.data",
    ] {
        if name == "perf-pipe.data" {
            // From a pipe, `perf script` names no handlers.
            machine.write("proc/kallsyms", "");
        }
        let packed = format!("{FIXTURES}/{name}.xz");
        let plain = liblzma::decode_all(File::open(&packed).unwrap()).unwrap();
        fs::write(machine.path("plain"), plain).unwrap();
        let import = |file: &str| shared_part(&machine.text(&format!("import {TRACED} '{file}'")));
        let expected = import(&format!("{FIXTURES}/{name}.txt.xz"));
        assert!(
            expected.lines().count() > 20 && !expected.contains("timers: unknown"),
            "{expected}"
        );
        assert_eq!(import("plain"), expected, "{name}");
        assert_eq!(import(&packed), expected, "{name}");
    }
}

#[test]
fn compare_and_explain_take_them_directly() {
    let machine = traced_machine();
    for name in ["trace-v7.dat.xz", "perf.data.xz", "perf.data.txt.xz"] {
        let file = format!("{FIXTURES}/{name}");
        machine.text(&format!("import {TRACED} -o idle.csv '{file}'"));
        for command in ["compare", "explain"] {
            let piped = |file: File| {
                let mut run = machine.command(&format!("--json {command} {TRACED} -"));
                let output = run.stdin(Stdio::from(file)).output().unwrap();
                assert!(output.status.success(), "{output:?}");
                json(&output.stdout)
            };
            let expected = piped(File::open(machine.path("idle.csv")).unwrap());
            assert_eq!(
                piped(File::open(&file).unwrap()),
                expected,
                "{command} {name}"
            );
        }
    }
}

#[test]
fn a_table_for_each_kind_of_core_goes_into_the_trace() {
    let machine = Machine::new(4);
    machine.set_states(1, &[("snooze", 0, 0), ("XCEDE", 50, 500)]);
    machine.write(state_file(3, 1, "disable"), 1);
    machine.text(&format!(
        "import --table {CPU} -o idle.csv '{FIXTURES}/trace-v6.dat.xz'"
    ));
    let tables = Tables::load(machine.path("idle.csv").to_str().unwrap()).unwrap();
    let deepest = |cpu| (&*tables.of(cpu).states[1].name, tables.of(cpu).unusable());
    assert_eq!(
        [0, 1, 2, 3].map(deepest),
        [("CEDE", 0), ("XCEDE", 0), ("CEDE", 0), ("CEDE", 0b10)]
    );
}

#[test]
fn a_directory_of_lttngs_is_named() {
    let machine = Machine::empty();
    machine.write("session/kernel/metadata", "/* CTF 1.8 */");
    for command in ["import", "compare", "explain"] {
        assert_has(
            &machine.error(&format!("{command} session")),
            "session: this is an LTTng (CTF) trace",
        );
    }
}
