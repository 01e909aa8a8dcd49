// SPDX-License-Identifier: GPL-2.0

//! The PM QoS limits on exit latency, as they change during a trace.
//!
//! The kernel logs what a list of requests comes to, but not which list that is: a frequency's has
//! the same event. The task that changes a list of latencies names it in an event just before.

use std::collections::BTreeMap;

use super::event::{limit_us, Pid};

/// How long after a request its result may be logged. A request that changes nothing has none.
const LONGEST_REQUEST_NS: u64 = 10_000_000;

/// Far more than are under way at once. It bounds those that never get a result.
const MAX_REQUESTS: usize = 1024;

/// The requests on one CPU, or with `None` those on all.
type List = Option<u32>;

/// Stands for no limit, so that the lower of two is their minimum.
const NONE: u32 = u32::MAX;

/// Stands for what a list came to before its first event, which only that event tells.
const FIRST: u32 = NONE - 1;

/// What one list came to.
#[derive(Clone, Copy)]
struct History {
    first_us: u32,
    highest_us: u32,
    /// As the kernel logged it, once it has.
    latest: Option<u32>,
}

impl History {
    fn new(limit_us: Option<u32>) -> Self {
        let us = limit_us.unwrap_or(NONE);
        Self {
            first_us: us,
            highest_us: us,
            latest: None,
        }
    }
}

/// The limits on all CPUs and on one, at some time. [`Limits::resolve`] makes one limit of them.
pub type InForce = [u32; 2];

#[derive(Default)]
pub struct Limits {
    lists: BTreeMap<List, History>,
    /// One on all CPUs whose changes the kernel does not log.
    fixed_us: Option<u32>,
    /// The list and the time of each task's request that awaits its result.
    requests: BTreeMap<Pid, (List, u64)>,
}

impl Limits {
    /// Those that were read before the trace began: for all CPUs, one more for all that has no
    /// events, and those of single CPUs.
    pub fn new(all_us: Option<u32>, fixed_us: Option<u32>, own_us: &BTreeMap<u32, u32>) -> Self {
        let own = own_us.iter().map(|(&cpu, &us)| (Some(cpu), Some(us)));
        let lists = own.chain([(None, all_us)]);
        Self {
            lists: lists.map(|(list, us)| (list, History::new(us))).collect(),
            fixed_us,
            requests: BTreeMap::new(),
        }
    }

    pub(super) fn request(&mut self, list: List, by: Pid, time_ns: u64) {
        if self.requests.len() == MAX_REQUESTS {
            self.requests.pop_first();
        }
        self.requests.insert(by, (list, time_ns));
    }

    pub(super) fn target(&mut self, old: u32, new: u32, by: Pid, time_ns: u64) {
        let request = self.requests.remove(&by);
        let Some((list, _)) = request.filter(|(_, ns)| time_ns <= ns + LONGEST_REQUEST_NS) else {
            return;
        };
        let history = self.lists.entry(list).or_insert(History::new(None));
        if history.latest.is_none() {
            *history = History::new(limit_us(old));
        }
        history.latest = Some(new);
        history.highest_us = history.highest_us.max(limit_us(new).unwrap_or(NONE));
    }

    pub(super) fn in_force(&self, cpu: u32) -> InForce {
        let latest = |list| self.lists.get(&list)?.latest;
        [None, Some(cpu)].map(|list| latest(list).map_or(FIRST, |us| limit_us(us).unwrap_or(NONE)))
    }

    /// The limit that `in_force` was on `cpu`. It is only known once the trace has ended.
    pub(super) fn resolve(&self, cpu: u32, [all_us, own_us]: InForce) -> Option<u32> {
        let resolve = |list, us| match us {
            FIRST => self.history(list).first_us,
            us => us,
        };
        self.lowest(resolve(None, all_us), resolve(Some(cpu), own_us))
    }

    /// The limit that held on `cpu` all the time.
    pub(super) fn throughout(&self, cpu: u32) -> Option<u32> {
        let [all_us, own_us] = [None, Some(cpu)].map(|list| self.history(list).highest_us);
        self.lowest(all_us, own_us)
    }

    fn history(&self, list: List) -> History {
        self.lists.get(&list).copied().unwrap_or(History::new(None))
    }

    fn lowest(&self, all_us: u32, own_us: u32) -> Option<u32> {
        limit_us(all_us.min(own_us).min(self.fixed_us.unwrap_or(NONE)))
    }
}
