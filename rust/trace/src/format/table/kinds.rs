// SPDX-License-Identifier: GPL-2.0

//! A table for each kind of core.

use std::collections::BTreeSet;
use std::slice;

use super::Table;

/// The tables of one machine: at least one. CPUs are of a kind if their tables are the same,
/// down to which states are disabled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tables(Vec<Table>);

impl From<Table> for Tables {
    fn from(table: Table) -> Self {
        Self(vec![table])
    }
}

impl Tables {
    /// Sorts CPUs into kinds, given the table of each. `None` if there are none.
    pub fn of_cpus(cpus: impl IntoIterator<Item = (u32, Table)>) -> Option<Self> {
        let mut tables = Self(Vec::new());
        cpus.into_iter()
            .for_each(|(cpu, table)| tables.add(cpu, table));
        (!tables.0.is_empty()).then_some(tables)
    }

    /// Gives `table` to a CPU that has none yet.
    pub fn add(&mut self, cpu: u32, table: Table) {
        let is_same = |kind: &&mut Table| {
            kind.states == table.states && kind.poll_timeout == table.poll_timeout
        };
        match self.0.iter_mut().find(is_same) {
            Some(Table { cpus, .. }) => {
                cpus.insert(cpus.partition_point(|&other| other < cpu), cpu)
            }
            None => self.0.push(Table {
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

    /// The first, which also stands for any CPU that is not listed.
    pub fn first(&self) -> &Table {
        &self.0[0]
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
        &self.0[self.index_of(cpu)]
    }

    /// Each kind's table.
    pub fn iter(&self) -> slice::Iter<'_, Table> {
        self.0.iter()
    }

    /// The same, to be changed.
    pub fn iter_mut(&mut self) -> slice::IterMut<'_, Table> {
        self.0.iter_mut()
    }

    /// Those of [`Table::warnings`], for all.
    pub fn warnings(&self) -> Vec<String> {
        let all: BTreeSet<_> = self.iter().flat_map(Table::warnings).collect();
        all.into_iter().collect()
    }
}
