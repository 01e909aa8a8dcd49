// SPDX-License-Identifier: GPL-2.0

//! One CPU's statistics, and the note of its latest wake-up, which is not in them yet.
//!
//! Only that CPU counts, so it needs no lock and no read-modify-write.

#![forbid(unsafe_code)]

use crate::policy::{
    Bins,
    Cause,
    Decision,
    Outcome,
    State,
    Wakeup,
    BINS,
    MAX_STATES, //
};
use core::sync::atomic::{
    fence, AtomicU64,
    Ordering::{
        Acquire,
        Relaxed,
        Release, //
    },
};

/// A word that any CPU may read.
///
/// It is `core`'s atomic, since each access to one of the kernel's is a call to a C helper, and an
/// idle entry makes about 25.
pub(crate) struct Word(AtomicU64);

impl Word {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

/// A reset notes the present value and leaves the count alone: its CPU may be about to store to
/// it, or be asleep for hours.
pub(crate) struct Counter {
    count: Word,
    baseline: Word,
}

impl Counter {
    const fn new() -> Self {
        Self {
            count: Word::new(),
            baseline: Word::new(),
        }
    }

    #[inline]
    fn add(&self, amount: u64) {
        self.count.set(self.count.get().wrapping_add(amount));
    }

    #[inline]
    fn increment_if(&self, condition: bool) {
        if condition {
            self.add(1);
        }
    }

    fn reset(&self) {
        self.baseline.set(self.count.get());
    }

    pub(crate) fn get(&self) -> u64 {
        // A reset between the two loads can put the baseline ahead.
        self.count.get().saturating_sub(self.baseline.get())
    }
}

/// The columns of `stats` that follow the CPU and the state.
#[derive(Clone, Copy)]
enum Column {
    Usage,
    Above,
    Below,
    LatencyLimited,
    PollTimeout,
    Tick,
    BiasFixed,
}

pub(crate) const COLUMNS: usize = Column::BiasFixed as usize + 1;

/// One state's counts, and the kernel's rules for a miss there, by the driver's own figures.
struct StateCounters {
    columns: [Counter; COLUMNS],
    /// A shorter residency is `above`.
    above_ns: Word,
    /// This residency or more is `below`.
    below_ns: Word,
    /// 1 if the latency limit rules out the next enabled state.
    is_limited: Word,
}

impl StateCounters {
    /// Tells `count` whether a wake-up adds one to each column that it might.
    #[inline(always)]
    fn classify(&self, wakeup: &Wakeup, mut count: impl FnMut(Column, bool)) {
        count(Column::Usage, true);
        let above = wakeup.residency_ns < self.above_ns.get();
        if above || wakeup.residency_ns >= self.below_ns.get() {
            count(Column::Above, above);
            count(Column::Below, !above);
            count(Column::LatencyLimited, !above && self.is_limited.get() != 0);
            count(Column::PollTimeout, wakeup.cause == Cause::PollTimeout);
            count(Column::Tick, wakeup.cause == Cause::Tick);
        }
    }
}

/// What debugfs shows of one CPU.
#[repr(align(128))]
pub(crate) struct Counters {
    /// A packed [`Wakeup`], [`NO_NOTE`] or [`BEING_COUNTED`].
    note: AtomicU64,
    states: [StateCounters; MAX_STATES],
    pub(crate) periods: Counter,
    pub(crate) timer_queries: Counter,
    pub(crate) tick_stops: Counter,
    pub(crate) boosts: Counter,
    pub(crate) rescues: Counter,
    /// The exit latency that the periods ended with, and the time that they and their work took.
    pub(crate) latency_ns: Counter,
    pub(crate) time_ns: Counter,
    /// Whole periods, by predicted bin and then by observed bin.
    pub(crate) histogram: [[Counter; BINS]; BINS],
    /// How often any count has started again. It has many writers.
    pub(crate) resets: Word,
    state_count: Word,
    pub(crate) bin_starts_ns: [Word; BINS],
    /// The [`Outcome::counts`] of the latest period, or its bin if it had none, or else `BINS`.
    forecast: [Word; 2],
    habit_bin: Word,
}

/// A note has the state in bits 0 to 3, `task_woke` in bit 4, the cause in bits 5 and 6, and the
/// residency from bit 8. These two values have a cause that does not exist.
const NO_NOTE: u64 = 3 << 5;
const BEING_COUNTED: u64 = NO_NOTE + 1;

impl Counters {
    /// All at zero, for a CPU with no states.
    pub(crate) const fn new() -> Self {
        Self {
            note: AtomicU64::new(NO_NOTE),
            states: [const {
                StateCounters {
                    columns: [const { Counter::new() }; COLUMNS],
                    above_ns: Word::new(),
                    below_ns: Word::new(),
                    is_limited: Word::new(),
                }
            }; MAX_STATES],
            periods: Counter::new(),
            timer_queries: Counter::new(),
            tick_stops: Counter::new(),
            boosts: Counter::new(),
            rescues: Counter::new(),
            latency_ns: Counter::new(),
            time_ns: Counter::new(),
            histogram: [const { [const { Counter::new() }; BINS] }; BINS],
            resets: Word::new(),
            state_count: Word::new(),
            bin_starts_ns: [const { Word::new() }; BINS],
            forecast: [const { Word::new() }; 2],
            habit_bin: Word::new(),
        }
    }

