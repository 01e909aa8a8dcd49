// SPDX-License-Identifier: GPL-2.0

//! What every command has: help with an example, a manual page, completions, and manners.

use std::io;

use crate::common::{assert_has, text, Machine};

/// The names under "Commands:" in a help text.
fn subcommands(help: &str) -> Vec<&str> {
    let lines = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let lines = lines.take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|&name| !name.is_empty() && name != "help")
        .collect()
}

#[test]
fn every_command_has_an_example_and_a_manual_page() {
    let machine = Machine::empty();
    machine.text("generate man man/man1");
    let (mut pending, mut seen) = (vec![String::new()], 0);
    while let Some(command) = pending.pop() {
        let help = machine.text(&format!("{command} --help"));
        assert_has(&help, "Example:");
        assert_has(&help, "--json");
        assert_has(
            help.split("Example:").last().unwrap(),
            &format!("rmenuctl{command}"),
        );
        let page = machine.read(format!("man/man1/rmenuctl{}.1", command.replace(' ', "-")));
        assert_has(&page, "Example:");
        pending.extend(
            subcommands(&help)
                .iter()
                .map(|name| format!("{command} {name}")),
        );
        seen += 1;
    }
    assert!(seen >= 9, "found only {seen} commands");
}

#[test]
fn the_help_gives_one_set_of_values_for_polls_overrun() {
    let help = Machine::empty().text("compare --help");
    assert_has(&help, "--polls-overrun <yes|no>");
    assert!(!help.contains("true"), "{help}");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Machine::empty().text(&format!("generate completions {shell}"));
        assert!(script.contains("phase-length"), "{shell}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let machine = Machine::new(1);
    for (arguments, status) in [
        ("stat", 0),
        ("stat --json --interval 0.001", 0),
        ("stat --repeat 1 -- true", 0),
        ("generate completions bash", 0),
        ("doctor", 1),
    ] {
        let (_, writer) = io::pipe().unwrap();
        let output = machine.command(arguments).stdout(writer).output().unwrap();
        assert_eq!(text(&output.stderr), "", "{arguments}");
        assert_eq!(output.status.code(), Some(status), "{arguments}");
    }
}

#[test]
fn without_cpuidle_or_a_driver_one_line_says_what_to_do() {
    let (bare, driverless) = (Machine::empty(), Machine::new(2));
    driverless.write("sys/devices/system/cpu/cpuidle/current_driver", "none");
    for command in ["stat", "wakeup", "calibrate", "report"] {
        assert_has(&bare.error(command), "CONFIG_CPU_IDLE");
        assert_has(
            &driverless.error(command),
            "no idle driver: enable idle states",
        );
    }
}

#[test]
fn values_out_of_range_are_refused() {
    let machine = Machine::new(2);
    for (arguments, cause) in [
        ("stat --cpu 3-1", "runs backwards"),
        ("stat --interval nan", "give seconds"),
        ("stat --metric '(' -- true", "unclosed group"),
        ("stat --governors menu", "<COMMAND>"),
        (
            "stat --governors menu:x=1 -- true",
            "only rmenu takes settings",
        ),
        ("wakeup --governors rmenu:io_boost", "not NAME=NUMBER"),
        ("wakeup --interval 0", "from 1 to 10000000"),
        ("wakeup --count 10000001", "1..=10000000"),
        ("wakeup --trace a --interval 5", "cannot be used with"),
    ] {
        let output = machine.run(arguments);
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert_has(&text(&output.stderr), cause);
    }
}
