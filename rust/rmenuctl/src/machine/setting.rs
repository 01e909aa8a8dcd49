// SPDX-License-Identifier: GPL-2.0

//! An entry of `--governors`: a name and, for rmenu, settings, as in `rmenu:polling_bias=1`.

use std::fmt;
use std::str::FromStr;

use anyhow::{bail, Result};
use serde::{Serialize, Serializer};

use super::attribute::Changes;
use super::{debugfs, number, sysfs};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    name: String,
    params: Vec<(String, u64)>,
}

impl Setting {
    pub fn named(name: String) -> Self {
        Self {
            name,
            params: Vec::new(),
        }
    }

    /// `wanted`, once this kernel is known to have them all, or else the governor in use.
    pub fn resolve(wanted: &[Self]) -> Result<Vec<Self>> {
        if wanted.is_empty() {
            return Ok(vec![Self::named(sysfs::current_governor()?)]);
        }
        let available = sysfs::available_governors()?;
        for Self { name, params } in wanted {
            if !available.contains(name) {
                let advice = match name.as_str() {
                    "rmenu" => "; run `modprobe rmenu`".into(),
                    "menu" | "teo" | "ladder" => {
                        format!("; it needs CONFIG_CPU_IDLE_GOV_{}", name.to_uppercase())
                    }
                    _ => String::new(),
                };
                let available = available.join(", ");
                bail!("this kernel has no governor {name:?}, only {available}{advice}");
            }
            for (param, _) in params {
                debugfs::tunable_file(param)?;
            }
        }
        Ok(wanted.to_vec())
    }

    /// Puts it in charge, with its settings, until the result is dropped.
    pub fn select(&self) -> Result<Changes> {
        let mut changes = Changes::default();
        for (name, value) in &self.params {
            // Setting a tunable for all CPUs may overwrite each CPU's own value.
            for cpu in sysfs::online_cpus()?.iter() {
                let own = debugfs::directory().join(format!("cpu{cpu}/{name}"));
                if own.exists() {
                    changes.remember(&own)?;
                }
            }
            changes.set(&debugfs::tunable_file(name)?, value)?;
        }
        changes.set(&sysfs::governor_file(), &self.name)?;
        Ok(changes)
    }
}

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(':').map(str::trim);
        let mut governor = Self::named(parts.next().unwrap_or_default().to_owned());
        if governor.name.is_empty() {
            return Err("a governor's name is missing".into());
        }
        for part in parts {
            if governor.name != "rmenu" {
                return Err("only rmenu takes settings".into());
            }
            let param = (part.split_once('='))
                .and_then(|(name, value)| Some((name.to_owned(), number::parse(value, ..)?)))
                .ok_or_else(|| format!("{part:?} is not NAME=NUMBER, as in rmenu:io_boost=1"))?;
            governor.params.push(param);
        }
        Ok(governor)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        (self.params.iter()).try_for_each(|(name, value)| write!(f, ":{name}={value}"))
    }
}

impl Serialize for Setting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
