// SPDX-License-Identifier: GPL-2.0

//! What another tracer's file says besides its events.

/// The first three go into the fields of the same names in the trace's header.
#[derive(Debug, Default)]
pub struct Findings {
    pub kernel: Option<String>,
    pub flaws: Vec<String>,
    pub warnings: Vec<String>,
    /// How many of the gaps among the events are the file's damage, and not the tracer's overruns.
    pub damaged_places: u64,
}

/// The longest release that `uname` can give.
pub const MAX_RELEASE_BYTES: u64 = 64;

impl Findings {
    /// Those of a sound file. What cannot be a kernel's release is dropped.
    pub fn of_kernel(release: Option<String>) -> Self {
        let is_release = |text: &String| {
            text.starts_with(|c: char| c.is_ascii_digit())
                && text.len() as u64 <= MAX_RELEASE_BYTES
                && text.bytes().all(|byte| byte.is_ascii_graphic())
        };
        Self {
            kernel: release.filter(is_release),
            ..Self::default()
        }
    }
}
