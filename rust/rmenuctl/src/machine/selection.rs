// SPDX-License-Identifier: GPL-2.0

//! Putting a [`Setting`] in charge of the running machine, for a while.

use std::collections::BTreeMap;

use anyhow::{bail, ensure, Result};
use rmenu_replay::format::Table;

use super::changes::{self, Changes};
use super::journal::Busy;
use super::qos::{Limits, Request};
use super::setting::Setting;
use super::tenure::Tenure;
use super::{debugfs, sysfs};

/// A setting that is in charge until this is dropped.
#[must_use = "dropping it undoes the setting"]
pub struct Selected {
    tenure: Tenure,
    _limit: Option<Request>,
    changes: Changes,
}

impl Selected {
    /// Fails, with the cause, unless the setting has been in charge all along.
    pub fn check(&self) -> Result<()> {
        self.tenure.check()?;
        self.changes.check()
    }
}

impl Setting {
    /// `wanted`, once this kernel is known to have all that they name, or else the governor in use.
    ///
    /// If any is wanted, this takes the lock and puts back what a killed run left.
    pub fn resolve(wanted: &[Self]) -> Result<Vec<Self>> {
        let current = Self::named(sysfs::current_governor()?);
        if wanted.is_empty() {
            return Ok(vec![current]);
        }
        wanted.iter().try_for_each(Self::check)?;
        match changes::claim() {
            // Anybody may ask for what is in charge already.
            Err(error) if !error.is::<Busy>() && wanted.iter().all(|s| *s == current) => {}
            claimed => claimed?,
        }
        Ok(wanted.to_vec())
    }

    fn check(&self) -> Result<()> {
        let (name, available) = (&self.name, sysfs::available_governors()?);
        if !available.contains(name) {
            ensure!(sysfs::governor_file().exists(), sysfs::CANNOT_SWITCH);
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
        for (name, _) in self.params() {
            debugfs::tunable_file(name)?;
        }
        // A tunable that only a newer module knows is left to the module.
        for assignment in self.assignments().unwrap_or_default() {
            assignment.warn_of_missing_state();
        }
        let tables = self.tables()?;
        self.check_states(tables.iter().map(|(&cpu, table)| (cpu, table)))?;
        if let Some(wanted_us) = self.latency_limit_us(tables.values())? {
            let held = Limits::read(&Default::default()).latency_limit_us;
            if let Some(held_us) = held.filter(|&us| us < wanted_us) {
                log::warn!("{self}: another program holds a latency limit of {held_us} us, and the lower one counts");
            }
        }
        Ok(())
    }

    /// The states of each online CPU, if there are knobs that could name them.
    fn tables(&self) -> Result<BTreeMap<u32, Table>> {
        let mut tables = BTreeMap::new();
        for cpu in sysfs::online_cpus()?
            .iter()
            .filter(|_| !self.knobs.is_empty())
        {
            let table: &mut Table = tables.entry(cpu).or_default();
            (table.name, table.states) = (format!("CPU {cpu}"), sysfs::states(cpu)?);
        }
        Ok(tables)
    }

    /// Puts it in charge, with its knobs.
    pub fn select(&self) -> Result<Selected> {
        let tables = self.tables()?;
        let mut values = Vec::new();
        for (name, value) in self.params() {
            // Writing the file for all CPUs overwrites each CPU's own, so those are noted first.
            let files = debugfs::cpu_files(name).chain([debugfs::tunable_file(name)?]);
            values.extend(files.map(|file| (file, value.to_string())));
        }
        for (&cpu, table) in &tables {
            for (state, disable) in self.switched(cpu, table) {
                let file = sysfs::state_file(cpu, state, "disable");
                values.push((file, u8::from(disable).to_string()));
            }
        }
        let file = Some(sysfs::governor_file()).filter(|file| file.exists());
        values.extend(file.map(|file| (file, self.name.clone())));

        let limit_us = self.latency_limit_us(tables.values())?;
        let _limit = limit_us.map(Request::new).transpose()?;
        let changes = Changes::apply(values)?;
        let mut tenure = Tenure::read()?;
        tenure.governor.clone_from(&self.name);
        Ok(Selected {
            tenure,
            _limit,
            changes,
        })
    }
}
