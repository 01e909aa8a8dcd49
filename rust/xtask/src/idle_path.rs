// SPDX-License-Identifier: GPL-2.0

//! The lint on the idle path: follows every call and jump from the hooks of an x86 module.
//!
//! The path may leave the module only for [`ALLOWED`], and may make no call through a pointer,
//! whose target cannot be known. So it cannot allocate, lock, sleep, panic or use soft floats.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{ensure, Context, Result};
use xshell::cmd;

use crate::host;

/// What the idle path may call. None of it is followed further.
const ALLOWED: &[&str] = &[
    // The tick and timer functions, the core's latency limit, and one-line C helpers.
    "tick_nohz_get_sleep_length",
    "tick_nohz_idle_got_tick",
    "tick_nohz_limit_sleep_length",
    "tick_nohz_tick_stopped",
    "cpuidle_governor_latency_req",
    "rust_helper_local_clock",
    "rust_helper_need_resched",
    "rust_helper_raw_smp_processor_id",
    "rust_helper_atomic_read",
    // The tracepoint, which runs the probes of the kernel's tracers.
    "rmenu_trace_select",
    // What the compiler emits.
    "bcmp",
    "memcpy",
    "memmove",
    "memset",
    "__x86_return_thunk",
];

#[derive(Clone, Copy)]
enum Target<'a> {
    /// A section, and an offset in it.
    Address(&'a str, u64),
    Symbol(&'a str),
    Pointer,
}

struct Function<'a> {
    name: &'a str,
    section: &'a str,
    start: u64,
    branches: Vec<Target<'a>>,
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// The target of a branch that is relocated to `SYMBOL±ADDEND`, which counts from 4 bytes on.
fn relocated(value: &str) -> Option<Target<'_>> {
    let (symbol, addend) = match (value.strip_suffix("-0x4"), value.rsplit_once('+')) {
        (Some(symbol), _) => (symbol, 0),
        (_, Some((symbol, addend))) => (symbol, hex(addend)? + 4),
        _ => (value, 4),
    };
    Some(match symbol.starts_with('.') {
        true => Target::Address(symbol, addend),
        false => Target::Symbol(symbol),
    })
}

/// Reads `llvm-objdump -drC --no-show-raw-insn`.
fn parse(listing: &str) -> Option<Vec<Function<'_>>> {
    let (mut functions, mut section, mut branch) = (Vec::<Function>::new(), "", None);
    for line in listing.lines() {
        let mut fields = line.trim().split('\t');
        let (first, second) = (fields.next()?, fields.next().unwrap_or(""));
        let operand = line.rsplit('\t').next()?;
        if let Some(name) = line.strip_prefix("Disassembly of section ") {
            section = name.strip_suffix(':')?;
        } else if let Some((start, name)) = line.strip_suffix(">:").and_then(|l| l.split_once(" <"))
        {
            let (start, branches) = (hex(start)?, Vec::new());
            functions.push(Function {
                name,
                section,
                start,
                branches,
            });
        } else if first.contains(" R_X86_64_") {
            let branches = &mut functions.last_mut()?.branches;
            match (branch, branches.last_mut()) {
                // The address that the instruction showed was a placeholder.
                (Some(_), Some(target @ Target::Address(..))) => *target = relocated(second)?,
                // A `match`, whose table of jumps stays within the function.
                (Some("jmpq"), _) if second.starts_with(".rodata") => drop(branches.pop()),
                _ => (),
            }
        } else {
            let mut mnemonics = [second].into_iter().chain(fields.rev().skip(1));
            branch = mnemonics.find(|m| m.starts_with('j') || m.starts_with("call"));
            if branch.is_some() {
                let address = operand.split(' ').next().and_then(hex);
                let target = address.map_or(Target::Pointer, |at| Target::Address(section, at));
                functions.last_mut()?.branches.push(target);
            }
        }
    }
    Some(functions)
}

/// What `root` reaches that is not allowed, each with the chain of calls that leads to it.
fn faults(functions: &[Function<'_>], root: &Function<'_>) -> BTreeSet<String> {
    let (mut faults, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = vec![(root, root.name.to_owned())];
    while let Some((caller, chain)) = pending.pop() {
        if ALLOWED.contains(&caller.name) || !seen.insert((caller.section, caller.start)) {
            continue;
        }
        for &target in &caller.branches {
            let all = functions.iter();
            let (name, callees): (_, Vec<_>) = match target {
                Target::Pointer => ("a pointer", Vec::new()),
                Target::Symbol(name) => (name, all.filter(|f| f.name == name).collect()),
                Target::Address(section, at) => {
                    let holder = all.rev().find(|f| f.section == section && f.start <= at);
                    (section, Vec::from_iter(holder))
                }
            };
            if callees.is_empty() && !ALLOWED.contains(&name) {
                faults.insert(format!("{chain} -> {name}"));
            }
            pending.extend(
                callees
                    .iter()
                    .map(|&f| (f, format!("{chain} -> {}", f.name))),
            );
        }
    }
    faults
}

/// Prints the faults of the module's idle path, and returns whether there are none.
pub fn check(module: &Path) -> Result<bool> {
    let sh = host::shell()?;
    let listing = cmd!(sh, "llvm-objdump -drC --no-show-raw-insn {module}").read()?;
    let functions = parse(&listing).context("cannot read the disassembly")?;
    let from = |is_root: &dyn Fn(&str) -> bool| {
        let roots: Vec<_> = functions.iter().filter(|f| is_root(f.name)).collect();
        ensure!(!roots.is_empty(), "a hook or init_module is missing");
        Ok(Vec::from_iter(
            roots.iter().flat_map(|root| faults(&functions, root)),
        ))
    };
    let loading = from(&|name| name == "init_module")?;
    let sees = loading
        .iter()
        .any(|chain| chain.ends_with("-> cpuidle_register_governor"));
    ensure!(sees, "the lint is blind: it finds no fault with loading");

    let hook = |hook| from(&|name| name.contains("::cpuidle::") && name.contains(hook));
    let faults = [hook("::select")?, hook("::reflect")?].concat();
    faults.iter().for_each(|chain| println!("{chain}"));
    Ok(faults.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "\
Disassembly of section .text:
0000000000000000 <select>:
       0:      \tcallq\t0x5 <select+0x5>
\t\t0000000000000001:  R_X86_64_PLT32\ttick_nohz_tick_stopped-0x4
       5:      \tmovq\t(%rip), %rax
\t\t0000000000000008:  R_X86_64_PC32\tjiffies-0x4
       c:      \tjmpq\t*(,%rax,8)
\t\t000000000000000f:  R_X86_64_32S\t.rodata+0x40
      13:      \tjmp\t0x20 <near>
0000000000000020 <near>:
      20:      \tjne\t0x26 <near+0x6>
\t\t0000000000000022:  R_X86_64_PLT32\t.text.unlikely+0xc
      26:      \tcallq\t*%rax
Disassembly of section .text.unlikely:
0000000000000000 <unused>:
       0:      \tcallq\t0x5 <unused+0x5>
\t\t0000000000000001:  R_X86_64_PLT32\tkfree-0x4
0000000000000010 <cold>:
      10:      \tcallq\t0x15 <cold+0x5>
\t\t0000000000000011:  R_X86_64_PLT32\tmutex_lock-0x4";

    #[test]
    fn calls_are_followed_across_sections_and_pointers_are_refused() {
        let functions = parse(LISTING).unwrap();
        let expected = [
            "select -> near -> a pointer",
            "select -> near -> cold -> mutex_lock",
        ];
        assert_eq!(Vec::from_iter(faults(&functions, &functions[0])), expected);
    }
}
