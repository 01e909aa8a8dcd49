// SPDX-License-Identifier: GPL-2.0

//! Tables from sysfs itself, or from a copy of it.

use std::path::Path;

use super::listing::{numbered, parse_cpu, Listing, USED_FILES};
use super::Tables;
use crate::input::{Error, Lines};

/// Reads the directory of one CPU or of all, or the `cpuidle` directory in either.
pub(super) fn read(given: &Path) -> Result<Tables, Error> {
    let error = |cause: &dyn std::fmt::Display| Error::new(given.display(), cause);
    let given = given.canonicalize().map_err(|e| error(&e))?;
    let mut listing = Listing::default();
    let mut cpus = given.clone();
    if let Some(states) = [given.clone(), given.join("cpuidle")]
        .iter()
        .find(|d| d.join("state0").is_dir())
    {
        add_states(states, None, &mut listing)?;
        cpus = states.join("../..");
    } else {
        if given.ends_with("cpuidle") && given.join("current_driver").exists() {
            cpus.pop();
        }
        for entry in cpus.read_dir().map_err(|e| error(&e))? {
            let entry = entry.map_err(|e| error(&e))?;
            if let Some(cpu) = numbered(&entry.file_name().to_string_lossy(), "cpu") {
                let cpu = parse_cpu(cpu).map_err(|e| error(&e))?;
                add_states(&entry.path().join("cpuidle"), Some(cpu), &mut listing)?;
            }
        }
    }
    if listing.is_empty() {
        return Err(error(&"no idle states are in this directory: expected state0, cpuidle/state0 or cpu0/cpuidle/state0"));
    }
    listing.driver = first_line(&cpus.join("cpuidle/current_driver"))?;
    let tables = listing.tables().map_err(|e| error(&e))?;
    // It is a whole machine, so one kind of core can stand for any number of CPUs.
    let has_kinds = tables.iter().len() > 1;
    Ok(tables.only_for_listed_cpus(has_kinds))
}

fn add_states(directory: &Path, cpu: Option<u32>, listing: &mut Listing) -> Result<(), Error> {
    let states = (0..).map(|index| directory.join(format!("state{index}")));
    for (index, state) in states.take_while(|state| state.is_dir()).enumerate() {
        for file in USED_FILES {
            let path = state.join(file);
            let value = first_line(&path)?;
            let (file, value) = value.as_deref().map_or(("", ""), |value| (file, value));
            (listing.set(cpu, index, file, value)).map_err(|e| Error::new(path.display(), e))?;
        }
    }
    Ok(())
}

fn first_line(path: &Path) -> Result<Option<String>, Error> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut lines = Lines::open(path)?;
    lines.advance()?;
    Ok(Some(String::from_utf8_lossy(lines.line()).trim().into()))
}
