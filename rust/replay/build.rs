// SPDX-License-Identifier: GPL-2.0

//! Compiles menu and teo from the kernel tree that `RMENU_KERNEL_SOURCE` names, if it is set.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

const VARIABLE: &str = "RMENU_KERNEL_SOURCE";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(baselines)");
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    println!("cargo::rerun-if-changed=shim");
    let Some(tree) = env::var_os(VARIABLE).filter(|tree| !tree.is_empty()) else {
        return Ok(());
    };
    let governors = Path::new(&tree).join("drivers/cpuidle/governors");
    println!("cargo::rerun-if-changed={}", governors.display());

    let headers = PathBuf::from(env::var("OUT_DIR")?).join("include");
    for name in ["menu", "teo"] {
        let source = governors.join(name).with_extension("c");
        let text = fs::read_to_string(&source)
            .map_err(|e| format!("{VARIABLE}: {}: {e}", source.display()))?;
        for line in text.lines() {
            if let Some(header) = line.strip_prefix("#include <") {
                let header = headers.join(header.trim_end_matches('>'));
                fs::create_dir_all(header.parent().unwrap_or(&headers))?;
                fs::write(header, "")?;
            }
        }
        cc::Build::new()
            .file("shim/entry.c")
            .include(&headers)
            .include(&governors)
            .define("NAME", name)
            .define("SOURCE", format!("<{name}.c>").as_str())
            .opt_level(2)
            .flag("-fno-strict-aliasing")
            .flag("-fno-strict-overflow")
            .flag("-Werror=implicit-function-declaration")
            .extra_warnings(false)
            .try_compile(name)?;
    }
    println!("cargo::rustc-cfg=baselines");
    Ok(())
}
