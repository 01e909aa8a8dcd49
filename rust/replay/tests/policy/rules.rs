// SPDX-License-Identifier: GPL-2.0

//! What holds for any table, settings and input. Overflow checks are on, so a wrap is a failure.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rmenu_policy::{Cause, Policy, Settings, SleepLength, State, Tunable, Wakeup};
use rmenu_replay::builtin::Host;
use rmenu_replay::model::Idle;

/// A state with such a residency is for suspend only, and no way out for the governor.
const FOR_SUSPEND_NS: u64 = u32::MAX as u64;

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
    let tunable = prop_oneof![0..4_usize, 0..Tunable::COUNT, Just(Tunable::COUNT - 1)]
        .prop_map(|n| Tunable::all().nth(n).unwrap());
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
        rejections in 0..3_u64,
        times in prop_oneof![Just(1), 1..60_usize],
    ) -> Run {
        let sleep_length = SleepLength { timer_ns, next_event_ns: timer_ns.min(tick_ns) };
        let mut idle = Idle::new(now_ns, sleep_length);
        (idle.latency_limit_ns, idle.disabled) = (latency_limit_ns, disabled);
        (idle.tick_stopped, idle.rejected[0]) = (tick_stopped, rejections);
        Run { idle, wakeup, times }
    }
}

/// A state's latency for a limit, and its residency for a timer, after the overrides.
fn figures(table: &[State], settings: &Settings, state: usize) -> (u64, u64) {
    let ns = |tunable| u64::from(settings.value(tunable)) * 1000;
    let latency_ns = ns(Tunable::LatencyUs(state as u8));
    let residencies = [ns(Tunable::ResidencyUs(state as u8)), latency_ns * 10];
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
        can_rescue: bool,
        runs in prop::collection::vec(any_run(), 1..30),
    ) {
        let (mut policy, mut noted) = (Policy::NEW, None);
        policy.reset(&table, tick_ns, &settings);
        let figures = |state| figures(&table, &settings, state);

        for run in runs.iter().flat_map(|run| std::iter::repeat_n(run, run.times)) {
            let mut idle = run.idle;
            let decision = match can_rescue {
                true => policy.select(&mut Host::<true>(&mut idle), noted),
                false => policy.select(&mut Host::<false>(&mut idle), noted),
            };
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
            } else if allowed.iter().any(|&other| other < state && figures(other).1 < FOR_SUSPEND_NS) {
                prop_assert!(figures(state).1 <= idle.sleep_length.timer_ns, "it fits before the timer");
            }

            prop_assert!(policy.predicted_ns() <= decision.timer_ns.unwrap_or(u64::MAX));
            prop_assert!(can_rescue || decision.rescue_ns.is_none());
            noted = run.wakeup.map(|(entered, residency_ns, cause, task_woke)| {
                Wakeup { state: entered.unwrap_or(state), residency_ns, cause, task_woke }
            });
        }
    }
}
