// SPDX-License-Identifier: GPL-2.0

//! No output destroys an input, or the file that it was to replace.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{symlink, MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Output;

use crate::common::{assert_has, text, Machine};

const EVENTS: &str = include_str!("../../../trace/tests/fixtures/tracefs.txt");
const TABLE: &str = "name,exit_latency_us,target_residency_us,polling\npoll,0,0,1\ndeep,9,90,0";

/// The commands that write something else than a trace, up to the name of the file.
const REPORTS: [&str; 3] = [
    "compare --table power10 idle.csv --html",
    "advise --table power10 idle.csv --html",
    "stat --prometheus --output",
];

/// One with `events.txt`, `table.csv` and `idle.csv`.
fn machine() -> Machine {
    let machine = Machine::new(1);
    machine.write("events.txt", EVENTS.trim());
    machine.write("table.csv", TABLE);
    machine.text("import events.txt -o idle.csv");
    machine
}

/// Runs `script`, in which `$0` is rmenuctl.
fn shell(machine: &Machine, script: &str) -> Output {
    let mut sh = machine.program("sh");
    (sh.args(["-c", script, env!("CARGO_BIN_EXE_rmenuctl")])
        .output())
    .unwrap()
}

#[test]
fn an_input_is_refused_as_the_output_by_any_name() {
    let machine = machine();
    symlink("events.txt", machine.path("soft")).unwrap();
    fs::hard_link(machine.path("events.txt"), machine.path("hard")).unwrap();
    for arguments in [
        "import events.txt -o events.txt",
        "import events.txt -o soft",
        "import events.txt -o ./hard",
        "import - -o events.txt <events.txt",
        "import events.txt >>events.txt",
        "import events.txt --table table.csv -o table.csv",
        "compare idle.csv --table table.csv --html table.csv",
    ] {
        let output = shell(&machine, &format!("\"$0\" {arguments}"));
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert_has(&text(&output.stderr), "it is the input");
        assert_eq!(machine.read("events.txt"), EVENTS.trim());
        assert_eq!(machine.read("table.csv"), TABLE);
    }
}

