// SPDX-License-Identifier: GPL-2.0

//! What rmenu needs of a kernel, and how to tell whether this one has it.

use serde::Serialize;

use crate::journal::Record;
use crate::kernel::{self, Config};
use crate::presence::Presence;
use crate::{sysfs, sysroot};

/// The oldest kernel that the patches are known to fit. One that has them is fit at any version.
const OLDEST: [u32; 2] = [7, 2];

/// Only a patched kernel has this function.
const PATCHED_SYMBOL: &str = "cpuidle_unregister_governor";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// rmenu loads, but something is amiss.
    Warn,
    Unknown,
    Fail,
}

#[derive(Serialize)]
pub struct Finding {
    pub status: Status,
    pub found: String,
    pub advice: Option<String>,
}

fn ok(found: impl Into<String>) -> Finding {
    Finding {
        status: Status::Ok,
        found: found.into(),
        advice: None,
    }
}

fn problem(status: Status, found: impl Into<String>, advice: impl Into<String>) -> Finding {
    Finding {
        status,
        found: found.into(),
        advice: Some(advice.into()),
    }
}

/// The evidence, read once.
pub struct Machine {
    release: Option<String>,
    config: Option<Config>,
    symbols: Option<String>,
    presence: Presence,
}

impl Machine {
    pub fn read() -> Self {
        Self {
            release: kernel::release(),
            config: Config::read(),
            symbols: kernel::file("/proc/kallsyms").filter(|text| !text.is_empty()),
            presence: Presence::read(),
        }
    }

    /// As a module, or built in.
    pub fn is_loaded(&self) -> bool {
        self.presence != Presence::Absent
    }

    pub fn is_built_in(&self) -> bool {
        self.presence == Presence::BuiltIn
    }

