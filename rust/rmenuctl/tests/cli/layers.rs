// SPDX-License-Identifier: GPL-2.0

//! Imports flow one way: between the layers as `main.rs` draws them, and never in a circle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;

const LAYERS: [(&str, &[&str]); 5] = [
    ("commands", &["measure", "machine", "capture", "present"]),
    ("measure", &["machine"]),
    ("machine", &[]),
    ("capture", &[]),
    ("present", &[]),
];

/// Adds the code of each file under `directory` by its module's path, less comments and tests.
fn read(directory: &Path, parent: &str, modules: &mut BTreeMap<String, String>) {
    let code = Regex::new(r"//.*|(?s)#\[cfg\(test\)\]\nmod \w+ \{.*").unwrap();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let module = format!("{parent}::{}", path.file_stem().unwrap().display());
        if module.ends_with("::tests") || module == "crate::main" {
        } else if path.is_dir() {
            read(&path, &module, modules);
        } else if path.extension().is_some_and(|end| end == "rs") {
            let text = fs::read_to_string(path).unwrap();
            modules.insert(module, code.replace_all(&text, "").into());
        }
    }
}

/// The other files that `module` names. rustfmt leaves our imports with one level of braces.
fn imports<'a>(module: &str, modules: &'a BTreeMap<String, String>) -> Vec<&'a str> {
    let paths = Regex::new(r"((?:\w+::)+)(?:\{([^}]*)\}|(\w+))").unwrap();
    let mut found = Vec::new();
    for path in paths.captures_iter(&modules[module]) {
        let names = path.get(2).or(path.get(3)).unwrap().as_str().split(',');
        for name in names.map(str::trim).filter(|name| !name.is_empty()) {
            let mut parts: Vec<_> = module.split("::").collect();
            for part in path[1]
                .split_terminator("::")
                .chain(name.split([' ', ':']).take(1))
            {
                match part {
                    "crate" => parts.truncate(1),
                    "super" => drop(parts.pop()),
                    _ => parts.push(part),
                }
            }
            let mut prefixes = (1..=parts.len()).rev().map(|n| parts[..n].join("::"));
            let file = prefixes.find_map(|prefix| modules.get_key_value(&prefix));
            found.extend(file.map(|file| &**file.0).filter(|&file| file != module));
        }
    }
    found
}

#[test]
fn imports_flow_one_way() {
    let mut modules = BTreeMap::new();
    read(Path::new("src"), "crate", &mut modules);
    let layer = |module: &str| module.split("::").nth(1).unwrap().to_owned();
    let mut graph = BTreeMap::new();
    for module in modules.keys() {
        let own = LAYERS.iter().find(|(name, _)| *name == layer(module));
        let (own, below) = own.unwrap_or_else(|| panic!("{module} is in no layer"));
        let imports = imports(module, &modules);
        for import in &imports {
            let is_allowed = layer(import) == *own || below.contains(&&*layer(import));
            assert!(is_allowed, "{module} must not import {import}");
        }
        graph.insert(module.as_str(), imports);
    }
    assert!(graph["crate::commands::stat"].contains(&"crate::machine::sysfs"));

    // What is left, once files that import none of the rest are taken away, leads to a circle.
    for _ in 0..modules.len() {
        let rest = graph.clone();
        graph
            .values_mut()
            .for_each(|files| files.retain(|file| rest.contains_key(file)));
        graph.retain(|_, files| !files.is_empty());
    }
    assert!(graph.is_empty(), "a circle of imports among {graph:#?}");
}
