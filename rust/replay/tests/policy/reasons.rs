// SPDX-License-Identifier: GPL-2.0

//! Each rule is given as the reason where it decides.

use rmenu_policy::Param::*;
use rmenu_policy::{Cpu, Rule, SleepLength};
use rmenu_replay::builtin::Rmenu;
use rmenu_replay::model::{Conditions, Governor, Idle};

use crate::rig::*;

/// A host with the first release's means: no rescue, and no count of rejections.
struct Plain(Idle);

impl Cpu for Plain {
    fn now_ns(&self) -> u64 {
        self.0.now_ns
    }

    fn latency_limit_ns(&self) -> u64 {
        self.0.latency_limit_ns
    }

    fn disabled(&self) -> u16 {
        self.0.disabled
    }

    fn tick_stopped(&self) -> bool {
        self.0.tick_stopped
    }

    fn sleep_length(&mut self) -> SleepLength {
        self.0.sleep_length()
    }
}

/// Brings about a decision that `rule` should settle, and returns the reason given.
fn provoke(rule: Rule) -> Rule {
    let tuned = |table, param, value| Rig::tuned(table, Conditions::default(), &[(param, value)]);
    let mut long = Rig::new("skx");
    long.wake_ups(0, |_| 50 * MS);
    match rule {
        Rule::Forecast => long.play(50 * MS, None).rule(),
        Rule::Timer => {
            let near = long.play(50 * US, Some(50 * US));
            assert_eq!(near.steps[0].rationale.predicted_ns, 50 * US);
            near.rule()
        }
        Rule::LatencyLimit => {
            long.select(|idle| idle.latency_limit_ns = 20 * US)
                .rationale
                .rule
        }
        Rule::TickNear => {
            let mut rig = Rig::new("power9");
            rig.wake_ups(0, |_| 500 * MS);
            let held = rig.play_with(500 * MS, None, |period| period.held_ns = 3 * TICK);
            held.steps[1].rationale.rule
        }
        Rule::TickStopped => {
            let mut rig = Rig::under("spr", tickless());
            let mut rmenu = Rmenu::new(&rig.machine, &Default::default());
            let mut given = None;
            for step in rig.wake_ups(100, |_| 50 * US).iter().map(|s| s.steps[0]) {
                let decision = rmenu.decide(&mut Plain(step.idle));
                given = Some((decision.state, rmenu.policy().rationale(&decision).rule));
                rmenu.reflect(&step.wakeup.unwrap(), false);
            }
            // Polling ends by itself, so it strands nobody.
            assert_eq!(given.unwrap().0, 0);
            given.unwrap().1
        }
        Rule::Overdue => {
            let mut rig = Rig::new("skx");
            rig.wake_ups(0, |_| 100 * US);
            rig.play(100 * MS, None).steps[1].rationale.rule
        }
        Rule::PollingBias => tuned("power10", PollingBias, 1).wake_ups(1, |_| 50 * US)[0].rule(),
        Rule::IoBoost => tuned("skx", IoBoost, 1).wake_ups(1, |_| 700 * US)[0].rule(),
        Rule::LatencyMultiplier => {
            tuned("skx", LatencyMultiplier, 200).wake_ups(1, |_| MS)[0].rule()
        }
        Rule::Rejected => {
            long.cpu.reject(1 << 3, 3);
            long.play(50 * MS, None).steps[3].rationale.rule
        }
        Rule::Repeat => Rig::new("skx").wake_ups(1, |_| 100 * US)[0].rule(),
        Rule::LatencyBudget => tuned("spr", LatencyBudgetPpm, 100).timers(1, 2 * MS)[0].rule(),
        _ => panic!("{rule:?} has no test"),
    }
}

#[test]
fn every_rule_is_given_where_it_decides() {
    for &rule in Rule::ALL {
        assert_eq!(provoke(rule), rule);
    }
}

#[test]
fn the_tracepoint_has_the_same_names_for_the_rules() {
    let header = include_str!("../../../module/rmenu_trace.h");
    for (number, rule) in Rule::ALL.iter().enumerate() {
        assert_eq!(*rule as usize, number);
        let entry = format!("{{ {number}, \"{}\" }}", rule.name());
        assert!(header.contains(&entry), "{rule:?}");
    }
}
