// SPDX-License-Identifier: GPL-2.0

//! Which rule really decided. It is worked out only when somebody looks, by planning again with
//! one restriction lifted at a time.

use super::ablation::Without;
use super::budget::Price;
use super::costs::Costs;
use super::plan::{Planner, Situation};
use super::states::States;
use super::{Decision, Policy, Rationale, Rule};

impl Policy {
    /// Says why. `decision` must be the latest one.
    pub fn rationale(&self, decision: &Decision) -> Rationale {
        let timer_ns = self.period.sleep.timer_ns;
        let mut now = self.situation(decision.forecast);
        self.narrow(&mut now, Without(None));
        let bin = decision.forecast.median_bin();
        let at_timer = decision.timer_ns.is_some() && bin == now.timer_bin;
        let rule = match decision.rule {
            Rule::Forecast | Rule::Overdue | Rule::Repeat => {
                self.restriction(decision, &now, at_timer)
            }
            _ => None,
        };
        let predicted_ns = match rule {
            Some(Rule::Timer | Rule::TickNear) => timer_ns,
            _ => timer_ns.min(self.bins.typical_ns(bin).into()),
        };
        Rationale {
            predicted_ns,
            rule: rule.unwrap_or(decision.rule),
        }
    }

    /// What kept the plan from following the forecast alone, if anything did.
    fn restriction(&self, decision: &Decision, now: &Situation, at_timer: bool) -> Option<Rule> {
        let (state, states, price) = (decision.state, &self.states, self.budget.price);
        let planned = || self.replan(now, states, price);
        let rescued = Situation {
            can_rescue: true,
            ..*now
        };
        let stranded = decision.timer_ns.is_some() && now.tick_stopped && !now.can_rescue;
        let deepest = states.before(now.sleep.timer_ns).deepest();
        if !states.too_slow.is_empty() && self.replan(now, &states.unlimited(), price) > planned() {
            Some(Rule::LatencyLimit)
        } else if price != Price::FREE && self.replan(now, states, Price::FREE) > planned() {
            Some(Rule::LatencyBudget)
        } else if now.candidates != states.allowed && planned() < state {
            Some(Rule::Overdue)
        } else if stranded && self.replan(&rescued, states, price) != state {
            Some(Rule::TickStopped)
        } else if !at_timer || state != deepest || state == states.allowed.deepest() {
            None
        } else if self.is_tick_held() {
            Some(Rule::TickNear)
        } else {
            Some(Rule::Timer)
        }
    }

    /// The state that the forecast would get among all of `states`, at `price`.
    #[inline(never)]
    fn replan(&self, now: &Situation, states: &States, price: Price) -> usize {
        let mut costs = Costs::NONE;
        costs.work_out(states, &self.bins, self.latency_weight, price);
        let planner = Planner {
            states,
            bins: &self.bins,
            costs: &costs,
        };
        let now = Situation {
            candidates: states.allowed,
            ..*now
        };
        planner.choose(&now).state
    }
}
