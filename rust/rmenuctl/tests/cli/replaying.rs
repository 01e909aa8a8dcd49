// SPDX-License-Identifier: GPL-2.0

//! `compare`, `explain` and `tune`.

use rmenu_policy::Tunable;
use serde_json::Value;

use crate::common::*;

/// A machine that holds `a.csv`: 300 wake-ups after 50 us, and one long sleep.
fn with_trace(header: &str) -> Machine {
    let rows = (0..300).map(|n| format!("0,{},50000,,1\n", n * 57_000));
    let machine = Machine::empty();
    let columns = "cpu,start_ns,idle_ns,next_timer_ns,wakes_task";
    machine.write(
        "a.csv",
        format!(
            "{header}{columns}\n{}0,20000000,900000,,1",
            rows.collect::<String>()
        ),
    );
    machine
}

fn refusal(machine: &Machine, arguments: &str) -> String {
    let output = machine.run(arguments);
    assert!(
        !output.status.success() && output.stdout.is_empty(),
        "{arguments}"
    );
    text(&output.stderr)
}

fn rmenu(machine: &Machine, options: &str) -> Value {
    let report = machine.json(&format!("compare {options}"));
    assert_eq!(
        (&report["format"], &report["results"][0]["governor"]),
        (&1.into(), &"rmenu".into())
    );
    report["results"][0].clone()
}

#[test]
fn compare_gives_every_field_per_row() {
    let result = rmenu(&with_trace(""), "--table power10 --hz 100 ./a.csv");
    assert_eq!(
        (&result["trace"], &result["table"]),
        (&"./a.csv".into(), &"power10".into())
    );
    assert_eq!(
        (&result["hz"], &result["periods"]),
        (&100.into(), &301.into())
    );
    assert_eq!(result["below"], 1.0 / 301.0);
    for field in [
        "above",
        "latency_ns",
        "excess_latency_ns",
        "energy",
        "cost",
        "poll_ns",
        "timer_queries",
        "tick_stops",
    ] {
        assert!(result[field].is_f64(), "{field}");
    }
}

#[test]
fn compare_obeys_its_options() {
    let machine = with_trace("");
    assert!(
        rmenu(&machine, "--table power10 --set polling_bias=1 a.csv")["above"].as_f64()
            > Some(0.99)
    );
    assert_eq!(
        rmenu(&machine, "--table skx --latency-limit 0 a.csv")["latency_ns"],
        0.0
    );

    let mut piped = machine.command("compare --json --table skx -");
    let piped = piped.stdin(std::fs::File::open(machine.path("a.csv")).unwrap());
    let cost = &json(&piped.output().unwrap().stdout)["results"][0]["cost"];
    assert_eq!(cost, &rmenu(&machine, "--table skx a.csv")["cost"]);
}

#[test]
fn compare_takes_the_table_and_the_tick_rate_from_the_trace() {
    let machine = with_trace(
        "# hz: 1000\n# state: exit_latency_us=3 target_residency_us=4 polling=0 name=nap\n",
    );
    let result = rmenu(&machine, "a.csv");
    assert_eq!(
        (&result["table"], &result["hz"]),
        (&"recorded".into(), &1000.into())
    );
    assert_eq!(rmenu(&machine, "--table spr a.csv")["table"], "spr");
}

#[test]
fn compare_ends_with_a_verdict_and_says_what_it_had_to_assume() {
    let output = with_trace("# timers: unknown\n").run("compare --table spr a.csv");
    let (out, err) = (text(&output.stdout), text(&output.stderr));
    assert_has(&out, "Energy is a model");
    assert_has(&out, "Verdict: No verdict can be given");
    assert_has(&err, "a.csv has no timer events");
    assert_has(&out, "HZ 250, checked at 100 and 1000 too");
}

