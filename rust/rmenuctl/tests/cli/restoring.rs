// SPDX-License-Identifier: GPL-2.0

//! Whatever a command changed is put back: at the end, after an error, and on a signal.

use std::io;
use std::process::{Output, Stdio};

use nix::sys::signal::{kill, Signal};
use nix::unistd::Pid;

use crate::common::{assert_has, json, state_file, Machine, GOVERNOR, RMENU};
use crate::runnable_machine;

const BIASED: &str = "rmenu:polling_bias=1";

/// A command with a background job, and an orphan in a session of its own. Each is listed in `pids`.
const FAMILY: &str = "ulimit -c 0; echo $$ >>pids; sleep 600 & echo $! >>pids; \
                      (setsid sleep 600 & echo $! >>pids); echo yes >started; wait";

#[track_caller]
fn assert_all_ended(machine: &Machine, count: usize) {
    let pids = machine.read("pids");
    assert_eq!(pids.lines().count(), count);
    for pid in pids.lines().map(|pid| Pid::from_raw(pid.parse().unwrap())) {
        assert!(kill(pid, None).is_err(), "{pid} still runs");
    }
}

#[track_caller]
fn assert_as_found(machine: &Machine) {
    assert_eq!(machine.read(GOVERNOR), "menu");
    assert_eq!(machine.read(format!("{RMENU}/polling_bias")), "0");
}

/// Sends `signal` once the command has written `text` to `file`.
fn interrupt(
    machine: &Machine,
    arguments: &str,
    (file, text): (&str, &str),
    signal: Signal,
) -> Output {
    let child = machine
        .command(arguments)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    machine.wait_for(file, text);
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(128 + signal as i32));
    output
}

#[test]
fn after_a_failing_command_and_the_earlier_runs_are_reported() {
    let machine = Machine::new(1);
    machine.load_rmenu();
    let script = format!("grep -q teo {GOVERNOR} || exit 3");
    let output = machine.run(&format!(
        "stat --json --governors teo,{BIASED} -- sh -c '{script}'"
    ));
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(json(&output.stdout)["results"][0]["governor"], "teo");
    assert_as_found(&machine);
    machine.error(&format!("stat --governors {BIASED} -- ./absent"));
    assert_as_found(&machine);
}

#[test]
fn each_cpus_own_setting_outlives_one_for_all() {
    let machine = Machine::new(1);
    machine.load_rmenu();
    let own = format!("{RMENU}/cpu0/latency_weight");
    machine.write(&own, 7);
    machine.text(&format!(
        "stat --governors rmenu:latency_weight=9 -- cp {RMENU}/latency_weight {own}"
    ));
    assert_eq!(machine.read(&own), "7");
}

#[test]
fn on_a_signal_to_stat_which_stops_the_command_and_its_children() {
    for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
        let machine = Machine::new(1);
        machine.load_rmenu();
        let arguments = format!("stat --governors {BIASED} -- sh -c '{FAMILY}'");
        interrupt(&machine, &arguments, ("started", "yes"), signal);
        assert_as_found(&machine);
        assert_all_ended(&machine, 3);
    }
}

#[test]
fn a_child_that_ignores_signals_is_killed() {
    let machine = Machine::new(1);
    let script = format!("(trap \"\" TERM; sleep 600 & echo $! >>pids); {FAMILY}");
    let arguments = format!("stat -- sh -c '{script}'");
    interrupt(&machine, &arguments, ("started", "yes"), Signal::SIGTERM);
    assert_all_ended(&machine, 4);
}

#[test]
fn a_closed_pipe_does_not_hide_the_commands_failure() {
    let machine = Machine::new(1);
    for options in ["", "--json", "--interval 0.01", "--governors teo,menu"] {
        // Under menu it fails, so a comparison has teo's run to print.
        let script = format!("sleep 0.1; grep -q teo {GOVERNOR} || exit 3");
        let mut command = machine.command(&format!("stat {options} -- sh -c '{script}'"));
        let (_, writer) = io::pipe().unwrap();
        let output = command.stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(3), "{options}: {output:?}");
    }
}

#[test]
fn on_a_signal_to_wakeup() {
    let (machine, cpus) = runnable_machine();
    machine.load_rmenu();
    for mode in &["timer", "pipe"][..cpus.len()] {
        let arguments = format!("wakeup --mode {mode} --interval 10000000 --governors {BIASED}");
        interrupt(&machine, &arguments, (GOVERNOR, "rmenu"), Signal::SIGINT);
        assert_as_found(&machine);
    }
}

#[test]
fn on_a_signal_to_calibrate() {
    let (machine, cpus) = runnable_machine();
    let deep = state_file(cpus[cpus.len() - 1], 1, "disable");
    interrupt(
        &machine,
        "calibrate --interval 10000000",
        (&deep, "1"),
        Signal::SIGTERM,
    );
    assert_eq!(machine.read(&deep), "0");
}

#[test]
fn a_wrong_name_is_refused_before_anything_runs() {
    let machine = Machine::new(1);
    let error =
        |governors| machine.error(&format!("stat --governors teo,{governors} -- touch ran"));
    assert_has(
        &error("rmenu"),
        "no governor \"rmenu\", only menu, teo; run `modprobe rmenu`",
    );
    assert_has(&error("ladder"), "CONFIG_CPU_IDLE_GOV_LADDER");
    machine.load_rmenu();
    for name in ["speed", "reset", "../rmenu/io_boost", "cpu9/latency_weight"] {
        let message = machine.error(&format!("stat --governors teo,rmenu:{name}=1 -- touch ran"));
        assert_has(&message, "it has io_boost, ");
        assert_has(
            &message,
            "polling_bias, stateN_latency_us, stateN_residency_us",
        );
    }
    assert!(!machine.path("ran").exists());
}
