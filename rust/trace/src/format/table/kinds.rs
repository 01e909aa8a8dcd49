// SPDX-License-Identifier: GPL-2.0

//! A table for each kind of core.

use std::collections::BTreeSet;
use std::slice;

use super::listing::ASK_FOR_GREP;
use super::Table;
use crate::cpulist::CpuList;
use crate::input::Error;

/// The tables of one machine: at least one. CPUs are of a kind if their tables are the same,
/// down to which states are disabled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tables {
    kinds: Vec<Table>,
    /// Whether nothing can be said of a CPU that none of them lists.
    only_listed: bool,
}

impl From<Table> for Tables {
    fn from(table: Table) -> Self {
        Self {
            kinds: vec![table],
            only_listed: false,
        }
    }
}

impl Tables {
    /// Sorts CPUs into kinds, given the table of each. `None` if there are none.
    pub fn of_cpus(cpus: impl IntoIterator<Item = (u32, Table)>) -> Option<Self> {
        let mut tables = Self {
            kinds: Vec::new(),
            only_listed: false,
        };
        cpus.into_iter()
            .for_each(|(cpu, table)| tables.add(cpu, table));
        (!tables.kinds.is_empty()).then_some(tables)
    }

    /// Gives `table` to a CPU that has none yet.
    pub fn add(&mut self, cpu: u32, table: Table) {
        let is_same = |kind: &&mut Table| {
            kind.states == table.states && kind.poll_timeout == table.poll_timeout
        };
        match self.kinds.iter_mut().find(is_same) {
            Some(Table { cpus, .. }) => {
                cpus.insert(cpus.partition_point(|&other| other < cpu), cpu)
            }
            None => self.kinds.push(Table {
                cpus: vec![cpu],
                ..table
            }),
        }
    }

    /// Calls them all `name`.
    pub fn renamed(mut self, name: &str) -> Self {
        self.iter_mut().for_each(|table| table.name = name.into());
        self
    }

    pub(super) fn only_for_listed_cpus(self, only_listed: bool) -> Self {
        Self {
            only_listed,
            ..self
        }
    }

    /// Names those of a trace's `cpus` whose states the source left out. A source that has one
    /// table and no list of several CPUs stands for all.
    pub fn ensure_covers(&self, cpus: impl IntoIterator<Item = u32>) -> Result<(), Error> {
        let listed: CpuList = self.iter().flat_map(|t| &t.cpus).copied().collect();
        let missing: CpuList = cpus
            .into_iter()
            .filter(|&cpu| !listed.contains(cpu))
            .collect();
        if !self.only_listed || missing.is_empty() {
            return Ok(());
        }
        let noun = if missing.len() == 1 { "CPU" } else { "CPUs" };
        let cause = format!(
            "it has the states of CPUs {listed}, and lacks those of the trace's {noun} {missing}: \
             {ASK_FOR_GREP}, or one CPU's states if all the cores are alike"
        );
        Err(Error::new(&self.first().name, cause))
    }

    /// The first, which also stands for any CPU that is not listed.
    pub fn first(&self) -> &Table {
        &self.kinds[0]
    }

    /// The place in [`Tables::iter`] of the table of `cpu`.
    pub fn index_of(&self, cpu: u32) -> usize {
        (self
            .iter()
            .position(|table| table.cpus.binary_search(&cpu).is_ok()))
        .unwrap_or(0)
    }

    /// The table of `cpu`.
    pub fn of(&self, cpu: u32) -> &Table {
        &self.kinds[self.index_of(cpu)]
    }

    /// Each kind's table.
    pub fn iter(&self) -> slice::Iter<'_, Table> {
        self.kinds.iter()
    }

    /// The same, to be changed.
    pub fn iter_mut(&mut self) -> slice::IterMut<'_, Table> {
        self.kinds.iter_mut()
    }

    /// Those of [`Table::warnings`], for all.
    pub fn warnings(&self) -> Vec<String> {
        let all: BTreeSet<_> = self.iter().flat_map(Table::warnings).collect();
        all.into_iter().collect()
    }
}
