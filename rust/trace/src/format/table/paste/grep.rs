// SPDX-License-Identifier: GPL-2.0

//! Values that come with their paths, as `grep .`, `head` or a shell's loop prints them:
//!
//! ```text
//! cpu0/cpuidle/state1/latency:12
//! state1/name:C1    desc:MWAIT 0x00
//! ==> state1/residency <==
//! 20
//! ```

use crate::format::table::listing::{fits, numbered, parse_cpu, Listing, ASK_FOR_GREP, FILES};

/// A state's directory.
#[derive(Clone, Copy)]
struct Directory {
    cpu: Option<u32>,
    state: usize,
}

impl Directory {
    /// The one that `path` names, if any.
    fn at(path: &str) -> Result<Option<Self>, String> {
        let last = path.trim_end_matches('/').rsplit('/').next();
        let Some(state) = last.and_then(|name| numbered(name, "state")) else {
            return Ok(None);
        };
        let state = state.parse().unwrap_or(usize::MAX);
        cpu_in(path).map(|cpu| Some(Self { cpu, state }))
    }

    fn set(self, file: &str, value: &str, listing: &mut Listing) -> Result<(), String> {
        // Every file has one line, which `grep -n` numbers.
        let value = value.strip_prefix("1:").unwrap_or(value).trim();
        // A remark may follow a number.
        let value = match value.split_once(' ') {
            Some((first, _)) if file != "name" => first,
            _ => value,
        };
        listing.set(self.cpu, self.state, file, value)
    }
}

/// The CPU that a path names.
pub(super) fn cpu_in(path: &str) -> Result<Option<u32>, String> {
    let digits = path.rsplit('/').find_map(|part| numbered(part, "cpu"));
    digits.map(parse_cpu).transpose()
}

#[derive(Default)]
pub(super) struct Grep {
    /// The directory that a heading or a prompt has named for the files below it.
    heading: Option<Directory>,
    /// The path that the last line had, with no value.
    awaited: Option<String>,
    /// The first path of the last line that had one.
    last_path: String,
    ends_within_path: bool,
}

impl Grep {
    pub fn read_line(&mut self, line: &str, listing: &mut Listing) -> Result<(), String> {
        let (awaited, values) = (self.awaited.take(), values_in(line));
        let start: String = line.chars().take(5).collect();
        self.ends_within_path = !line.contains([':', ' ']) && self.last_path.starts_with(&start);
        if let Some((path, _)) = values.first() {
            self.last_path = (*path).into();
            return self.set_all(&values, listing);
        }
        let value = line.strip_prefix("1:").unwrap_or(line);
        if let Some(path) = awaited.filter(|path| fits(split(path).1, value)) {
            return self.set_all(&[(&path, value.into())], listing);
        }
        let words: Vec<_> = line.split_whitespace().collect();
        let is_file = |path: &str| path.contains('/') && FILES.contains(&split(path).1);
        match words[..] {
            [path] | ["==>", path, "<=="] | [.., "cat", path] | [.., "grep", ".", path]
                if is_file(path) =>
            {
                self.awaited = Some(path.into())
            }
            [path, value] | [path, "=" | ":", value]
                if is_file(path) && fits(split(path).1, value) =>
            {
                self.set_all(&[(path, value.into())], listing)?
            }
            [path] | [_, path, _] => self.set_heading(path)?,
            _ => {}
        }
        // A prompt shows the working directory.
        let prompt = words.iter().find(|word| word.ends_with(['$', '#']));
        prompt.map_or(Ok(()), |prompt| self.set_heading(prompt))
    }

    fn set_heading(&mut self, word: &str) -> Result<(), String> {
        let path = word.trim_end_matches([':', '$', '#', ']']);
        self.heading = Directory::at(path)?.or(self.heading);
        Ok(())
    }

    /// A file with no directory is in that of the one before it.
    fn set_all(&mut self, values: &[(&str, String)], listing: &mut Listing) -> Result<(), String> {
        let mut directory = self.heading;
        for (path, value) in values {
            let (parent, file) = split(path);
            if file == "current_driver" || (file == "name" && split(parent).1 == "driver") {
                listing.driver = Some(value.trim_start_matches("1:").into());
            }
            if !parent.is_empty() {
                directory = Directory::at(parent)?;
            }
            match directory {
                Some(directory) if !value.is_empty() => directory.set(file, value, listing)?,
                Some(directory) => {
                    directory.set("", "", listing)?;
                    self.awaited = Some((*path).into());
                }
                None => {}
            }
        }
        Ok(())
    }

    pub fn ensure_whole(&self) -> Result<(), String> {
        if self.ends_within_path {
            return Err(format!(
                "it is cut short within the path that follows {:.80}: {ASK_FOR_GREP}",
                self.last_path
            ));
        }
        Ok(())
    }
}

/// A path's directory and its file.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Each `path:value` in a line. A value reaches to the next path.
fn values_in(line: &str) -> Vec<(&str, String)> {
    let mut values: Vec<(&str, String)> = Vec::new();
    for word in line.split_whitespace() {
        match (path_in(word), values.last_mut()) {
            (Some((path, value)), _) => values.push((path, value.into())),
            (None, Some((_, value))) if value.is_empty() => value.push_str(word),
            (None, Some((_, value))) => value.extend([" ", word]),
            (None, None) => {}
        }
    }
    values
}

/// Splits a word at the colon after a path. A host's name or a line's number may come before that.
fn path_in(word: &str) -> Option<(&str, &str)> {
    let colon_after = |at: usize| Some(at + word[at..].find(':')?);
    let colon = (word.find("state").and_then(colon_after))
        .or_else(|| word.find('/').and_then(colon_after))
        .or_else(|| colon_after(0))?;
    let path = word[..colon].rsplit(':').next()?;
    let is_path = !split(path).1.is_empty()
        && path.contains('/')
        && numbered(split(path).1, "state").is_none();
    (is_path || FILES.contains(&path) || path == "current_driver")
        .then(|| (path, &word[colon + 1..]))
}
