// SPDX-License-Identifier: GPL-2.0

//! Measured energy: what each of the machine's sensors has counted between two readings.
//!
//! A thread reads the sensors in between, as seldom as they allow: often enough that no counter
//! wraps twice unseen, and once a second for those that only give power.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::ErrorKind;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use serde::Serialize;

use crate::attribute;
use crate::sensors::{self, Kind, Sensor};

/// More than any domain draws, so that a counter cannot wrap faster than this makes it.
const MOST_WATTS: f64 = 2000.0;

const SHORTEST_PERIOD: Duration = Duration::from_millis(100);
const GAUGE_PERIOD: Duration = Duration::from_secs(1);

const NO_SENSOR: &str = "Energy is not measured: there is no energy sensor in powercap or hwmon, \
                         as is usual in a virtual machine or an LPAR.";
const NEEDS_ROOT: &str = "Energy is not measured by every sensor: reading them needs root.";

/// What one domain used. Domains may contain each other, so they must not be added up.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Energy {
    pub domain: String,
    pub joules: f64,
    pub watts: f64,
    /// `joules` over each `--metric` that is not 0.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub joules_per_unit: BTreeMap<String, f64>,
}

/// A sensor's count since we first read it.
#[derive(Clone, Copy)]
struct Total {
    at: Instant,
    /// What the file said.
    value: u64,
    microjoules: f64,
    /// How often it fell, by an amount that cannot be known.
    restarts: u32,
}

impl Total {
    fn advance(&mut self, kind: Kind, at: Instant, value: u64) {
        match kind {
            Kind::Gauge => {
                let mean_uw = (self.value as f64 + value as f64) / 2.0;
                self.microjoules += mean_uw * (at - self.at).as_secs_f64();
            }
            Kind::Counter { range_uj } => {
                let wrapped = || range_uj?.checked_sub(self.value)?.checked_add(value);
                match value.checked_sub(self.value).or_else(wrapped) {
                    Some(rise_uj) => self.microjoules += rise_uj as f64,
                    None => self.restarts += 1,
                }
            }
        }
        (self.at, self.value) = (at, value);
    }
}

struct Meter {
    sensors: Vec<Sensor>,
    totals: Mutex<Vec<Total>>,
    note: Option<&'static str>,
}

static METER: LazyLock<Meter> = LazyLock::new(|| {
    let (mut sensors, mut totals, mut note) = (Vec::new(), Vec::new(), None);
    for sensor in sensors::find() {
        if let Ok(value) = attribute::read_number(&sensor.file) {
            totals.push(Total {
                at: Instant::now(),
                value,
                microjoules: 0.0,
                restarts: 0,
            });
            sensors.push(sensor);
        } else if File::open(&sensor.file).is_err_and(|e| e.kind() == ErrorKind::PermissionDenied) {
            note = Some(NEEDS_ROOT);
        }
    }
    if let Some(period) = sensors.iter().filter_map(period).min() {
        thread::spawn(move || {
            // Ctrl-Z would reach this thread during a switch of governor, and stop the spinners.
            let _ = SigSet::all().thread_block();
            loop {
                thread::sleep(period);
                read();
            }
        });
    }
    Meter {
        note: note.or(sensors.is_empty().then_some(NO_SENSOR)),
        totals: Mutex::new(totals),
        sensors,
    }
});

/// How often a sensor must be read.
fn period(sensor: &Sensor) -> Option<Duration> {
    match sensor.kind {
        Kind::Gauge => Some(GAUGE_PERIOD),
        Kind::Counter { range_uj } => {
            let wrap = Duration::from_secs_f64(range_uj? as f64 / 1e6 / MOST_WATTS);
            Some(wrap.max(SHORTEST_PERIOD))
        }
    }
}

/// Why there are no figures, or fewer than there could be.
pub fn note() -> Option<&'static str> {
    METER.note
}

/// The names of the sensors that can be read.
pub fn domains() -> impl Iterator<Item = &'static str> {
    METER.sensors.iter().map(|sensor| sensor.domain.as_str())
}

/// Each sensor's total, unless it failed to answer.
pub struct Reading(Vec<Option<Total>>);

/// The first use of this module starts the thread, which inherits the caller's CPUs.
pub fn read() -> Reading {
    let mut totals = METER.totals.lock().unwrap_or_else(PoisonError::into_inner);
    let read = |(sensor, total): (&Sensor, &mut Total)| {
        let value = attribute::read_number(&sensor.file).ok()?;
        total.advance(sensor.kind, Instant::now(), value);
        Some(*total)
    };
    Reading(METER.sensors.iter().zip(&mut *totals).map(read).collect())
}

impl Reading {
    pub fn since(&self, earlier: &Self) -> Vec<Energy> {
        let energy = |(domain, (now, before)): (&str, (&Option<Total>, &Option<Total>))| {
            let Some((now, before)) = now.zip(*before).filter(|(a, b)| a.restarts == b.restarts)
            else {
                log::warn!(
                    "leaving out the energy of {domain}: its sensor restarted, or did not answer"
                );
                return None;
            };
            let joules = (now.microjoules - before.microjoules) / 1e6;
            Some(Energy {
                domain: domain.to_owned(),
                joules,
                watts: joules / (now.at - before.at).as_secs_f64(),
                joules_per_unit: BTreeMap::new(),
            })
        };
        let totals = self.0.iter().zip(&earlier.0);
        domains().zip(totals).filter_map(energy).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The microjoules and restarts after `values`, read two seconds apart.
    fn follow(kind: Kind, values: &[u64]) -> (f64, u32) {
        let mut total = Total {
            at: Instant::now(),
            value: values[0],
            microjoules: 0.0,
            restarts: 0,
        };
        for &value in &values[1..] {
            total.advance(kind, total.at + Duration::from_secs(2), value);
        }
        (total.microjoules, total.restarts)
    }

    #[test]
    fn counters_wrap_and_power_adds_up() {
        let counter = |range_uj| Kind::Counter { range_uj };
        assert_eq!(follow(counter(Some(100)), &[90, 20, 80, 10]), (120.0, 0));
        assert_eq!(follow(counter(None), &[90, 20, 80]).1, 1);
        assert_eq!(follow(Kind::Gauge, &[10, 30, 30]), (100.0, 0));
    }

    #[test]
    fn a_counter_is_read_before_it_can_wrap_twice() {
        let sensor = Sensor {
            domain: "dram".into(),
            file: "energy_uj".into(),
            kind: Kind::Counter {
                range_uj: Some(65_712_999_613),
            },
        };
        assert_eq!(period(&sensor).unwrap().as_secs(), 32);
    }
}
