// SPDX-License-Identifier: GPL-2.0

//! What followed each context lately, and the plan that was made from it.

use super::bins::{octave, Bins, BINS};
use super::plan::{Plan, Tick};
use super::states::States;

/// As many as fit in 8 KiB beside the rest. Few workloads have more contexts in frequent use.
const ROWS: usize = 112;

/// A context is looked for in this many rows, from where its hash points.
const PROBES: usize = 4;

/// A period adds this much to its row's drift if the plan had not foreseen its state, and else 1.
const UNFORESEEN_DRIFT: u8 = 8;

/// A new row is planned again after one such period. That doubles with each plan, up to 31.
const MOST_DRIFT: u8 = 31 * UNFORESEEN_DRIFT;

/// Periods from this bin on, of about 3 ms, count as unforeseen too: a plan costs little beside
/// them, and they are too few to wait for.
const LONG_BIN: usize = 11;

/// A mature row halves its counts when it is planned with more than this, to follow the workload.
const MEMORY: u32 = 64;

/// So many periods in a row that call for one state show a new phase of the workload. A row that
/// still expects another state is out of date, and starts again from those periods.
const NEW_PHASE: u8 = 16;

/// The weight of one period in a forecast.
const ONE_PERIOD: u32 = 4096;

/// The timer's bin in the context of a period that began as a habit, and was then interrupted.
pub(super) const NO_TIMER_BIN: usize = BINS;

/// The part of a context that is known before the sleep length.
#[derive(Clone, Copy)]
pub(super) struct Past(u8);

impl Past {
    /// How long the CPU has worked tells which request it has sent, and so what it waits for. Work
    /// of over 256 µs is all alike, and the period before counts only roughly.
    #[inline]
    pub(super) fn new(busy_ns: u64, last_bin: usize) -> Self {
        Self((octave(busy_ns).min(8) * 4 + last_bin % BINS / 4) as u8)
    }

    /// For the rest of a period that has gone on into `bin` after a tick that the kernel held.
    pub(super) const fn held(bin: usize) -> Self {
        Self(0x80 | bin as u8)
    }
}

/// How many periods have lately ended in each bin.
#[derive(Clone, Copy)]
pub(super) struct Counts(pub(super) [u8; BINS]);

impl Counts {
    const EMPTY: Self = Self([0; BINS]);

    #[inline]
    fn add(&mut self, bin: usize) {
        if self.0[bin % BINS] == u8::MAX {
            self.halve();
        }
        self.0[bin % BINS] = self.0[bin % BINS].wrapping_add(1);
    }

    fn halve(&mut self) {
        self.0.iter_mut().for_each(|count| *count /= 2);
    }

    fn total(&self) -> u32 {
        self.0.iter().map(|&n| n.into()).fold(0, u32::wrapping_add)
    }
}

pub(super) struct Row {
    /// Its context, or 0 if it is free.
    key: u16,
    timer_bin: u8,
    /// How far the counts have moved since the plan was made, and how far they may.
    drift: u8,
    most_drift: u8,
    pub(super) counts: Counts,
    pub(super) plan: Plan,
}

impl Row {
    const FREE: Self = Self {
        key: 0,
        timer_bin: 0,
        drift: 0,
        most_drift: 0,
        counts: Counts::EMPTY,
        plan: Plan::NONE,
    };
}

pub(super) struct Predictor {
    rows: [Row; ROWS],
    /// The row of the period in progress.
    current: usize,
    /// All periods by their timer's bin alone. This stands in for what a row has not yet seen.
    by_timer: [Counts; BINS + 1],
    /// Takes turns at which row gives way to a new context.
    evictions: usize,
    /// The bin of the latest whole period.
    pub(super) last_bin: usize,
    /// How many periods in a row have called for the same state as the one before.
    alike: u8,
}

impl Predictor {
    pub(super) const UNTRAINED: Self = Self {
        rows: [Row::FREE; ROWS],
        current: 0,
        by_timer: [Counts::EMPTY; BINS + 1],
        evictions: 0,
        last_bin: 0,
        alike: 0,
    };

    pub(super) fn forget(&mut self) {
        self.rows.iter_mut().for_each(|row| row.key = 0);
        self.by_timer.fill(Counts::EMPTY);
    }

