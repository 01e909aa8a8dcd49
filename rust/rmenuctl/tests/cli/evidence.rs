// SPDX-License-Identifier: GPL-2.0

//! Confidence intervals, the busy sibling, the suite, and what fleets collect.

use std::fs;
use std::time::SystemTime;

use serde_json::json;

use crate::common::{assert_has, state_file, text, Machine, CPU, GOVERNOR, RMENU};
use crate::runnable_machine;

/// Two CPUs that threads can run on, as the waker's and the wakee's. A host with one must refuse.
fn two_cpus(command: &str) -> Option<(Machine, u32, u32)> {
    let (machine, cpus) = runnable_machine();
    let [waker, wakee] = cpus[..] else {
        assert!(!machine.run(command).status.success());
        return None;
    };
    Some((machine, waker, wakee))
}

fn siblings_file(cpu: u32) -> String {
    format!("{CPU}/cpu{cpu}/topology/thread_siblings_list")
}

#[test]
fn a_difference_has_an_interval_and_noise_is_called_noise() {
    let machine = Machine::new(1);
    // Run by run, menu and teo in turn. Only teo's runs spend time in CEDE.
    machine.write("figures", "99 10\n109 12\n100 14\n110 10\n101 12\n111 17");
    let time = state_file(0, 1, "time");
    machine.write(
        "bench",
        format!(
            "echo >>runs; set -- $(sed -n $(wc -l <runs)p figures); echo real $1 loose $2
             [ $(cat {GOVERNOR}) = menu ] || echo $(($(cat {time}) + 1000)) >{time}"
        ),
    );
    let arguments = "stat --governors menu,teo --metric real --metric loose -- sh bench";
    let table = machine.text(arguments);
    for words in [
        "teo 110.0 1.0 109.0 111.0 +10.0% +7.7% to +12.3%",
        "real: 10.0% more under teo than under menu",
        "+8.3% -54.8% to +71.5% only noise",
        "loose: the difference between teo and menu is only noise",
        "% in snooze menu 0",
        "% in CEDE menu 0",
    ] {
        assert_has(&table, words);
    }

    fs::remove_file(machine.path("runs")).unwrap();
    let results = machine.json(arguments)["results"].take();
    assert!(results[0]["metrics"]["real"]["change"].is_null());
    let change = |name: &str| &results[1]["metrics"][name]["change"];
    assert_eq!(
        [&change("real")["noise"], &change("loose")["noise"]],
        [false, true]
    );
    assert!((change("real")["low"].as_f64().unwrap() - 7.733).abs() < 0.001);
    let in_cede = |index: usize| results[index]["residency_percent"]["CEDE"]["min"].as_f64();
    assert!(in_cede(0) == Some(0.0) && in_cede(1) > Some(0.0));

    let once = machine.text("stat --governors menu,teo --repeat 1 -- true");
    assert_has(&once, "One run cannot tell a difference from noise");
    assert!(!once.contains("only noise"), "{once}");
}

#[test]
fn a_busy_sibling_is_timed_alone_and_beside_the_wakee() {
    let command = "wakeup --sibling-load --mode timer --count 20 --warmup 0 --interval 1000";
    let Some((machine, waker, wakee)) = two_cpus(command) else {
        return;
    };
    assert_has(
        &machine.error(command),
        &format!("CPU {wakee} has no SMT sibling"),
    );
    assert_has(
        &machine.error(&format!("wakeup --sibling-load {wakee}")),
        "wakee's own CPU",
    );
    assert_has(
        &machine.error("wakeup --sibling-load 4000"),
        "CPU 4000 is not online",
    );

    machine.write(siblings_file(wakee), format!("{waker},{wakee}"));
    let sibling = machine.json(command)["results"][0]["sibling"].take();
    let [beside, alone, loss] = ["work_per_second", "alone_per_second", "loss_percent"]
        .map(|name| sibling[name].as_f64().unwrap());
    assert!(sibling["cpu"] == waker && alone > 0.0);
    assert!((loss - 100.0 * (1.0 - beside / alone)).abs() < 1e-6);
    assert_has(
        &machine.text(command),
        "mode governor polling % work/s alone loss %",
    );
}

