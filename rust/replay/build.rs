// SPDX-License-Identifier: GPL-2.0

//! Compiles the kernel's governors, unchanged, from the trees that the environment names.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The variable that names a tree, the `cfg` that it sets, and its governors with what ends their
/// names here.
const TREES: [(&str, &str, &[&str], &str); 2] = [
    (
        "RMENU_KERNEL_SOURCE",
        "baselines",
        &["menu", "teo", "ladder", "haltpoll"],
        "",
    ),
    (
        "RMENU_OLD_KERNEL_SOURCE",
        "old_baselines",
        &["menu"],
        "_6_1",
    ),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=shim");
    for (variable, cfg, names, suffix) in TREES {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        println!("cargo::rerun-if-env-changed={variable}");
        if let Some(tree) = env::var_os(variable).filter(|tree| !tree.is_empty()) {
            let governors = Path::new(&tree).join("drivers/cpuidle/governors");
            println!("cargo::rerun-if-changed={}", governors.display());
            for name in names {
                compile(&governors, name, &format!("baseline_{name}{suffix}"))
                    .map_err(|e| format!("{variable}: {name}.c in {}: {e}", governors.display()))?;
            }
            println!("cargo::rustc-cfg={cfg}");
        }
    }
    Ok(())
}

fn compile(governors: &Path, name: &str, symbol: &str) -> Result<(), Box<dyn Error>> {
    let headers = PathBuf::from(env::var("OUT_DIR")?).join("include");
    for line in fs::read_to_string(governors.join(name).with_extension("c"))?.lines() {
        if let Some(header) = line.strip_prefix("#include <") {
            let header = headers.join(header.trim_end_matches('>'));
            fs::create_dir_all(header.parent().unwrap_or(&headers))?;
            fs::write(header, "")?;
        }
    }
    cc::Build::new()
        .file("shim/entry.c")
        .include(&headers)
        .include(governors)
        .define("SOURCE", format!("<{name}.c>").as_str())
        .define("GOVERNOR", format!("{name}_governor").as_str())
        .define("HOOKS", symbol)
        .opt_level(2)
        .flag("-fno-strict-aliasing")
        .flag("-fno-strict-overflow")
        .flag("-Werror=implicit-function-declaration")
        .extra_warnings(false)
        .try_compile(symbol)?;
    Ok(())
}
