// SPDX-License-Identifier: GPL-2.0

//! The energy and power sensors in sysfs, as the kernel's `sysfs-class-powercap` and
//! `sysfs-class-hwmon` describe them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rmenu_trace::number;

use super::{attribute, sysroot};

/// The control type of RAPL, AMD's too. Other types repeat its zones' names.
const RAPL: &str = "intel-rapl";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Microjoules so far. powercap tells where its counters wrap, and hwmon does not.
    Counter { range_uj: Option<u64> },
    /// Microwatts just now.
    Gauge,
}

pub struct Sensor {
    /// Such as `package-0/dram` or `ibmpowernv/Chip 0`. No two are alike.
    pub domain: String,
    pub file: PathBuf,
    pub kind: Kind,
}

/// All that there are, whether or not we may read them.
pub fn find() -> Vec<Sensor> {
    let mut sensors = zones();
    for chip in entries(&sysroot::path("/sys/class/hwmon")).into_values() {
        // A driver of the old kind, such as ACPI's power meter on 6.12, has its files in its device.
        let directories = [chip.clone(), chip.join("device")].into_iter();
        let mut found = directories.map(|directory| channels(&directory));
        sensors.extend(found.find(|found| !found.is_empty()).unwrap_or_default());
    }
    let mut seen = BTreeMap::<_, u32>::new();
    for Sensor { domain, .. } in &mut sensors {
        let count = seen.entry(domain.clone()).or_default();
        *count += 1;
        if *count > 1 {
            *domain += &format!(" #{count}");
        }
    }
    sensors
}

/// By name, and none if there is no such directory.
fn entries(directory: &Path) -> BTreeMap<String, PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .map(|entry| (entry.file_name().to_string_lossy().into(), entry.path()))
        .collect()
}

/// powercap's. The zone `intel-rapl:0:1` is inside `intel-rapl:0`, which is inside its control type.
fn zones() -> Vec<Sensor> {
    let mut pending = entries(&sysroot::path("/sys/class/powercap"));
    let mut domains = BTreeMap::<String, String>::new();
    let mut sensors = Vec::new();
    // A zone sorts after its parent, so it comes once, although the class lists it as well.
    while let Some((zone, directory)) = pending.pop_first() {
        let is_child = |(name, _): &(String, _)| name.starts_with(&format!("{zone}:"));
        pending.extend(entries(&directory).into_iter().filter(is_child));
        let Some((parent, _)) = zone.rsplit_once(':') else {
            continue;
        };
        let name = attribute::read(&directory.join("name")).unwrap_or(zone.clone());
        let domain = match domains.get(parent).map_or(parent, String::as_str) {
            RAPL => name,
            parent => format!("{parent}/{name}"),
        };
        domains.insert(zone, domain.clone());
        let range_uj = attribute::read_number(&directory.join("max_energy_range_uj")).ok();
        let files = [
            ("energy_uj", Kind::Counter { range_uj }),
            ("power_uw", Kind::Gauge),
        ];
        let mut files = files
            .map(|(name, kind)| (directory.join(name), kind))
            .into_iter();
        let found = files.find(|(file, _)| file.exists());
        sensors.extend(found.map(|(file, kind)| Sensor { domain, file, kind }));
    }
    sensors
}

/// Those of one hwmon chip. Its gauges have to be sampled, so they serve only if it has no counter.
fn channels(chip: &Path) -> Vec<Sensor> {
    let files = entries(chip);
    let name = attribute::read(&chip.join("name")).unwrap_or("hwmon".into());
    let find = |quantity: &str, item: &str, kind| {
        let mut sensors = BTreeMap::<u32, _>::new();
        for (file_name, file) in &files {
            let index = (file_name.strip_prefix(quantity)).and_then(|rest| rest.strip_suffix(item));
            let Some(index) = index.and_then(|index| number::parse(index, ..)) else {
                continue;
            };
            let channel = format!("{quantity}{index}");
            let label = attribute::read(&chip.join(format!("{channel}_label"))).unwrap_or(channel);
            let (domain, file) = (format!("{name}/{label}"), file.clone());
            sensors.insert(index, Sensor { domain, file, kind });
        }
        sensors
    };
    let mut sensors = find("energy", "_input", Kind::Counter { range_uj: None });
    if sensors.is_empty() {
        // An average may reach back before the run, so it serves only where there is no input.
        sensors = find("power", "_average", Kind::Gauge);
        sensors.extend(find("power", "_input", Kind::Gauge));
    }
    sensors.into_values().collect()
}