    /// Every check, by name.
    pub fn examine(&self) -> [(&'static str, Finding); 9] {
        [
            ("kernel", self.series()),
            ("patches", self.patches()),
            ("rust", self.rust()),
            ("modules", self.modules()),
            ("signatures", self.signatures()),
            ("cpuidle", self.cpuidle()),
            ("driver", driver()),
            ("debugfs", debugfs()),
            ("leftovers", leftovers()),
        ]
    }

    /// `None` if there is no config to look in.
    fn has_option(&self, option: &str) -> Option<bool> {
        Some(self.config.as_ref()?.value(option) == Some("y"))
    }

    /// `None` if there are no symbols to look in.
    fn has_symbol(&self, is_wanted: impl Fn(&str) -> bool) -> Option<bool> {
        let lines = self.symbols.as_ref()?.lines();
        Some(
            lines
                .filter_map(|line| line.split_whitespace().nth(2))
                .any(is_wanted),
        )
    }

    /// The finding for something that only another kernel can give.
    fn built_with(&self, what: &str, evidence: Option<bool>) -> Finding {
        match evidence {
            _ if self.is_built_in() => ok(format!("has {what}, since rmenu is built in")),
            _ if self.is_loaded() => ok(format!("has {what}, since rmenu is loaded")),
            Some(true) => ok(format!("has {what}")),
            Some(false) => problem(Status::Fail, format!("lacks {what}"), self.rebuild()),
            None => problem(
                Status::Unknown,
                format!("no symbols or config to show {what}"),
                "Run this as root with /proc mounted, or just try `modprobe rmenu`.",
            ),
        }
    }

    fn rebuild(&self) -> String {
        let arch = match std::env::consts::ARCH {
            "powerpc64" => "ppc64le",
            "x86_64" => "x86_64",
            _ => return "Patch and build a kernel, as Documentation/installing.rst says.".into(),
        };
        let release = self.release.as_deref().unwrap_or("$(uname -r)");
        format!(
            "Build a fit kernel in rmenu's source tree, then install and boot it:\n\
             make kernel-package ARCH={arch} CONFIG=/boot/config-{release}"
        )
    }

    fn series(&self) -> Finding {
        let Some(release) = &self.release else {
            return problem(Status::Unknown, "cannot read /proc/version", "Mount /proc.");
        };
        let numbers = release.split(|c: char| !c.is_ascii_digit());
        let is_old = numbers.map_while(|n| n.parse::<u32>().ok()).lt(OLDEST);
        if !is_old || self.is_loaded() || self.is_patched() == Some(true) {
            return ok(format!("Linux {release}"));
        }
        let [major, minor] = OLDEST;
        let found = format!("Linux {release}, and the patches are for {major}.{minor} or later");
        problem(Status::Fail, found, self.rebuild())
    }

    fn is_patched(&self) -> Option<bool> {
        self.has_symbol(|name| name == PATCHED_SYMBOL)
    }

    fn patches(&self) -> Finding {
        if !self.is_loaded() && self.has_option("CPU_IDLE_GOV_RMENU") == Some(true) {
            let advice = "See `dmesg | grep rmenu`, and mend the kernel argument that it names.";
            problem(Status::Fail, "rmenu is built in, but did not start", advice)
        } else {
            self.built_with("rmenu's cpuidle patches", self.is_patched())
        }
    }

    fn rust(&self) -> Finding {
        // Rust's symbols are mangled with this prefix.
        let in_symbols = || self.has_symbol(|name| name.starts_with("_RN"));
        self.built_with("Rust support", self.has_option("RUST").or_else(in_symbols))
    }

    fn modules(&self) -> Finding {
        if self.is_built_in() {
            return ok("not needed, since rmenu is built in");
        }
        if kernel::file("/proc/sys/kernel/modules_disabled").as_deref() == Some("1") {
            let advice = "Reboot, and load rmenu before kernel.modules_disabled is set.";
            return problem(
                self.bar_to_loading(),
                "loading modules is switched off",
                advice,
            );
        }
        let has_modules = sysroot::path("/proc/modules").exists();
        if has_modules && self.has_option("MODULE_UNLOAD") == Some(false) {
            return problem(
                Status::Warn,
                "cannot unload modules",
                "To go back, select another governor.",
            );
        }
        self.built_with("module support", Some(has_modules))
    }

    /// How much it matters that no further module can be loaded.
    fn bar_to_loading(&self) -> Status {
        if self.is_loaded() {
            Status::Warn
        } else {
            Status::Fail
        }
    }

    fn signatures(&self) -> Finding {
        let found = if self.is_built_in() {
            return ok("not needed, since rmenu is built in");
        } else if is_locked_down() {
            "lockdown, as under Secure Boot, admits signed modules only"
        } else if kernel::file("/sys/module/module/parameters/sig_enforce").as_deref() == Some("Y")
        {
            "the kernel admits signed modules only"
        } else {
            return ok("no lockdown, and modules need no signature");
        };
        let installed = (self.release.as_ref())
            .and_then(|release| kernel::file(&format!("/lib/modules/{release}/modules.dep")));
        let status = match installed {
            _ if self.is_loaded() => return ok(format!("{found}, and has admitted rmenu")),
            // It may well be signed: `make kernel-package` sees to that.
            Some(modules) if modules.contains("/rmenu.ko") => Status::Unknown,
            _ => Status::Fail,
        };
        let advice = "Install the signed rmenu.ko that `make kernel-package` built with this \
                      kernel, or sign yours with an enrolled key, or turn Secure Boot and \
                      module.sig_enforce off.";
        problem(status, found, advice)
    }

    fn cpuidle(&self) -> Finding {
        if kernel::file("/sys/module/cpuidle/parameters/off").is_some_and(|off| off != "0") {
            return problem(
                Status::Fail,
                "cpuidle is switched off",
                "Boot without cpuidle.off=1 or idle=.",
            );
        }
        match sysfs::available_governors() {
            Ok(names) if !sysfs::governor_file().exists() => problem(
                Status::Warn,
                format!(
                    "the governor is {}, and cannot be switched",
                    names.join(", ")
                ),
                format!("--governors needs a switch: {}.", sysfs::CANNOT_SWITCH),
            ),
            Ok(names) => ok(format!("governors: {}", names.join(", "))),
            Err(_) => {
                let advice =
                    "Mount /sys, and boot a kernel with CONFIG_CPU_IDLE and without cpuidle.off=1.";
                problem(Status::Fail, "sysfs shows no cpuidle", advice)
            }
        }
    }
}

fn is_locked_down() -> bool {
    kernel::file("/sys/kernel/security/lockdown").is_some_and(|modes| !modes.contains("[none]"))
}

fn driver() -> Finding {
    let Ok(name) = sysfs::driver() else {
        let advice = "Enable idle states in the firmware, and boot without idle= or max_cstate=0. \
                      A virtual machine often has none.";
        return problem(
            Status::Fail,
            "no idle driver, so no governor is ever asked",
            advice,
        );
    };
    let cpus = sysfs::online_cpus().unwrap_or_default();
    match cpus.iter().map(sysfs::state_count).max().unwrap_or(0) {
        0 | 1 => problem(
            Status::Warn,
            format!("{name} has no states to choose between"),
            "Enable more idle states in the firmware, and boot without max_cstate=.",
        ),
        states => ok(format!("{name}, with {states} states")),
    }
}

fn debugfs() -> Finding {
    let mounts = kernel::file("/proc/mounts").unwrap_or_default();
    let advice = if kernel::arguments().iter().any(|word| word == "debugfs=off") {
        "Boot without debugfs=off."
    } else if !mounts.contains(" /sys/kernel/debug debugfs ") {
        "Run `mount -t debugfs none /sys/kernel/debug`; it needs CONFIG_DEBUG_FS."
    } else if is_locked_down() {
        "Lockdown restricts debugfs: give rmenu's settings as module parameters or kernel arguments."
    } else {
        return ok("mounted");
    };
    problem(
        Status::Warn,
        "rmenu's statistics and live tuning are out of reach",
        advice,
    )
}

fn leftovers() -> Finding {
    match Record::abandoned() {
        Ok(None) => ok("no killed run has left the machine changed"),
        Ok(Some(record)) => problem(
            Status::Warn,
            "a killed run has left the machine changed",
            format!("{record}. {}", Record::REMEDY),
        ),
        Err(error) => problem(
            Status::Warn,
            format!("{error:#}"),
            "Check the states' disable files, and the governor.",
        ),
    }
}