#[test]
fn the_suite_takes_turns_and_the_text_names_the_machine_but_not_the_host() {
    let command =
        "report --suite --loads ping-3000us,reads --repeat 2 --count 5 --directory absent";
    let Some((machine, waker, wakee)) = two_cpus(command) else {
        return;
    };
    machine.write("proc/sys/kernel/hostname", "secret-box");
    machine.write(
        "proc/powerpc/lparcfg",
        "partition_name=secret-box\npartition_entitled_capacity=250\ncapped=0\nshared_processor_mode=1",
    );
    machine.write(format!("{CPU}/smt/control"), "on");
    for cpu in [waker, wakee] {
        machine.write(siblings_file(cpu), format!("{waker},{wakee}"));
    }
    machine.write(state_file(waker, 1, "disable"), 1);
    machine.write(
        format!("{CPU}/cpu{waker}/power/pm_qos_resume_latency_us"),
        7,
    );
    machine.write("sys/class/powercap/intel-rapl:0/name", "package-0");
    machine.write("sys/class/powercap/intel-rapl:0/energy_uj", 5);

    let report = machine.text(command);
    for words in [
        "Topology: 1 package, 1 core, 2 CPUs",
        "SMT: 2 threads a core (smt/control: on)",
        "LPAR: shared processors, uncapped, entitled to 2.50",
        &format!("Disabled: CEDE on CPU {waker}"),
        &format!("7 us for CPU {waker}"),
        "Suite: 2 of 2 rounds done",
        "Left out: reads",
        "Watts of package-0:",
        "load menu teo",
        "ping-3000us 0 (+0.00 +-0.00)",
    ] {
        assert_has(&report, words);
    }
    assert!(
        !report.contains("secret") && !report.contains("HZ=unknown"),
        "{report}"
    );
    assert!(report.lines().all(|line| line.len() <= 78), "{report}");

    let report = machine.json(command);
    assert_eq!(report["hostname"], "secret-box");
    assert_eq!(report["disabled_states"], json!({"CEDE": [waker]}));
    let teo = &report["suite"]["loads"][0]["results"][1];
    assert_eq!(teo["governor"], "teo");
    assert_eq!(teo["runs"][1]["energy"][0]["domain"], "package-0");
    // 166 waits of 3 ms, however fast the host is.
    assert!(teo["figures"]["seconds"]["min"].as_f64() > Some(0.498));
    assert!(teo["figures"]["seconds"]["change"]["noise"].is_boolean());
    assert_eq!(machine.read(GOVERNOR), "menu");
}

#[test]
fn live_json_says_when_and_where() {
    let machine = Machine::new(1);
    machine.write("proc/sys/kernel/hostname", "box-7");
    for command in ["stat", "stat --repeat 1 -- true", "doctor"] {
        let start = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let report = crate::common::json(&machine.run(&format!("--json {command}")).stdout);
        let stamp = report["timestamp"].as_str().unwrap();
        assert!(*start <= *stamp && humantime::parse_rfc3339(stamp).unwrap() <= SystemTime::now());
        assert_eq!(report["hostname"], "box-7");
        assert!(!text(&machine.run(command).stdout).contains("box-7"));
    }
}

#[test]
fn prometheus_gets_each_cpus_counters() {
    let machine = Machine::new(3);
    machine.write(format!("{CPU}/online"), "0,2");
    machine.set_states(2, &[("snooze", 0, 0), ("a \"b\\", 12, 120)]);
    machine.set_counters(2, 1, [123_456_789_012, 2_500_000, 7, 8]);
    machine.write(state_file(2, 1, "disable"), 1);
    fs::remove_file(machine.path(state_file(0, 1, "above"))).unwrap();
    machine.load_rmenu();
    for (name, rows) in [
        ("cpus", "2 40 12 11 3 0 500000000 0\n1 9 9 9 9 0 0 0"),
        ("stats", "2 1 0 0 0 2 3 4 5"),
    ] {
        let file = format!("{RMENU}/{name}");
        machine.write(&file, format!("{}\n{rows}", machine.read(&file)));
    }
    let metrics = machine.text("stat --prometheus");
    let labels = r#"{cpu="2",name="a \"b\\",state="1"}"#;
    for line in [
        r#"cpuidle_info{driver="pseries_idle",governor="menu"} 1"#,
        "# TYPE cpuidle_usage_total counter",
        &format!("cpuidle_usage_total{labels} 123456789012"),
        &format!("cpuidle_time_seconds_total{labels} 2.5"),
        &format!("cpuidle_below_total{labels} 8"),
        &format!("cpuidle_disabled{labels} 1"),
        &format!("rmenu_tick_total{labels} 4"),
        r#"rmenu_tick_stops_total{cpu="2"} 11"#,
        r#"rmenu_latency_seconds_total{cpu="2"} 0.5"#,
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "no {line} in {metrics}"
        );
    }
    assert!(!metrics.contains(r#"cpu="1""#), "it is offline");
    assert!(!metrics.contains(r#"above_total{cpu="0",name="CEDE""#));

    assert_eq!(machine.text("stat --prometheus --output idle.prom"), "");
    assert_eq!(machine.read("idle.prom"), metrics.trim());
    for other in ["--json", "--interval 1", "-- true"] {
        let output = machine.run(&format!("stat --prometheus {other}"));
        assert!(
            !output.status.success() && output.stdout.is_empty(),
            "{other}"
        );
    }
}
