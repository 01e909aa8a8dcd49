// SPDX-License-Identifier: GPL-2.0

//! What a command printed of the idle states, among whatever else was copied with it.
//!
//! There is a reader for each command. Every line goes to all of them, and each adds what it
//! recognises to one [`Listing`].

mod cat;
mod cpupower;
mod grep;
mod pepc;

use std::sync::LazyLock;

use regex::Regex;

use super::listing::{Listing, ASK_FOR_GREP};
use super::Tables;
use crate::input::{unquoted, Error, Lines};

/// `grep .` prints fewer for 8192 CPUs.
const MAX_LINES: usize = 2_000_000;

/// A colour code whose escape character was dropped on the way, or written out.
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\^\[|ESC|␛|\u{fffd})?\[([0-9;]*m|K)").expect("it is valid"));

#[derive(Default)]
pub(super) struct Paste {
    /// The last line, if it has no ending, and so may have lost more.
    open_line: String,
    listing: Listing,
    grep: grep::Grep,
    named_files: cat::NamedFiles,
    all_files: cat::AllFiles,
    cpupower: cpupower::IdleInfo,
    pepc: pepc::Info,
}

impl Paste {
    pub fn read(&mut self, mut lines: Lines) -> Result<(), Error> {
        for _ in 0..MAX_LINES {
            if !lines.advance()? {
                return Ok(());
            }
            let text = lines.text();
            let line = COLOUR.replace_all(unquoted(&text), "");
            self.read_line(&line).map_err(|cause| lines.error(cause))?;
            if !lines.is_terminated() {
                self.open_line = line.into();
            }
        }
        Err(lines.error(format!("a listing has at most {MAX_LINES} lines")))
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '|' || c == '`');
        if is_complaint(line) {
            return Ok(());
        }
        self.named_files.read_line(line, &mut self.listing)?;
        if !line.contains(char::is_alphanumeric) {
            return Ok(());
        }
        self.grep.read_line(line, &mut self.listing)?;
        if self.listing.is_empty() {
            self.all_files.read_line(line);
        }
        // Neither of these starts a line with a digit or a `#`, so that was added.
        let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t|:.#".contains(c));
        self.cpupower.read_line(line, &mut self.listing)?;
        self.pepc.read_line(line)
    }

    /// Whether any reader has recognised anything yet.
    pub fn has_states(&self) -> bool {
        !self.listing.is_empty()
            || self.all_files.has_states()
            || self.cpupower.has_states()
            || self.pepc.has_states()
    }

    /// `None` if nothing in it was about idle states.
    pub fn finish(mut self) -> Result<Option<Tables>, String> {
        self.named_files.finish(&mut self.listing)?;
        self.cpupower.end_cpu()?;
        self.pepc.finish(&mut self.listing)?;
        if self.listing.is_empty() {
            self.all_files.finish(&mut self.listing)?;
        }
        if self.listing.is_empty() {
            return Ok(None);
        }
        self.listing.ensure_whole()?;
        self.listing.ensure_whole_number(&self.open_line)?;
        self.grep.ensure_whole()?;
        let tables = self.listing.tables()?;
        self.cpupower.ensure_one_machine(&tables)?;
        Ok(Some(
            tables.only_for_listed_cpus(self.listing.cpu_count() > 1),
        ))
    }
}

/// Whether `line` is such as `grep: state1/s2idle: Is a directory`.
fn is_complaint(line: &str) -> bool {
    let is_command = |word: &str| {
        ["grep:", "cat:", "head:", "tail:"]
            .iter()
            .any(|c| word.ends_with(c))
    };
    line.split_whitespace().take(2).any(is_command)
}

/// Refuses states that come with no numbers, if they plainly do not start at state 0. That takes a
/// microsecond at most to leave, and on x86 it comes before the C-states.
fn ensure_first(name: &str, latency_us: &str) -> Result<(), String> {
    if is_c_state(name) || !["0", "1"].contains(&latency_us) {
        return Err(format!(
            "it lacks the states before {name:.20}: {ASK_FOR_GREP}"
        ));
    }
    Ok(())
}

/// Whether `name` is such as `C1E`.
fn is_c_state(name: &str) -> bool {
    matches!(name.as_bytes(), [b'C', b'0'..=b'9', ..]) && !name.contains(' ')
}
