// SPDX-License-Identifier: GPL-2.0

//! A program written against version 0.1.0 of the libraries, and files that it stored.
//! If this stops building or passing, so do users' programs: mend the library, never this file.

#![allow(deprecated)]

use std::fmt::{Debug, Display};
use std::path::Path;

use rmenu_policy::*;
use rmenu_replay::governors::{Baseline, Kind, Rmenu};
use rmenu_replay::idle_loop::{play_oracle, Choice, Governor, Idle, IdleLoop};
use rmenu_replay::input::{Error, Lines, MAX_LINE_BYTES};
use rmenu_replay::machine::{Conditions, Machine, DEFAULT_HZ};
use rmenu_replay::replay::{Cpus, Replay};
use rmenu_replay::table::{self, PollTimeout, Table};
use rmenu_replay::tally::{Figures, Tally};
use rmenu_replay::trace::{self, Header, Period, Reader};
use rmenu_replay::witness::{Step, Witness};
use serde::Serialize;

/// Builds only if each type has the traits.
macro_rules! implement {
    ($($types:ty),*: $($bounds:tt)*) => {{
        fn check<T: $($bounds)*>() {}
        $(check::<$types>();)*
    }};
}

/// Takes a struct apart and builds it again, which needs these fields and no others.
macro_rules! rebuild {
    ($value:expr, $name:ident { $($field:ident: $type:ty),* }) => {{
        let $name { $($field),* } = $value;
        $(let $field: $type = $field;)*
        $name { $($field),* }
    }};
}