#[test]
fn a_trace_of_any_format_is_replaced_by_no_other_kind_of_file() {
    let machine = machine();
    machine.text("import events.txt -o own.gz");
    let own = machine.read("idle.csv");
    machine.write("own.html", &own);
    machine.write("own-later", format!("# format: 999\n{own}"));
    let script = "<script class=\"trace-data\" type=\"application/text\">";
    let page = format!("<!DOCTYPE html>\n<html>\n{script}\n{EVENTS}</script>");
    machine.write("systrace.html", page);
    machine.write("log", "a console's log\n".repeat(30_000) + EVENTS);
    fs::write(
        machine.path("perfetto"),
        b"\x0a\x02\x40\x01\x0a\x02\x40\x02",
    )
    .unwrap();
    fs::write(machine.path("lttng"), b"\xc1\x1f\xfc\xc1").unwrap();
    let mut traces = vec![
        "own.gz",
        "own.html",
        "own-later",
        "systrace.html",
        "log",
        "perfetto",
        "lttng",
    ];
    for name in [
        "trace-v6.dat.xz",
        "trace-v7.dat.xz",
        "perf.data.xz",
        "perf-script.txt",
    ] {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../trace/tests/fixtures");
        fs::copy(fixtures.join(name), machine.path(name)).unwrap();
        traces.push(name);
    }
    for trace in traces {
        let before = fs::read(machine.path(trace)).unwrap();
        let import = (!trace.starts_with("own")).then_some("import events.txt -o");
        for command in REPORTS.into_iter().chain(import) {
            let message = machine.error(&format!("{command} {trace}"));
            assert_has(&message, "which would be lost");
            assert_eq!(fs::read(machine.path(trace)).unwrap(), before);
        }
    }
    assert_has(
        &machine.error("import events.txt -o table.csv"),
        "is a state table",
    );

    // Each command still replaces what it wrote before, and an empty file.
    machine.text("import events.txt -o own.gz");
    File::create(machine.path("result")).unwrap();
    for command in REPORTS.repeat(2) {
        machine.text(&format!("{command} result"));
        machine.text(&format!("{command} result.gz"));
    }
    for _ in 0..2 {
        machine.text("generate man pages");
    }
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_no_other() {
    let machine = machine();
    machine.write("pages/old.html", "precious");
    let script =
        "trap '' XFSZ; ulimit -f 1; \"$0\" compare --table power10 idle.csv --html pages/old.html";
    let output = shell(&machine, script);
    assert_has(
        &text(&output.stderr),
        "cannot write pages/old.html: File too large",
    );
    assert_eq!(machine.read("pages/old.html"), "precious");
    assert_eq!(fs::read_dir(machine.path("pages")).unwrap().count(), 1);
}

#[test]
fn an_unwritable_output_is_found_before_the_input_is_read() {
    let machine = Machine::empty();
    machine.write("directory/rubbish", "not a trace");
    symlink("circle", machine.path("circle")).unwrap();
    for path in [
        "absent/file",
        "absent/",
        "directory",
        "directory/rubbish/file",
        "circle",
    ] {
        for command in ["compare --html", "import -o"] {
            let message = machine.error(&format!("{command} {path} directory/rubbish"));
            assert_has(&message, &format!("cannot write {path}"));
        }
    }
}

#[test]
fn links_and_modes_outlive_a_new_file() {
    let machine = machine();
    machine.write("real/old.csv", "old");
    fs::set_permissions(machine.path("real/old.csv"), Permissions::from_mode(0o604)).unwrap();
    symlink("old.csv", machine.path("real/link")).unwrap();
    symlink("real/new.csv", machine.path("dangling")).unwrap();
    for (link, file, mode) in [
        ("real/link", "real/old.csv", 0o604),
        ("dangling", "real/new.csv", 0o640),
    ] {
        shell(
            &machine,
            &format!("umask 027; \"$0\" import events.txt -o {link}"),
        );
        assert!(machine.path(link).is_symlink());
        assert_eq!(machine.read(file), machine.read("idle.csv"));
        assert_eq!(machine.path(file).metadata().unwrap().mode() & 0o777, mode);
    }
}

#[test]
fn pipes_and_open_files_are_written_in_place() {
    let machine = machine();
    let trace = machine.read("idle.csv");
    for name in ["-", "/dev/stdout"] {
        assert_eq!(
            machine.text(&format!("import events.txt -o {name}")).trim(),
            trace
        );
    }
    let piped = shell(
        &machine,
        "mkfifo pipe; cat pipe & \"$0\" import events.txt -o pipe; wait",
    );
    assert_eq!(text(&piped.stdout).trim(), trace);

    machine.write("log", "first");
    let log = File::options().append(true).open(machine.path("log"));
    let mut command = machine.command("import events.txt -o /dev/stdout");
    assert!(command
        .stdout(log.unwrap())
        .output()
        .unwrap()
        .status
        .success());
    shell(&machine, "\"$0\" import events.txt -o /dev/fd/3 3>>log");
    assert_eq!(machine.read("log"), format!("first\n{trace}\n{trace}"));
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let machine = machine();
    let (trace, table) = ("a\x1b[2J.csv", "b\x07\u{9b}.csv");
    machine.write(trace, machine.read("idle.csv"));
    machine.write(table, TABLE.replace("deep", "\x1b[31m"));
    let output = machine.run(&format!("explain --table '{table}' '{trace}'"));
    assert_has(&text(&output.stdout), "a?[2J.csv");
    let all = text(&output.stdout) + &text(&output.stderr);
    assert!(
        !all.contains(|c: char| c.is_control() && c != '\n'),
        "{all:?}"
    );
}
