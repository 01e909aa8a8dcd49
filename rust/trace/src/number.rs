// SPDX-License-Identifier: GPL-2.0

//! Numbers, as the user and the kernel's files write them.

use std::ops::RangeBounds;
use std::str::FromStr;
use std::time::Duration;

/// The number in `text`, if it is one and lies in `range`. White space may surround it.
pub fn parse<T: FromStr + PartialOrd>(text: &str, range: impl RangeBounds<T>) -> Option<T> {
    text.trim().parse().ok().filter(|n| range.contains(n))
}

/// An option's value in seconds, from a millisecond to a year.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = parse(text, 0.001..=31_536_000.0).map(Duration::from_secs_f64);
    seconds.ok_or("give seconds from 0.001 to 31536000, such as 2.5")
}