#[test]
fn the_traits_and_constants_stay() {
    implement!(Bins, Forecast, Reason, State, SleepLength, Cause, Tunable, Settings: Copy + Debug + Eq);
    implement!(Kind, Choice, PollTimeout, Period: Copy + Debug + Eq);
    implement!(Decision, Explanation, Outcome, Wakeup, Report, Idle, Step: Copy + Debug);
    implement!(Tally, Figures: Copy + Debug + PartialEq);
    implement!(table::State, Table, Header: Clone + Debug + Eq);
    implement!(Conditions, Machine: Clone + Debug + Sync);
    implement!(Counters, Settings, Conditions, PollTimeout, Table, Header, Tally, Cpus<Rmenu>: Default);
    implement!(Tunable, Kind, Period, Header: Display);
    implement!(Kind, table::State, Figures: Serialize);
    implement!(Kind: Ord + std::str::FromStr<Err = &'static str>);
    implement!(Counters, Policy: Send + Sync);
    implement!(Error: std::error::Error + Send + Sync);
    implement!(Rmenu, Witness: Governor);
    implement!(Idle: Cpu);
    let _: [usize; 5] = [
        BINS,
        EDGES,
        table::MAX_STATES,
        MAX_LINE_BYTES,
        Witness::MOST_STEPS,
    ];
    let _: [u64; 3] = [table::MAX_STATE_US, trace::MAX_IDLE_NS, trace::MAX_TIME_NS];
    assert_eq!((MAX_STATES, Tunable::COUNT, DEFAULT_HZ), (10, 24, 250));
    assert!(trace::MAX_CPU >= 8191 && trace::HZ_RANGE.contains(&10_000));
    assert_eq!(trace::parse_hz("100"), Ok::<u32, String>(100));
}

#[test]
fn the_enums_can_be_matched_exhaustively() {
    use {Reason::*, Tunable as T};
    let (Forecast | Timer | LatencyLimit | TickNear | TickStopped | Overdue | PollingBias
    | IoBoost | LatencyMultiplier | Rejected) = Timer;
    let (Cause::Event | Cause::Tick | Cause::PollTimeout) = Cause::Tick;
    let [Report::Stats | Report::Cpus | Report::Histogram | Report::Predictor, _, _, _] =
        Report::ALL;
    let [Kind::Rmenu | Kind::Menu | Kind::Teo | Kind::Oracle, _, _, _] = Kind::ALL;
    let (PollTimeout::Generic | PollTimeout::Pseries | PollTimeout::Powernv) =
        PollTimeout::default();
    assert_eq!((Rejected as u8, Overdue.name()), (9, "overdue"));

    let settings = Settings::from_fn(T::initial).with(T::IoBoost, 1);
    for (position, tunable) in T::all().enumerate() {
        let (T::PollingBias
        | T::LatencyWeight
        | T::LatencyMultiplier
        | T::IoBoost
        | T::LatencyUs(0u8..)
        | T::ResidencyUs(0u8..)) = tunable;
        assert_eq!(tunable.position(), position);
        assert!(settings.get(tunable) <= tunable.max());
    }
    assert_eq!(settings.get(T::IoBoost), 1u32);
    assert_eq!(T::LatencyUs(1).to_string(), "state1_latency_us");
}

struct Host(Counters);

impl Cpu for Host {
    fn now_ns(&self) -> u64 {
        0
    }
    fn latency_limit_ns(&self) -> u64 {
        u64::MAX
    }
    fn disabled(&self) -> u16 {
        0
    }
    fn tick_stopped(&self) -> bool {
        false
    }
    fn sleep_length(&mut self) -> SleepLength {
        SleepLength {
            timer_ns: 1000,
            next_event_ns: 1000,
        }
    }
    fn account(&mut self, outcome: &Outcome) {
        self.0.count_period(&rebuild!(
            *outcome,
            Outcome {
                forecast: Forecast,
                bin: usize,
                boosted: bool
            }
        ));
    }
}

#[test]
fn a_host_of_ones_own_runs_the_policy() {
    let deep = State {
        exit_latency_ns: 12_000,
        target_residency_ns: 120_000,
        polling: false,
    };
    let (states, mut policy) = ([State::NONE, deep], Policy::NEW);
    let mut host = Host(const { Counters::new() });
    policy.reset(&states, 4_000_000, &Settings::default());
    policy.configure(&states, 4_000_000, &Settings::default());
    host.0.reset();
    host.0.set_state_count(2);
    host.0.set_bins(policy.bins());

    let decision = policy.select(&mut host);
    let Decision {
        state,
        stop_tick,
        timer_ns,
        forecast,
        bias_fixed,
        ..
    } = decision;
    let _: (bool, Option<u64>, bool) = (stop_tick, timer_ns, bias_fixed);
    rebuild!(
        policy.explain(&decision),
        Explanation {
            predicted_ns: u64,
            reason: Reason
        }
    );
    let chances: [u32; BINS] = forecast.chances();
    assert!(chances[forecast.median_bin()] <= Forecast::CERTAIN);
    let (bins, bin) = (policy.bins(), policy.bins().find(50_000));
    assert!(bins.start_ns(bin) <= bins.typical_ns(bin).min(50_000u32));
    assert!(!policy.is_too_slow(1));

    let wakeup = Wakeup {
        state,
        residency_ns: 1000,
        cause: Cause::Event,
        task_woke: true,
    };
    host.0.count_decision(&decision);
    host.0
        .count_wakeup(&wakeup, &states, |_: usize| true, &policy);
    policy.reflect(&wakeup);
    let mut text = String::from(Report::Stats.name());
    Report::Stats
        .write(&mut text, [&host.0].into_iter())
        .unwrap();
    assert!(
        text.starts_with("statscpu state usage") && text.contains("\n0 0 1 0 0"),
        "{text}"
    );
}

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/released");

fn stored(name: &str) -> (String, Header, Vec<Period>) {
    let path = Path::new(STORED).join(name);
    let reader = Reader::open(&path).unwrap();
    let header = rebuild!(reader.header().clone(), Header { table: Option<Table>, hz: Option<u32>, timers_unknown: bool });
    let periods = reader.collect::<Result<_, Error>>().unwrap();
    (std::fs::read_to_string(path).unwrap(), header, periods)
}

#[test]
fn stored_traces_and_tables_open_whole() {
    for name in ["recorded.csv", "imported.csv"] {
        let (text, header, periods) = stored(name);
        let rows = periods.iter().map(|&period| {
            let period = rebuild!(period, Period { cpu: u32, start_ns: u64, idle_ns: u64, next_timer_ns: Option<u64>, wakes_task: bool });
            format!("{period}\n")
        });
        assert_eq!(format!("{header}{}", String::from_iter(rows)), text);
    }
    let state = |name: &str, exit_latency_ns, target_residency_ns, polling| table::State {
        name: name.into(),
        exit_latency_ns,
        target_residency_ns,
        polling,
    };
    let mut built = Table {
        name: String::new(),
        states: vec![state("snooze", 0, 0, true)],
        poll_timeout: PollTimeout::Pseries,
    };
    assert_eq!(
        built.push(state("CEDE", 12_000, 120_000, false)),
        Ok::<_, String>(())
    );
    assert!(State::from(&built.states[0]).polling && Table::names().any(|name| name == "power10"));
    let read = Table::read(Lines::open(&Path::new(STORED).join("table.csv")).unwrap());
    for table in [
        read,
        Table::load("power10"),
        Table::load(&format!("{STORED}/recorded.csv")),
    ] {
        let table = table.unwrap();
        assert_eq!(table.states, built.states);
        assert_eq!(table.poll_limit_ns(4_000_000, 0u16), 120_000);
    }

    let mut lines = Lines::new("mine", &b"a\nb"[..]).unwrap();
    assert!(lines.advance().unwrap() && lines.is_terminated());
    assert_eq!((lines.name(), lines.line()), ("mine", &b"a"[..]));
    assert_eq!(lines.error("why").to_string(), "mine: line 1: why");
    assert_eq!(Error::new("mine", "why").to_string(), "mine: why");
    assert!(Reader::new(lines).is_err());
}

/// Always polls, and has rmenu look on.
struct Shallowest(Rmenu);

impl Governor for Shallowest {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        let mut idle = rebuild!(
            *idle,
            Idle {
                now_ns: u64,
                latency_limit_ns: u64,
                disabled: u16,
                tick_stopped: bool,
                sleep_length: SleepLength,
                queries: u32
            }
        );
        let _: (Choice, &Policy) = (Choice::from(&self.0.decide(&mut idle)), self.0.policy());
        Choice {
            state: 0,
            stop_tick: true,
        }
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        self.0.reflect(wakeup, got_tick);
    }
}

