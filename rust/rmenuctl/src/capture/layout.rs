// SPDX-License-Identifier: GPL-2.0

//! Where the fields of a binary record are, from tracefs's `format` and `header_page` files.

use anyhow::{anyhow, Context, Result};

/// One field of a record.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub size: usize,
}

impl Field {
    /// Its value, unless it is no integer or `record` is too short.
    pub fn read(self, record: &[u8]) -> Option<u64> {
        let bytes = record.get(self.offset..)?.get(..self.size)?;
        Some(match self.size {
            1 => bytes[0].into(),
            2 => u16::from_ne_bytes(bytes.try_into().ok()?).into(),
            4 => u32::from_ne_bytes(bytes.try_into().ok()?).into(),
            _ => u64::from_ne_bytes(bytes.try_into().ok()?),
        })
    }
}

/// The text of a format file.
pub struct Layout<'a>(pub &'a str);

impl Layout<'_> {
    /// The number that starts each of the event's records.
    pub fn id(&self) -> Result<u16> {
        (self.0.lines())
            .find_map(|line| line.strip_prefix("ID:")?.trim().parse().ok())
            .context("the format has no ID")
    }

    /// Finds a line such as `field:u32 state; offset:8; size:4; signed:0;`.
    pub fn field(&self, name: &str) -> Result<Field> {
        let parse = |line: &str| {
            let mut parts = line.split(';').map(str::trim);
            let declaration = parts.next()?.strip_prefix("field:")?;
            declaration
                .rsplit([' ', '*'])
                .next()
                .filter(|&n| n == name)?;
            let mut number = |key| parts.next()?.strip_prefix(key)?.parse::<u32>().ok();
            Some(Field {
                offset: number("offset:")? as usize,
                size: number("size:")? as usize,
            })
        };
        (self.0.lines().find_map(parse)).ok_or_else(|| anyhow!("the format has no field {name}"))
    }
}
