// SPDX-License-Identifier: GPL-2.0

//! Plain-text tables, and figures beside their targets.

use std::io::{self, Write};

use comfy_table::{presets, CellAlignment, Table};

/// Prints a table whose first `labels` columns are aligned left, and the rest right.
pub fn print_table(title: &str, labels: usize, header: &[&str], rows: Vec<Vec<String>>) {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    for column in table.column_iter_mut().skip(labels) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    // A reader that has gone, such as `head`, is no error.
    let _ = writeln!(io::stdout(), "\n{title}\n{}", table.trim_fmt());
}

/// Figures, each of which should be at most its target.
#[derive(Default)]
pub struct Scorecard(Vec<Vec<String>>);

impl Scorecard {
    pub fn at_most(&mut self, what: impl Into<String>, figure: f64, target: f64) {
        let verdict = if figure <= target { "met" } else { "MISSED" };
        let row = [
            what.into(),
            format!("{figure:.3}"),
            target.to_string(),
            verdict.into(),
        ];
        self.0.push(row.into());
    }

    pub fn print(self, title: &str) {
        print_table(title, 1, &["target", "figure", "at most", ""], self.0);
    }
}
