// SPDX-License-Identifier: GPL-2.0

//! Learns how long a CPU sleeps in each context.
//!
//! Every context has a row of weights, one for each bin edge. The rows of the present contexts add
//! up to the chance of outlasting each edge. After the sleep, each of those rows moves a little
//! towards what happened. So a context that tells nothing stays near 0, and one that explains the
//! others' errors grows.

use super::ablation::Without;
use super::constants::{CHEAP_RESIDENCY_NS, FIRST_RATE_SHIFT, NOISE_ONE_IN, SLOWER_AFTER};
use super::history::{timer_context, History, CONTEXTS, TIMER_UNASKED};
use super::mode::Run;
use super::packed::{Packed, CERTAIN};
use super::{Bins, Forecast, Part, EDGES};

/// Contexts are hashed into one byte. More rows would hardly predict better.
const ROWS: usize = 1 << u8::BITS;

pub(super) struct Predictor {
    pub(super) history: History,
    /// The row that every sleep has. At first it is sure of as much as is cheap to be wrong about,
    /// and gives even odds to each fourfold beyond.
    base: Packed,
    lessons: u16,
    rate_shift: u32,

    // The sleep in progress.
    /// The rows of its contexts. The timer's is last.
    rows: [u8; CONTEXTS + 1],
    sum: Packed,

    weights: [Packed; ROWS],
}

impl Predictor {
    pub(super) const UNTRAINED: Self = Self {
        history: History::EMPTY,
        base: Packed::ZERO,
        lessons: 0,
        rate_shift: FIRST_RATE_SHIFT,
        rows: [0; CONTEXTS + 1],
        sum: Packed::ZERO,
        weights: [Packed::ZERO; ROWS],
    };

    pub(super) fn forget(&mut self, bins: &Bins) {
        self.weights.fill(Packed::ZERO);
        self.history = History::EMPTY;
        self.base = Packed::from_array(bins.edges_ns().map(|edge_ns| {
            let doublings = ((u64::from(edge_ns) / CHEAP_RESIDENCY_NS) | 1).ilog2();
            CERTAIN.wrapping_shr(doublings.div_ceil(2))
        }));
        (self.lessons, self.rate_shift) = (0, FIRST_RATE_SHIFT);
    }

    /// Whether it has had too few lessons to do without the timer.
    pub(super) fn is_new(&self) -> bool {
        self.rate_shift == FIRST_RATE_SHIFT
    }

    /// A sleep begins.
    #[inline(always)]
    pub(super) fn begin(&mut self, run: &Run, without: Without) {
        self.sum = self.base;
        for (row, (part, context)) in self.rows.iter_mut().zip(self.history.contexts(run)) {
            *row = row_of(part, context, without);
            self.sum = self.sum.plus(self.weights[usize::from(*row)]);
        }
    }

    /// A hint of the chance that it outlasts `edge`, before the timer is known. It can be negative.
    #[inline(always)]
    pub(super) fn hint(&self, edge: usize) -> i32 {
        let row = row_of(Part::Timer, TIMER_UNASKED, Without(None));
        self.sum
            .plus(self.weights[usize::from(row)])
            .get_signed(edge)
            .into()
    }

    /// Forecasts it, with the timer if that was asked for.
    #[inline(always)]
    pub(super) fn predict(&mut self, timer_ns: Option<u64>, without: Without) -> Forecast {
        let row = row_of(
            Part::Timer,
            timer_ns.map_or(TIMER_UNASKED, timer_context),
            without,
        );
        self.rows[CONTEXTS] = row;
        Forecast(self.sum.plus(self.weights[usize::from(row)]).clamp())
    }

    /// The sleep that got `forecast` has ended in `bin`, by its timer or not. That was in
    /// `timer_bin`, so the sleep says nothing of the edges beyond.
    #[inline(always)]
    pub(super) fn learn(
        &mut self,
        forecast: Forecast,
        bin: usize,
        timer_bin: usize,
        by_timer: bool,
    ) {
        const MARGIN: u16 = (Forecast::CERTAIN / NOISE_ONE_IN) as u16;
        let (mut outlasted, mut known) = (bin, timer_bin);
        if self.lessons < SLOWER_AFTER[SLOWER_AFTER.len() - 1] {
            self.lessons += 1;
            let slower = SLOWER_AFTER.contains(&self.lessons);
            self.rate_shift = self.rate_shift.wrapping_add(slower.into());
            // Those edges have no evidence yet, and would keep the first guess of a short sleep.
            // Until they do, a sleep that nothing ended early is taken for one that would go on.
            (outlasted, known) = (if by_timer { EDGES } else { bin }, EDGES);
        }
        let step = forecast.0.step(outlasted, known, MARGIN, self.rate_shift);
        self.base = self.base.plus(step);
        for row in self.rows {
            let weights = &mut self.weights[usize::from(row)];
            *weights = weights.plus(step);
        }
    }
}

#[inline(always)]
fn row_of(kind: Part, context: u32, without: Without) -> u8 {
    let context = if without.has(kind) { context } else { 0 };
    // Multiplying by 2^32 over the golden ratio spreads neighbouring keys far apart.
    ((context | (kind as u32) << 16).wrapping_mul(0x9e37_79b1) >> 24) as u8
}
