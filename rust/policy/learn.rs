// SPDX-License-Identifier: GPL-2.0

//! The first half of a `select`: what became of the last one, and the mode that follows from it.

use super::ablation::Without;
use super::bins::clamp_ns;
use super::budget::Sleeps;
use super::mode::Mode;
use super::period::Phase;
use super::{Cause, Cpu, Forecast, Outcome, Part, Policy};

impl Policy {
    /// Takes in a period that was taken for one more of a run and was, which teaches nothing.
    #[inline(always)]
    pub(super) fn was_repeated(&mut self, cpu: &mut impl Cpu) -> bool {
        let wakeup = &self.period.wakeup;
        let (Mode::Repeat, Phase::Woken, Cause::Event) =
            (self.mode, self.period.phase, wakeup.cause)
        else {
            return false;
        };
        let latency_ns = self.costs.of(wakeup.state).exit_latency_ns;
        let idle_ns = wakeup.residency_ns.wrapping_sub(latency_ns.into());
        let bin = self.bins.find(idle_ns);
        let alike = self.run.repeat(bin, idle_ns);
        if alike {
            cpu.account(&Outcome {
                forecast: self.period.forecast,
                bin,
                boosted: false,
            });
        }
        alike
    }

    /// Takes in what has happened since the last `select`, and sets the mode by it.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, cpu: &mut impl Cpu, without: Without) {
        if let Mode::Repeat = self.mode {
            let (count, idle_ns) = self.run.take_repeats();
            let (bin, regular) = (self.run.bin, true);
            let state = self.costs.suited(bin).deepest.into();
            self.budget.spent.add(
                &self.costs,
                state,
                Sleeps {
                    bin,
                    count,
                    idle_ns,
                    regular,
                },
            );
        }
        match self.period.phase {
            Phase::Woken if self.period.goes_on() => {
                self.budget
                    .spent
                    .add_interruption(&self.costs, &self.period.wakeup);
                self.mode = Mode::Resume {
                    predicted: self.mode.predicted(),
                    tick_held: self.period.resume(),
                };
                return;
            }
            Phase::Woken => {}
            Phase::Selected => {
                let before = core::mem::replace(&mut self.rejections, cpu.rejections());
                if before.is_none() || before != self.rejections || !without.has(Part::Abort) {
                    self.mode = Mode::Retry(self.mode.rejections().saturating_add(1));
                    self.period.elapsed_ns = 0;
                    return;
                }
                self.period.abort();
            }
            Phase::Blank => {
                self.rejections = cpu.rejections();
                return;
            }
        }
        self.learn(cpu, without);
    }

    /// Learns from the period that has ended.
    #[inline(always)]
    fn learn(&mut self, cpu: &mut impl Cpu, without: Without) {
        let (idle_ns, by_timer) = self.period.measure(&self.costs);
        let bin = self.bins.find(idle_ns.into());
        let timer_bin = self.bins.find(self.period.timer_ns());
        let regular = bin == self.run.bin;
        self.run.add(&self.costs, bin, by_timer);
        if self.mode.predicted() {
            self.predictor
                .learn(self.period.forecast, bin, timer_bin, by_timer);
        }
        if let Mode::Resume { .. } = self.mode {
            self.surprises.learn(bin, timer_bin);
            // The budget has been charged for the time before the last entry already.
            let last = self.costs.of(self.period.wakeup.state);
            self.budget.spent.waste_ns -= u64::from(last.stay(clamp_ns(self.period.elapsed_ns)));
        }
        self.predictor.history.slept(idle_ns.into());

        let boosted = self.limits.any
            && self
                .limits
                .observe(&self.period, idle_ns.into(), &self.states);
        // The kernel counts no entry for an aborted `select`, so it is no period in the statistics.
        if self.period.phase == Phase::Woken {
            cpu.account(&Outcome {
                forecast: self.period.forecast.cut_at(timer_bin),
                bin,
                boosted,
            });
            self.pay(
                cpu,
                Sleeps {
                    bin,
                    count: 1,
                    idle_ns,
                    regular,
                },
                without,
            );
        }
        (self.mode, self.period.elapsed_ns) = (Mode::Predict, 0);
        if self.run.may_repeat(&self.costs) && !self.limits.any && without.has(Part::Repeat) {
            (self.mode, self.period.forecast) = (Mode::Repeat, Forecast::exactly(self.run.bin));
        }
    }

    /// Charges the period that has ended to the latency budget.
    #[inline(always)]
    fn pay(&mut self, cpu: &mut impl Cpu, sleep: Sleeps, without: Without) {
        (self.budget.spent).add(&self.costs, self.period.wakeup.state, sleep);
        if self.budget.review_is_due() && without.has(Part::Budget) {
            let price = self.budget.price;
            let (latency_ns, elapsed_ns) = self.budget.review(cpu.now_ns());
            cpu.account_latency(latency_ns, elapsed_ns);
            if self.budget.price != price {
                self.work_out_costs();
            }
        }
    }
}
