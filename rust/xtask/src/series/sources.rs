// SPDX-License-Identifier: GPL-2.0

//! Where the project's files go in the kernel's tree.
//!
//! Code is copied as it is. What differs between the forms of the governor is in files of its own,
//! and a patch of `scripts/patches/series/` has those that only the kernel's tree needs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use xshell::cmd;

use super::text::{chapter, section};
use crate::host;

pub enum Source {
    /// A path in the project.
    Copy(String),
    Generated(String),
}

/// By their paths in the kernel's tree.
pub type Files = BTreeMap<String, Source>;

/// A folder of the project, and the one in the kernel's tree that gets its files.
struct Folder(&'static str, &'static str);

const BINDINGS: Folder = Folder("rust/cpuidle", "rust/kernel/cpuidle");
const MODULE: Folder = Folder("rust/module", "drivers/cpuidle/governors/rmenu");
const POLICY: Folder = Folder("rust/policy", "drivers/cpuidle/governors/rmenu/policy");
const SELFTESTS: Folder = Folder("scripts/selftests", "tools/testing/selftests/rmenu");
const PAGE: &str = "Documentation/admin-guide/pm/rmenu.rst";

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

impl Folder {
    fn file(&self, name: &str) -> (String, Source) {
        self.renamed(name, name)
    }

    fn renamed(&self, name: &str, in_kernel: &str) -> (String, Source) {
        let Self(ours, theirs) = self;
        let source = Source::Copy(format!("{ours}/{name}"));
        (format!("{theirs}/{in_kernel}"), source)
    }

    fn sources_except(&self, others: &[&str]) -> Result<Files> {
        let paths = host::shell()?.read_dir(self.0)?;
        let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
        let is_source = |name: &&str| [".rs", ".c", ".h"].iter().any(|end| name.ends_with(end));
        // kbuild leaves hidden files, and `.mod.c`, where it has built.
        let is_ours = |name: &&str| !name.starts_with('.') && !name.ends_with(".mod.c");
        let wanted =
            (names.filter(is_source).filter(is_ours)).filter(|name| !others.contains(name));
        Ok(wanted.map(|name| self.file(name)).collect())
    }
}

pub fn bindings() -> Result<Files> {
    BINDINGS.sources_except(&["mod.rs", "limit.rs", "unregistration.rs"])
}

pub fn governor() -> Result<Files> {
    let others = [
        "rmenu.rs",
        "imports.rs",
        "directory.rs",
        "rescue.rs",
        "no_rescue.rs",
    ];
    let mut files = MODULE.sources_except(&others)?;
    // `rmenu.o` is the name of the whole.
    files.extend([MODULE.renamed("rmenu.rs", "rmenu_main.rs")]);
    files.extend([MODULE.renamed("no_rescue.rs", "rescue.rs")]);
    // That one makes the policy a crate for the host.
    files.extend(POLICY.sources_except(&["lib.rs"])?);
    Ok(files)
}

pub fn manual() -> Result<Files> {
    let mut page = read("scripts/patches/series/introduction.rst")?;
    for name in ["algorithm", "controls"] {
        let path = format!("Documentation/{name}.rst");
        page += &chapter(&read(&path)?).context(path)?;
    }
    Ok(Files::from([(PAGE.into(), Source::Generated(page))]))
}

pub fn selftests() -> Result<Files> {
    let mut files = Files::from(TESTS.map(|name| SELFTESTS.file(name)));
    files.extend([SELFTESTS.file("test_modules/idle_testdrv.c")]);

    let sh = host::shell()?;
    let mut tables = sh.read_dir("samples/tables")?;
    tables.retain(|path| path.extension().is_some_and(|end| end == "csv"));
    let script = "scripts/selftests/test_modules/idle_tables.awk";
    let rows = cmd!(sh, "awk -f {script} {tables...}").read()?;
    let header = "/* SPDX-License-Identifier: GPL-2.0 */\n\
                  /* Real machines' states, as initialisers of idle_testdrv.c's struct table. */";
    let name = format!("{}/test_modules/idle_tables.h", SELFTESTS.1);
    files.insert(name, Source::Generated(format!("{header}\n\n{rows}\n")));
    Ok(files)
}

pub fn rescue() -> Result<Files> {
    Ok([BINDINGS.file("limit.rs"), MODULE.file("rescue.rs")].into())
}

pub fn unregistering() -> Result<Files> {
    Ok([BINDINGS.file("unregistration.rs")].into())
}

pub fn modular() -> Result<Files> {
    Ok([MODULE.file("directory.rs")].into())
}

/// Its subject and its body, with the README's figures.
pub fn cover_letter() -> Result<String> {
    let letter = read("scripts/patches/series/cover-letter.txt")?;
    let (before, after) = letter.split_once("@FIGURES@").context("no @FIGURES@")?;
    Ok([
        before,
        &section(&read("README")?, "Headline figures")?,
        after,
    ]
    .concat())
}
