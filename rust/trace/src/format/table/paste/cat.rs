// SPDX-License-Identifier: GPL-2.0

//! Values with no paths, as `cat` prints them. Only their order says which is which.

use super::ensure_first;
use super::grep::cpu_in;
use crate::format::table::listing::{
    fits, is_number, Listing, ASK_FOR_GREP, FILES, MAX_VALUE_BYTES, USED_FILES,
};
use crate::format::MAX_STATES;

/// The output of a command that names its files, and was copied with it: `cat state*/latency`.
#[derive(Default)]
pub(super) struct NamedFiles {
    cpu: Option<u32>,
    /// Those of the command whose output is being read.
    files: Vec<&'static str>,
    values: Vec<String>,
}

impl NamedFiles {
    pub fn read_line(&mut self, line: &str, listing: &mut Listing) -> Result<(), String> {
        if line.is_empty() && self.values.is_empty() {
            return Ok(());
        }
        let command = line.split_once("cat ").map(|(_, paths)| paths);
        let is_value = command.is_none()
            && !line.contains(['$', '#', ':'])
            && self.values.len() <= self.files.len() * MAX_STATES
            && self.files.iter().any(|file| fits(file, line));
        if is_value && !line.is_empty() {
            self.values.push(line.into());
            return Ok(());
        }
        self.finish(listing)?;
        if let Some(paths) = command {
            self.files = files_in(paths).unwrap_or_default();
            self.cpu = cpu_in(paths)?;
        }
        Ok(())
    }

    /// Ends a command's output, which has one file of every state, and then the next file.
    pub fn finish(&mut self, listing: &mut Listing) -> Result<(), String> {
        let Self { cpu, files, values } = std::mem::take(self);
        if values.is_empty() {
            return Ok(());
        }
        if values.len() % files.len() != 0 {
            return Err(format!(
                "cat's {} lines are not the {} of each state: {ASK_FOR_GREP}",
                values.len(),
                files.join(", ")
            ));
        }
        for (file, values) in files.iter().zip(values.chunks(values.len() / files.len())) {
            for (state, value) in values.iter().enumerate() {
                listing.set(cpu, state, file, value)?;
            }
        }
        Ok(())
    }
}

/// The files in arguments such as `state*/name state*/{latency,residency}`, if those are of every
/// state of one CPU.
fn files_in(paths: &str) -> Option<Vec<&'static str>> {
    let mut files = Vec::new();
    for path in paths.split_whitespace() {
        let (directory, names) = path.rsplit_once('/')?;
        let (cpu, states) = directory.rsplit_once('/').unwrap_or(("", directory));
        let is_every_state =
            ["*", "state*", "state?", "state[0-9]", "state[0-9]*"].contains(&states);
        if !is_every_state || cpu.contains(['*', '?', '[', '{']) {
            return None;
        }
        for name in names.trim_matches(['{', '}']).split(',') {
            files.push(FILES.into_iter().find(|&file| file == name)?);
        }
    }
    files
        .iter()
        .any(|file| USED_FILES.contains(file))
        .then_some(files)
}

/// The files that older kernels lack, from the newest kernel to the oldest.
const LACKING: [&[&str]; 4] = [
    &[],
    &["rejected"],
    &["rejected", "default_status"],
    &["rejected", "default_status", "above", "below"],
];

/// What the files of a state hold on every kernel, from its `desc` on.
const CORE: [&str; 8] = [
    "desc",
    "disable",
    "latency",
    "name",
    "power",
    "residency",
    "time",
    "usage",
];

/// The output of `cat state*/*`, which is known by its pattern of words and numbers.
#[derive(Default)]
pub(super) struct AllFiles {
    lines: Vec<Box<str>>,
}

impl AllFiles {
    pub fn read_line(&mut self, line: &str) {
        let line = &line[..line.floor_char_boundary(MAX_VALUE_BYTES)];
        self.lines.push(line.into());
    }

    pub fn has_states(&self) -> bool {
        (self.lines.windows(CORE.len())).any(|lines| all_fit(&CORE, lines))
    }

    pub fn finish(&self, listing: &mut Listing) -> Result<(), String> {
        if !self.has_states() {
            return Ok(());
        }
        let read_as = |lacking: &[&str]| {
            let files: Vec<_> = FILES.into_iter().filter(|f| !lacking.contains(f)).collect();
            self.states(&files).map(|states| (files, states))
        };
        let (files, states) = LACKING.into_iter().find_map(read_as).ok_or_else(|| {
            format!("it is like the output of `cat state*/*`, but is cut short or lacks lines: {ASK_FOR_GREP}")
        })?;
        let value = |state: usize, wanted| {
            let index = files.iter().position(|&file| file == wanted);
            index.map_or("", |index| &states[state][index])
        };
        ensure_first(value(0, "name"), value(0, "latency"))?;
        // Where the first name comes again, so does another CPU or another run. It cannot be told
        // which, so they must all agree.
        let count = (1..states.len())
            .find(|&state| value(state, "name") == value(0, "name"))
            .unwrap_or(states.len());
        for (index, values) in states.iter().enumerate() {
            for (file, value) in files.iter().zip(*values) {
                listing.set(None, index % count, file, value)?;
            }
        }
        match states.len() % count {
            0 => Ok(()),
            last => Err(format!(
                "its last CPU has only {last} of {count} states: {ASK_FOR_GREP}"
            )),
        }
    }

    /// The lines of each state, if there are several states of exactly these `files`.
    fn states(&self, files: &[&str]) -> Option<Vec<&[Box<str>]>> {
        let first_number = files.iter().position(|file| fits(file, "0"))?;
        let (mut states, mut at, mut end) = (Vec::new(), 0, None);
        while let Some(line) = self.lines.get(at) {
            let state = self.lines.get(at..at + files.len());
            if let Some(state) = state.filter(|lines| all_fit(files, lines)) {
                // A number just before or after whole states is what is left of another.
                if end != Some(at) && at != 0 && is_number(&self.lines[at - 1]) {
                    return None;
                }
                states.push(state);
                at += files.len();
                end = Some(at);
            } else if is_number(line) && end.is_some_and(|end| at <= end + first_number) {
                return None;
            } else {
                at += 1;
            }
        }
        (states.len() > 1).then_some(states)
    }
}

fn all_fit(files: &[&str], lines: &[Box<str>]) -> bool {
    files.iter().zip(lines).all(|(file, line)| fits(file, line))
}
