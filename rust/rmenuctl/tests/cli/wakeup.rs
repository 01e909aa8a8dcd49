// SPDX-License-Identifier: GPL-2.0

//! `wakeup`, `report` and `calibrate`. The threads are real, but the made-up counters stand still.

use crate::common::{assert_has, state_file, text, Machine, CPU, GOVERNOR};
use crate::runnable_machine;

/// A machine that the waker can run on too. A host with one CPU must refuse `command`.
fn machine_with_waker(command: &str) -> Option<Machine> {
    let (machine, cpus) = runnable_machine();
    if cpus.len() == 1 {
        assert_has(&machine.error(command), "need a CPU each");
    }
    (cpus.len() == 2).then_some(machine)
}

#[test]
fn every_mode_interval_and_governor_gets_a_row() {
    let Some(machine) = machine_with_waker("wakeup") else {
        return;
    };
    let arguments =
        "wakeup --mode pipe,timer --interval 100-200 --governors menu,teo --count 20 --warmup 2";
    let report = machine.json(arguments);
    let mut rows = report["results"].as_array().unwrap().iter();
    for mode in ["pipe", "timer"] {
        for (interval_us, governor) in [(100, "menu"), (100, "teo"), (200, "menu"), (200, "teo")] {
            let row = rows.next().unwrap();
            assert_eq!([&row["mode"], &row["governor"]], [mode, governor]);
            assert_eq!(
                [&row["intervals_us"][0], &row["wakeups"]],
                [interval_us, 20]
            );
            assert_eq!(row["states"][1]["name"], "CEDE");
            // No wake-up comes early, however slow the host is.
            assert!(row["elapsed_ns"].as_u64().unwrap() >= 20 * interval_us * 1000);
            assert!(row["latency"]["max_ns"].as_u64() <= row["elapsed_ns"].as_u64());
        }
    }
    assert!(rows.next().is_none());
    assert_has(&machine.text(arguments), "timer 200 us teo 0 0 0.00");
    assert_eq!(machine.read(GOVERNOR), "menu");
}

#[test]
fn a_trace_plays_one_cpu_with_its_busy_time() {
    let Some(machine) = machine_with_waker("wakeup") else {
        return;
    };
    let rows = "cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n\
                4,0,100000,100000,1\n5,0,1,,1\n4,9000000,100000,500000,1\n4,9200000,100000,,1";
    machine.write("trace.csv", rows);
    let played =
        |options| machine.json(&format!("wakeup --trace trace.csv {options}"))["results"][0].take();
    let whole = played("");
    assert_eq!([&whole["trace_cpu"], &whole["wakeups"]], [4, 3]);
    assert!(whole["elapsed_ns"].as_u64().unwrap() >= 9_300_000);
    assert_eq!(played("--count 2")["wakeups"], 2);
    assert_eq!(played("--trace-cpu 5")["wakeups"], 1);
    assert_has(
        &machine.error("wakeup --trace trace.csv --trace-cpu 6"),
        "no rows for CPU 6",
    );
    machine.write("trace.csv", format!("{rows}\n4,x,1,,1"));
    assert_has(
        &machine.error("wakeup --trace trace.csv"),
        "trace.csv: line 6",
    );
}

#[test]
fn the_cpus_must_be_online_and_apart() {
    let machine = Machine::new(2);
    assert_has(
        &machine.error("wakeup --wakee 2"),
        "CPU 2 is not online: choose from 0-1",
    );
    assert_has(
        &machine.error("wakeup --waker 1 --wakee 1"),
        "need a CPU each",
    );
}

#[test]
fn siblings_get_a_warning() {
    let (machine, cpus) = runnable_machine();
    let file = format!("{CPU}/cpu{}/topology/thread_siblings_list", cpus[0]);
    machine.write(file, machine.read(format!("{CPU}/online")));
    let output = machine.run("wakeup --mode timer --count 1 --warmup 0");
    assert_eq!(
        text(&output.stderr).contains("share a core"),
        cpus.len() == 2
    );
}

#[test]
fn the_report_fits_a_mail_and_keeps_private_arguments_out() {
    let Some(machine) = machine_with_waker("report") else {
        return;
    };
    machine.load_rmenu();
    machine.write("proc/version", "Linux version 7.3.1-test (me@box)");
    machine.write("boot/config-7.3.1-test", "CONFIG_HZ_100=y\nCONFIG_HZ=100");
    machine.write("proc/cmdline", "root=UUID=private nohz_full=2-3");
    machine.write(
        "proc/cpuinfo",
        format!("processor : 0\ncpu\t: POWER10{}", " and so on".repeat(20)),
    );
    let report = machine.text("report --count 5");
    for words in [
        "Kernel: 7.3.1-test, HZ=100",
        "Booted: nohz_full=2-3",
        "CPU: POWER10",
        "CEDE 12 us 120 us",
    ] {
        assert_has(&report, words);
    }
    for governor in ["menu ", "teo ", "rmenu ", "rmenu:polling_bias=1 "] {
        assert_eq!(
            report
                .lines()
                .filter(|line| line.starts_with(governor))
                .count(),
            5
        );
    }
    assert!(!report.contains("private"));
    assert!(report.lines().all(|line| line.len() <= 78), "{report}");
}

#[test]
fn calibrate_overrides_nothing_that_it_did_not_see_entered() {
    let (machine, cpus) = runnable_machine();
    let wakee = cpus[cpus.len() - 1];
    machine.set_states(
        wakee,
        &[("WFI", 1, 1), ("sleep", 900, 900), ("off", 1000, 1000)],
    );
    machine.write(state_file(wakee, 2, "disable"), 1);
    let report = machine.json("calibrate --count 1 --interval 50");
    let verdicts = [0, 1, 2].map(|state| &report["states"][state]["verdict"]);
    assert_eq!(verdicts, ["reference", "not_entered", "disabled"]);
    assert_eq!(report["reference_polls"], false);
    assert!(report["options"].is_null());
    let disabled = [0, 1, 2].map(|state| machine.read(state_file(wakee, state, "disable")));
    assert_eq!(disabled, ["0", "0", "1"]);
}
