// SPDX-License-Identifier: GPL-2.0

//! Traces and state tables that earlier releases stored open whole.
//!
//! Each folder of `released/` is named after the commit that wrote its files. Never change them.

use std::fs;
use std::path::{Path, PathBuf};

use rmenu_trace::format::{Reader, Tables};

fn stored(name: &str) -> (PathBuf, String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let path = path.join(name);
    let text = fs::read_to_string(&path).unwrap();
    (path, text)
}

/// Asserts that `today` is the line `old`, perhaps with more columns after it.
#[track_caller]
fn assert_extends(today: &str, old: &str) {
    let is_kept = format!("{today},").starts_with(&format!("{old},"));
    assert!(is_kept, "{old:?} has become {today:?}");
}

/// Checks that `today` has every `# key: value` line of `old`, and gives the rows of `old`.
#[track_caller]
fn check_header<'a>(today: &str, old: &'a str) -> Vec<&'a str> {
    let (header, rows): (Vec<_>, Vec<_>) = old.lines().partition(|line| line.starts_with('#'));
    for line in header.into_iter().filter(|line| line.contains(": ")) {
        assert!(
            today.lines().any(|kept| kept == line),
            "{line:?} is not in:\n{today}"
        );
    }
    rows[1..].to_vec()
}

#[test]
fn stored_traces_keep_every_header_line_and_row() {
    for name in [
        "dc5c748/recorded.csv",
        "dc5c748/imported.csv",
        "c092fee/recorded.csv",
        "c092fee/imported.csv",
    ] {
        let (path, text) = stored(name);
        let reader = Reader::open(&path).unwrap();
        let rows = check_header(&reader.header().to_string(), &text);
        let periods: Vec<_> = reader.collect::<Result<_, _>>().unwrap();
        assert_eq!(periods.len(), rows.len(), "{name}");
        for (period, row) in periods.iter().zip(rows) {
            assert_extends(&format!("{period:#}"), row);
        }
    }
}

#[test]
fn stored_tables_keep_every_setting_and_state() {
    for name in ["dc5c748/table.csv", "c092fee/table.csv"] {
        let (path, text) = stored(name);
        let tables = Tables::load(path.to_str().unwrap()).unwrap();
        let today = tables.of(0).to_string();
        let old_states = check_header(&today, &text);
        let states = today.lines().filter(|line| !line.starts_with('#')).skip(1);
        assert_eq!(states.clone().count(), old_states.len(), "{name}");
        for (state, old) in states.zip(old_states) {
            assert_extends(state, old);
        }
    }
}
