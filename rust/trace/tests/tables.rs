// SPDX-License-Identifier: GPL-2.0

//! State tables in the forms that people bring.

use std::fs;
use std::io::Cursor;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rmenu_trace::format::{Header, LatencyLimit, PollTimeout, Table, Tables};
use rmenu_trace::input::Lines;

const CPUS: &str = "/sys/devices/system/cpu/";
const NAMES: &str = "name,exit_latency_us,target_residency_us,polling";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("tests/fixtures/{name}")).unwrap()
}

fn lines(text: &str) -> Lines {
    Lines::new("in", Cursor::new(text.to_owned())).unwrap()
}

fn read(text: &str) -> Result<Tables, String> {
    Tables::read(lines(text)).map_err(|e| e.to_string())
}

#[track_caller]
fn table(text: &str) -> Table {
    let tables = read(text).unwrap();
    assert_eq!(tables.iter().len(), 1);
    tables.first().clone()
}

/// A table of `samples/tables/`, as a file with the states in the mask `disabled` marked so.
fn sample(name: &str, disabled: u16) -> String {
    let mut table = Table::load(name).unwrap();
    for (index, state) in table.states.iter_mut().enumerate() {
        state.disabled = disabled >> index & 1 == 1;
    }
    table.to_string()
}

/// The `grep .` output of a CPU whose states have these names, latencies and residencies.
fn grep(cpu: u32, states: &[(&str, u32, u32)]) -> String {
    let state = |(index, (name, latency, residency))| {
        let at = format!("{CPUS}cpu{cpu}/cpuidle/state{index}");
        format!("{at}/latency:{latency}\n{at}/name:{name}\n{at}/residency:{residency}\n")
    };
    states.iter().copied().enumerate().map(state).collect()
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    (1..)
        .zip(text.lines())
        .map(|(number, line)| change(number, line) + "\n")
        .collect()
}

#[test]
fn every_sample_table_is_built_in() {
    for entry in fs::read_dir("../../samples/tables").unwrap() {
        let path = entry.unwrap().path();
        let built_in = sample(path.file_stem().unwrap().to_str().unwrap(), 0);
        assert_eq!(built_in, sample(path.to_str().unwrap(), 0));
    }
}

#[test]
fn pastes_give_their_machines_tables() {
    for (paste, name, disabled) in [
        ("grep-sysfs.txt", "ryzen", 0),
        ("grep-sysfs-disabled.txt", "icelake-server", 1 << 3),
        ("idle-info-old-acpi.txt", "ryzen", 0),
        ("idle-info-new.txt", "sierra-forest", 0),
        ("idle-info-new-powernv.txt", "power8-powernv", 0),
        ("idle-info-new-disabled.txt", "icelake-server", 1 << 3),
    ] {
        let table = table(&fixture(paste));
        assert_eq!(table.to_string(), sample(name, disabled), "{paste}");
        assert_eq!(table.unusable(), disabled);
        let assumed = table
            .warnings()
            .concat()
            .contains("assumed to be twice the latency");
        assert_eq!(
            (assumed, table.warnings().len()),
            (paste.contains("acpi"), assumed.into())
        );
    }
}

