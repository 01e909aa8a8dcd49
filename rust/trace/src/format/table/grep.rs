// SPDX-License-Identifier: GPL-2.0

//! The output of `grep .` over sysfs: lines such as `cpu0/cpuidle/state1/latency:12`.

use super::listing::{parse_cpu, Listing};

/// The digits of a directory such as `state1`.
pub(super) fn numbered<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let digits = name.strip_prefix(prefix)?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// Adds a line to `listing`, if it is about an idle state or the driver.
///
/// grep's own complaints are not, since what stands before their first colon is no path.
pub(super) fn read_line(line: &str, listing: &mut Listing) -> Result<(), String> {
    let Some((path, value)) = line.split_once(':') else {
        return Ok(());
    };
    // Every file has one line, which `grep -n` numbers.
    let value = value.strip_prefix("1:").unwrap_or(value).trim();
    let mut parts = path.rsplit('/').filter(|part| !part.is_empty());
    let (file, directory) = (parts.next().unwrap_or(""), parts.next().unwrap_or(""));
    if let ("driver", "name") | (_, "current_driver") = (directory, file) {
        listing.driver = Some(value.into());
    }
    let Some(state) = numbered(directory, "state") else {
        return Ok(());
    };
    let cpu = parts.find_map(|part| numbered(part, "cpu")).map(parse_cpu);
    listing.set(
        cpu.transpose()?,
        state.parse().unwrap_or(usize::MAX),
        file,
        value,
    )
}
