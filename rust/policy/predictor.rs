// SPDX-License-Identifier: GPL-2.0

//! Learns how long a CPU sleeps in each context.
//!
//! Every context has a row of weights, one for each bin edge. The rows of the present contexts add
//! up to the chance of outlasting each edge. After the sleep, each of those rows moves a little
//! towards what happened. So a context that tells nothing stays near 0, and one that explains the
//! others' errors grows.
//!
//! The rest of the policy sees only [`Predictor`]'s methods and the [`Forecast`].

use super::history::{timer_context, History, CONTEXTS, TIMER_UNKNOWN};
use super::lanes::{Lanes, CERTAIN};
use super::{Forecast, BINS};

/// Contexts are hashed into one byte. More rows would hardly predict better.
const ROWS: usize = 1 << u8::BITS;

/// A row moves by its error over `1 << shift`. The shift grows by one at each of these counts of
/// lessons, so that a new CPU learns fast and an old one is steady.
const FIRST_SHIFT: u32 = 4;
const SLOWER_AFTER: [u16; 2] = [128, 1024];

/// Added to the sum of the rows, so that no evidence means even odds.
const EVEN: Lanes = Lanes::splat(CERTAIN / 2);

/// A chance within this of 0 or 1 is the noise of learning, and a forecast rounds it off.
const NOISE: Lanes = Lanes::splat(CERTAIN / 8);

pub(super) struct Predictor {
    weights: [Lanes; ROWS],
    history: History,
    lessons: u16,

    // The sleep in progress.
    /// The rows of its contexts. The timer's is last.
    rows: [u8; CONTEXTS + 1],
    /// Their sum, without the timer's.
    sum: Lanes,
    estimate: Lanes,
    /// The edges before its timer. It can say nothing about the others.
    reachable: Lanes,
}

impl Predictor {
    pub(super) const UNTRAINED: Self = Self {
        weights: [Lanes::ZERO; ROWS],
        history: History::EMPTY,
        lessons: 0,
        rows: [0; CONTEXTS + 1],
        sum: Lanes::ZERO,
        estimate: Lanes::ZERO,
        reachable: Lanes::ZERO,
    };

    pub(super) fn forget(&mut self) {
        self.weights.fill(Lanes::ZERO);
        self.history = History::EMPTY;
        self.lessons = 0;
    }

    /// A sleep begins, after `busy_ns` of work.
    #[inline]
    pub(super) fn begin(&mut self, busy_ns: u64) {
        self.history.worked(busy_ns);
        self.sum = EVEN;
        for (kind, context) in self.history.contexts().into_iter().enumerate() {
            self.sum = self.sum.plus(self.use_row(kind, context));
        }
    }

    /// Forecasts that sleep. It may be asked again, once the timer and its bin are known.
    #[inline(always)]
    pub(super) fn predict(&mut self, timer: Option<(u64, usize)>) -> Forecast {
        let (context, bin) =
            timer.map_or((TIMER_UNKNOWN, BINS), |(ns, bin)| (timer_context(ns), bin));
        self.reachable = Lanes::first(bin);
        self.estimate = self.sum.plus(self.use_row(CONTEXTS, context)).clamp();
        // Stretching by a quarter about the middle pushes the noise out of range.
        let quarter = self.estimate.scale_down(2);
        Forecast(self.estimate.plus(quarter).minus(NOISE).clamp())
    }

    /// A sleep has ended, whether or not it was forecast.
    #[inline]
    pub(super) fn slept(&mut self, idle_ns: u64) {
        self.history.slept(idle_ns);
    }

    /// The sleep that was forecast has ended in `bin`.
    #[inline]
    pub(super) fn learn(&mut self, bin: usize) {
        let outlasted = Lanes::first(bin);
        // Taking the mask keeps one forecast from being learnt from twice.
        let reachable = core::mem::replace(&mut self.reachable, Lanes::ZERO);
        let errors = self.estimate.xor(outlasted).and(reachable);
        let slowdowns = SLOWER_AFTER.map(|count| u32::from(self.lessons >= count));
        let steps = errors.scale_down(FIRST_SHIFT + slowdowns[0] + slowdowns[1]);
        self.lessons = self.lessons.saturating_add(1);
        if steps == Lanes::ZERO {
            return;
        }
        let up = steps.and(outlasted);
        let change = up.minus(steps.xor(up));
        for row in self.rows {
            let weights = &mut self.weights[usize::from(row)];
            *weights = weights.plus(change);
        }
    }

    /// Notes the row of a context for [`Predictor::learn`], and returns its weights.
    #[inline]
    fn use_row(&mut self, kind: usize, context: u32) -> Lanes {
        // Multiplying by 2^32 over the golden ratio spreads neighbouring keys far apart.
        let hash = (context | (kind as u32) << 16).wrapping_mul(0x9e37_79b1);
        let row = (hash >> 24) as u8;
        if let Some(slot) = self.rows.get_mut(kind) {
            *slot = row;
        }
        self.weights[usize::from(row)]
    }
}
