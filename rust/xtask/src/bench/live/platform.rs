// SPDX-License-Identifier: GPL-2.0

//! A state table and a tick rate, as a guest is given them.

use std::hash::Hash;

use anyhow::Result;
use rmenu_trace::format::{parse_hz, Table};

use crate::host;

/// The machine that a guest stands for.
#[derive(PartialEq)]
pub struct Platform {
    pub table: Table,
    pub hz: u32,
    /// The parameters of `idle_testdrv`.
    driver: String,
}

impl Platform {
    /// From `TABLE[@HZ]`, where the table is one of `samples/tables/` or a file.
    pub fn new(text: &str) -> Result<Self> {
        let (name, hz) = text.rsplit_once('@').unwrap_or((text, "250"));
        let sample = host::path(&format!("samples/tables/{name}.csv"));
        let (mut table, driver);
        if sample.exists() {
            table = Table::load(&sample.to_string_lossy())?;
            table.name = name.into();
            driver = format!("table={name}");
        } else {
            table = Table::load(name)?;
            let states = table.states.iter().map(|state| {
                let (latency, residency) = (state.exit_latency_ns, state.target_residency_ns);
                format!("{}/{}", latency / 1000, residency / 1000)
            });
            let states = Vec::from_iter(states).join(",");
            driver = format!("states={states} poll_timeout={}", table.poll_timeout.name());
        }
        let hz = parse_hz(hz).map_err(anyhow::Error::msg)?;
        Ok(Self { table, hz, driver })
    }

    pub fn label(&self) -> String {
        format!("{} at HZ {}", self.table.name, self.hz)
    }

    /// All that the test driver makes of the table.
    pub fn identity(&self) -> impl Hash + '_ {
        let states = self.table.states.iter();
        let states = states.map(|state| {
            (
                state.exit_latency_ns,
                state.target_residency_ns,
                state.polling,
            )
        });
        (
            &self.driver,
            self.table.poll_timeout.name(),
            Vec::from_iter(states),
        )
    }

    /// Shell lines that run `body` with this platform's states.
    pub fn script(&self, body: &str) -> String {
        format!(
            "insmod /idle_testdrv.ko {}\n{body}rmmod idle_testdrv\n",
            self.driver
        )
    }

    /// Each of `governors`, with each number of the deepest states disabled. Where that leaves one
    /// state there is nothing to choose, so the first governor stands for all.
    pub fn stock_settings(&self, governors: &[&str]) -> Vec<String> {
        let names = Vec::from_iter(self.table.states.iter().map(|state| state.name.as_str()));
        let cut =
            |governor, depth: usize| format!("{governor}:disable={}", names[depth..].join("+"));
        let mut settings = Vec::new();
        for &governor in governors {
            settings.push(governor.into());
            settings.extend((2..names.len()).rev().map(|depth| cut(governor, depth)));
        }
        settings.push(cut(governors[0], 1));
        settings
    }
}
