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

/// A label, then figures.
pub fn row<const N: usize>(label: &str, figures: [f64; N], decimals: usize) -> Vec<String> {
    let figures = figures.map(|figure| format!("{figure:.decimals$}"));
    [label.into()].into_iter().chain(figures).collect()
}

/// Figures, each of which should be at most its target.
#[derive(Default)]
pub struct Scorecard {
    rows: Vec<Vec<String>>,
    missed: usize,
}

impl Scorecard {
    pub fn at_most(&mut self, what: impl Into<String>, figure: f64, target: f64) {
        let met = figure <= target;
        self.missed += usize::from(!met);
        let mut row = row(&what.into(), [figure], 3);
        row.extend([
            target.to_string(),
            if met { "held" } else { "MISSED" }.into(),
        ]);
        self.rows.push(row);
    }

    /// Takes in the lines of one part of the benchmark. If it failed, that is one more miss.
    pub fn add_part(&mut self, name: &str, mut part: Self, failed: bool) {
        if failed {
            part.missed += 1;
            let row = ["it could not be run to its end", "", "", "FAILED"];
            part.rows.push(row.map(String::from).into());
        }
        self.missed += part.missed;
        for mut row in part.rows {
            row[0] = format!("{name}: {}", row[0]);
            self.rows.push(row);
        }
    }

    pub fn missed(&self) -> usize {
        self.missed
    }

    pub fn print(&self, title: &str) {
        let header = ["target", "figure", "at most", ""];
        if !self.rows.is_empty() {
            print_table(title, 1, &header, self.rows.clone());
        }
    }
}
