// SPDX-License-Identifier: GPL-2.0

//! rmenu with a record of what it was asked, what it answered and what came of it.

use rmenu_policy::{Bins, Decision, Settings, Wakeup, BINS};

use super::rmenu::Rmenu;
use crate::model::{Choice, Governor, Idle, Machine};

/// One `select`, and its `reflect`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// All that the policy could have asked.
    pub idle: Idle,
    /// Its answer.
    pub decision: Decision,
    /// The weight that it gave each bin of the period's whole length.
    pub forecast: [u32; BINS],
    /// How much longer it expected the period to last.
    pub predicted_ns: u64,
    /// How it ended. A poll that outlasts its row has not yet.
    pub wakeup: Option<Wakeup>,
}

/// One CPU's instance of rmenu, traced.
pub struct Traced {
    rmenu: Rmenu,
    /// The steps since the caller last emptied this, up to [`Traced::MOST_STEPS`].
    pub steps: Vec<Step>,
}

impl Traced {
    /// A long period in which only polling is allowed has millions.
    pub const MOST_STEPS: usize = 1000;

    /// rmenu, just enabled.
    pub fn new(machine: &Machine, settings: &Settings) -> Self {
        Rmenu::new(machine, settings).into()
    }

    /// The bins that its forecasts are about.
    pub fn bins(&self) -> &Bins {
        self.rmenu.policy().bins()
    }
}

impl From<Rmenu> for Traced {
    fn from(rmenu: Rmenu) -> Self {
        Self {
            rmenu,
            steps: Vec::new(),
        }
    }
}

impl Governor for Traced {
    fn select(&mut self, idle: &mut Idle) -> Choice {
        let decision = self.rmenu.decide(idle);
        if self.steps.len() < Self::MOST_STEPS {
            self.steps.push(Step {
                idle: *idle,
                decision,
                forecast: self.rmenu.policy().forecast(),
                predicted_ns: self.rmenu.policy().predicted_ns(),
                wakeup: None,
            });
        }
        Choice::from(&decision)
    }

    fn reflect(&mut self, wakeup: &Wakeup, got_tick: bool) {
        if let Some(step) = self.steps.last_mut() {
            step.wakeup.get_or_insert(*wakeup);
        }
        self.rmenu.reflect(wakeup, got_tick);
    }
}
