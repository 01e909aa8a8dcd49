// SPDX-License-Identifier: GPL-2.0

//! What holds for any table, settings and input. Overflow checks are on, so a wrap is a failure.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rmenu_policy::{
    Cause, Counters, Forecast, Param, Policy, Settings, SleepLength, State, Wakeup,
};
use rmenu_replay::model::Idle;

/// Every order of magnitude, with the extremes.
fn any_ns() -> impl Strategy<Value = u64> {
    prop_oneof![
        12 => (0..26_u32, any::<u64>()).prop_map(|(bits, n)| n % (1 << bits)),
        1 => (0..64_u32, any::<u64>()).prop_map(|(bits, n)| n >> bits),
        1 => prop::sample::select(vec![0, u32::MAX.into(), i64::MAX as u64, u64::MAX]),
    ]
}

prop_compose! {
    fn any_table()(
        mut figures in prop::collection::vec((any_ns(), any_ns()), 1..=10),
        sorted in prop::bool::weighted(0.8),
        polls: bool,
    ) -> Vec<State> {
        if sorted {
            figures.sort_by_key(|&(_, residency_ns)| residency_ns);
        }
        let state = |(exit_latency_ns, target_residency_ns)| State { exit_latency_ns, target_residency_ns, polling: false };
        let mut table: Vec<_> = figures.into_iter().map(state).collect();
        if polls {
            table[0] = State { polling: true, ..State::NONE };
        }
        table
    }
}

fn any_settings() -> impl Strategy<Value = Settings> {
    let tunable = prop_oneof![0..4_usize, 0..Param::COUNT, Just(Param::COUNT - 1)]
        .prop_map(|n| Param::all().nth(n).unwrap());
    prop::collection::vec((tunable, any_ns()), 0..3).prop_map(|changes| {
        (changes.into_iter()).fold(Settings::default(), |s, (t, value)| {
            s.with_value(t, value as u32)
        })
    })
}

/// The same `select` and its outcome, some times over, so that the policy settles too.
#[derive(Clone, Debug)]
struct Run {
    idle: Idle,
    wakeup: Option<(Option<usize>, u64, Cause, bool)>,
    times: usize,
}

prop_compose! {
    fn any_run()(
        now_ns in any_ns(),
        latency_limit_ns in prop_oneof![3 => Just(u64::MAX), 1 => any_ns()],
        disabled in prop_oneof![3 => Just(0), 1 => any::<u16>()],
        tick_stopped in prop::bool::weighted(0.2),
        (timer_ns, tick_ns) in (any_ns(), any_ns()),
        wakeup in prop::option::weighted(0.9, (
            prop::option::weighted(0.1, 0..20_usize),
            any_ns(),
            prop::sample::select(vec![Cause::Event, Cause::Event, Cause::Tick, Cause::PollTimeout]),
            any::<bool>(),
        )),
        times in prop_oneof![Just(1), 1..60_usize],
    ) -> Run {
        let sleep_length = SleepLength { timer_ns, next_event_ns: timer_ns.min(tick_ns) };
        let mut idle = Idle::new(now_ns, sleep_length);
        (idle.latency_limit_ns, idle.disabled) = (latency_limit_ns, disabled);
        idle.tick_stopped = tick_stopped;
        Run { idle, wakeup, times }
    }
}

/// A state's latency for a limit, and its residency for a timer, after the overrides.
fn figures(table: &[State], settings: &Settings, state: usize) -> (u64, u64) {
    let ns = |tunable| u64::from(settings.value(tunable)) * 1000;
    let latency_ns = ns(Param::LatencyUs(state as u8));
    let residencies = [ns(Param::ResidencyUs(state as u8)), latency_ns * 10];
    let residency_ns = residencies.into_iter().find(|&ns| ns != 0);
    (
        table[state].exit_latency_ns.max(latency_ns),
        residency_ns.unwrap_or(table[state].target_residency_ns),
    )
}

proptest! {
    #![proptest_config(Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_choice_obeys_the_rules(
        table in any_table(),
        tick_ns in prop_oneof![4 => Just(4_000_000), 1 => any_ns()],
        settings in any_settings(),
        runs in prop::collection::vec(any_run(), 1..30),
    ) {
        let (mut policy, counters) = (Policy::NEW, Counters::new());
        policy.reset(&table, tick_ns, &settings);
        let figures = |state| figures(&table, &settings, state);

        for run in runs.iter().flat_map(|run| std::iter::repeat_n(run, run.times)) {
            let mut idle = run.idle;
            let decision = policy.select(&mut idle);
            let state = decision.state;
            prop_assert!(state < table.len(), "the index is valid");

            let enabled: Vec<_> = (0..table.len()).filter(|s| idle.disabled >> s & 1 == 0).collect();
            prop_assert!(enabled.contains(&state) || (enabled.is_empty() && state == 0), "it is enabled");

            let allowed: Vec<_> = enabled.into_iter().filter(|&s| figures(s).0 <= idle.latency_limit_ns).collect();
            prop_assert!(allowed.contains(&state) || allowed.is_empty(), "it meets the latency limit");

            prop_assert_eq!(idle.queries, u32::from(decision.timer_ns.is_some()));
            if idle.queries == 0 {
                let cheap = !idle.tick_stopped && !decision.stop_tick && figures(state).1 < 15_000;
                prop_assert!(table[state].polling || cheap, "the timer may go unasked");
            } else if allowed.first().is_some_and(|&shallowest| shallowest < state) {
                prop_assert!(figures(state).1 <= idle.sleep_length.timer_ns, "it fits before the timer");
            }

            prop_assert_eq!(decision.forecast.chances().iter().sum::<u32>(), Forecast::CERTAIN);
            prop_assert!(policy.rationale(&decision).predicted_ns <= decision.timer_ns.unwrap_or(u64::MAX));
            counters.count_decision(&decision);
            if let Some((entered, residency_ns, cause, task_woke)) = run.wakeup {
                let wakeup = Wakeup { state: entered.unwrap_or(state), residency_ns, cause, task_woke };
                policy.reflect(&wakeup);
                counters.count_wakeup(&wakeup, &table, |s| idle.disabled >> s & 1 == 0, &policy);
            }
        }
    }
}