#[test]
fn compare_refuses_bad_input_by_name() {
    let machine = with_trace("");
    machine.write("empty.csv", "cpu,start_ns,idle_ns,next_timer_ns,wakes_task");
    for (arguments, cause) in [
        ("--table nope a.csv", "nope: unknown table"),
        ("--table skx empty.csv", "empty.csv: the trace has no rows"),
        ("--table skx a.csv gone.csv", "gone.csv: No such file"),
        (
            "--set io_boost=2 a.csv",
            "io_boost must be a whole number from 0 to 1",
        ),
        ("--set speed=2 a.csv", "no tunable \"speed\""),
        (
            "--table amd --set state3_latency_us=2 a.csv",
            "amd has no state 3",
        ),
        ("--governors nap a.csv", "no governor \"nap\""),
        (
            "--table spr --disable C9 a.csv",
            "no state \"C9\", only POLL",
        ),
        (
            "--table spr --governors teo:latency_limit=C9 a.csv",
            "no state fits",
        ),
        ("--table spr --cpu 5 a.csv", "no rows for CPU 5"),
        ("--hz 0 a.csv", "under the limit"),
        ("--html a.csv a.csv", "it is the input a.csv"),
    ] {
        assert_has(&refusal(&machine, &format!("compare {arguments}")), cause);
    }
}

#[test]
fn the_page_stands_alone_and_keeps_names_as_text() {
    let machine =
        with_trace("# state: exit_latency_us=3 target_residency_us=4 polling=0 name=<script>\n");
    machine.write("<b>.csv", machine.read("a.csv"));
    machine.text("compare --html page.html '<b>.csv'");
    let page = machine.read("page.html");
    assert_eq!(page.matches("<svg").count(), 3);
    assert!(page.contains("&lt;script&gt; 4 us") && page.contains("&lt;b&gt;.csv"));
    assert!(page.contains("latency_weight=10000"));
    for absent in ["<script", "<b>", "http", "NaN", "inf"] {
        assert!(!page.contains(absent), "{absent}");
    }
}