#[test]
fn messy_pastes_read_like_the_clean_one() {
    let (grep, info) = (
        fixture("grep-sysfs-disabled.txt"),
        fixture("idle-info-new-disabled.txt"),
    );
    let mut variants = vec![
        grep.replace(CPUS, ""),
        grep.replace(CPUS, "./").replace("cpu0/", "cpu17/"),
        grep.replace(&format!("{CPUS}cpu0/"), ""),
        grep.replace(&format!("{CPUS}cpu0/cpuidle/"), ""),
        grep.replace(&format!("{CPUS}cpu0/cpuidle/"), "./"),
        each_line(&grep, |_, line| line.replacen(':', ":1:", 1)),
        each_line(&grep, |_, line| line.replace("/name:", "//name: ")),
        grep.lines().rev().map(|line| format!("{line}\n")).collect(),
        format!("grep: {CPUS}cpu1/cpuidle/state0/name: No such device\ncpu1/online:0\n{grep}"),
        grep.clone() + &grep.replace("cpu0", "cpu1") + CPUS + "cpu0/cpuidle/state3/s2idle/usage:0",
        info.replace(
            "analyzing CPU 0:",
            "analyzing CPU 0:\n *is offline\n\nanalyzing CPU 1:",
        ),
        info.replace(
            "analyzing CPU 0:",
            "analyzing CPU 0:\nCPU 0: No idle states\nanalyzing CPU 1:",
        ),
        info.clone() + &info.replace("CPU 0", "CPU 1"),
        info.replace(' ', "\u{a0}"),
    ];
    for clean in [&grep, &info] {
        variants.extend([
            each_line(clean, |number, line| format!("{number:6}\t{line}")),
            each_line(clean, |number, line| format!("{number}:{line}")),
            each_line(clean, |_, line| format!("> > {line} \r")),
            clean.replace('\n', "\n\n"),
            format!(
                "Hello, the states:\n$ grep . state*/*\n```\n{clean}```\nRegards:\nLatency: high"
            ),
        ]);
    }
    for text in variants {
        let table = read(&text).unwrap_or_else(|e| panic!("{e} in:\n{text}"));
        let tables: Vec<_> = table.iter().map(Table::to_string).collect();
        assert_eq!(tables, [sample("icelake-server", 1 << 3)], "{text}");
    }
    for clean in [&grep, &info] {
        assert_eq!(
            table(&clean.replace("C6", "Deep sleep")).states[3].name,
            "Deep sleep"
        );
    }
}

