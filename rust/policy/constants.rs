// SPDX-License-Identifier: GPL-2.0

//! Every figure that the policy was given, with its reason.
//!
//! Costs are in nanoseconds at the power of polling. "Tuned" means on the sample traces, and that
//! halving or doubling the figure moves the replay's cost by little.

// What things cost.

/// Being woken for nothing, by the tick or a time-out: an interrupt and a turn of the idle loop.
pub(super) const INTERRUPTION_NS: u64 = 2_000;

/// Stopping the tick or arming a rescue: the timer is programmed now, and again after the sleep.
pub(super) const TICK_STOP_NS: u64 = 2_000;

/// The default `latency_weight`. Above 100, since a late task also delays those that wait for it.
pub(super) const LATENCY_WEIGHT: u32 = 150;

/// menu and teo do not ask for the sleep length for a shorter residency either: the query would
/// cost about as much as a wrong entry.
pub(super) const CHEAP_RESIDENCY_NS: u64 = 15_000;

// The bound on a wrong forecast.

/// A period that has lasted this many times a state's residency gets that state, whatever the
/// forecast. With 1, the sleeps that are foreseen to end just past it would be spoilt. Tuned.
pub(super) const OVERDUE_RESIDENCIES: u64 = 4;

/// The generic polling state gives up after this part of a tick at the latest. It stands for the
/// platform's time-out until one has been seen, and no rescue is needed sooner.
pub(super) const POLLS_PER_TICK: u64 = 16;

// The bins.

/// Below this, states differ by less than an interruption, so no spare edge is spent there.
pub(super) const FINEST_EDGE_NS: u32 = 12_000;

/// The last edge, in residencies of the deepest state. A longer sleep pays for that state even if
/// it was begun in another.
pub(super) const LAST_EDGE_RESIDENCIES: u32 = 3;

/// The last edge is at least half of the commonest tick, to tell whether a tick will come.
pub(super) const LEAST_LAST_EDGE_NS: u32 = 2_000_000;

/// Residencies within one part in this many share an edge, as their states cost much the same.
pub(super) const CLOSE_RESIDENCIES: u32 = 4;

// The contexts.

/// Timers beyond this are all alike: they are time-outs, and seldom fire. Tuned.
pub(super) const FAR_TIMER_NS: u64 = 16_000_000;

/// Longer runs are all alike, or they would fill the rows.
pub(super) const LONGEST_RUN: u16 = 63;

// Learning.

/// At first each row moves by its error over 2 to this power. Together the rows then take up most
/// of the error, so one lesson is nearly enough.
pub(super) const FIRST_RATE_SHIFT: u32 = 3;

/// The rate halves after each of these counts of lessons, as the rows come to hold more evidence.
/// It stays where a new workload is still learnt in some tens of sleeps.
pub(super) const SLOWER_AFTER: [u16; 3] = [4, 24, 128];

/// Every error counts for this much more, as one part of certainty. That rounds off a chance within
/// as much of 0 or 1, which is how much the last few lessons make it waver.
pub(super) const NOISE_ONE_IN: u32 = 16;

/// One sleep in this many is taken to defy its forecast. It is below what survives the rounding,
/// so it counts only once the sleep has outlasted all that was foreseen.
pub(super) const SURPRISE_ONE_IN: u32 = 32;

/// How those sleeps went on is a mean over about this many. They are rare, so it has to be quick.
pub(super) const SURPRISES_REMEMBERED: u32 = 8;

/// A state's measured exit latency rises at once, and falls by one part in this many of the
/// difference, since a wake-up just before the timer also looks like a quick exit.
pub(super) const EXIT_LATENCY_DECAY: u32 = 16;

// Short cuts.

/// After this many sleeps in a row that called for one state, the next is not forecast. A miss is
/// then rare enough to cost less than the forecasts would. Tuned.
pub(super) const REPEAT_AFTER: u16 = 16;

/// A run is looked at afresh after this many repeats, so that the price is still reviewed in time.
pub(super) const REPEAT_AT_MOST: u16 = 64;

/// A longer sleep always gets a forecast, which then costs under a thousandth of its energy.
pub(super) const LONGEST_REPEATED_NS: u32 = 500_000;

/// Polling needs no timer if fewer than one sleep in this many would call for more. At even odds
/// the two errors cost about the same, and a timer seldom moves the odds that far. Tuned.
pub(super) const POLL_UNASKED_ONE_IN: u32 = 8;

// The price of latency.

/// The default `latency_budget_ppm`. A quiet CPU is far below it, and one that serves requests
/// from a deep state far above.
pub(super) const LATENCY_BUDGET_PPM: u32 = 40_000;

/// The share of its idle energy that a CPU may waste to meet that default. It buys most of the
/// time that can be won back from random requests, and is all that is lost where nothing waits.
pub(super) const ENERGY_ALLOWANCE_PPM: u64 = 75_000;

/// Waste on a sleep that is like the last counts this many times. Any governor gets such sleeps
/// right, so there rmenu has no lead to spend.
pub(super) const REGULAR_WASTE: u64 = 5;

/// The price is reviewed after this much idle time, which is some tens of deep sleeps.
pub(super) const REVIEW_AFTER_NS: u64 = 32_000_000;

/// A price that wastes one part in this many of the energy, far beyond the default allowance, is
/// reviewed after that part of the time.
pub(super) const EARLY_REVIEW: u64 = 8;

/// How long the price takes to fall from its highest to 0. It has to outlast many reviews to be
/// steady, and still follow a change of workload.
pub(super) const PRICE_DECAY_NS: u64 = 1 << 30;

// The user's limits, and the driver's.

/// How long `io_boost` outlasts the latest early wake-up: a slow flash write.
pub(super) const BOOST_HOLD_NS: u64 = 3_000_000;

/// Each sleep makes up one part in this many of `latency_multiplier`'s mean, which has to be
/// quicker than a forecast's to hold a CPU up from the start of a burst.
pub(super) const MULTIPLIER_SLEEPS: u64 = 4;

/// How many times its overridden latency a state's residency is, unless that is given too. It is
/// the ratio that the pseries driver uses.
pub(super) const RESIDENCY_PER_LATENCY: u64 = 10;

/// This many rejections in a row move the choice a state shallower. One or two are common where a
/// state needs other CPUs to be idle too.
pub(super) const REJECTIONS_PER_STEP: u8 = 3;

/// A wake-up this close to the timer is the timer's: the query and the entry are that far apart.
pub(super) const TIMER_SLACK_NS: u64 = 2_000;
