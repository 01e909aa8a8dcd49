// SPDX-License-Identifier: GPL-2.0

//! Where a `select` gets its forecast from.

use core::mem::take;

use super::constants::{LONGEST_RUN, REPEAT_AFTER, REPEAT_AT_MOST};
use super::costs::Costs;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Mode {
    /// A period begins, and the predictor forecasts it.
    Predict,
    /// A period begins in a long run of like ones, and is taken to be another. Such a CPU wakes
    /// often, so this is where instructions count.
    Repeat,
    /// A tick or a time-out has interrupted the period. What is left of its forecast holds.
    Resume {
        /// Whether the predictor made that forecast, and so has to learn from it.
        predicted: bool,
        /// Whether the tick that interrupted it had been given as a timer.
        tick_held: bool,
    },
    /// The driver has rejected this many entries in a row. Nothing is learnt from them.
    Retry(u8),
}

impl Mode {
    pub(super) fn predicted(self) -> bool {
        match self {
            Self::Predict | Self::Retry(_) => true,
            Self::Repeat => false,
            Self::Resume { predicted, .. } => predicted,
        }
    }

    pub(super) fn rejections(self) -> u8 {
        match self {
            Self::Retry(count) => count,
            _ => 0,
        }
    }
}

/// The latest periods in a row that called for one state.
pub(super) struct Run {
    state: u8,
    /// The bin of the longest lately.
    pub(super) bin: usize,
    length: u16,
    /// The length of the last run that was long enough to be repeated.
    last_length: u16,
    /// While it is repeated: its first bin, and when to look again.
    first_bin: usize,
    most_repeats: u16,
    /// The repeats that have not been charged to the budget yet, and their time.
    repeats: u16,
    repeated_ns: u32,
}

impl Run {
    pub(super) const NONE: Self = Self {
        state: 0,
        bin: 0,
        length: 0,
        last_length: 0,
        first_bin: 0,
        most_repeats: 0,
        repeats: 0,
        repeated_ns: 0,
    };

    /// Adds a period that ended in `bin`.
    #[inline]
    pub(super) fn add(&mut self, costs: &Costs, bin: usize, by_timer: bool) {
        // A timer says nothing of the next sleep, whose own timer may be far off.
        let step = u16::from(!by_timer);
        let state = costs.suited(bin).ideal;
        if state == self.state {
            self.length = self.length.saturating_add(step).min(u16::MAX / 2);
            self.bin = bin.max(self.bin.saturating_sub(1));
        } else {
            if self.length >= REPEAT_AFTER {
                self.last_length = self.length;
            }
            (self.state, self.bin, self.length) = (state, bin, step);
        }
    }

    /// A context for the predictor, by which it learns how long bursts are.
    #[inline]
    pub(super) fn context(&self) -> u32 {
        u32::from(self.state) << 8 | u32::from(self.length.min(LONGEST_RUN))
    }

    /// Whether the next period may be taken for one more. Bursts are often of one length, so where
    /// the last run ended the predictor is asked again, from one period before so that it knows the
    /// work since.
    #[inline]
    pub(super) fn may_repeat(&mut self, costs: &Costs) -> bool {
        if self.length < REPEAT_AFTER {
            return false;
        }
        let left = self.last_length.wrapping_sub(self.length);
        let Some(first_bin) = costs.suited(self.bin).repeatable_from else {
            return false;
        };
        self.first_bin = first_bin.into();
        self.most_repeats = left.wrapping_sub(2).min(REPEAT_AT_MOST);
        left > 1
    }

    /// Adds a period that ended in `bin`, if it is one more of the same and nothing else is due.
    #[inline]
    pub(super) fn repeat(&mut self, bin: usize, idle_ns: u64) -> bool {
        let alike = (self.first_bin..=self.bin).contains(&bin) && self.repeats < self.most_repeats;
        if alike {
            self.repeats = self.repeats.wrapping_add(1);
            self.repeated_ns = self.repeated_ns.wrapping_add(idle_ns as u32);
        }
        alike
    }

    /// Adds the repeats to its length. Returns how many they were, and how long they took.
    #[inline]
    pub(super) fn take_repeats(&mut self) -> (u16, u32) {
        self.length = self.length.wrapping_add(self.repeats);
        (take(&mut self.repeats), take(&mut self.repeated_ns))
    }

    pub(super) fn stop_repeating(&mut self) {
        self.most_repeats = 0;
    }
}
