// SPDX-License-Identifier: GPL-2.0

//! What `rmenuctl record` says when it cannot start. Real recordings are in the kselftests.

use std::fs;

use crate::common::{assert_has, text, Machine, CPU};

const INSTANCES: &str = "sys/kernel/tracing/instances";

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    assert_has(&Machine::empty().error("record"), "CONFIG_CPU_IDLE");
    let machine = Machine::new(2);
    assert_has(&machine.error("record"), "mount -t tracefs");
    assert_has(&machine.error("record --cpu 5"), "choose from 0-1");
    assert_has(
        &machine.error("record -o no/idle.csv"),
        "cannot write no/idle.csv",
    );
    machine.write(format!("{CPU}/cpuidle/current_driver"), "none");
    assert_has(&machine.error("record"), "no idle driver");
}

#[test]
fn a_failed_start_leaves_files_and_tracing_as_they_were() {
    let machine = Machine::new(2);
    // Unlike tracefs, a directory gives a new instance no files, so setting it up fails.
    fs::create_dir_all(machine.path(format!("{INSTANCES}/theirs"))).unwrap();
    machine.write("old.csv", "precious");
    for name in ["old.csv", "new.csv"] {
        let output = machine.run(&format!("record -o {name} -- touch ran"));
        assert!(!output.status.success());
        assert_has(&text(&output.stderr), INSTANCES);
    }
    assert_eq!(machine.read("old.csv"), "precious");
    assert!(!machine.path("new.csv").exists() && !machine.path("ran").exists());
    assert!(machine.path(format!("{INSTANCES}/theirs")).exists());
}

#[test]
fn impossible_options_are_refused() {
    for options in [
        "--duration 0",
        "--duration=-1",
        "--duration nan",
        "--buffer-kb 0",
    ] {
        let output = Machine::empty().run(&format!("record {options}"));
        assert_has(&text(&output.stderr), "invalid value");
    }
}
