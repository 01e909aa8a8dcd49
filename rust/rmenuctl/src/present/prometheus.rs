// SPDX-License-Identifier: GPL-2.0

//! Samples in Prometheus's text format, which node_exporter's textfile collector reads.

use std::collections::btree_map::{BTreeMap, Entry};

use anyhow::Result;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

/// A metric's name and its help.
pub type Metric = (&'static str, &'static str);

type Labels<'a> = &'a [(&'static str, &'a str)];

/// Every sample of one metric has the same labels, in the same order.
#[derive(Default)]
pub struct Exposition {
    registry: Registry,
    counters: BTreeMap<&'static str, CounterVec>,
    gauges: BTreeMap<&'static str, GaugeVec>,
}

impl Exposition {
    /// Adds a sample. A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn add(&mut self, (name, help): Metric, labels: Labels<'_>, value: f64) -> Result<()> {
        let (names, values): (Vec<_>, Vec<_>) = labels.iter().copied().unzip();
        if name.ends_with("_total") {
            if let Entry::Vacant(entry) = self.counters.entry(name) {
                let counters = entry.insert(CounterVec::new(Opts::new(name, help), &names)?);
                self.registry.register(Box::new(counters.clone()))?;
            }
            self.counters[name].with_label_values(&values).inc_by(value);
        } else {
            if let Entry::Vacant(entry) = self.gauges.entry(name) {
                let gauges = entry.insert(GaugeVec::new(Opts::new(name, help), &names)?);
                self.registry.register(Box::new(gauges.clone()))?;
            }
            self.gauges[name].with_label_values(&values).set(value);
        }
        Ok(())
    }

    pub fn text(&self) -> Result<String> {
        Ok(TextEncoder::new().encode_to_string(&self.registry.gather())?)
    }
}