#[test]
fn explain_puts_the_costliest_first_with_its_reasons() {
    let machine = with_trace("");
    let report = machine.json("explain --table power10 --top 1 a.csv");
    let [worst] = &report["decisions"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(
        (&worst["idle_ns"], &worst["ideal_state"]),
        (&900_000.into(), &"CEDE".into())
    );
    assert_eq!(
        (&worst["steps"][0]["ended_by"], &worst["steps"][1]["reason"]),
        (&"poll_timeout".into(), &"overdue".into())
    );
    assert_has(
        &machine.text("explain --table power10 a.csv"),
        "chose snooze; reason forecast",
    );
}

fn with_tunables() -> Machine {
    let machine = Machine::new(1);
    machine.load_rmenu();
    Tunable::all()
        .for_each(|tunable| machine.write(format!("{RMENU}/{tunable}"), tunable.initial()));
    machine
}

#[test]
fn tune_sets_values_and_prints_the_line_that_keeps_them() {
    let machine = with_tunables();
    let out = machine.text("tune io_boost=1 state1_latency_us=2");
    assert_has(
        &out,
        "options rmenu latency_weight=150 io_boost=1 state1_latency_us=2",
    );
    assert_has(
        &machine.text("tune --cpu 0 latency_weight=7"),
        "cpu0/latency_weight 7",
    );
    machine.text("tune --reset");
    assert_eq!(machine.read(format!("{RMENU}/io_boost")), "0");
}

#[test]
fn tune_prints_kernel_arguments_for_a_built_in_rmenu() {
    let machine = with_tunables();
    std::fs::remove_dir_all(machine.path("sys/module/rmenu")).unwrap();
    let out = machine.text("tune io_boost=1 latency_weight=7");
    assert_has(&out, "on the kernel's command line:");
    assert_has(&out, "rmenu.latency_weight=7 rmenu.io_boost=1");
}

#[test]
fn tune_changes_nothing_if_anything_is_wrong() {
    let machine = with_tunables();
    assert_has(
        &refusal(&machine, "tune io_boost=1 latency_weight=10001"),
        "from 0 to 10000",
    );
    assert_has(
        &refusal(&machine, "tune --cpu 0,9 latency_weight=7"),
        "there is no CPU 9",
    );
    assert_eq!(machine.read(format!("{RMENU}/io_boost")), "0");
    assert_eq!(machine.read(format!("{RMENU}/cpu0/latency_weight")), "3");
    assert_has(&refusal(&Machine::new(1), "tune"), "rmenu is not loaded");
}

/// The named field of each result.
fn column(machine: &Machine, options: &str, field: &str) -> Vec<Value> {
    let report = machine.json(&format!("compare {options}"));
    report["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result[field].clone())
        .collect()
}

/// 600 timers on each of two CPUs, 3 ms apart on the first and 50 us on the second.
fn with_timers(header: &str) -> Machine {
    let rows = [(0, 3_000_000), (1, 50_000)]
        .into_iter()
        .flat_map(|(cpu, ns)| {
            (0..600).map(move |n: u64| format!("{cpu},{},{ns},{ns},1\n", n * (ns + 5000)))
        });
    let machine = Machine::empty();
    machine.write(
        "a.csv",
        format!(
            "{header}cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n{}",
            String::from_iter(rows)
        ),
    );
    machine
}

#[test]
fn each_baseline_shows_what_it_is_known_for() {
    let governors = "--governors menu,menu-6.1,ladder,haltpoll --table power10 a.csv";
    let above = column(&with_trace(""), governors, "above");
    // Of wake-ups after 50 us, the old menu and ladder poll for none, and haltpoll learns to.
    let misses_most = Vec::from_iter(above.iter().map(|share| share.as_f64() > Some(0.5)));
    assert_eq!(misses_most, [false, true, true, false], "{above:?}");
    // haltpoll sets its own time-out, where the driver's would end each poll after 20 us.
    let options = "--governors haltpoll --table skx a.csv";
    assert!(column(&with_trace(""), options, "poll_ns")[0].as_f64() > Some(45_000.0));
}

#[test]
fn an_entry_s_knobs_are_its_own_and_energy_keeps_its_scale() {
    let machine = with_timers("");
    let entries = [
        "teo",
        "teo:disable=C6",
        "teo:latency_limit=20",
        "teo:latency_limit=C6",
    ];
    let options = format!(
        "--table spr --cpu 0 --governors {} a.csv",
        entries.join(",")
    );
    assert_eq!(column(&machine, &options, "governor"), entries);
    assert_eq!(column(&machine, &options, "periods"), [600; 4]);
    let p99 = column(&machine, &options, "p99_latency_ns");
    assert_eq!(p99, [290_000, 2000, 2000, 290_000]);
    let energy = column(&machine, &options, "energy_ns");
    assert!(
        energy[1].as_f64() > energy[0].as_f64().map(|deep| 1.1 * deep),
        "{energy:?}"
    );

    let options = "--table spr --cpu 0 --disable C6 --governors teo,teo:enable=C6 a.csv";
    assert_eq!(
        column(&machine, options, "energy_ns"),
        [energy[1].clone(), energy[0].clone()]
    );
    let options = "--table spr --set polling_bias=1 --governors rmenu:polling_bias=0,rmenu a.csv";
    let above = column(&with_trace(""), &options.replace("spr", "power10"), "above");
    assert!(
        above[0].as_f64() < Some(0.1) && above[1].as_f64() > Some(0.9),
        "{above:?}"
    );
}

#[test]
fn a_trade_is_no_win_and_the_page_leads_with_it() {
    let machine = with_timers("");
    let report =
        machine.json("compare --table spr --governors teo,teo:disable=C6 --html p.html a.csv");
    let verdict = report["verdict"].as_str().unwrap();
    assert!(
        verdict.starts_with("It is a trade: teo uses the least energy, and teo:disable=C6"),
        "{verdict}"
    );
    assert!(machine
        .read("p.html")
        .contains(&format!("<p class=\"verdict\">{verdict}")));
}

#[test]
fn a_short_trace_or_one_without_timers_carries_no_verdict() {
    for (machine, reason) in [
        (with_trace(""), "is too short"),
        (with_timers("# timers: unknown\n"), "has no timer events"),
    ] {
        assert_has(
            &machine.text("compare --table spr a.csv"),
            &format!("No verdict can be given: a.csv {reason}"),
        );
    }
}

#[test]
fn compare_warns_of_another_menu_than_the_kernel_s() {
    for (kernel, governors, warns) in [
        ("5.10.0-28-amd64", "menu", true),
        ("6.1.0", "menu", true),
        ("6.1.0", "menu,menu-6.1", false),
        ("6.1.0", "teo", false),
        ("6.18.2", "menu", true),
        ("7.3.8", "menu", false),
        ("7.3.8", "menu-6.1", true),
    ] {
        let output = with_timers(&format!("# kernel: {kernel}\n")).run(&format!(
            "compare --table spr --governors {governors} a.csv"
        ));
        assert_has(
            &text(&output.stdout),
            &format!("Recorded on Linux {kernel}"),
        );
        assert_eq!(
            text(&output.stderr).contains("another menu"),
            warns,
            "{kernel}, {governors}"
        );
    }
}

#[test]
fn compare_warns_where_periods_would_grow_with_another_cpus_latency() {
    let machine = Machine::empty();
    for (table, waited_ns, every, warns) in [
        ("spr", 2000, 2, true),
        ("spr", 290_000, 2, false),
        ("spr", 2000, 10, false),
        ("power10", 2000, 2, false),
    ] {
        let row = |n: u64| {
            format!(
                "0,{},300000,900000,1,{}\n",
                n * 1_000_000,
                u64::from(n.is_multiple_of(every)) * waited_ns
            )
        };
        let rows = String::from_iter((0..600).map(row));
        machine.write(
            "/calls.csv",
            format!("cpu,start_ns,idle_ns,next_timer_ns,wakes_task,waited_ns\n{rows}"),
        );
        let trace = machine.path("/calls.csv");
        let report = machine.json(&format!("compare --table {table} {}", trace.display()));
        let warnings = report["warnings"].to_string();
        assert_eq!(
            warnings.contains("wait for another CPU"),
            warns,
            "{warnings}"
        );
    }
}

#[test]
fn compare_warns_of_borderline_periods_and_of_short_ones_under_a_held_tick() {
    let machine = Machine::empty();
    // One row in `every` has this length, handler and hold. The rest are long.
    for (fields, every, expected) in [
        ("100000,15000,0", 10, [true, false]),
        ("100000,15000,0", 20, [false, false]),
        ("100000,0,0", 10, [false, false]),
        ("40000,0,40000", 3, [false, true]),
        ("40000,0,40000", 5, [false, false]),
        ("300000,0,300000", 3, [false, false]),
    ] {
        let row = |n: u64| {
            let fields = [fields, "500000,0,0"][usize::from(!n.is_multiple_of(every))];
            format!("0,{},900000,1,{fields}\n", n * 1_000_000)
        };
        let rows = String::from_iter((0..600).map(row));
        let header = "cpu,start_ns,next_timer_ns,wakes_task,idle_ns,handler_ns,held_ns";
        machine.write("a.csv", format!("{header}\n{rows}"));
        let warnings = machine.json("compare --table power10 a.csv")["warnings"].to_string();
        let found = ["residency of CEDE", "held the tick"].map(|words| warnings.contains(words));
        assert_eq!(found, expected, "{fields}, 1 in {every}: {warnings}");
    }
}

#[test]
fn no_period_is_borderline_for_a_disabled_state() {
    let machine = Machine::empty();
    let rows = String::from_iter((0..600).map(|n| format!("0,{n}000000,100000,,1\n")));
    machine.write(
        "a.csv",
        format!("cpu,start_ns,idle_ns,next_timer_ns,wakes_task\n{rows}"),
    );
    for (option, expected) in [("--disable stop1", true), ("--disable stop2", false)] {
        let report = machine.json(&format!("compare --table power9 {option} a.csv"));
        assert_eq!(
            report["warnings"]
                .to_string()
                .contains("residency of stop2"),
            expected
        );
    }
}

#[test]
fn explain_shows_any_governor_s_choices() {
    let machine = with_trace("");
    let report = machine.json("explain --table power10 --governor menu-6.1 a.csv");
    let (costliest, step) = (&report["decisions"][0], &report["decisions"][0]["steps"][0]);
    assert_eq!(
        (&costliest["ideal_state"], &step["state"]),
        (&"snooze".into(), &"CEDE".into())
    );
    assert!(
        step["timer_ns"].is_u64() && step.get("reason").is_none(),
        "{step}"
    );
    assert_has(
        &refusal(&machine, "explain --table spr --governor oracle a.csv"),
        "nothing to explain",
    );
}
