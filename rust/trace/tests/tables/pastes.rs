// SPDX-License-Identifier: GPL-2.0

//! What commands print of the idle states, as people paste it.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rmenu_trace::format::{LatencyLimit, PollTimeout, Table, Tables};

use crate::{figures, fixture, read, sample, table, CPUS};

const ACPI: &str = "POLL 0/0 polls, C1_ACPI 1/1, C2_ACPI 253/759, C3_ACPI 1048/3144";
const ICELAKE: &str = "POLL 0/0 polls, C1 1/1, C1E 4/4, C6 170/600 off";
const PEPC: &str = "POLL 0/0 polls, C1 1/1, C1E 4/4 off, C6 170/600";

#[track_caller]
fn assert_figures(text: &str, expected: &str) {
    let tables = read(text).unwrap_or_else(|e| panic!("{e} in:\n{text}"));
    let kinds: Vec<_> = tables.iter().map(figures).collect();
    assert_eq!(kinds, [expected], "{text}");
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let message = read(text).expect_err(text);
    assert!(
        message.starts_with("in: ") && message.contains(cause),
        "{message}"
    );
}

/// `text` up to where `word` first comes.
fn before<'a>(text: &'a str, word: &str) -> &'a str {
    &text[..text.find(word).unwrap()]
}

/// Each path and value of the Ice Lake whose C6 is disabled.
fn files() -> Vec<(String, String)> {
    let text = fixture("grep-sysfs-disabled.txt");
    let files = text.lines().filter(|line| line.starts_with('/'));
    (files.filter_map(|line| line.split_once(':')))
        .map(|(path, value)| (path.into(), value.into()))
        .collect()
}

/// What `cat` prints of those of them whose paths pass.
fn cat(passes: impl Fn(&str) -> bool) -> String {
    let files = files().into_iter().filter(|(path, _)| passes(path));
    files.map(|(_, value)| value + "\n").collect()
}

/// The `grep .` output of a CPU whose states have these names, latencies and residencies.
fn grep(cpu: u32, states: &[(&str, u32, u32)]) -> String {
    let state = |(index, (name, latency, residency))| {
        let at = format!("{CPUS}cpu{cpu}/cpuidle/state{index}");
        format!("{at}/latency:{latency}\n{at}/name:{name}\n{at}/residency:{residency}\n")
    };
    states.iter().copied().enumerate().map(state).collect()
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    (1..)
        .zip(text.lines())
        .map(|(number, line)| change(number, line) + "\n")
        .collect()
}

#[test]
fn pastes_give_their_machines_tables() {
    for (paste, name, disabled) in [
        ("grep-sysfs.txt", "ryzen", 0),
        ("grep-sysfs-disabled.txt", "icelake-server", 1 << 3),
        ("idle-info-old-acpi.txt", "ryzen", 0),
        ("idle-info-new.txt", "sierra-forest", 0),
        ("idle-info-new-powernv.txt", "power8-powernv", 0),
        ("idle-info-new-disabled.txt", "icelake-server", 1 << 3),
    ] {
        let table = table(&fixture(paste));
        assert_eq!(table.to_string(), sample(name, disabled), "{paste}");
        assert_eq!(table.unusable(), disabled);
        let assumed = table
            .warnings()
            .concat()
            .contains("assumed to be twice the latency");
        assert_eq!(
            (assumed, table.warnings().len()),
            (paste.contains("acpi"), assumed.into())
        );
    }
}

