// SPDX-License-Identifier: GPL-2.0

//! `load`. The threads are real, but the made-up counters stand still.

use crate::common::assert_has;
use crate::runnable_machine;

#[test]
fn a_load_that_makes_calls_has_their_delay() {
    let (machine, _) = runnable_machine();
    let report = machine.json("load forks,arrivals");
    let [forks, arrivals] = [0, 1].map(|index| &report["results"][index]);
    assert!(forks["calls"] == 0 && forks["delay"].is_null(), "{forks}");
    assert_eq!(arrivals["calls"], 1500);
    let delay = |name: &str| arrivals["delay"][name].as_u64().unwrap();
    assert!([1, delay("p50_ns"), delay("p99_ns"), delay("max_ns")].is_sorted());
    assert!([1, delay("mean_ns"), delay("max_ns")].is_sorted());
    // However quick the host is, the last call is not due before this.
    assert!(arrivals["elapsed_ns"].as_u64().unwrap() > 1_250_000_000);
}

#[test]
fn the_text_charges_the_time_outside_idle_states() {
    let (machine, _) = runnable_machine();
    let text = machine.text("load timeouts");
    assert_has(&text, "calls mean p50 p99 max");
    assert_has(&text, "timeouts menu 1200 ");
    let row = text.lines().find(|line| line.starts_with("timeouts"));
    let cells = Vec::from_iter(row.unwrap().split_whitespace());
    let (energy, busy) = (cells[2], cells[5]);
    assert!(energy == busy && energy != "0.0", "{text}");
}

#[test]
fn limited_asks_for_its_latency_limit() {
    let (machine, _) = runnable_machine();
    assert_has(&machine.error("load limited"), "cpu_dma_latency");
    machine.write("dev/cpu_dma_latency", "");
    machine.json("load limited");
    let request = std::fs::read(machine.path("dev/cpu_dma_latency")).unwrap();
    assert_eq!(request[..4], 2u32.to_ne_bytes());
}

#[test]
fn too_few_cpus_are_refused_before_any_load_runs() {
    let (machine, _) = runnable_machine();
    let output = machine.run("load idle,relay");
    assert!(!output.status.success() && output.stdout.is_empty());
    assert_has(&machine.error("load relay"), "relay needs 4 CPUs");
}
