// SPDX-License-Identifier: GPL-2.0

//! `doctor`, on a fit kernel with one thing after another taken away.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;

use crate::common::{assert_has, json, text, Machine, CPU};

const RUST_SYMBOL: &str = "0 T _RNvCs1_6kernel5print";
const PATCH_SYMBOL: &str = "0 T cpuidle_unregister_governor\n0 T tick_nohz_limit_sleep_length";
const LOCKDOWN: (&str, &str) = ("sys/kernel/security/lockdown", "none [integrity]");

fn fit_machine() -> Machine {
    let machine = Machine::new(2);
    machine.write("proc/version", "Linux version 7.3.8 (me@box)");
    machine.write("proc/kallsyms", format!("{PATCH_SYMBOL}\n{RUST_SYMBOL}"));
    machine.write("proc/modules", "");
    machine.write("proc/mounts", "none /sys/kernel/debug debugfs rw 0 0");
    machine.write(LOCKDOWN.0, "[none] integrity");
    machine
}

/// The exit status, and the checks that are not ok.
fn diagnose(machine: &Machine) -> (i32, String) {
    let output = machine.run("doctor --json");
    let report = json(&output.stdout);
    let checks = report["checks"].as_array().unwrap().iter();
    let problems = checks.filter(|check| check["status"] != "ok").map(|check| {
        assert!(check["advice"].is_string());
        format!("{} {}", check["status"], check["name"]).replace('"', "")
    });
    (
        output.status.code().unwrap(),
        problems.collect::<Vec<_>>().join(", "),
    )
}

#[test]
fn each_fault_is_found_by_its_own_check() {
    assert_eq!(diagnose(&fit_machine()), (0, String::new()));
    for ((file, contents), status, problems) in [
        (
            ("proc/kallsyms", "0 T cpuidle_unregister_governor\n0 T _RNv"),
            0,
            "",
        ),
        (
            (
                "boot/config-7.3.8",
                "CONFIG_RUST=y\nCONFIG_MODULE_UNLOAD=y\nCONFIG_CPU_IDLE_GOV_RMENU=y",
            ),
            1,
            "fail patches",
        ),
        (("proc/kallsyms", RUST_SYMBOL), 1, "fail patches"),
        (("proc/kallsyms", PATCH_SYMBOL), 1, "fail rust"),
        (("proc/kallsyms", ""), 0, "unknown patches, unknown rust"),
        (("boot/config-7.3.8", "CONFIG_RUST=y"), 0, "warn modules"),
        (("proc/sys/kernel/modules_disabled", "1"), 1, "fail modules"),
        (LOCKDOWN, 1, "fail signatures, warn debugfs"),
        (
            ("sys/module/module/parameters/sig_enforce", "Y"),
            1,
            "fail signatures",
        ),
        (
            ("sys/module/cpuidle/parameters/off", "1"),
            1,
            "fail cpuidle",
        ),
        (
            ("sys/devices/system/cpu/cpuidle/current_driver", "none"),
            1,
            "fail driver",
        ),
        (("proc/mounts", ""), 0, "warn debugfs"),
    ] {
        let machine = fit_machine();
        machine.write(file, contents);
        assert_eq!(diagnose(&machine), (status, problems.into()), "{file}");
    }
}

#[test]
fn the_built_in_config_is_read_and_the_advice_is_a_command() {
    let machine = fit_machine();
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed
        .write_all(b"CONFIG_MODULE_UNLOAD=y\nCONFIG_RUST_IS_AVAILABLE=y\n")
        .unwrap();
    fs::write(machine.path("proc/config.gz"), packed.finish().unwrap()).unwrap();
    let report = text(&machine.run("doctor").stdout);
    assert_has(&report, "fail rust lacks Rust support");
    assert_has(&report, "make kernel-package ARCH=");
    assert_has(&report, "CONFIG=/boot/config-7.3.8");
}

#[test]
fn lockdown_is_no_bar_to_a_module_that_is_installed_or_loaded() {
    let machine = fit_machine();
    machine.write(LOCKDOWN.0, LOCKDOWN.1);
    machine.write("lib/modules/7.3.8/modules.dep", "updates/rmenu.ko.xz:");
    assert_eq!(
        diagnose(&machine),
        (0, "unknown signatures, warn debugfs".into())
    );
    machine.load_rmenu();
    assert_eq!(diagnose(&machine), (0, "warn debugfs".into()));
}

#[test]
fn the_version_counts_only_on_a_kernel_that_lacks_the_patches() {
    for (release, unpatched) in [
        ("6.18.2", "fail kernel, fail patches"),
        ("7.1-rc3", "fail kernel, fail patches"),
        ("7.2-rc1", "fail patches"),
        ("7.10.1", "fail patches"),
        ("8.0.0+deb15", "fail patches"),
    ] {
        let machine = fit_machine();
        machine.write("proc/version", format!("Linux version {release} x"));
        assert_eq!(diagnose(&machine), (0, String::new()), "{release}");
        machine.write("proc/kallsyms", RUST_SYMBOL);
        assert_eq!(diagnose(&machine), (1, unpatched.into()), "{release}");
    }
}

#[test]
fn a_built_in_rmenu_needs_nothing_that_loading_does() {
    let machine = fit_machine();
    machine.write("proc/kallsyms", RUST_SYMBOL);
    machine.write("proc/sys/kernel/modules_disabled", "1");
    machine.write("sys/module/module/parameters/sig_enforce", "Y");
    machine.write(format!("{CPU}/cpuidle/available_governors"), "menu rmenu");
    assert_eq!(diagnose(&machine), (0, String::new()));
    assert_has(&text(&machine.run("doctor").stdout), "rmenu is built in.");
}