#[test]
fn messy_pastes_read_like_the_clean_one() {
    let (grep, info) = (
        fixture("grep-sysfs-disabled.txt"),
        fixture("idle-info-new-disabled.txt"),
    );
    let mut variants = vec![
        grep.replace(CPUS, ""),
        grep.replace(CPUS, "./").replace("cpu0/", "cpu17/"),
        grep.replace(&format!("{CPUS}cpu0/"), ""),
        grep.replace(&format!("{CPUS}cpu0/cpuidle/"), ""),
        grep.replace(&format!("{CPUS}cpu0/cpuidle/"), "./"),
        each_line(&grep, |_, line| line.replacen(':', ":1:", 1)),
        each_line(&grep, |_, line| line.replace("/name:", "//name: ")),
        grep.lines().rev().map(|line| format!("{line}\n")).collect(),
        format!("grep: {CPUS}cpu1/cpuidle/state0/name: No such device\ncpu1/online:0\n{grep}"),
        grep.clone() + &grep.replace("cpu0", "cpu1") + CPUS + "cpu0/cpuidle/state3/s2idle/usage:0",
        info.replace(
            "analyzing CPU 0:",
            "analyzing CPU 0:\n *is offline\n\nanalyzing CPU 1:",
        ),
        info.replace(
            "analyzing CPU 0:",
            "analyzing CPU 0:\nCPU 0: No idle states\nanalyzing CPU 1:",
        ),
        info.clone() + &info.replace("CPU 0", "CPU 1"),
        info.replace(' ', "\u{a0}"),
    ];
    for clean in [&grep, &info] {
        variants.extend([
            each_line(clean, |number, line| format!("{number:6}\t{line}")),
            each_line(clean, |number, line| format!("{number}:{line}")),
            each_line(clean, |_, line| format!("> > {line} \r")),
            clean.replace('\n', "\n\n"),
            format!(
                "Hello, the states:\n$ grep . state*/*\n```\n{clean}```\nRegards:\nLatency: high"
            ),
        ]);
    }
    for text in variants {
        let table = read(&text).unwrap_or_else(|e| panic!("{e} in:\n{text}"));
        let tables: Vec<_> = table.iter().map(Table::to_string).collect();
        assert_eq!(tables, [sample("icelake-server", 1 << 3)], "{text}");
    }
    for clean in [&grep, &info] {
        assert_eq!(
            table(&clean.replace("C6", "Deep sleep")).states[3].name,
            "Deep sleep"
        );
    }
}

#[test]
fn a_paste_that_cannot_make_a_table_says_why() {
    let (grep, info) = (fixture("grep-sysfs.txt"), fixture("idle-info-new.txt"));
    let relative = grep.replace(&format!("{CPUS}cpu0/cpuidle/"), "");
    for (text, cause) in [
        (
            fixture("idle-info-old-intel.txt"),
            "state 0 has no residency: give the output of `grep . ",
        ),
        (
            info[..info.find("C6SP:").unwrap()].into(),
            "only 4 of 5 idle states",
        ),
        (
            info[..info.find("POLL:").unwrap()].into(),
            "only 0 of 5 idle states",
        ),
        (
            grep[..grep.find("state3/latency").unwrap()].into(),
            "CPU 0: it is cut short within state 3",
        ),
        (grep.replace("state1/", "other/"), "state 1 has no latency"),
        (
            grep.replace("latency:18", "latency:1.8"),
            "line 30: latency must be a whole number",
        ),
        (grep.replace("state3", "state10"), "at most 10 states"),
        (grep.replace("cpu0", "cpu8192"), "over the limit of 8191"),
        (
            relative.clone() + &relative.replace(":350", ":400"),
            "is both \"350\" and \"400\"",
        ),
        (relative + &grep, "only some of its lines name their CPU"),
    ] {
        assert_refused(&text, cause);
    }
}

#[test]
fn each_kind_of_core_gets_a_table() {
    let little = [
        ("WFI", 1, 1),
        ("off-l", 300, 6000),
        ("s2idle", 20_000, u32::MAX),
    ];
    let big = [("WFI", 1, 1), ("off-b", 150, 2500)];
    let mut text: String = [10, 0, 1].map(|cpu| grep(cpu, &little)).concat();
    text += &(grep(2, &big) + &grep(3, &big) + "cpu3/cpuidle/state1/disable:1");
    let tables = read(&text).unwrap();
    let kinds: Vec<_> = tables.iter().map(|t| (&t.cpus[..], t.unusable())).collect();
    assert_eq!(kinds, [(&[0, 1, 10][..], 0b100), (&[2], 0), (&[3], 0b10)]);
    assert_eq!(
        [2, 10, 99].map(|cpu| &*tables.of(cpu).states[1].name),
        ["off-b", "off-l", "off-l"]
    );
    let limit: LatencyLimit = "off-b".parse().unwrap();
    assert_eq!(limit.resolve_in(&tables), Ok(Some(150)));
}

