// SPDX-License-Identifier: GPL-2.0

//! Measured energy, on sensors laid out as the kernel's ABI documents describe them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::thread;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use rmenu_trace::format::Table;
use serde_json::{json, Value};

use crate::common::{assert_has, json, state_file, text, Machine, GOVERNOR};
use crate::runnable_machine;

const PACKAGE: &str = "sys/class/powercap/intel-rapl:0/energy_uj";
const DRAM: &str = "sys/class/powercap/intel-rapl:0:0/energy_uj";
const CHIP: &str = "sys/class/hwmon/hwmon1";
const RANGE_UJ: u64 = 262_143_328_850;

/// The zones are nested, and the class has a link to each.
fn add_rapl(machine: &Machine) {
    fs::create_dir_all(machine.path("sys/class/powercap")).unwrap();
    let mut directory = String::from("sys/devices/virtual/powercap");
    for (zone, name) in [
        ("intel-rapl", ""),
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:0:0", "dram"),
    ] {
        directory += &format!("/{zone}");
        machine.write(format!("{directory}/enabled"), 1);
        symlink(
            machine.path(&directory),
            machine.path(format!("sys/class/powercap/{zone}")),
        )
        .unwrap();
        if !name.is_empty() {
            machine.write(format!("{directory}/name"), name);
            machine.write(format!("{directory}/energy_uj"), 0);
            machine.write(format!("{directory}/max_energy_range_uj"), RANGE_UJ);
        }
    }
}

fn add_chip(machine: &Machine, files: &[(&str, &str)]) {
    machine.write(format!("{CHIP}/name"), "ibmpowernv");
    (files.iter()).for_each(|(name, value)| machine.write(format!("{CHIP}/{name}"), value));
}

fn joules(energy: &Value) -> Value {
    let domains = energy.as_array().unwrap().iter();
    domains.map(|e| json!([e["domain"], e["joules"]])).collect()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!(
        (value.as_f64().unwrap() / expected - 1.0).abs() < 1e-6,
        "{value}, not {expected}"
    );
}

#[test]
fn stat_reads_powercap_and_hwmon_across_a_wrap() {
    let machine = Machine::new(1);
    add_rapl(&machine);
    add_chip(
        &machine,
        &[
            ("energy1_input", "1000000"),
            ("energy1_label", "Chip 0"),
            ("energy2_input", "9"),
            ("power1_input", "1"),
        ],
    );
    machine.write(PACKAGE, RANGE_UJ - 1_000_000);
    let script = format!("echo 4000000 >{PACKAGE}; echo 500000 >{DRAM}; cd {CHIP}; echo 8000000 >energy1_input; echo 2 >energy2_input");
    let output = machine.run(&format!("stat --json -- sh -c '{script}'"));
    let report = json(&output.stdout);
    let expected = json!([
        ["package-0", 5.0],
        ["package-0/dram", 0.5],
        ["ibmpowernv/Chip 0", 7.0]
    ]);
    assert_eq!(joules(&report["energy"]), expected);
    assert_has(
        &text(&output.stderr),
        "leaving out the energy of ibmpowernv/energy2",
    );
    assert!(report["energy_note"].is_null());
    let shown = machine.text(&format!("stat -- sh -c 'echo 6500000 >{PACKAGE}'"));
    assert_has(&shown, "package-0 2.500");
    assert_has(&machine.text("stat"), "takes --interval or a command");
}

#[test]
fn a_comparison_gives_joules_for_each_unit_of_a_metric() {
    let machine = Machine::new(1);
    add_rapl(&machine);
    let script = format!(
        "grep -q teo {GOVERNOR} && uj=6000000 || uj=8000000
         echo $(($(cat {PACKAGE}) + uj)) >next; mv next {PACKAGE}; echo 4 builds"
    );
    machine.write("bench", script);
    let arguments =
        "stat --governors menu,teo --repeat 2 --metric 'build=(\\d+) builds' -- sh bench";
    let teo = &machine.json(arguments)["results"][1];
    for energy in [&teo["energy"][0], &teo["runs"][1]["energy"][0]] {
        assert_eq!(
            [&energy["joules"], &energy["joules_per_unit"]["build"]],
            [6.0, 1.5]
        );
    }
    let table = machine.text(arguments);
    assert_has(&table, "package-0 J menu 8.000");
    assert_has(&table, "package-0 J/build menu 2.000");
}

#[test]
fn every_measuring_command_gives_watts_or_says_that_there_is_no_sensor() {
    let (machine, cpus) = runnable_machine();
    let commands = [
        "stat -- true",
        "wakeup --mode timer --count 2 --warmup 0",
        "report --count 1 --governors menu",
    ];
    // The report needs a CPU for its waker.
    let commands = &commands[..1 + cpus.len()];
    for command in commands {
        assert_has(&machine.text(command), "there is no energy sensor");
    }
    assert_eq!(machine.json(commands[0])["energy"], json!([]));
    add_chip(
        &machine,
        &[
            ("power1_input", "250000000"),
            ("power1_average", "1"),
            ("power1_label", "System"),
        ],
    );
    for command in commands {
        let report = machine.json(command);
        let run = report["results"].get(0).unwrap_or(&report);
        assert_eq!(run["energy"][0]["domain"], "ibmpowernv/System");
        assert_near(&run["energy"][0]["watts"], 250.0);
        assert_has(&machine.text(command), " 250.000");
    }
}

