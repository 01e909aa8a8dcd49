// SPDX-License-Identifier: GPL-2.0

//! A copy of a driver's idle states, which stays valid after the driver has gone.

use kernel::bindings;

/// The most states that a driver can have.
pub const MAX_STATES: usize = bindings::CPUIDLE_STATE_MAX as usize;

/// The position of a state in a table.
///
/// # Invariants
///
/// The value is less than [`MAX_STATES`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StateIndex(u8);

impl StateIndex {
    /// State 0, which the core uses when nothing else will do.
    pub const SHALLOWEST: Self = Self(0);

    /// # Safety
    ///
    /// `position` must be less than [`MAX_STATES`].
    #[inline]
    pub(super) unsafe fn new_unchecked(position: usize) -> Self {
        // INVARIANT: By the safety requirement.
        Self(position as u8)
    }

    /// Those of a table with `count` states, from shallow to deep.
    #[inline]
    pub(super) fn below(count: usize) -> impl DoubleEndedIterator<Item = Self> {
        // INVARIANT: The range is capped.
        (0..count.min(MAX_STATES)).map(|position| Self(position as u8))
    }

    /// The position, counted from the shallowest state.
    #[inline]
    pub fn get(self) -> usize {
        let position = usize::from(self.0);
        // SAFETY: By the invariant. It spares the idle path a check wherever this indexes an array.
        unsafe { core::hint::assert_unchecked(position < MAX_STATES) };
        position
    }
}

/// What a driver says about one state.
#[derive(Clone, Copy)]
pub struct State {
    /// The worst time from a wake-up event to the first instruction.
    pub exit_latency_ns: u64,
    /// The shortest sleep for which the state saves energy.
    pub target_residency_ns: u64,
    /// Whether the CPU spins in this state.
    pub polling: bool,
}

/// A CPU's states, from shallow to deep.
///
/// # Invariants
///
/// `count` is at most [`MAX_STATES`].
pub struct States {
    states: [State; MAX_STATES],
    count: usize,
}

impl States {
    pub(super) const NONE: Self = Self {
        states: [State {
            exit_latency_ns: 0,
            target_residency_ns: 0,
            polling: false,
        }; MAX_STATES],
        count: 0,
    };

    /// # Safety
    ///
    /// `drv` must point to a registered driver for the duration of the call.
    pub(super) unsafe fn copy_from(drv: *const bindings::cpuidle_driver) -> Self {
        let mut table = Self::NONE;
        // SAFETY: `drv` is valid, and `state_count` is fixed while it is in use.
        let count = unsafe { (*drv).state_count };
        // INVARIANT: The count is capped here.
        table.count = usize::try_from(count).unwrap_or(0).min(MAX_STATES);

        for (index, state) in table.states.iter_mut().enumerate().take(table.count) {
            // SAFETY: `drv` is valid, and `index` is within its array. Nothing stops a driver from
            // changing `flags`, so no reference is made and the read is volatile, which is
            // `READ_ONCE()`.
            let (latency_ns, residency_ns, flags) = unsafe {
                let raw = &raw const (*drv).states[index];
                let flags = (&raw const (*raw).flags).read_volatile();
                ((*raw).exit_latency_ns, (*raw).target_residency_ns, flags)
            };
            *state = State {
                exit_latency_ns: latency_ns.try_into().unwrap_or(0),
                target_residency_ns: residency_ns.try_into().unwrap_or(0),
                polling: flags & bindings::CPUIDLE_FLAG_POLLING != 0,
            };
        }
        table
    }

    /// How many states there are.
    #[inline]
    pub fn len(&self) -> usize {
        // SAFETY: By the invariant. It spares the idle path a check wherever this bounds an array.
        unsafe { core::hint::assert_unchecked(self.count <= MAX_STATES) };
        self.count
    }

    /// Whether the driver has no states.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Checks a position against this table.
    #[inline]
    pub fn index(&self, position: usize) -> Option<StateIndex> {
        // INVARIANT: `position < self.len() <= MAX_STATES`.
        (position < self.len()).then_some(StateIndex(position as u8))
    }

    /// The state at `index`, unless that came from a longer table.
    #[inline]
    pub fn get(&self, index: StateIndex) -> Option<&State> {
        self.states.get(..self.len())?.get(index.get())
    }

    /// Whether the table has a state at `index` that polls. The unused ones never do.
    #[inline]
    pub(super) fn polls(&self, index: StateIndex) -> bool {
        self.states[index.get()].polling
    }

    /// Each state with its index, from shallow to deep.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (StateIndex, &State)> {
        StateIndex::below(self.len()).zip(&self.states)
    }
}
