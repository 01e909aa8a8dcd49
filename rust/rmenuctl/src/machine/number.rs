// SPDX-License-Identifier: GPL-2.0

//! Numbers, as the user and the kernel's files write them.

use std::ops::RangeBounds;
use std::str::FromStr;

/// The number in `text`, if it is one and lies in `range`. White space may surround it.
pub fn parse<T: FromStr + PartialOrd>(text: &str, range: impl RangeBounds<T>) -> Option<T> {
    text.trim().parse().ok().filter(|n| range.contains(n))
}
