// SPDX-License-Identifier: GPL-2.0

//! State tables in the forms that people bring.

mod pastes;

use std::fs;
use std::io::Cursor;

use rmenu_trace::format::{Header, LatencyLimit, State, Table, Tables};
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

/// Each state's name, latency and residency in microseconds, and its marks.
fn figures(table: &Table) -> String {
    let state = |state: &State| {
        let (latency, residency) = (
            state.exit_latency_ns / 1000,
            state.target_residency_ns / 1000,
        );
        let polls = if state.polling { " polls" } else { "" };
        let off = if state.disabled { " off" } else { "" };
        format!("{} {latency}/{residency}{polls}{off}", state.name)
    };
    table
        .states
        .iter()
        .map(state)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A table of `samples/tables/`, as a file with the states in the mask `disabled` marked so.
fn sample(name: &str, disabled: u16) -> String {
    let mut table = Table::load(name).unwrap();
    for (index, state) in table.states.iter_mut().enumerate() {
        state.disabled = disabled >> index & 1 == 1;
    }
    table.to_string()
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

#[test]
fn a_state_that_is_off_by_default_is_disabled_unless_the_file_enables_it() {
    let header = format!("# poll_timeout: generic\n{NAMES},disabled,power_mw,default_status\n");
    let rows = "C1,1,1,0,,,enabled\nC2,2,2,0,,,disabled\nC3,3,3,0,0,,disabled\nC4,4,4,0,1,,\n";
    let read_back = table(&table(&(header.clone() + rows)).to_string());
    let marks: Vec<_> = (read_back.states.iter())
        .map(|state| (state.disabled, state.default_disabled))
        .collect();
    assert_eq!(
        marks,
        [(false, false), (true, true), (false, true), (true, false)]
    );
    let message = read(&(header + "C1,1,1,0,,,off")).unwrap_err();
    assert!(message.contains("must be enabled or disabled"), "{message}");
}

#[test]
fn a_table_file_reads_the_same_from_a_mail_a_ticket_or_a_spreadsheet() {
    let clean = format!("{NAMES},power_mw\nsnooze,0,0,1,2400\nCEDE,12,120,0,812.5\n");
    let markdown = format!("| {}", clean.replace(',', " | ").replace('\n', " |\n| "));
    for text in [
        format!("```\n{clean}```\n"),
        format!("Ours:\n\n```csv\n{clean}```\n\nThanks, and good luck\n"),
        format!("> {}", clean.replace('\n', "\n> ")),
        markdown.replacen('\n', "\n|---|--:|\n", 1),
        clean.replace(',', ";").replace('.', ","),
        clean
            .replace(',', ";")
            .replace(".5", ",500")
            .replace("120", "120,0"),
        clean.replace("812.5", "\"812,5\""),
    ] {
        assert_eq!(table(&text), table(&clean), "{text}");
    }
    assert_eq!(table(&clean).states[1].power_uw, Some(812_500));
    let message = read(&clean.replace("2400", "\"2,400\"")).unwrap_err();
    assert!(
        message.contains("line 2: the comma in power_mw"),
        "{message}"
    );
    let german = clean.replace(',', ";").replace('.', ",");
    let message = read(&german.replace("2400", "2.400")).unwrap_err();
    assert!(
        message.contains("line 2: the point in power_mw"),
        "{message}"
    );
    assert!(read(&format!("```\n{clean}```\nAnd:\n```\n{clean}```")).is_err());
}

#[test]
fn residencies_that_are_not_in_order_keep_the_drivers_order() {
    let table = table(&format!(
        "{NAMES}\nWFI,1,1,0\ncpu,1200,3000,0\ncluster,1800,2000,0"
    ));
    assert_eq!(figures(&table), "WFI 1/1, cpu 1200/3000, cluster 1800/2000");
    assert!(table.warnings()[0].contains("gives cluster a shorter residency than cpu"));
    let header = Header::new(Some(table.clone()), None).to_string();
    assert_eq!(self::table(&header), table);
}