#[test]
fn the_poll_time_out_follows_from_the_driver_or_else_from_the_names() {
    let timeout =
        |second, more| table(&(grep(0, &[("snooze", 0, 0), (second, 1, 9)]) + more)).poll_timeout;
    assert_eq!(timeout("Shared Cede", ""), PollTimeout::Pseries);
    assert_eq!(timeout("stop0", ""), PollTimeout::Powernv);
    assert_eq!(
        timeout("stop0", "cpuidle/current_driver:pseries_idle"),
        PollTimeout::Pseries
    );
}

#[test]
fn damaged_pastes_never_panic() {
    let mut random = SmallRng::seed_from_u64(1);
    let pastes = [
        "grep-sysfs-disabled.txt",
        "idle-info-old-acpi.txt",
        "suspend-only-state.csv",
        "cat-sysfs.txt",
        "pepc-info.txt",
        "grep-name-and-desc.txt",
    ]
    .map(fixture);
    let words = [
        "",
        ":",
        "/",
        "\n",
        "9",
        "é",
        "99999999999999999999",
        "state",
        "Latency: 1\n",
    ];
    let mut accepted = 0;
    for round in 0..1800 {
        let mut text = pastes[round % pastes.len()].clone();
        let at = random.random_range(0..text.len() - 9);
        text.replace_range(
            at..at + random.random_range(0..9),
            words[random.random_range(0..words.len())],
        );
        match read(&text) {
            Ok(tables) => {
                accepted +=
                    usize::from(table(&tables.first().to_string()).states == tables.first().states)
            }
            Err(message) => assert!(
                message.starts_with("in: ") && !message.contains('\n'),
                "{message}"
            ),
        }
    }
    assert!((600..1800).contains(&accepted), "{accepted}");
}

#[test]
fn each_commands_output_gives_its_states_however_it_was_sent() {
    for (paste, expected) in [
        ("cat-sysfs.txt", ACPI),
        ("grep-name-and-desc.txt", ACPI),
        (
            "grep-no-names.txt",
            "POLL 0/0 polls, state1 1/1, state2 253/759, state3 1048/3144",
        ),
        (
            "grep-colour.txt",
            "POLL 0/0 polls, C1E 2/4, C6 220/600, C8 280/800, C10 680/2000",
        ),
        ("grep-sysfs-disabled.txt", ICELAKE),
        ("idle-info-new-disabled.txt", ICELAKE),
        (
            "idle-info-old-intel-acpi.txt",
            "POLL 0/0 polls, C1_ACPI 1/1, C2_ACPI 127/381, C3_ACPI 1048/3144",
        ),
        ("pepc-info.txt", PEPC),
    ] {
        let clean = fixture(paste);
        for text in [
            each_line(&clean, |_, line| format!(">> {line} \r")),
            each_line(&clean, |_, line| format!("    \x1b[1m{line}\x1b[0m")),
            clean.replace('\x1b', "^["),
            each_line(&clean, |_, line| format!("[01;32m[K{line}[m")),
            clean.trim_end().into(),
            clean.replace('\n', "\n\n").replace(' ', "\u{a0}"),
            format!("Ours:\n```console\nme@box:~$ nproc\n8\nme@box:~$ ./states\n{clean}me@box:~$\n```\nThanks\n"),
            clean.repeat(1 + usize::from(paste != "pepc-info.txt")),
            clean,
        ] {
            assert_figures(&text, expected);
        }
    }
}

#[test]
fn what_is_assumed_gets_a_warning() {
    for (paste, warning) in [
        ("grep-no-names.txt", "has no names"),
        ("idle-info-old-intel-acpi.txt", "three times the latency"),
    ] {
        let warnings = table(&fixture(paste)).warnings();
        assert!(
            warnings.len() == 1 && warnings[0].contains(warning),
            "{warnings:?}"
        );
    }
    // Firmware gives these their residencies, so acpi_idle's rule is not theirs.
    let arm = fixture("idle-info-old-acpi.txt").replace("\nC1", "\nLPI-1");
    assert_refused(&arm, "has no residency");
}

