// SPDX-License-Identifier: GPL-2.0

//! Which kernel is running, and how it was built and booted.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use flate2::read::GzDecoder;
use nix::sys::utsname::uname;
use nix::time::ClockId;
use rmenu_trace::format::HZ_RANGE;

use super::{attribute, sysroot};

/// The text of a file that this kernel may not have, or not let us read.
pub fn file(absolute: &str) -> Option<String> {
    attribute::read(&sysroot::path(absolute)).ok()
}

/// What `uname -r` prints.
pub fn release() -> Option<String> {
    Some(file("/proc/version")?.split(' ').nth(2)?.to_owned())
}

/// What `uname -n` prints.
pub fn hostname() -> Option<String> {
    let ours = || Some(uname().ok()?.nodename().to_string_lossy().into());
    file("/proc/sys/kernel/hostname").or_else(ours)
}

/// The tick rate, by the coarse clock, which advances once a tick.
pub fn hz() -> Option<u32> {
    let tick = Duration::from(ClockId::CLOCK_MONOTONIC_COARSE.res().ok()?);
    Some(tick.as_secs_f64().recip().round() as u32).filter(|hz| HZ_RANGE.contains(hz))
}

/// The words of the kernel's command line.
pub fn arguments() -> Vec<String> {
    let line = file("/proc/cmdline").unwrap_or_default();
    line.split_whitespace().map(str::to_owned).collect()
}

/// The running kernel's `.config`.
pub struct Config(String);

impl Config {
    pub fn read() -> Option<Self> {
        let built_in = || {
            let mut text = String::new();
            let packed = File::open(sysroot::path("/proc/config.gz")).ok()?;
            GzDecoder::new(packed).read_to_string(&mut text).ok()?;
            Some(text)
        };
        let installed = || file(&format!("/boot/config-{}", release()?));
        built_in().or_else(installed).map(Self)
    }

    /// The value of an option such as `HZ`, if it is set.
    pub fn value(&self, option: &str) -> Option<&str> {
        let prefix = format!("CONFIG_{option}=");
        self.0.lines().find_map(|line| line.strip_prefix(&prefix))
    }
}
