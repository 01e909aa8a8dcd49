// SPDX-License-Identifier: GPL-2.0

//! Holds today's flags, JSON fields, parameters and debugfs files against those released.
//!
//! A line of `released/surface.txt` is `PLACE: ITEM...`, and each item must still be in its place.
//! `tests/released.rs` does the same for the libraries and the stored files.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{guest::Guest, host};

type Surface = BTreeMap<String, BTreeSet<String>>;

/// Adds each field of each object, with a mark for its type.
fn add_fields(surface: &mut Surface, place: &str, value: &Value) {
    for element in value.as_array().into_iter().flatten() {
        add_fields(surface, place, element);
    }
    for (name, value) in value.as_object().into_iter().flatten() {
        let mark = match value {
            Value::Null => "",
            Value::Bool(_) => "?",
            Value::Number(_) => "#",
            Value::String(_) => "$",
            Value::Array(_) => "[]",
            Value::Object(_) => "{}",
        };
        let items = surface.entry(place.into()).or_default();
        items.insert(format!("{name}{mark}"));
        add_fields(surface, &format!("{place} .{name}"), value);
    }
}

/// Reads the output of `guest/surface.sh`.
fn parse(output: &str) -> Result<Surface> {
    let mut surface = Surface::new();
    for section in format!("\n{output}").split("\n@ ").skip(1) {
        let (place, text) = section.split_once('\n').unwrap_or((section, ""));
        let (place, words) = (place.trim(), text.split_whitespace());
        let items = match place.split(' ').next() {
            Some("json") => {
                let values = host::json(text).context(place.to_owned())?;
                add_fields(&mut surface, place, &Value::Array(values));
                continue;
            }
            Some("flags") => (text.lines())
                .flat_map(|line| line.split_whitespace().take_while(|w| w.starts_with('-')))
                .filter(|&word| word != "-")
                .map(|flag| flag.trim_end_matches([',', '.']).into())
                .collect(),
            Some("columns") => (1..).zip(words).map(|(n, w)| format!("{n}={w}")).collect(),
            _ => words.map(Into::into).collect(),
        };
        surface.insert(place.into(), items);
    }
    Ok(surface)
}

/// The items of a line of `surface.txt` that are gone. A field that was null may have any type.
fn lost<'a>(surface: &Surface, place: &str, items: &'a str) -> Vec<&'a str> {
    let today = || surface.get(place).into_iter().flatten();
    let is_kept =
        |item| today().any(|t| t == item || t.trim_end_matches(|c| "?#$[]{}".contains(c)) == item);
    items.split(' ').filter(|&item| !is_kept(item)).collect()
}

/// Looks around a guest.
fn survey() -> Result<Surface> {
    let guest = Guest::x86().with("--add", host::path("rust/xtask/released"));
    parse(str::from_utf8(&guest.run("sh /guest/surface.sh")?)?)
}

/// Prints today's surface, as `surface.txt` has it.
pub fn print() -> Result<bool> {
    for (place, items) in survey()? {
        println!("{place}: {}", Vec::from_iter(items).join(" "));
    }
    Ok(true)
}

/// Prints what is gone, and returns whether all is kept.
pub fn check() -> Result<bool> {
    let (surface, mut kept) = (survey()?, true);
    for line in include_str!("../released/surface.txt").trim().split('\n') {
        let (place, items) = line.split_once(": ").context("a line has no place")?;
        for item in lost(&surface, place, items) {
            println!("# {place} has lost {item}");
            kept = false;
        }
    }
    let result = if kept { "ok" } else { "not ok" };
    println!("{result} 1 the released flags, fields, parameters, files and bindings are kept");
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_removed_retyped_or_moved_is_lost() {
        let output = "@ json j\n{\"a\":[{\"b\":\"\",\"c\":1}]}\n@ columns c\nx new y\n\
            @ flags f\n  -o, --out <FILE>  Unlike --old\n";
        let surface = parse(output).unwrap();
        assert_eq!(lost(&surface, "json j .a", "b# c# c d"), ["b#", "d"]);
        assert_eq!(lost(&surface, "columns c", "1=x 2=y"), ["2=y"]);
        assert_eq!(lost(&surface, "flags f", "-o --out --old"), ["--old"]);
        assert_eq!(lost(&surface, "flags g", "-o"), ["-o"]);
    }
}
