// SPDX-License-Identifier: GPL-2.0

//! The lint on the idle path: follows every call and jump from the hooks of an x86 module.
//!
//! The path may leave the module only for [`ALLOWED`], and may make no call through a pointer,
//! whose target cannot be known. So it cannot allocate, lock, sleep, panic or use soft floats.
//! It also holds every function of the module to the frame size that the kernel allows its C code.

mod decode;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{ensure, Context, Result};

use crate::host;
use decode::{Function, Target};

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
    "rust_helper_atomic_read_acquire",
    // The tracepoint, which runs the probes of the kernel's tracers.
    "rmenu_trace_select",
    // What the compiler emits.
    "bcmp",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "__x86_return_thunk",
];

/// The default of `CONFIG_FRAME_WARN`, which rustc does not check.
const MAX_FRAME_BYTES: u64 = 2048;

fn large_frames(functions: &[Function]) -> impl Iterator<Item = String> + '_ {
    (functions.iter().filter(|f| f.frame_bytes > MAX_FRAME_BYTES))
        .map(|f| format!("{} takes {} bytes of stack", f.name, f.frame_bytes))
}

/// What `root` reaches that is not allowed, each with the chain of calls that leads to it.
fn faults(functions: &[Function], root: &Function) -> BTreeSet<String> {
    let (mut faults, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = vec![(root, root.name.clone())];
    while let Some((caller, chain)) = pending.pop() {
        if ALLOWED.contains(&caller.name.as_str()) || !seen.insert(caller.start) {
            continue;
        }
        for target in &caller.branches {
            let forbidden = match target {
                Target::Kernel(name) if ALLOWED.contains(&name.as_str()) => continue,
                Target::Kernel(name) => name,
                Target::Pointer => "a pointer",
                Target::Module(place) => match functions.iter().find(|f| f.holds(*place)) {
                    Some(callee) => {
                        pending.push((callee, format!("{chain} -> {}", callee.name)));
                        continue;
                    }
                    None => "code outside any function",
                },
            };
            faults.insert(format!("{chain} -> {forbidden}"));
        }
    }
    faults
}

/// The faults of each function whose name ends so. There must be one.
fn faults_from(functions: &[Function], name: &str) -> Result<Vec<String>> {
    let roots = Vec::from_iter(functions.iter().filter(|f| f.name.ends_with(name)));
    ensure!(!roots.is_empty(), "the module has no function {name}");
    Ok(Vec::from_iter(
        roots.iter().flat_map(|root| faults(functions, root)),
    ))
}

/// Prints the faults of the module's idle path, and returns whether there are none.
pub fn check(module: &Path) -> Result<bool> {
    let contents = host::shell()?.read_binary_file(module)?;
    let functions = decode::functions(&contents)
        .with_context(|| format!("cannot decode {}", module.display()))?;

    let loading = faults_from(&functions, "init_module")?;
    let sees = (loading.iter()).any(|chain| chain.ends_with("-> cpuidle_register_governor"));
    ensure!(sees, "the lint is blind: it finds no fault with loading");

    // The hooks are methods of `Hooks<T>`.
    let mut faults = faults_from(&functions, ">>::select")?;
    faults.extend(faults_from(&functions, ">>::reflect")?);
    faults.extend(large_frames(&functions));
    faults.iter().for_each(|fault| println!("{fault}"));
    Ok(faults.is_empty())
}

#[cfg(test)]
mod tests {
    use xshell::{cmd, Shell};

    use super::*;

    const SOURCE: &str = r"
        .macro function name, body:vararg
        .type \name, @function
        \name: \body
        .endm

        function select, call tick_nohz_tick_stopped
            mov jiffies(%rip), %rax
            jmp *cases(,%rax,8)
        1:  jmp near
        .size select, . - select

        function near, jne cold
            sub $2048, %rsp
            call *%rax
        .size near, . - near

        .section .text.unlikely
        function unused, call kfree
            sub $4096, %rsp
        .size unused, . - unused
        function cold, call mutex_lock
            jmp *callbacks(,%rax,8)
        .size cold, . - cold

        .section .rodata
        cases: .quad 1b
        callbacks: .quad unused
    ";

    #[test]
    #[cfg_attr(not(target_arch = "x86_64"), ignore = "needs an x86 assembler")]
    fn forbidden_calls_pointers_and_large_frames_are_found() {
        let sh = Shell::new().unwrap();
        let directory = sh.create_temp_dir().unwrap();
        sh.change_dir(directory.path());
        let assemble = cmd!(sh, "cc -c -x assembler -o test.o -");
        assemble.stdin(SOURCE).read().unwrap();

        let functions = decode::functions(&sh.read_binary_file("test.o").unwrap()).unwrap();
        let expected = [
            "select -> near -> a pointer",
            "select -> near -> cold -> a pointer",
            "select -> near -> cold -> mutex_lock",
        ];
        assert_eq!(faults_from(&functions, "select").unwrap(), expected);
        assert!(faults_from(&functions, "reflect").is_err());
        let large = Vec::from_iter(large_frames(&functions));
        assert_eq!(large, ["unused takes 4096 bytes of stack"]);
    }
}