    /// Notes a wake-up by an event. A task may be waiting, so the next `select` does the rest.
    #[inline(always)]
    pub(crate) fn note(&self, state: usize, residency_ns: u64) {
        self.note.store((residency_ns << 8) | state as u64, Relaxed);
    }

    /// Adds to the note that it had another cause.
    #[inline(always)]
    pub(crate) fn note_cause(&self, cause: Cause, task_woke: bool) {
        let flags = ((cause as u64) << 5) | (u64::from(task_woke) << 4);
        self.note.store(self.note.load(Relaxed) | flags, Relaxed);
    }

    #[inline(always)]
    fn unpack(&self, note: u64) -> Option<(Wakeup, &StateCounters)> {
        if note & NO_NOTE == NO_NOTE {
            return None;
        }
        let wakeup = Wakeup {
            state: (note & 15) as usize,
            residency_ns: note >> 8,
            cause: match (note >> 5) & 3 {
                0 => Cause::Event,
                1 => Cause::Tick,
                _ => Cause::PollTimeout,
            },
            task_woke: (note >> 4) & 1 == 1,
        };
        Some((wakeup, self.states.get(wakeup.state)?))
    }

    /// Counts the wake-up that was noted, if there is one, and hands it over. Interrupts must be
    /// off, since readers spin meanwhile.
    #[inline(always)]
    pub(crate) fn take_wakeup(&self) -> Option<Wakeup> {
        let (wakeup, state) = self.unpack(self.note.load(Relaxed))?;
        // These pair with the two loads of the note in `state_counts`.
        self.note.store(BEING_COUNTED, Relaxed);
        fence(Release);
        state.classify(&wakeup, |column, is| {
            state.columns[column as usize].increment_if(is)
        });
        self.note.store(NO_NOTE, Release);
        Some(wakeup)
    }

    /// A state's counts since loading. They include a noted wake-up, as those in sysfs do.
    fn state_counts(&self, index: usize, state: &StateCounters) -> [u64; COLUMNS] {
        loop {
            let note = self.note.load(Acquire);
            let mut counts = state.columns.each_ref().map(|column| column.count.get());
            if let Some((wakeup, _)) = self.unpack(note).filter(|noted| noted.0.state == index) {
                state.classify(&wakeup, |column, is| {
                    counts[column as usize] = counts[column as usize].wrapping_add(is.into());
                });
            }
            fence(Acquire);
            if note != BEING_COUNTED && note == self.note.load(Relaxed) {
                return counts;
            }
            core::hint::spin_loop();
        }
    }

    /// The rows of `stats`.
    pub(crate) fn state_rows(&self) -> impl Iterator<Item = [u64; COLUMNS]> + '_ {
        let states = self.states.iter().take(self.state_count()).enumerate();
        states.map(|(index, state)| {
            let counts = self.state_counts(index, state);
            core::array::from_fn(|at| counts[at].saturating_sub(state.columns[at].baseline.get()))
        })
    }

