// SPDX-License-Identifier: GPL-2.0

//! Columns of plain text, fit to paste into a mail.

use std::fmt::{self, Display};

use comfy_table::{presets, Cell, CellAlignment, Table};

/// Adds a row of cells of any types to a [`TextTable`]. Each list after a `;` is spliced in.
macro_rules! row {
    ($table:expr, $($cell:expr),+ $(; $more:expr)*) => {
        $table.row([$($cell.to_string()),+].into_iter()
            $(.chain($more.into_iter().map(|cell| cell.to_string())))*)
    };
}
pub(crate) use row;

pub struct TextTable {
    table: Table,
    labels: usize,
}

impl TextTable {
    /// The first `labels` columns are aligned left, and the figures after them right.
    /// The header may be empty.
    pub fn new(labels: usize, header: impl IntoIterator<Item = impl Display>) -> Self {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING);
        let mut table = Self { table, labels };
        table.row(header);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let cells = cells.into_iter().enumerate().map(|(column, text)| {
            let cell = Cell::new(text.to_string().replace(char::is_control, "?"));
            match column < self.labels {
                true => cell,
                false => cell.set_alignment(CellAlignment::Right),
            }
        });
        self.table
            .add_row_if(|_, cells| !cells.is_empty(), Vec::from_iter(cells));
        for column in self.table.column_iter_mut() {
            column.set_padding((0, 2));
        }
    }
}

/// Every line ends in a newline.
impl Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.table.lines()).try_for_each(|line| writeln!(f, "{}", line.trim_end()))
    }
}
