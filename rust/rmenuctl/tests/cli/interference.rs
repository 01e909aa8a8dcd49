// SPDX-License-Identifier: GPL-2.0

//! What else can happen during a run: a second run, a kill, a governor switch, a reload of rmenu.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::common::{assert_has, json, state_file, text, Machine, CPU, GOVERNOR, RMENU};
use crate::runnable_machine;

/// Starts a run whose command lasts until its standard input is closed.
fn hold(machine: &Machine, setting: &str) -> Child {
    let script = "echo yes >started; cat";
    let mut command = machine.command(&format!(
        "stat --repeat 1 --governors {setting} -- sh -c '{script}'"
    ));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn();
    machine.wait_for("started", "yes");
    child.unwrap()
}

#[test]
fn a_second_run_is_refused_and_one_that_only_looks_is_not() {
    let (machine, _) = runnable_machine();
    machine.load_rmenu();
    let mut first = hold(&machine, "teo");
    let busy = format!(
        "rmenuctl stat (pid {}) is changing this machine",
        first.id()
    );
    for second in [
        "stat --governors rmenu -- true",
        "wakeup --governors teo",
        "calibrate",
        "report",
        "apply menu",
        "tune io_boost=1",
    ] {
        assert_has(&machine.error(second), &busy);
    }
    assert_eq!(
        machine.json("stat --repeat 1 -- true")["results"][0]["governor"],
        "teo"
    );
    assert_eq!(machine.json("stat")["left_behind"], json!([]));
    assert!(first.wait().unwrap().success());
    assert_eq!(machine.read(GOVERNOR), "menu");
    assert!(!machine.path("run/rmenuctl/journal").exists());
    machine.text("tune io_boost=1");
}

#[test]
fn what_a_killed_calibration_left_is_reported_and_then_put_back() {
    let (machine, cpus) = runnable_machine();
    let deep = state_file(cpus[cpus.len() - 1], 1, "disable");
    let mut child = machine
        .command("calibrate --interval=10000000")
        .spawn()
        .unwrap();
    machine.wait_for(&deep, "1");
    child.kill().unwrap();
    child.wait().unwrap();

    let stat = machine.run("stat --json");
    assert_has(
        &text(&stat.stderr),
        &format!("was killed, and left /{deep} at 1 (it was 0)"),
    );
    let left = json!([{"file": format!("/{deep}"), "old": "0", "new": "1"}]);
    assert_eq!(json(&stat.stdout)["left_behind"], left);
    assert_has(&text(&machine.run("doctor").stdout), "warn leftovers");
    assert_eq!(machine.read(&deep), "1");

    let again = machine.json("calibrate --count 1 --interval 50");
    assert_ne!(again["states"][1]["verdict"], "disabled");
    assert_eq!(machine.read(&deep), "0");
    assert_has(&text(&machine.run("doctor").stdout), "ok leftovers");
}

#[test]
fn what_the_user_has_changed_since_a_kill_stays() {
    let machine = Machine::new(1);
    machine.load_rmenu();
    let mut child = hold(&machine, "rmenu:io_boost=1");
    child.kill().unwrap();
    child.wait().unwrap();
    machine.write(GOVERNOR, "teo");
    machine.text("tune polling_bias=1");
    assert_eq!(machine.read(GOVERNOR), "teo");
    assert_eq!(machine.read(format!("{RMENU}/io_boost")), "0");
}

#[test]
fn a_damaged_journal_is_named_and_stops_nothing() {
    let machine = Machine::new(1);
    machine.write("run/rmenuctl/journal", "{");
    for arguments in ["stat", "stat --governors teo -- true"] {
        let output = machine.run(arguments);
        assert!(output.status.success());
        assert_has(&text(&output.stderr), "journal is damaged");
    }
    assert_eq!(text(&machine.run("stat").stderr), "");
}

#[test]
fn a_run_under_a_changing_governor_fails_with_the_cause() {
    let states = format!("{CPU}/cpu0/cpuidle");
    for (script, cause) in [
        (
            format!("echo menu >{GOVERNOR}"),
            "from rmenu to menu during the run: something else",
        ),
        (
            format!("echo menu | tee {GOVERNOR} >{CPU}/cpuidle/available_governors"),
            "rmenu was unloaded",
        ),
        (
            format!("mv {states} old; cp -r old {states}"),
            "changed and came back to rmenu",
        ),
        (
            format!("echo 0 >{RMENU}/io_boost"),
            "io_boost from 1 during the run",
        ),
    ] {
        let machine = Machine::new(1);
        machine.load_rmenu();
        let script = format!("grep -q teo {GOVERNOR} || {{ {script}; }}");
        let output = machine.run(&format!(
            "stat --json --governors teo,rmenu:io_boost=1 -- sh -c '{script}'"
        ));
        assert_eq!(output.status.code(), Some(1), "{script}");
        assert_has(&text(&output.stderr), cause);
        assert_eq!(
            json(&output.stdout)["results"].as_array().unwrap().len(),
            1,
            "teo's run counts"
        );
        assert_eq!(machine.read(GOVERNOR), "menu");
    }
}

#[test]
fn plain_stat_credits_neither_governor_and_leaves_the_new_one() {
    let machine = Machine::new(1);
    let output = machine.run(&format!("stat -- sh -c 'echo teo >{GOVERNOR}'"));
    assert_eq!(output.status.code(), Some(1));
    assert_has(&text(&output.stdout), "menu, then teo on pseries_idle");
    assert_has(&text(&output.stderr), "changed from menu to teo");
    machine.error(&format!("stat --repeat 1 -- sh -c 'echo menu >{GOVERNOR}'"));
    assert_eq!(machine.read(GOVERNOR), "menu");
}

#[test]
fn rmenus_figures_start_again_at_a_reset_or_a_reload_even_if_they_catch_up() {
    const HEADER: &str =
        "cpu periods timer_queries tick_stops boosts resets latency_ns latency_ppm";
    let reload = format!("mv {RMENU} old; cp -r old {RMENU};");
    for (first, resets, periods, latency_ns) in [
        ("", 0, 50, 3000),
        ("", 1, 150, 4000),
        (&reload, 0, 150, 4000),
    ] {
        let machine = Machine::new(2);
        machine.load_rmenu();
        machine.write(
            format!("{RMENU}/cpus"),
            format!("{HEADER}\n0 100 0 0 0 0 1000 10\n1 0 0 0 0 0 0 0"),
        );
        machine.write(
            "later",
            format!("{HEADER}\n0 150 0 0 0 {resets} 4000 30\n1 0 0 0 0 {resets} 0 0"),
        );
        let report = machine.json(&format!("stat -- sh -c '{first} cp later {RMENU}/cpus'"));
        let rmenu = &report["rmenu"];
        assert_eq!(
            [&rmenu["periods"], &rmenu["latency_ns"]],
            [periods, latency_ns]
        );
        assert_eq!(rmenu["restarted"], periods == 150);
        let [mean, most] =
            ["latency_ppm", "max_latency_ppm"].map(|name| rmenu[name].as_f64().unwrap());
        assert!(
            most == 2.0 * mean && (most == 30.0) == (periods == 150),
            "{rmenu}"
        );
        assert_has(
            &machine.text("stat"),
            "Exit latency took 15 ppm of the time, and 30 ppm",
        );
    }
}
