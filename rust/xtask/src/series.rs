// SPDX-License-Identifier: GPL-2.0

//! `make series`: rmenu as patches for Linux.
//!
//! The commits are made in a scratch repository that holds only the files that they touch. Each is
//! a patch of `scripts/patches/`, with the project's files that [`sources`] adds to it.

mod sources;
mod text;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{ensure, Context, Result};
use xshell::{cmd, Shell, TempDir};

use crate::host;
use sources::{Files, Source};

/// One commit: its patches by the start of their names, of which the first gives the message, and
/// the files that it adds.
struct Step(&'static [&'static str], fn() -> Result<Files>);

fn none() -> Result<Files> {
    Ok(Files::new())
}

/// It mends a fault of stable kernels too, so it is posted alone, and the series goes on top.
const FIX: Step = Step(&["0010"], none);

const GOVERNOR: [Step; 7] = [
    Step(&["0001"], none),
    Step(&["0005"], none),
    Step(&["0007"], none),
    Step(&["series/bindings", "0004"], sources::bindings),
    Step(&["series/governor"], sources::governor),
    Step(&["series/manual"], sources::manual),
    Step(&["series/selftests"], sources::selftests),
];

const RESCUE: [Step; 2] = [
    Step(&["0008"], none),
    Step(&["series/rescue"], sources::rescue),
];

const MODULAR: [Step; 6] = [
    Step(&["0002"], none),
    Step(&["series/unregistering"], sources::unregistering),
    Step(&["0003"], none),
    Step(&["0009"], none),
    Step(&["0006", "series/debugfs"], none),
    Step(&["series/modular"], sources::modular),
];

fn built_in_steps() -> impl Iterator<Item = &'static Step> {
    [&FIX].into_iter().chain(&GOVERNOR).chain(&RESCUE)
}

fn all_steps() -> impl Iterator<Item = &'static Step> {
    built_in_steps().chain(&MODULAR)
}

/// The patch in `scripts/patches/` whose name starts so.
fn patch(start: &str) -> Result<PathBuf> {
    let wanted = host::path("scripts/patches").join(start);
    let found = host::shell()?.read_dir(wanted.parent().context("no directory")?)?;
    let starts = |path: &PathBuf| (path.to_string_lossy()).starts_with(&*wanted.to_string_lossy());
    (found.into_iter().find(starts)).with_context(|| format!("there is no patch {start}"))
}

fn patches<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Result<Vec<PathBuf>> {
    let names = steps.into_iter().flat_map(|step| step.0);
    names.map(|start| patch(start)).collect()
}

struct Repository {
    sh: Shell,
    directory: TempDir,
}

impl Repository {
    /// Starts with the files that the series changes, as they are in Linux.
    fn new() -> Result<Self> {
        let source = PathBuf::from(host::set_up(&["source_tree"])?);
        let sh = Shell::new()?;
        let directory = sh.create_temp_dir()?;
        sh.change_dir(directory.path());
        // The user's own settings, such as a sign-off or a prefix, would change the patches.
        sh.set_var("GIT_CONFIG_GLOBAL", "/dev/null");
        sh.set_var("GIT_CONFIG_NOSYSTEM", "1");
        sh.set_var("GIT_DIR", directory.path().join(".git"));
        sh.set_var("GIT_INDEX_FILE", directory.path().join(".git/index"));
        sh.set_var("GIT_WORK_TREE", directory.path());
        let repository = Self { sh, directory };

        let mut all = patches(all_steps())?;
        let mut touched = BTreeSet::new();
        for patch in &all {
            let text = repository.sh.read_file(patch)?;
            let names = text.lines().filter_map(|line| line.strip_prefix("+++ b/"));
            touched.extend(names.map(String::from));
        }
        for name in touched.iter().filter(|name| source.join(name).exists()) {
            let contents = repository.sh.read_binary_file(source.join(name))?;
            repository.sh.write_file(name, contents)?;
        }
        repository.git(&["init", "--quiet", "--initial-branch=series"])?;
        repository.git(&["config", "user.name", "rmenu"])?;
        repository.git(&["config", "user.email", "rmenu@localhost"])?;
        // The cache has the source with the numbered patches only, so they come off to give Linux.
        all.retain(|patch| patch.parent().is_some_and(|dir| dir.ends_with("patches")));
        all.sort();
        for patch in all.iter().rev() {
            cmd!(repository.sh, "git apply --reverse {patch}").read()?;
        }
        repository.git(&["add", "--all"])?;
        repository.git(&["commit", "--quiet", "--message=Linux"])?;
        Ok(repository)
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        Ok(cmd!(self.sh, "git {args...}").read()?)
    }

    fn commit(&self, step: &Step) -> Result<()> {
        let (sh, files) = (&self.sh, step.1()?);
        let patches = patches([step])?;
        let (first, others) = patches.split_first().context("a step has no patch")?;
        cmd!(sh, "git am --quiet {first}").read()?;
        for other in others {
            cmd!(sh, "git apply {other}").read()?;
        }
        for (name, source) in files {
            sh.create_dir(Path::new(&name).parent().context("no directory")?)?;
            match source {
                Source::Copy(path) => sh.copy_file(host::path(&path), name)?,
                Source::Generated(text) => sh.write_file(name, text)?,
            }
        }
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--amend", "--no-edit"])?;
        Ok(())
    }
}

/// Writes the patches, and a cover letter under a name that `git am *.patch` does not take. The
/// fix that goes alone has the number 0 in its file's name, and none in its subject.
pub fn write(out: &Path) -> Result<()> {
    let repository = Repository::new()?;
    all_steps().try_for_each(|step| repository.commit(step))?;

    let sh = &repository.sh;
    for old in sh.read_dir(sh.create_dir(out)?)? {
        let name = old.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("00") && name.ends_with(".patch") {
            sh.remove_path(&old)?;
        }
    }
    let from = repository.git(&["log", "-1", "--format=%an <%ae>"])?;
    let format_patch = |range: &[&str]| {
        let options = ["--zero-commit", "--no-signature"];
        cmd!(
            sh,
            "git format-patch {options...} --from={from} -o {out} {range...}"
        )
        .read()
    };
    let fix = format!("HEAD~{}", all_steps().count() - 1);
    format_patch(&["--start-number=0", "-1", &fix])?;

    let letter = sources::cover_letter()?;
    repository.git(&["config", "branch.series.description", &letter])?;
    format_patch(&["--cover-letter", "--cover-from-description=subject", &fix])?;
    let cover = out.join("0000-cover-letter.patch");
    fs::rename(&cover, cover.with_extension("txt"))?;
    for file in sh.read_dir(out)? {
        println!("{}", file.display());
    }
    Ok(())
}

/// Gives a copy of the patched source the built-in part of the series, and no more. A file that is
/// right keeps its time. Any other is replaced and not written to, as it may be a hard link.
pub fn update_tree(tree: &Path) -> Result<()> {
    let is_linux = tree.join("drivers/cpuidle").is_dir();
    ensure!(is_linux, "{} is not a Linux tree", tree.display());
    let repository = Repository::new()?;
    built_in_steps().try_for_each(|step| repository.commit(step))?;
    let sh = Shell::new()?;
    for name in repository.git(&["ls-files"])?.lines() {
        let (from, to) = (repository.directory.path().join(name), tree.join(name));
        if fs::read(&to).ok() != Some(fs::read(&from)?) {
            sh.remove_path(&to)?;
            sh.create_dir(to.parent().unwrap_or(tree))?;
            sh.copy_file(from, to)?;
        }
    }
    Ok(())
}
