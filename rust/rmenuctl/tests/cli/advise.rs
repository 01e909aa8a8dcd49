// SPDX-License-Identifier: GPL-2.0

//! `advise`, on made-up traces of a made-up machine.

use serde_json::Value;

use crate::common::*;

const STATES: [State; 3] = [("POLL", 0, 0), ("C1", 1, 2), ("C6", 300, 800)];

/// Sleeps that just pay for C6, which then slows the work by a third.
const REQUESTS_US: u64 = 1000;
const QUIET_US: u64 = 100_000;

/// A machine under menu that holds `a.csv`: on each CPU, a second of timers so far apart.
fn with_trace(header: &str, sleeps_us: &[u64]) -> Machine {
    let machine = Machine::new(sleeps_us.len() as u32);
    machine.write(format!("{CPU}/cpuidle/current_driver"), "intel_idle");
    let mut trace = format!("{header}cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n");
    for (cpu, ns) in (0..).zip(sleeps_us.iter().map(|us| us * 1000)) {
        machine.set_states(cpu, &STATES);
        trace.extend(
            (0..1_000_000_000 / ns).map(|n| format!("{cpu},{},{ns},{ns},1\n", n * (ns + 5000))),
        );
    }
    machine.write("a.csv", trace);
    machine
}

fn recommended(machine: &Machine, options: &str) -> Value {
    machine.json(&format!("advise {options} a.csv"))["recommended"]["setting"].clone()
}

#[test]
fn the_goal_and_the_limit_on_p99_decide() {
    let machine = with_trace("", &[3000]);
    assert_eq!(recommended(&machine, "--goal energy"), "menu");
    assert_eq!(recommended(&machine, "--goal latency"), "menu:disable=C6");
    assert_eq!(
        recommended(&machine, "--goal energy --max-p99 50"),
        "menu:disable=C6"
    );
    assert_eq!(recommended(&machine, "--max-p99 0"), "menu:disable=C1+C6");
    assert_has(
        &machine.text("advise --goal energy a.csv"),
        "Keep what you have",
    );
    assert_has(
        &machine.text("advise --goal latency a.csv"),
        "keep menu and disable C6",
    );
}

#[test]
fn cpus_with_different_work_get_different_advice() {
    let machine = with_trace("", &[QUIET_US, REQUESTS_US, QUIET_US, REQUESTS_US]);
    assert_eq!(recommended(&machine, ""), "menu:disable=C6@1+3");
    assert_eq!(recommended(&machine, "--cpu 1"), "menu:disable=C6@1");
}

/// The same sleeps on two CPUs, which are the wake-ups of one thread, of twelve, or of the tick.
#[test]
fn only_the_longest_chain_of_wakeups_takes_time() {
    let machine = with_trace("", &[3000, 3000]);
    let plain = machine.read("a.csv");
    for (threads, expected) in [
        ([1, 1], "menu:disable=C6"),
        ([12, 12], "menu"),
        ([0, 1], "menu:disable=C6@1"),
    ] {
        let (header, rows) = plain.split_once('\n').unwrap();
        let mut trace = format!("{header},chain_length\n");
        for (row, n) in rows.lines().zip((0..333_u32).cycle()) {
            let threads = threads[usize::from(row.starts_with('1'))];
            trace += &format!("{row},{}\n", n.checked_div(threads).map_or(0, |n| n + 1));
        }
        machine.write("a.csv", trace);
        assert_eq!(recommended(&machine, "--goal latency"), expected);
    }
}

#[test]
fn no_advice_counts_on_a_governor_to_use_a_disabled_state() {
    let mut header = String::from("# governor: ladder\n");
    for (name, latency, residency) in STATES {
        let polling = u8::from(name == "POLL");
        header += &format!(
            "# state: exit_latency_us={latency} target_residency_us={residency} \
             polling={polling} name={name}\n"
        );
    }
    let machine = with_trace(&header, &[REQUESTS_US; 2]);
    machine.write(format!("{CPU}/cpuidle/available_governors"), "ladder");
    assert_eq!(recommended(&machine, ""), "ladder:disable=C6");
}

#[test]
fn compare_gives_each_setting_the_same_figures() {
    let machine = with_trace("", &[QUIET_US, REQUESTS_US]);
    let advice = machine.json("advise a.csv");
    let candidates = advice["candidates"].as_array().unwrap();
    assert!(candidates.len() > 2 && candidates.contains(&advice["recommended"]));
    for candidate in candidates.iter().chain([&advice["current"]]) {
        let setting = candidate["setting"].as_str().unwrap();
        let compared = machine.json(&format!(
            "compare --table {CPU}/cpu0/cpuidle --governors {setting} a.csv"
        ));
        for field in ["energy_ns", "latency_ns", "p99_latency_ns"] {
            assert_eq!(
                candidate[field], compared["results"][0][field],
                "{setting}: {field}"
            );
        }
        assert_eq!(candidate["stock"], !setting.starts_with("rmenu"));
    }
}

#[test]
fn only_what_the_machine_offers_is_recommended() {
    let machine = with_trace("# governor: rmenu\n", &[QUIET_US]);
    for (offered, expected) in [("teo", "teo"), ("rmenu", "rmenu")] {
        machine.write(format!("{CPU}/cpuidle/available_governors"), offered);
        assert_eq!(recommended(&machine, ""), expected);
        let text = machine.text("advise a.csv");
        assert_eq!(
            text.contains("patched kernel"),
            offered != "rmenu",
            "{text}"
        );
    }
}

#[test]
fn an_old_kernel_s_menu_is_replayed_as_it_was() {
    let advice = with_trace("# kernel: 5.10.0-28-amd64\n", &[QUIET_US]).json("advise a.csv");
    let current = &advice["current"];
    assert_eq!(
        (&current["setting"], &current["replayed_as"]),
        (&"menu".into(), &"menu-6.1".into())
    );
}

#[test]
fn a_trace_s_words_stay_text() {
    let states = "# governor: $(reboot)\n# state: exit_latency_us=0 target_residency_us=0 polling=1 name=POLL\n\
                  # state: exit_latency_us=300 target_residency_us=800 polling=0 name=<b>`reboot`:x\\\n";
    let machine = with_trace(states, &[QUIET_US]);
    let script = machine.text("advise --max-p99 0 --emit shell --html page.html a.csv");
    assert_has(&script, "menu:disable=state1");
    for line in script.lines() {
        assert!(!line.contains('\\') && !line.contains("echo $("), "{line}");
        assert!(line.starts_with('#') || !line.contains("reboot"), "{line}");
    }
    let page = machine.read("page.html");
    assert!(page.contains("<svg") && page.contains("&lt;b&gt;"));
    assert!(["<b>", "NaN", "http"]
        .iter()
        .all(|absent| !page.contains(absent)));
}

#[test]
fn what_makes_no_sense_is_refused() {
    let machine = with_trace("", &[QUIET_US]);
    assert_has(&machine.error("advise a.csv -- true"), "not both");
    assert_has(&machine.error("advise --html a.csv a.csv"), "a.csv");
    for arguments in [
        "--verify a.csv",
        "--duration 1 a.csv",
        "--max-p99 nan a.csv",
    ] {
        assert_eq!(
            machine.run(&format!("advise {arguments}")).status.code(),
            Some(2),
            "{arguments}"
        );
    }
}
