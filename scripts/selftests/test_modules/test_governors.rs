// SPDX-License-Identifier: GPL-2.0

//! Governors that ask more of the bindings than rmenu does, for `bindings.sh`.

#[path = "../../../rust/cpuidle/mod.rs"]
mod cpuidle;

use cpuidle::{
    Choice,
    Governor,
    Idle,
    Registration,
    StateIndex,
    Wakeup, //
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::Arc, //
};

module! {
    type: TestGovernors,
    name: "test_governors",
    description: "Governors that test the cpuidle bindings",
    license: "GPL",
}

/// They are dropped in this order, which takes each from another place in the registry.
struct TestGovernors {
    _deep: Registration<Stubborn<DEEP>>,
    _shallow: Registration<Stubborn<SHALLOW>>,
    _large: Registration<Large>,
}

fn register<T: Governor>(governor: T) -> Result<Registration<T>> {
    Registration::new(Arc::new(governor, GFP_KERNEL)?)
}

impl kernel::Module for TestGovernors {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let governors = Self {
            _large: register(Large)?,
            _deep: register(Stubborn)?,
            _shallow: register(Stubborn)?,
        };
        // The bindings refuse the first of these, and the core the second.
        let refusals = [
            register(Stubborn::<SECOND_LARGE>).err(),
            register(Stubborn::<SECOND_MENU>).err(),
        ];
        if refusals != [Some(EEXIST); 2] {
            pr_err!("names that are taken gave {refusals:?}\n");
            return Err(EINVAL);
        }
        Ok(governors)
    }
}

/// The deepest state or the shallowest, whether or not it is disabled.
fn choose(idle: &Idle<'_>, deep: bool) -> Choice {
    let deepest = idle.states().iter().last().filter(|_| deep);
    Choice {
        state: deepest.map_or(StateIndex::SHALLOWEST, |(index, _)| index),
        stop_tick: false,
    }
}

const DEEP: u8 = 0;
const SHALLOW: u8 = 1;
const SECOND_LARGE: u8 = 2;
const SECOND_MENU: u8 = 3;

/// Always chooses the same state, and has none of the optional hooks.
struct Stubborn<const KIND: u8>;

#[vtable]
impl<const KIND: u8> Governor for Stubborn<KIND> {
    // The first two differ only after their first word.
    const NAME: &'static CStr = match KIND {
        DEEP => c"stubborn_deep",
        SHALLOW => c"stubborn_zero",
        SECOND_LARGE => Large::NAME,
        _ => c"menu",
    };

    type PerCpu = bool;

    fn init_cpu(&self, _cpu: CpuId) -> impl Init<bool, Error> {
        Ok(KIND == DEEP)
    }

    fn select(&self, deep: &mut bool, idle: &Idle<'_>) -> Choice {
        choose(idle, *deep)
    }
}

/// Keeps 1 MiB for each CPU, which is many times a kernel stack.
struct Large;

struct Cells {
    cells: [usize; (1 << 20) / size_of::<usize>()],
    has_reflected: bool,
}

fn cell(cpu: CpuId, position: usize) -> usize {
    position + cpu.as_u32() as usize
}

#[vtable]
impl Governor for Large {
    const NAME: &'static CStr = c"large";

    type PerCpu = Cells;

    fn init_cpu(&self, cpu: CpuId) -> impl Init<Cells, Error> {
        try_init!(Cells {
            cells <- pin_init::init_array_from_fn(|position| cell(cpu, position)),
            has_reflected: false,
        })
    }

    /// Goes deep only if `reflect` has been called, and the data is this CPU's to its very end.
    fn select(&self, data: &mut Cells, idle: &Idle<'_>) -> Choice {
        let last = data.cells.len() - 1;
        let is_whole = data.cells[last] == cell(idle.cpu(), last);
        choose(idle, is_whole && data.has_reflected)
    }

    fn reflect(&self, data: &mut Cells, _wakeup: &Wakeup<'_>) {
        data.has_reflected = true;
    }
}