#[test]
fn a_paste_that_cannot_make_a_table_says_why() {
    let (grep, info) = (fixture("grep-sysfs.txt"), fixture("idle-info-new.txt"));
    let relative = grep.replace(&format!("{CPUS}cpu0/cpuidle/"), "");
    for (text, cause) in [
        (
            fixture("idle-info-old-intel.txt"),
            "state 0 has no residency: give the output of `grep . ",
        ),
        (
            info[..info.find("C6SP:").unwrap()].into(),
            "only 4 of 5 idle states",
        ),
        (
            info[..info.find("POLL:").unwrap()].into(),
            "only 0 of 5 idle states",
        ),
        (
            grep[..grep.find("state3/latency").unwrap()].into(),
            "CPU 0: state 3 has no name",
        ),
        (grep.replace("state1/", "other/"), "state 1 has no name"),
        (
            grep.replace("latency:18", "latency:1.8"),
            "line 30: latency must be a whole number",
        ),
        (grep.replace("state3", "state10"), "at most 10 states"),
        (grep.replace("cpu0", "cpu8192"), "over the limit of 8191"),
        (
            grep.replace("residency:700", "residency:7"),
            "C3 has a shorter residency than C2",
        ),
        (
            relative.clone() + &relative.replace(":350", ":400"),
            "is both \"350\" and \"400\"",
        ),
        (relative + &grep, "only some of its lines name their CPU"),
        ("hello".into(), "expected the header row"),
    ] {
        let message = read(&text).unwrap_err();
        assert!(
            message.starts_with("in: ") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn each_kind_of_core_gets_a_table() {
    let little = [
        ("WFI", 1, 1),
        ("off-l", 300, 6000),
        ("s2idle", 20_000, u32::MAX),
    ];
    let big = [("WFI", 1, 1), ("off-b", 150, 2500)];
    let mut text: String = [10, 0, 1].map(|cpu| grep(cpu, &little)).concat();
    text += &(grep(2, &big) + &grep(3, &big) + "cpu3/cpuidle/state1/disable:1");
    let tables = read(&text).unwrap();
    let kinds: Vec<_> = tables.iter().map(|t| (&t.cpus[..], t.unusable())).collect();
    assert_eq!(kinds, [(&[0, 1, 10][..], 0b100), (&[2], 0), (&[3], 0b10)]);
    assert_eq!(
        [2, 10, 99].map(|cpu| &*tables.of(cpu).states[1].name),
        ["off-b", "off-l", "off-l"]
    );
    let limit: LatencyLimit = "off-b".parse().unwrap();
    assert_eq!(limit.resolve_in(&tables), Ok(Some(150)));
}

#[test]
fn the_poll_time_out_follows_from_the_driver_or_else_from_the_names() {
    let timeout =
        |second, more| table(&(grep(0, &[("snooze", 0, 0), (second, 1, 9)]) + more)).poll_timeout;
    assert_eq!(timeout("Shared Cede", ""), PollTimeout::Pseries);
    assert_eq!(timeout("stop0", ""), PollTimeout::Powernv);
    assert_eq!(
        timeout("stop0", "cpuidle/current_driver:pseries_idle"),
        PollTimeout::Pseries
    );
}

#[test]
fn a_directory_reads_like_its_listing() {
    let root = tempfile::tempdir().unwrap();
    let listing = fixture("grep-sysfs-disabled.txt").replace("cpu0", "cpu1")
        + "/sys/devices/system/cpu/cpu0/online:0\n/sys/devices/system/cpu/cpuidle/current_driver:powernv_idle";
    for (path, value) in listing
        .lines()
        .filter_map(|line| line.strip_prefix(CPUS)?.split_once(':'))
    {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{value}\n")).unwrap();
    }
    let load = |path: &str| Table::load(root.path().join(path).to_str().unwrap());
    let expected = sample("icelake-server", 1 << 3).replace("generic", "powernv");
    for path in ["cpu1/cpuidle", "cpu1/cpuidle/", "cpu1", "cpuidle", ""] {
        assert_eq!(load(path).unwrap().to_string(), expected, "{path}");
    }
    assert!(load("cpu0")
        .unwrap_err()
        .to_string()
        .contains("no idle states are in this directory"));
}

#[test]
fn damaged_pastes_never_panic() {
    let mut random = SmallRng::seed_from_u64(1);
    let pastes = [
        "grep-sysfs-disabled.txt",
        "idle-info-old-acpi.txt",
        "suspend-only-state.csv",
    ]
    .map(fixture);
    let words = [
        "",
        ":",
        "/",
        "\n",
        "9",
        "é",
        "99999999999999999999",
        "state",
        "Latency: 1\n",
    ];
    let mut accepted = 0;
    for round in 0..900 {
        let mut text = pastes[round % 3].clone();
        let at = random.random_range(0..text.len() - 9);
        text.replace_range(
            at..at + random.random_range(0..9),
            words[random.random_range(0..words.len())],
        );
        match read(&text) {
            Ok(tables) => {
                accepted +=
                    usize::from(table(&tables.first().to_string()).states == tables.first().states)
            }
            Err(message) => assert!(
                message.starts_with("in: ") && !message.contains('\n'),
                "{message}"
            ),
        }
    }
    assert!((300..900).contains(&accepted), "{accepted}");
}

#[test]
fn marks_and_powers_survive_a_file_and_a_header() {
    let text = format!(
        "# poll_timeout: generic\n{NAMES},disabled,power_mw\n\"#1, \"\"a\"\"\",0,0,1,0,1200\n\
         C1,1,2000000,0,1,\nstuck,4294967295,0,0,0,\ns2idle,5,4294967295,0,0,\nC6,9,2000000,0,0,0.125\n"
    );
    let table = table(&text);
    assert_eq!(table.to_string(), text);
    assert_eq!(
        (table.unusable(), table.states[4].power_uw),
        (0b1110, Some(125))
    );
    let header = Header::new(Some(table.clone()), None).to_string();
    assert_eq!(self::table(&header), table);
    for (row, cause) in [
        ("C1,1,1,0,2,", "disabled must be"),
        ("C1,1,1,0,0,-1", "power_mw must be"),
    ] {
        assert!(read(&format!("{NAMES},disabled,power_mw\n{row}"))
            .unwrap_err()
            .contains(cause));
    }
}

#[test]
fn a_latency_limit_takes_tuneds_forms() {
    let table = table(&sample("icelake-server", 0));
    let resolve = |text: &str| text.parse::<LatencyLimit>()?.resolve(&table);
    for (text, us) in [
        ("20", 20),
        ("C1E", 4),
        ("c6", 170),
        ("cstate.name:POLL", 0),
        ("cstate.name:C3|cstate.id:2|70", 4),
        ("cstate.name:C3|cstate.id:4|70", 70),
        (
            "cstate.name_no_zero:POLL|cstate.id_no_zero:0|cstate.id_no_zero:1|3",
            1,
        ),
    ] {
        assert_eq!(resolve(text), Ok(Some(us)), "{text}");
    }
    assert_eq!(resolve("C3|None"), Ok(None));
    assert!(resolve("C3")
        .unwrap_err()
        .ends_with("the states are POLL, C1, C1E, C6"));
    for text in [
        "",
        "-1",
        "1.5",
        "4294967296",
        "cstate.id:x",
        "cstate:C1",
        "C1|",
    ] {
        assert!(text.parse::<LatencyLimit>().is_err(), "{text}");
    }
}