#[test]
fn governors_replay_a_stored_trace() {
    let (_, header, periods) = stored("recorded.csv");
    let conditions = rebuild!(
        Conditions::default(),
        Conditions {
            hz: u32,
            latency_limit_ns: u64,
            disabled: u16,
            tickless: bool,
            polls_overrun: bool
        }
    );
    let (machine, settings) = (
        Machine::new(header.table.unwrap(), conditions),
        Settings::default(),
    );
    let _: (&Table, &Conditions) = (machine.table(), machine.conditions());
    assert_eq!(
        (machine.tick_ns(), machine.ideal_state(120_000)),
        (4_000_000, 1)
    );

    let (mut cpus, mut total) = (Cpus::default(), Tally::default());
    for period in &periods {
        let cpu = cpus.get(period.cpu, || Shallowest(Rmenu::new(&machine, &settings)));
        total += &cpu.play(&machine, period);
        assert_eq!(play_oracle(&machine, period).above, 0);
    }
    let total = rebuild!(
        total,
        Tally {
            periods: u64,
            selects: u64,
            above: u64,
            below: u64,
            latency_ns: u64,
            excess_latency_ns: u64,
            energy: f64,
            oracle_energy: f64,
            poll_ns: f64,
            timer_queries: u64,
            tick_stops: u64
        }
    );
    let figures = rebuild!(
        Figures::mean(&[total.figures()]),
        Figures {
            periods: u64,
            above: f64,
            below: f64,
            latency_ns: f64,
            excess_latency_ns: f64,
            energy: f64,
            cost: f64,
            poll_ns: f64,
            timer_queries: f64,
            tick_stops: f64,
            selects: f64
        }
    );
    assert!(total.regret_ns() > 0.0 && figures.waste() > 0.0 && figures.misses() > 0.0);
    assert_eq!((figures.above, figures.latency_ns), (0.0, 0.0));

    for kind in Kind::ALL {
        assert!(kind.is_built() && kind.is_baseline() == matches!(kind, Kind::Menu | Kind::Teo));
        let mut replay: Replay<'_> = Replay::new(kind, &machine, settings).unwrap();
        assert_eq!(replay.play(&periods).periods, periods.len() as u64);
        assert!(replay.tally().energy > 0.0);
    }
    for baseline in [Baseline::menu(&machine), Baseline::teo(&machine)] {
        assert!(IdleLoop::new(baseline).play(&machine, &periods[0]).selects > 0);
    }
    let mut watched = IdleLoop::new(Witness::new(&machine, &settings));
    watched.play(&machine, &periods[0]);
    let (_, steps): (Bins, &mut Vec<Step>) =
        (*watched.governor().bins(), &mut watched.governor().steps);
    let step = rebuild!(steps[0], Step { idle: Idle, decision: Decision, explanation: Explanation, wakeup: Option<Wakeup> });
    assert_eq!(step.wakeup.unwrap().state, step.decision.state);
}