    #[inline(always)]
    pub(crate) fn count_decision(&self, decision: &Decision) {
        self.timer_queries.increment_if(decision.timer_ns.is_some());
        self.tick_stops.increment_if(decision.stop_tick);
        self.rescues.increment_if(decision.rescue_ns.is_some());
        if let Some(state) = self.states.get(decision.state) {
            state.columns[Column::BiasFixed as usize].increment_if(decision.bias_fixed);
        }
    }

    #[inline(always)]
    pub(crate) fn count_period(&self, outcome: &Outcome<'_>) {
        self.periods.add(1);
        self.boosts.increment_if(outcome.boosted);
        self.latency_ns.add(outcome.latency_ns);
        self.time_ns.add(outcome.time_ns);
        self.histogram[outcome.predicted_bin % BINS][outcome.observed_bin % BINS].add(1);
        match outcome.counts {
            Some(&counts) => {
                let bits = u128::from_le_bytes(counts);
                self.forecast[0].set(bits as u64);
                self.forecast[1].set((bits >> 64) as u64);
                self.habit_bin.set(BINS as u64);
            }
            None => self.habit_bin.set(outcome.predicted_bin as u64),
        }
    }

    /// The weight of each bin for periods like the latest.
    pub(crate) fn forecast(&self) -> [u8; BINS] {
        let [low, high] = self.forecast.each_ref().map(|word| u128::from(word.get()));
        match self.habit_bin.get() as usize {
            BINS => ((high << 64) | low).to_le_bytes(),
            only => core::array::from_fn(|bin| (bin == only).into()),
        }
    }

    /// Works out which wake-ups are misses, from a bit for each state that is disabled, and for
    /// each that is over the latency limit.
    #[cold]
    pub(crate) fn restrict(&self, table: &[State], disabled: u16, too_slow: u16) {
        let has = |states: u16, state: usize| (states >> (state % 16)) & 1 == 1;
        let mut next: Option<(usize, u64)> = None;
        for (index, (counters, state)) in self.states.iter().zip(table).enumerate().rev() {
            let has_shallower = (0..index).any(|other| !has(disabled, other));
            let below_ns = next.map_or(u64::MAX, |(_, residency_ns)| {
                let slept_ns = state.exit_latency_ns.saturating_add(residency_ns.max(1));
                slept_ns.max(state.target_residency_ns)
            });
            let is_limited = next.is_some_and(|(next, _)| has(too_slow, next));
            counters.above_ns.set(if has_shallower {
                state.target_residency_ns
            } else {
                0
            });
            counters.below_ns.set(below_ns);
            counters.is_limited.set(is_limited.into());
            if !has(disabled, index) {
                next = Some((index, state.target_residency_ns));
            }
        }
    }

    /// Sets the bins of the histogram, and empties it if they have moved.
    pub(crate) fn set_bins(&self, bins: &Bins) {
        let starts = || self.bin_starts_ns.iter().enumerate();
        if starts().any(|(bin, start)| start.get() != bins.start_ns(bin)) {
            self.resets.0.fetch_add(self.has_bins().into(), Relaxed);
            starts().for_each(|(bin, start)| start.set(bins.start_ns(bin)));
            self.histogram.iter().flatten().for_each(Counter::reset);
        }
    }

    /// There are none until the CPU has been idle under the governor.
    pub(crate) fn has_bins(&self) -> bool {
        self.bin_starts_ns[1].get() != 0
    }

    /// Sets how many rows `stats` has for this CPU.
    pub(crate) fn set_state_count(&self, count: usize) {
        self.state_count.set(count as u64);
    }

    /// How many rows that is: 0 until the CPU has been under the governor.
    pub(crate) fn state_count(&self) -> usize {
        self.state_count.get() as usize
    }

    /// Starts every count from 0 again.
    pub(crate) fn reset(&self) {
        self.resets.0.fetch_add(1, Relaxed);
        for (index, state) in self.states.iter().enumerate() {
            let counts = state.columns.iter().zip(self.state_counts(index, state));
            counts.for_each(|(column, count)| column.baseline.set(count));
        }
        let totals = [
            &self.periods,
            &self.timer_queries,
            &self.tick_stops,
            &self.boosts,
            &self.rescues,
            &self.latency_ns,
            &self.time_ns,
        ];
        (self.histogram.iter().flatten().chain(totals)).for_each(Counter::reset);
    }
}