#[test]
fn paths_and_values_may_be_laid_out_in_any_way() {
    let layouts: [fn(&str, &str) -> String; 8] = [
        |path, value| format!("==> {path} <==\n{value}\n\n"),
        |path, value| format!("::::::\n{path}\n::::::\n{value}\n"),
        |path, value| format!("{path}:\n{value}\n"),
        |path, value| format!("root@box:~# cat {path}\n{value}\n"),
        |path, value| format!("{path} = {value}\n"),
        |path, value| format!("{path}:{value}\t"),
        |path, value| format!("node7: {path}:{value}\n"),
        |path, value| match path.rsplit_once('/').unwrap() {
            (directory, "above") => format!("me@box:{directory}$ grep . *\nabove:{value}\n"),
            (_, file) => format!("{file}:{value}\n"),
        },
    ];
    for layout in layouts {
        let text: String = files()
            .iter()
            .map(|(path, value)| layout(path, value))
            .collect();
        assert_figures(&text, ICELAKE);
    }
    let remark = fixture("grep-sysfs-disabled.txt").replace("disable:1", "disable:1  <-- by hand");
    assert_figures(&remark, ICELAKE);
}

#[test]
fn cat_is_read_from_any_kernel_and_by_its_command() {
    let newer = ["rejected", "default_status", "above", "below"];
    for lacking in [0, 1, 2, 4].map(|count| &newer[..count]) {
        let text = cat(|path| !lacking.iter().any(|file| path.ends_with(file)));
        assert_figures(&text, ICELAKE);
    }
    let complaint = "\ncat: state1/s2idle: Is a directory\n48000";
    assert_figures(&cat(|_| true).replacen("\n48000", complaint, 1), ICELAKE);

    let files = ["residency", "name", "disable", "latency"];
    let values = files.map(|file| cat(|path| path.ends_with(file)));
    let command = |(file, values)| format!("# cat {CPUS}cpu3/cpuidle/state*/{file}\n{values}");
    let in_turn: String = files.iter().zip(&values).map(command).collect();
    assert_figures(&in_turn, ICELAKE);
    assert_figures(&in_turn.replace("/name\n", "/name\n\n"), ICELAKE);
    let at_once = format!("$ cat state?/{{{}}}\n{}", files.join(","), values.concat());
    assert_figures(&at_once, ICELAKE);
    assert_refused(&at_once.replace("C1E\n", ""), "cat's 15 lines");
}

#[test]
fn pepcs_versions_and_kinds_of_core_are_read() {
    let info = fixture("pepc-info.txt");
    let features = "Source: Model Specific Register (MSR)\n - C1 demotion: 'on' for all CPUs\n \
                    - C1E autopromote: 'off' for CPUs 0-15\n - Turbo: 'on' for all CPUs\n";
    for text in [
        info.replace("CPUs 0-15 (all CPUs)", "all CPUs") + features,
        info.replace("CPUs 0-15 (all CPUs)", "CPU 4")
            .replace("\n - ", "\n"),
        info.replace("cy: ", "cy: '").replace(" us", "' us"),
    ] {
        assert_figures(&text, PEPC);
    }
    let mixed = info.replace(
        "'off' for CPUs 0-15 (all CPUs)",
        "'on' for CPUs 0,2 (P-cores)\n - C1E: 'off' for CPUs 1,3 (E-cores)",
    );
    let tables = read(&mixed).unwrap();
    let kinds: Vec<_> = tables.iter().map(|t| (&t.cpus[..], t.unusable())).collect();
    assert_eq!(kinds, [(&[0, 2][..], 0), (&[1, 3], 0b100)]);
}

#[test]
fn cpupower_is_read_in_german() {
    let mut text = fixture("idle-info-new-disabled.txt");
    for (english, german) in [
        ("analyzing CPU 0", "CPU 5 wird analysiert"),
        ("Number of idle states", "Anzahl der Ruhezustände"),
        ("Flags/Description", "Merker/Beschreibung"),
        ("Latency", "Latenz"),
    ] {
        text = text.replace(english, german);
    }
    assert_figures(&text, ICELAKE);
    assert_eq!(table(&text).cpus, [5]);
}

#[test]
fn default_status_disables_a_state_unless_the_paste_enables_it() {
    let off =
        grep(0, &[("POLL", 0, 0), ("C1", 1, 1)]) + "cpu0/cpuidle/state1/default_status:disabled\n";
    for (more, disabled) in [("", true), ("cpu0/cpuidle/state1/disable:0", false)] {
        let state = table(&(off.clone() + more)).states.remove(1);
        assert_eq!((state.disabled, state.default_disabled), (disabled, true));
    }
}