#[test]
fn the_acpi_power_meter_is_found_in_its_device_as_on_linux_6_12() {
    let machine = Machine::new(1);
    let device = "sys/devices/LNXSYSTM:00/LNXSYBUS:00/ACPI000D:00";
    for (name, value) in [
        ("name", "power_meter"),
        ("power1_average", "312000000"),
        ("power1_average_interval", "1000"),
    ] {
        machine.write(format!("{device}/{name}"), value);
    }
    machine.write(format!("{CHIP}/uevent"), "");
    symlink(machine.path(device), machine.path(format!("{CHIP}/device"))).unwrap();
    let energy = machine.json("stat -- true")["energy"].take();
    assert_eq!(energy.as_array().unwrap().len(), 1);
    assert_eq!(energy[0]["domain"], "power_meter/power1");
    assert_near(&energy[0]["watts"], 312.0);
}

/// Makes a sensor that reads 10 W, and 20 W more for each of `cpus` that may only poll.
fn add_live_sensor(machine: &Machine, cpus: &[u32]) {
    add_chip(machine, &[]);
    let [sensor, next] =
        ["power1_input", "next"].map(|name| machine.path(format!("{CHIP}/{name}")));
    let files = cpus
        .iter()
        .map(|&cpu| machine.path(state_file(cpu, 1, "disable")));
    let files: Vec<_> = files.collect();
    mkfifo(&sensor, Mode::S_IRWXU).unwrap();
    thread::spawn(move || {
        while let Ok(mut pipe) = File::options().write(true).open(&sensor) {
            // Each reader gets a pipe of its own, so that it sees the end of it.
            mkfifo(&next, Mode::S_IRWXU).unwrap();
            fs::rename(&next, &sensor).unwrap();
            let polling = files
                .iter()
                .filter(|file| fs::read(file).unwrap() == b"1\n");
            let _ = write!(pipe, "{}000000", 10 + 20 * polling.count());
        }
    });
}

#[test]
fn calibrate_writes_a_table_with_each_states_power() {
    let (machine, cpus) = runnable_machine();
    let command = "calibrate --power --duration 0.001 -o mine.csv";
    assert_has(&machine.error(command), "there is no energy sensor");
    add_live_sensor(&machine, &cpus);
    let report = machine.json(command);
    assert_near(&report["states"][1]["watts"]["mean"], 10.0);
    let table = Table::load(machine.path("mine.csv").to_str().unwrap()).unwrap();
    let floor_uw = 10_000_000 / cpus.len() as u64;
    let powers = Vec::from_iter(table.states.iter().map(|state| state.power_uw));
    assert_eq!(powers, [Some(floor_uw + 20_000_000), Some(floor_uw)]);
    for &cpu in &cpus {
        assert_eq!(
            [0, 1].map(|state| machine.read(state_file(cpu, state, "disable"))),
            ["0", "0"]
        );
    }

    let before = machine.read("mine.csv");
    add_rapl(&machine);
    assert_has(&machine.error(command), "package-0 counted no energy");
    assert_has(
        &machine.error(&format!("{command} --domain gpu")),
        "from: package-0, package-0/dram",
    );
    assert_eq!(machine.read("mine.csv"), before);
}

/// Polling is enabled to serve as the reference if the user disabled it, but not if firmware did.
#[test]
fn case_a2_calibrate_leaves_alone_a_state_that_is_off_by_default() {
    let (machine, cpus) = runnable_machine();
    machine.write(format!("{CHIP}/power1_input"), 7_000_000);
    let states = [
        ("POLL", 0, 0),
        ("C1", 1, 1),
        ("C1E", 2, 4),
        ("C6", 290, 800),
    ];
    for (polling, wanted) in [
        ("disabled", &["C1", "C1E"][..]),
        ("enabled", &["POLL", "C1", "C1E"][..]),
    ] {
        for &cpu in &cpus {
            machine.set_states(cpu, &states);
            for (state, status) in [(0, polling), (3, "disabled")] {
                machine.write(state_file(cpu, state, "disable"), 1);
                machine.write(state_file(cpu, state, "default_status"), status);
            }
        }
        for command in ["calibrate --count 1", "calibrate --power --duration 0.001"] {
            let report = machine.json(command);
            let shown = report["states"].as_array().unwrap().iter();
            let measured = shown.filter(|state| state["verdict"] != "disabled");
            let names = Vec::from_iter(measured.map(|state| state["name"].as_str().unwrap()));
            assert_eq!(names, wanted, "{command}");
        }
    }
}
