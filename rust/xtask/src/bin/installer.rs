// SPDX-License-Identifier: GPL-2.0

//! Copies what `make install` has staged, and keeps the manifest that `make uninstall` goes by.
//!
//! It uses `std` alone, so that `rustc` can build it where there is no Debian and no Cargo.
//!
//! The manifest has one path a line, without `DESTDIR`. A directory ends in a slash, and is listed
//! only if an installation created it, so that uninstalling leaves the system's own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{exit, Command};
use std::{env, fs, io};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn about<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    Ok(result.map_err(|error| format!("{}: {error}", path.display()))?)
}

fn remove(path: &Path) -> Result {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => about(path, result),
    }
}

/// Unlinks first, so that a program that is running can be replaced.
fn copy(from: &Path, to: &Path) -> Result {
    about(to, to.parent().map_or(Ok(()), fs::create_dir_all))?;
    remove(to)?;
    about(to, fs::copy(from, to).map(drop))
}

/// That `path` can be written or made.
fn check_writable(path: &Path) -> Result {
    let path = path.ancestors().find(|path| path.exists()).unwrap_or(path);
    match Command::new("test").arg("-w").arg(path).status()?.success() {
        true => Ok(()),
        false => Err(format!("cannot write to {path:?}: use sudo, or pass DESTDIR=").into()),
    }
}

/// What is under `root`, as the manifest would list it.
fn walk(root: &str, directory: &str, paths: &mut BTreeSet<String>) -> Result {
    for entry in fs::read_dir(format!("{root}{directory}"))? {
        let entry = entry?;
        let mut path = format!("{directory}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            path.push('/');
            walk(root, &path, paths)?;
        }
        paths.insert(path);
    }
    Ok(())
}

struct Site {
    destdir: String,
    prefix: String,
    manifest: String,
}

impl Site {
    fn at(&self, path: &str) -> PathBuf {
        format!("{}{path}", self.destdir).into()
    }

    fn recorded(&self) -> Result<BTreeSet<String>> {
        let file = self.at(&self.manifest);
        let text = file.exists().then(|| fs::read_to_string(&file));
        let text = about(&file, text.transpose())?.unwrap_or_default();
        Ok(text.lines().map(Into::into).collect())
    }

    /// Runs depmod for each kernel whose module is among `paths`, unless this is staging.
    /// A kernel that is not installed is indexed when it is.
    fn index_modules(&self, paths: &BTreeSet<String>) -> Result {
        let kernels = paths.iter().filter(|_| self.destdir.is_empty());
        for kernel in kernels.filter_map(|path| path.strip_suffix("/updates/rmenu.ko")) {
            let release = kernel.trim_start_matches("/lib/modules/");
            let is_installed = Path::new(kernel).join("modules.order").exists();
            if is_installed && !Command::new("depmod").arg(release).status()?.success() {
                return Err(format!("depmod {release} failed").into());
            }
        }
        Ok(())
    }

    fn install(&self, stage: &str) -> Result {
        let staged = |path: &str| PathBuf::from(format!("{stage}{path}"));
        fs::create_dir_all(staged(self.manifest.trim_end_matches("manifest")))?;
        let mut new = BTreeSet::from([self.manifest.clone()]);
        walk(stage, "/", &mut new)?;
        new.retain(|path| !(path.ends_with('/') && self.at(path).is_dir()));
        for path in &new {
            self.at(path).parent().map_or(Ok(()), check_writable)?;
        }
        // The record goes in first and keeps the earlier ones, so that nothing is ever left behind.
        let record = Vec::from_iter(&self.recorded()? | &new).join("\n");
        fs::write(staged(&self.manifest), record + "\n")?;
        let files = new.iter().filter(|path| !path.ends_with('/'));
        for path in [&self.manifest].into_iter().chain(files) {
            copy(&staged(path), &self.at(path))?;
        }
        self.index_modules(&new)
    }

    fn uninstall(&self) -> Result {
        let (paths, site) = (self.recorded()?, self.destdir.clone() + &self.prefix);
        if paths.is_empty() {
            eprintln!("==> rmenu is not installed in {site}/");
            return Ok(());
        }
        check_writable(&self.at(&self.manifest))?;
        // What `systemctl enable` made would dangle.
        let entries = |directory| fs::read_dir(directory).into_iter().flatten().flatten();
        let wants = entries(self.at("/etc/systemd/system"));
        for link in wants.flat_map(|wants| entries(wants.path())) {
            let unit = fs::read_link(link.path()).unwrap_or_default();
            if paths.contains(&*unit.to_string_lossy()) {
                remove(&link.path())?;
            }
        }
        // run_kselftest.sh --summary writes its log beside itself.
        let log = format!("{}/libexec/rmenu/kselftests/output.log", self.prefix);
        let (directories, files): (Vec<_>, Vec<_>) = paths.iter().partition(|p| p.ends_with('/'));
        let files = files.into_iter().filter(|&path| *path != self.manifest);
        for path in files.chain([&log, &self.manifest]) {
            remove(&self.at(path))?;
        }
        // In reverse order, a directory comes after what it holds. One that is not empty stays.
        for path in directories.into_iter().rev() {
            let _ = fs::remove_dir(self.at(path));
        }
        eprintln!("==> Removed from {site}/");
        if self.destdir.is_empty() && Path::new("/sys/module/rmenu").exists() {
            eprintln!("==> rmenu is still loaded: run rmmod rmenu");
        }
        self.index_modules(&paths)
    }
}

fn run() -> Result {
    let prefix = env::var("PREFIX")?;
    let site = Site {
        destdir: env::var("DESTDIR")?,
        manifest: format!("{prefix}/share/rmenu/manifest"),
        prefix,
    };
    match (env::args().nth(1).as_deref(), env::args().nth(2)) {
        (Some("check"), None) => check_writable(&site.at(&site.manifest)),
        (Some("install"), Some(stage)) => site.install(&stage),
        (Some("uninstall"), None) => site.uninstall(),
        _ => Err("use make install or make uninstall".into()),
    }
}

fn main() {
    if let Err(error) = run() {
        eprintln!("installer: {error}");
        exit(2);
    }
}