#[test]
fn two_machines_in_one_paste_are_refused() {
    let (info, pepc) = (
        fixture("idle-info-new-disabled.txt"),
        fixture("pepc-info.txt"),
    );
    let other = info.replace("CPU 0", "CPU 2").replace("170", "290");
    let headless = |text: &str| text[text.find("analyzing").unwrap()..].to_owned();
    for (text, cause) in [
        (
            fixture("idle-info-two-machines.txt"),
            "two runs of cpupower",
        ),
        (info.clone() + &other, "two runs of cpupower"),
        (headless(&other) + &headless(&info), "two runs of cpupower"),
        (pepc.clone() + &pepc.replace("C6", "C8"), "two runs of pepc"),
        (cat(|_| true) + &fixture("cat-sysfs.txt"), "two machines"),
        (
            fixture("grep-sysfs.txt") + &fixture("grep-sysfs-disabled.txt"),
            "two machines",
        ),
    ] {
        assert_refused(&text, cause);
    }
}

#[test]
fn a_paste_that_is_cut_short_says_what_is_missing() {
    let (grep, pepc) = (fixture("grep-sysfs.txt"), fixture("pepc-info.txt"));
    let (cat, second) = (cat(|_| true), grep.replace("cpu0", "cpu1"));
    let last_state = format!("{CPUS}cpu1/cpuidle/state3");
    let two_states = before(&grep, &format!("{CPUS}cpu0/cpuidle/state2"));
    for (text, cause) in [
        (
            fixture("grep-cut-short.txt"),
            "cut short within state 2, which lacks time, usage",
        ),
        (
            grep.clone() + before(&second, &last_state),
            "CPU 1: it is cut short after 3 of the 4 states",
        ),
        (format!("{two_states}/sys/dev"), "cut short within the path"),
        (
            before(&pepc, "600").to_owned() + "60",
            "within state 3's residency",
        ),
        (
            before(&fixture("grep-no-names.txt"), "1048").to_owned() + "104",
            "within state 3's latency",
        ),
        (
            before(&pepc, "    - description: MWAIT 0x20").into(),
            "state 3, which lacks latency, residency",
        ),
        (
            pepc[pepc.find(" - C1E").unwrap()..].into(),
            "lacks the states before C1E",
        ),
        (
            cat.clone() + &self::cat(|path| !path.contains("state3")),
            "only 3 of 4 states",
        ),
        (
            self::cat(|path| !path.contains("state0")),
            "lacks the states before C1",
        ),
    ] {
        assert_refused(&text, cause);
    }
    // Between two states of the only CPU, nothing shows a cut.
    for count in (13..48).filter(|count| count % 12 != 0) {
        for text in [&grep, &cat] {
            let head: Vec<_> = text.lines().take(count).collect();
            assert_refused(&head.join("\n"), "cut short");
        }
    }
}

#[test]
fn the_cpus_that_a_paste_lacks_are_named() {
    let states = [("WFI", 1, 1), ("off", 300, 6000)];
    let paste = |cpus: &[u32]| {
        read(
            &cpus
                .iter()
                .map(|&cpu| grep(cpu, &states))
                .collect::<String>(),
        )
        .unwrap()
    };
    let message = paste(&[0, 1, 2, 5])
        .ensure_covers(0..8)
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("lacks those of the trace's CPUs 3-4,6-7"),
        "{message}"
    );
    paste(&[0, 1, 2, 5]).ensure_covers([1, 5]).unwrap();
    for tables in [
        paste(&[3]),
        read(&fixture("cat-sysfs.txt")).unwrap(),
        read(&fixture("pepc-info.txt")).unwrap(),
        Tables::load("spr").unwrap(),
    ] {
        tables.ensure_covers(0..224).unwrap();
    }
}

#[test]
fn any_other_text_gets_the_command_to_run() {
    let turbostat = "turbostat version 2024.05.10\ncurrent_driver: intel_idle\n\
                     cpu0: C6: MWAIT 0x20\nCore\tCPU\tBusy%\tPOLL\tC1\n-\t-\t0.31\t12\t480\n";
    for text in [turbostat, "", "name,value\nC1,2\n", &"{}".repeat(9000)] {
        assert_refused(text, "give the output of `grep . /sys/");
    }
}
