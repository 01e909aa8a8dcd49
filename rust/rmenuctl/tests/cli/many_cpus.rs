// SPDX-License-Identifier: GPL-2.0

//! What the live commands print stays readable on a machine of 224 CPUs.

use crate::common::{assert_has, state_file, text, Machine, CPU, RMENU};

/// The even CPUs have a deep state and a limit of their own, and CPUs with no pattern have CEDE
/// disabled.
fn large_machine() -> Machine {
    let machine = Machine::new(224);
    machine.load_rmenu();
    for cpu in 0..224 {
        let weight = if cpu % 8 == 0 { 900 } else { 3 };
        machine.write(format!("{RMENU}/cpu{cpu}/latency_weight"), weight);
    }
    for cpu in (0..224).step_by(2) {
        machine.set_states(cpu, &[("snooze", 0, 0), ("CEDE", 20, 200)]);
        machine.write(format!("{CPU}/cpu{cpu}/power/pm_qos_resume_latency_us"), 50);
        machine.set_counters(cpu, 1, [7, 0, 0, 0]);
    }
    for root in 1..15 {
        machine.write(state_file(root * root, 1, "disable"), 1);
    }
    machine
}

#[test]
fn lists_and_rows_of_like_cpus_are_folded() {
    let machine = large_machine();
    for (command, words) in [
        (
            "stat",
            "CEDE 20 us 200 us - 0-222:1/2 disabled on CPU 4,16,36,",
        ),
        ("stat --per-cpu", "1-223:1/2 CEDE 0 "),
        ("stat --cpu 0-222:1/2", "CEDE 112 784 "),
        (
            "stat --repeat 1 --governors teo:disable=CEDE@1-223:1/2 -- true",
            "teo:disable=CEDE@1-223:1/2",
        ),
        ("doctor", "50 us for CPU 0-222:1/2"),
        ("tune", "cpu0-216:1/8/latency_weight 900"),
    ] {
        let shown = text(&machine.run(command).stdout);
        assert_has(&shown, words);
        assert!(shown.lines().count() < 50, "{shown}");
        assert!(shown.lines().all(|line| line.len() <= 110), "{shown}");
    }
}

#[test]
fn a_folded_list_in_a_setting_switches_just_those_cpus() {
    let machine = Machine::new(224);
    let files = [220, 221, 222, 223].map(|cpu| state_file(cpu, 1, "disable"));
    machine.write("bench", format!("echo $(cat {}) >seen", files.join(" ")));
    machine.text("stat --repeat 1 --governors teo:disable=CEDE@0-222:1/2 -- sh bench");
    assert_eq!(machine.read("seen"), "1 0 1 0");
}
