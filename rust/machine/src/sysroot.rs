// SPDX-License-Identifier: GPL-2.0

//! Where the kernel's files are.

use std::env;
use std::path::{Path, PathBuf};

/// `absolute`, a path such as `/sys/kernel/debug`, under `RMENUCTL_ROOT` if that is set.
///
/// The variable points the tool at a copy of another machine's files, or at a test's.
pub fn path(absolute: &str) -> PathBuf {
    let root = env::var_os("RMENUCTL_ROOT").unwrap_or_else(|| "/".into());
    PathBuf::from(root).join(absolute.trim_start_matches('/'))
}

/// The reverse of [`path`].
pub fn name(file: &Path) -> String {
    let relative = file.strip_prefix(path("/")).unwrap_or(file);
    Path::new("/").join(relative).display().to_string()
}
