// SPDX-License-Identifier: GPL-2.0

//! Whether the running kernel has rmenu, and in which form.

use super::{sysfs, sysroot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Module,
    BuiltIn,
}

impl Presence {
    /// Built-in code has a directory in `/sys/module` only if it shows a parameter there, and
    /// rmenu shows none.
    pub fn read() -> Self {
        let governors = sysfs::available_governors().unwrap_or_default();
        if sysroot::path("/sys/module/rmenu").exists() {
            Self::Module
        } else if governors.iter().any(|name| name == "rmenu") {
            Self::BuiltIn
        } else {
            Self::Absent
        }
    }
}
