// SPDX-License-Identifier: GPL-2.0

//! Measured energy as text.

use rmenu_machine::measure::energy::Energy;

use super::table::{row, TextTable};
use super::text::paragraph;

/// A row for each domain of each run, after the run's labels. Empty if there are none.
pub fn table<'a>(
    labels: &[&str],
    runs: impl IntoIterator<Item = (Vec<String>, &'a [Energy])>,
) -> String {
    let header = ["energy"].iter().chain(labels).chain(&["joules", "watts"]);
    let mut table = TextTable::new(1 + labels.len(), header);
    let mut is_empty = true;
    for (labels, domains) in runs {
        for energy in domains {
            let figures = [energy.joules, energy.watts].map(|figure| format!("{figure:.3}"));
            row!(table, energy.domain; labels.iter(); figures);
            is_empty = false;
        }
    }
    match is_empty {
        true => String::new(),
        false => format!("\n{table}"),
    }
}

/// Why energy is not measured, if it is not.
pub fn note(note: Option<&str>) -> String {
    note.map(paragraph).unwrap_or_default()
}
