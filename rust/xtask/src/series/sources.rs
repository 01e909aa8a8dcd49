// SPDX-License-Identifier: GPL-2.0

//! The project's files, with the names and in the form that they have in the kernel's tree.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use xshell::cmd;

use super::text::{chapter, replace, section};
use crate::host;

/// Contents, by their path in the kernel's tree.
pub type Files = BTreeMap<String, String>;

const GOVERNOR: &str = "drivers/cpuidle/governors/rmenu";
const PAGE: &str = "Documentation/admin-guide/pm/rmenu.rst";
const SELFTESTS: &str = "tools/testing/selftests/rmenu";

/// The end of `registration.rs` begins so. Only a module needs it.
const UNREGISTRATION: &str = "\nimpl<T: Governor> Drop for Registration<T> {\n";

/// Only governors that were written against the project's own bindings use this.
const RELEASED_ANCHOR: &str = r#" = AnchorRef::new(Self::ANCHOR);

    /// Another way to give [`Governor::ANCHOR_REF`], which rustc 1.85 refuses.
    const ANCHOR: &'static Anchor<Self> = panic!("a governor needs an ANCHOR_REF");
"#;

/// The kselftests of the governor. The rest are about rmenuctl.
const TESTS: [&str; 14] = [
    "arguments.sh",
    "controls.sh",
    "counters.sh",
    "cpu_limits.sh",
    "experiment.sh",
    "field_cases.sh",
    "hotplug.sh",
    "lib.sh",
    "limits.sh",
    "loading.sh",
    "tables.sh",
    "tick_stopped.sh",
    "tracepoint.sh",
    "tunables.sh",
];

fn read(path: &str) -> Result<String> {
    Ok(host::shell()?.read_file(path)?)
}

/// The names of the source files in a folder of the project.
fn sources_in(folder: &str) -> Result<Vec<String>> {
    let paths = host::shell()?.read_dir(folder)?;
    let names = (paths.iter()).filter_map(|path| path.file_name()?.to_str());
    let is_source = |name: &&str| [".rs", ".c", ".h"].iter().any(|end| name.ends_with(end));
    // kbuild leaves hidden files, and `.mod.c`, where it has built.
    let is_ours = |name: &&str| !name.starts_with('.') && !name.ends_with(".mod.c");
    Ok(names
        .filter(is_source)
        .filter(is_ours)
        .map(Into::into)
        .collect())
}

/// In the `kernel` crate, what the bindings share with their own crate is public.
fn binding(name: &str) -> Result<(String, String)> {
    let text = read(&format!("rust/cpuidle/{name}"))?
        .replace("pub(crate)", "pub")
        .replace("\nuse kernel::", "\nuse crate::");
    if name != "mod.rs" {
        return Ok((format!("rust/kernel/cpuidle/{name}"), text));
    }
    let unused = "// This is a library, and no one governor needs all of it.\n\
                  #![allow(dead_code, unused_imports)]\n\n";
    let text = replace(&replace(&text, unused, "")?, RELEASED_ANCHOR, ";\n")?;
    Ok(("rust/kernel/cpuidle.rs".into(), text))
}

pub fn bindings() -> Result<Files> {
    let names = sources_in("rust/cpuidle")?;
    let mut files: Files = (names.iter().map(|name| binding(name))).collect::<Result<_>>()?;
    let (name, text) = binding("registration.rs")?;
    let (built_in, _) = text.split_once(UNREGISTRATION).context("no Drop")?;
    files.insert(name, built_in.into());
    Ok(files)
}

pub fn governor() -> Result<Files> {
    let mut files = Files::new();
    for name in sources_in("rust/module")? {
        let text = read(&format!("rust/module/{name}"))?;
        if name != "rmenu.rs" {
            files.insert(format!("{GOVERNOR}/{name}"), text);
            continue;
        }
        let paths = "// A module is one crate, so what it shares with other crates comes in by path.\n\
                     #[path = \"../cpuidle/mod.rs\"]\nmod cpuidle;\n#[path = \"../policy/mod.rs\"]\n";
        let text = replace(&text, paths, "")?;
        let text = replace(&text, "use kernel::{\n", "use kernel::{\n    cpuidle,\n")?;
        // `rmenu.o` is the name of the whole.
        files.insert(format!("{GOVERNOR}/rmenu_main.rs"), text);
    }
    for name in sources_in("rust/policy")? {
        // This one makes the policy a crate for the host.
        if name != "lib.rs" {
            let text = read(&format!("rust/policy/{name}"))?;
            let text = text.replace("Documentation/algorithm.rst", PAGE);
            files.insert(format!("{GOVERNOR}/policy/{name}"), text);
        }
    }
    Ok(files)
}

pub fn manual() -> Result<Files> {
    let mut page = read("scripts/patches/series/introduction.rst")?;
    for name in ["algorithm", "controls"] {
        let path = format!("Documentation/{name}.rst");
        page += &chapter(&read(&path)?).context(path)?;
    }
    Ok(Files::from([(PAGE.into(), page)]))
}

fn selftest(name: &str) -> Result<(String, String)> {
    let text = read(&format!("scripts/selftests/{name}"))?;
    let text = text.replace("source=scripts/selftests/", "source=");
    Ok((format!("{SELFTESTS}/{name}"), text))
}

pub fn selftests() -> Result<Files> {
    let mut files = TESTS.into_iter().map(selftest).collect::<Result<Files>>()?;
    files.extend([selftest("test_modules/idle_testdrv.c")?]);

    let sh = host::shell()?;
    let mut tables = sh.read_dir("samples/tables")?;
    tables.retain(|path| path.extension().is_some_and(|end| end == "csv"));
    let script = "scripts/selftests/test_modules/idle_tables.awk";
    let rows = cmd!(sh, "awk -f {script} {tables...}").read()?;
    let header = "/* SPDX-License-Identifier: GPL-2.0 */\n\
                  /* Real machines' states, as initialisers of idle_testdrv.c's struct table. */";
    let name = format!("{SELFTESTS}/test_modules/idle_tables.h");
    files.insert(name, format!("{header}\n\n{rows}\n"));
    Ok(files)
}

pub fn unregistering() -> Result<Files> {
    Ok([binding("registration.rs")?].into())
}

/// Fills in the letter that `git format-patch` wrote. The figures are the README's.
pub fn cover_letter(blank: &str) -> Result<String> {
    let letter = read("scripts/patches/series/cover-letter.txt")?;
    let figures = section(&read("README")?, "Headline figures")?;
    let letter = replace(&letter, "@FIGURES@", &figures)?;
    let (subject, body) = letter.split_once("\n\n").context("no subject")?;
    let text = replace(blank, "*** SUBJECT HERE ***", subject)?;
    replace(&text, "*** BLURB HERE ***\n", body)
}
