// SPDX-License-Identifier: GPL-2.0

//! The advice as a shell script, a tuned profile or a systemd unit.
//!
//! Each sets the whole of the recommendation, and not just what differs now, since after a boot
//! nothing of the current setting is left. What a trace names goes into comments only.

use clap::ValueEnum;
use rmenu_trace::cpulist::CpuList;

use super::report::Report;

const CPU: &str = "/sys/devices/system/cpu";

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    /// A script, which holds until the next boot
    Shell,
    /// A profile's tuned.conf
    Tuned,
    /// A service, which applies it at each boot
    Systemd,
}

/// A value for a file of sysfs.
struct Write<'a> {
    /// What it is about, for a comment.
    what: &'a str,
    place: Place<'a>,
    value: String,
    /// `None` if it is not a plain word.
    old: Option<String>,
}

enum Place<'a> {
    Governor,
    /// A file under the directory of each of some CPUs, or of all.
    Cpus(Option<&'a CpuList>, String),
}

impl Write<'_> {
    /// Patterns, as a shell and tuned both expand them.
    fn paths(&self) -> Vec<String> {
        match &self.place {
            Place::Governor => vec![format!("{CPU}/cpuidle/current_governor")],
            Place::Cpus(None, file) => vec![format!("{CPU}/cpu[0-9]*/{file}")],
            Place::Cpus(Some(cpus), file) => cpus
                .iter()
                .map(|cpu| format!("{CPU}/cpu{cpu}/{file}"))
                .collect(),
        }
    }

    /// One line of shell, with no single quote in it.
    fn command(&self, value: &str) -> String {
        match &self.place {
            Place::Governor => format!("echo {value} >{}", self.paths()[0]),
            Place::Cpus(None, _) => format!(
                "for file in {}; do echo {value} >\"$file\"; done",
                self.paths()[0]
            ),
            Place::Cpus(Some(cpus), file) => {
                let cpus = Vec::from_iter(cpus.iter().map(|cpu| cpu.to_string())).join(" ");
                format!("for cpu in {cpus}; do echo {value} >\"{CPU}/cpu$cpu/{file}\"; done")
            }
        }
    }

    fn undo(&self) -> Option<String> {
        self.old.as_ref().map(|old| self.command(old))
    }
}

fn writes<'a>(report: &'a Report<'_>, can_switch: bool) -> Vec<Write<'a>> {
    let (old, new) = (
        &report.current.setting.name,
        &report.recommended.setting.name,
    );
    let is_word = old
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let governor = Write {
        what: "The governor",
        place: Place::Governor,
        value: new.clone(),
        old: is_word.then(|| old.clone()),
    };
    let states = report.recommended.states.iter().map(|state| Write {
        what: &state.name,
        place: Place::Cpus(
            state.cpus.as_ref(),
            format!("cpuidle/state{}/disable", state.index),
        ),
        value: u8::from(state.disabled).to_string(),
        old: Some(u8::from(state.was_disabled).to_string()),
    });
    can_switch
        .then_some(governor)
        .into_iter()
        .chain(states)
        .collect()
}

/// In a unit or a profile, a backslash would join the next line to the comment.
fn comment(text: &str) -> String {
    let line = |line: &str| {
        format!(
            "# {}",
            line.replace(|c: char| c.is_control() || c == '\\', "?")
        )
    };
    text.lines()
        .map(|text| line(text).trim_end().to_owned() + "\n")
        .collect()
}

pub fn text(form: Form, report: &Report<'_>, can_switch: bool) -> String {
    let writes = writes(report, can_switch);
    let mut head = format!(
        "From rmenuctl advise: {}\n{}\n",
        report.recommended.setting, report.advice
    );
    if report.recommended.lifts_limit {
        head += "This does not lift the latency limit. Stop what holds /dev/cpu_dma_latency, such as\n\
                 tuned's force_latency, and write 0 to each CPU's power/pm_qos_resume_latency_us.\n";
    }
    let undo = Vec::from_iter(writes.iter().filter_map(Write::undo));
    let by_hand = String::from_iter(undo.iter().map(|command| format!("  {command}\n")));
    let each = |lines: &dyn Fn(&Write<'_>) -> String| {
        String::from_iter(
            writes
                .iter()
                .map(|write| comment(write.what) + &lines(write)),
        )
    };
    match form {
        Form::Shell => {
            let body = each(&|write| write.command(&write.value) + "\n");
            let back = comment(&format!("To go back, reboot, or run:\n{by_hand}"));
            format!("#!/bin/sh\n{}set -e\n\n{body}\n{back}", comment(&head))
        }
        Form::Tuned => {
            let head = comment(&format!(
                "{head}\nSave this as idle-advice/tuned.conf in /etc/tuned (/etc/tuned/profiles from tuned 2.23),\n\
                 and add it to the profile that `tuned-adm active` names: tuned-adm profile NAME idle-advice\n\
                 To go back: tuned-adm profile NAME\nOr by hand:\n{by_hand}"
            ));
            let body = each(&|write| {
                write
                    .paths()
                    .iter()
                    .map(|path| format!("{path}={}\n", write.value))
                    .collect()
            });
            format!("{head}\n[main]\nsummary=The idle governor and states from rmenuctl advise\n\n[sysfs]\n{body}")
        }
        Form::Systemd => {
            let head = comment(&format!(
                "{head}\nSave this as /etc/systemd/system/idle-advice.service, and run:\n  \
                 systemctl enable --now idle-advice\n\
                 To go back: systemctl disable --now idle-advice\nOr by hand:\n{by_hand}"
            ));
            let exec = |key: &str, command: &str| {
                format!("{key}=/bin/sh -ec '{}'\n", command.replace('$', "$$"))
            };
            let mut body = each(&|write| exec("ExecStart", &write.command(&write.value)));
            if writes.is_empty() {
                body += "ExecStart=/bin/true\n";
            }
            body.extend(undo.iter().map(|command| exec("ExecStop", command)));
            format!(
                "{head}\n[Unit]\nDescription=The idle governor and states from rmenuctl advise\n\
                 After=systemd-modules-load.service\n\n\
                 [Service]\nType=oneshot\nRemainAfterExit=yes\n{body}\n[Install]\nWantedBy=multi-user.target\n"
            )
        }
    }
}
