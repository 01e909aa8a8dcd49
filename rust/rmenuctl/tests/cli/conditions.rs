// SPDX-License-Identifier: GPL-2.0

//! Old kernels, disabled states and latency limits: showing them, and setting them for a run.

use std::fs;

use serde_json::json;

use crate::common::{assert_has, json, state_file, text, Machine, CPU, GOVERNOR};
use crate::runnable_machine;

const DEVICE: &str = "dev/cpu_dma_latency";

fn set_limit(machine: &Machine, us: u32) {
    machine.write(DEVICE, "");
    fs::write(machine.path(DEVICE), us.to_ne_bytes()).unwrap();
}

#[test]
fn linux_4_18_shows_what_it_has_and_says_what_it_lacks() {
    let (machine, cpus) = runnable_machine();
    machine.set_counters(cpus[0], 1, [7, 2_000_000, 0, 0]);
    let remove = |path: String| fs::remove_file(machine.path(path)).unwrap();
    remove(format!("{CPU}/cpuidle/available_governors"));
    remove(GOVERNOR.into());
    machine.write(format!("{GOVERNOR}_ro"), "menu");
    for (&cpu, state) in cpus.iter().flat_map(|cpu| [(cpu, 0), (cpu, 1)]) {
        remove(state_file(cpu, state, "above"));
        remove(state_file(cpu, state, "below"));
    }

    let wakeup = "wakeup --mode timer --count 2 --warmup 0";
    for command in [
        "stat",
        "stat --repeat 1 --governors menu -- true",
        wakeup,
        "doctor",
    ] {
        let output = machine.run(command);
        assert!(output.status.success() || command == "doctor", "{output:?}");
        assert_has(
            &text(&output.stdout),
            "lacks the counters above (Linux 5.0), below (Linux 5.0)",
        );
        let report = json(&machine.run(&format!("--json {command}")).stdout);
        assert_eq!(report["missing"], json!(["above", "below", "rejected"]));
    }
    assert_has(&machine.text("stat"), "7 2.000 - - - - -");
    assert!(machine.json("stat")["total"]["above_percent"].is_null());
    assert!(machine.json(wakeup)["results"][0]["below"].is_null());
    let diagnosis = text(&machine.run("doctor").stdout);
    assert_has(
        &diagnosis,
        "warn cpuidle the governor is menu, and cannot be switched",
    );
    assert_has(
        &machine.error("wakeup --governors ladder"),
        "cpuidle_sysfs_switch",
    );
    assert_has(&machine.error("record"), "mount -t tracefs");
}

#[test]
fn states_and_limits_explain_the_figures() {
    let machine = Machine::new(3);
    machine.set_states(2, &[("snooze", 0, 0), ("CEDE", 20, 200)]);
    machine.write(state_file(1, 1, "disable"), 1);
    for (cpu, own_limit) in [(0, "0"), (1, "n/a"), (2, "50")] {
        (0..2).for_each(|state| machine.write(state_file(cpu, state, "rejected"), 4 * state));
        machine.write(
            format!("{CPU}/cpu{cpu}/power/pm_qos_resume_latency_us"),
            own_limit,
        );
    }
    assert_eq!(machine.json("stat")["latency_limit_known"], false);
    set_limit(&machine, 70);
    for command in ["stat", "doctor"] {
        let shown = text(&machine.run(command).stdout);
        assert_has(&shown, "CEDE 12 us 120 us 8 0-1 disabled on CPU 1");
        assert_has(&shown, "CEDE 20 us 200 us 4 2");
        assert_has(
            &shown,
            "limit: 70 us for all CPUs; 0 us for CPU 1; 50 us for CPU 2.",
        );
        let report = json(&machine.run(&format!("{command} --json")).stdout);
        assert_eq!(
            [0, 1].map(|state| &report["states"][state]["disabled"]),
            [false, true]
        );
        assert_eq!(report["latency_limit_us"], 70);
        assert_eq!(report["cpu_latency_limits_us"], json!({"1": 0, "2": 50}));
        assert_eq!(report["missing"], json!([]));
    }
    set_limit(&machine, 2_000_000_000);
    let rejected = state_file(0, 1, "rejected");
    let report = machine.json(&format!("stat --cpu 0 -- sh -c 'echo 9 >{rejected}'"));
    let cede = &report["states"][1];
    assert_eq!(
        [
            &cede["rejected"],
            &cede["exit_latency_ns"],
            &cede["target_residency_ns"]
        ],
        [5, 12_000, 120_000]
    );
    assert_has(&machine.text("stat --cpu 0"), "PM QoS latency limit: none.");
}

#[test]
fn a_setting_holds_its_knobs_for_its_own_runs_only() {
    let machine = Machine::new(2);
    set_limit(&machine, 2_000_000_000);
    machine.write(state_file(1, 0, "disable"), 1);
    let files = format!("{GOVERNOR} {CPU}/cpu?/cpuidle/state?/disable");
    machine.write("bench", format!("echo $(cat {files}) >>seen"));
    let settings = [
        "teo:latency_limit=CEDE:disable=CEDE",
        "menu",
        "menu:latency_limit=20:enable=snooze:disable=1@0",
    ];
    let report = machine.json(&format!(
        "stat --repeat 1 --governors {} -- sh bench",
        settings.join(",")
    ));
    assert_eq!(
        machine.read("seen"),
        "teo 0 1 1 1\nmenu 0 0 1 0\nmenu 0 1 0 0"
    );
    let results = [0, 1, 2].map(|index| &report["results"][index]);
    assert_eq!(results.map(|result| &result["governor"]), settings);
    assert_eq!(
        [0, 2].map(|index| &results[index]["runs"][0]["latency_limit_us"]),
        [12, 20]
    );
    machine.text("stat -- sh bench");
    assert!(machine.read("seen").ends_with("\nmenu 0 0 1 0"));

    for (setting, cause) in [
        ("teo:disable=C6", "no state \"C6\", only snooze, CEDE"),
        ("teo:disable=CEDE@5", "no such CPU"),
        ("teo:latency_limit=C6", "the states are snooze, CEDE"),
    ] {
        assert_has(
            &machine.error(&format!("stat --governors menu,{setting} -- touch ran")),
            cause,
        );
    }
    assert!(!machine.path("ran").exists());
}

#[test]
fn an_override_for_a_missing_state_is_set_with_a_warning() {
    let machine = Machine::new(1);
    machine.load_rmenu();
    for (name, warns) in [("state1_latency_us", false), ("state2_residency_us", true)] {
        let file = format!("{}/{name}", crate::common::RMENU);
        machine.write(&file, 0);
        for command in [
            format!("stat --repeat 1 --governors rmenu:{name}=5 -- true"),
            format!("tune {name}=5"),
        ] {
            let output = machine.run(&command);
            assert!(output.status.success(), "{output:?}");
            assert_eq!(
                text(&output.stderr).contains("this machine has no state 2"),
                warns
            );
        }
        assert_eq!(machine.read(&file), "5");
    }
}
