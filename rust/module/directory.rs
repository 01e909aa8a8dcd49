// SPDX-License-Identifier: GPL-2.0

//! A debugfs directory, for a governor that may be a module.

#![forbid(unsafe_code)]

use crate::RmenuModule;
use kernel::{
    debugfs::{
        Scope,
        ScopedDir, //
    },
    prelude::*, //
};

/// Creates a directory and has `fill` add its files, which pin the module while they are open.
///
/// Nothing may fail afterwards: the kernel frees a module whose `init` fails even if it is pinned.
pub(crate) fn scope<T: 'static, F>(data: T, name: &'static CStr, fill: F) -> impl PinInit<Scope<T>>
where
    F: for<'data, 'dir> FnOnce(&'data T, &'dir ScopedDir<'data, 'dir, RmenuModule>) + 'static,
{
    Scope::owned_dir(data, name, fill)
}
