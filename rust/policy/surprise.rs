// SPDX-License-Identifier: GPL-2.0

//! The forecast for the rest of an interrupted period, which may have outlasted all that was
//! foreseen.
//!
//! Such sleeps are too rare for the predictor. How they went on is learnt here, with no context.

use super::constants::{SURPRISES_REMEMBERED, SURPRISE_ONE_IN};
use super::packed::Packed;
use super::{Bins, Forecast, Rule, BINS, EDGES};

pub(super) struct Surprises {
    /// For each bin, the chance that such a sleep goes on into the next.
    goes_on: [u32; EDGES],
    /// The bin in which the present period became one, if it has.
    since_bin: Option<u8>,
}

impl Surprises {
    /// With even odds at every edge, a CPU goes deeper about when the time slept has paid for it.
    pub(super) const NONE: Self = Self {
        goes_on: [Forecast::CERTAIN / 2; EDGES],
        since_bin: None,
    };

    /// What is left of `forecast` after `elapsed_ns`, and whether that had foreseen so much.
    #[inline(never)]
    pub(super) fn remainder(
        &mut self,
        forecast: Forecast,
        bins: &Bins,
        elapsed_ns: u64,
    ) -> (Forecast, Rule) {
        const SURPRISE: u32 = Forecast::CERTAIN / SURPRISE_ONE_IN;
        let now = bins.find(elapsed_ns);
        let (mut rest, mut total, mut foreseen) = (Packed::ZERO, 0_u32, 0_u32);
        let (mut reach, mut surprise) = (
            (0..now.wrapping_add(1))
                .map(|bin| forecast.reaches(bin))
                .fold(u32::MAX, u32::min),
            SURPRISE,
        );
        for bin in now..BINS {
            let next = reach.min(forecast.reaches(bin.wrapping_add(1)));
            let goes_on = self.goes_on.get(bin).copied().unwrap_or(0);
            let next_surprise = surprise.wrapping_mul(goes_on) / Forecast::CERTAIN;
            let mut ending = [
                reach.wrapping_sub(next),
                surprise.wrapping_sub(next_surprise),
            ];
            (reach, surprise) = (next, next_surprise);

            let mut left_ns = u64::from(bins.typical_ns(bin)).saturating_sub(elapsed_ns);
            if bin == EDGES {
                left_ns = left_ns.max(elapsed_ns);
            } else if bin == now {
                // Only a part of this bin is still to come.
                let width_ns = bins.end_ns(bin).wrapping_sub(bins.start_ns(bin)).max(1);
                let ahead_ns = u64::from(bins.end_ns(bin)).saturating_sub(elapsed_ns);
                ending[0] = (ahead_ns.wrapping_mul(ending[0].into()) / u64::from(width_ns)) as u32;
                left_ns = left_ns.max(ahead_ns / 2);
            }
            let chance = ending[0].wrapping_add(ending[1]);
            if chance != 0 {
                rest = rest.plus(Packed::first_of(bins.find(left_ns), chance));
                (total, foreseen) = (total.wrapping_add(chance), foreseen.wrapping_add(ending[0]));
            }
        }

        let rest = Forecast(rest.out_of(total));
        if foreseen > SURPRISE {
            return (rest, Rule::Forecast);
        }
        self.since_bin.get_or_insert(now as u8);
        (rest, Rule::Overdue)
    }

    /// An interrupted period has ended in `bin`. A timer would have ended it in `timer_bin`.
    #[cold]
    pub(super) fn learn(&mut self, bin: usize, timer_bin: usize) {
        let Some(since_bin) = self.since_bin.take() else {
            return;
        };
        let edges = self.goes_on.iter_mut().enumerate().take(timer_bin);
        for (edge, chance) in edges.filter(|&(edge, _)| (since_bin.into()..=bin).contains(&edge)) {
            let outcome = if edge < bin { Forecast::CERTAIN } else { 0 };
            let sum = chance.wrapping_mul(SURPRISES_REMEMBERED - 1);
            *chance = sum.wrapping_add(outcome) / SURPRISES_REMEMBERED;
        }
    }
}