    /// Has every row planned again before its next use.
    pub(super) fn drop_plans(&mut self) {
        self.rows.iter_mut().for_each(|row| row.drift = u8::MAX);
    }

    #[inline]
    pub(super) fn row(&self) -> &Row {
        &self.rows[self.current.min(ROWS - 1)]
    }

    /// Makes the row of a context the current one, and plans it if that is due.
    #[inline(always)]
    pub(super) fn look_up(
        &mut self,
        past: Past,
        timer_bin: usize,
        tick: Tick,
        states: &States,
        bins: &Bins,
    ) {
        let high = 0x80
            | (u8::from(tick.is_stopped) << 6)
            | (u8::from(tick.can_rescue) << 5)
            | timer_bin as u8;
        let key = u16::from_le_bytes([past.0, high]);
        // Multiplying by 2^32 over the golden ratio spreads keys that differ in a few bits.
        let hash = u64::from(u32::from(key).wrapping_mul(0x9e37_79b9));
        let first = ((hash * (ROWS - PROBES + 1) as u64) >> 32) as usize;
        self.current = match (first..first + PROBES).find(|&at| self.rows[at].key == key) {
            Some(at) => at,
            None => self.claim(first, key, timer_bin as u8),
        };
        if self.row().drift >= self.row().most_drift {
            self.plan(tick, states, bins);
        }
    }

    #[cold]
    #[inline(never)]
    fn claim(&mut self, first: usize, key: u16, timer_bin: u8) -> usize {
        self.evictions = self.evictions.wrapping_add(1);
        let probe = |offset: usize| first.wrapping_add(offset % PROBES) % ROWS;
        let free = (0..PROBES).map(probe).find(|&at| self.rows[at].key == 0);
        let at = free.unwrap_or(probe(self.evictions));
        self.rows[at] = Row {
            key,
            timer_bin,
            ..Row::FREE
        };
        at
    }

    /// The current row's counts, and one period more that is spread like all those with its timer.
    pub(super) fn forecast(&self) -> [u32; BINS] {
        let row = self.row();
        let mut others = self.by_timer[usize::from(row.timer_bin).min(NO_TIMER_BIN)];
        if others.total() == 0 {
            // Failing those, it is like the latest period, as far as its timer allows.
            others.add(self.last_bin.min(row.timer_bin.into()));
        }
        let share = ONE_PERIOD / others.total().max(1);
        core::array::from_fn(|bin| {
            u32::from(row.counts.0[bin]) * ONE_PERIOD + u32::from(others.0[bin]) * share
        })
    }

    #[cold]
    #[inline(never)]
    fn plan(&mut self, tick: Tick, states: &States, bins: &Bins) {
        let plan = Plan::new(&self.forecast(), tick, states, bins);
        let row = &mut self.rows[self.current.min(ROWS - 1)];
        if row.most_drift == MOST_DRIFT && row.counts.total() > MEMORY {
            row.counts.halve();
        }
        row.most_drift = row
            .most_drift
            .saturating_mul(2)
            .clamp(UNFORESEEN_DRIFT, MOST_DRIFT);
        (row.plan, row.drift) = (plan, 0);
    }

    /// Teaches the current row that its period got as far as `bin`.
    #[inline(always)]
    pub(super) fn learn(&mut self, bin: usize, states: &States) {
        let row = &mut self.rows[self.current.min(ROWS - 1)];
        self.by_timer[usize::from(row.timer_bin).min(NO_TIMER_BIN)].add(bin);
        let right = states.right(bin);
        self.alike = match right == states.right(self.last_bin) {
            true => self.alike.saturating_add(1),
            false => 0,
        };
        let is_foreseen = right == states.right(row.plan.median_bin.into());
        let drift = if is_foreseen && bin < LONG_BIN {
            1
        } else if !is_foreseen && self.alike >= NEW_PHASE {
            row.counts = Counts::EMPTY;
            row.counts.0[bin % BINS] = NEW_PHASE;
            MOST_DRIFT
        } else {
            UNFORESEEN_DRIFT
        };
        row.counts.add(bin);
        row.drift = row.drift.saturating_add(drift);
    }
}
