//! What confining a program takes: resource limits, namespaces, capabilities and seccomp filters.

#[cfg(target_os = "linux")]
pub mod filter;
#[cfg(target_os = "linux")]
pub mod isolate;

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Lowers a limit for the program, hard limit included, so that it cannot be raised again.
pub fn limit(command: &mut Command, resource: Resource, value: u64) {
    let lowered = |old: Option<u64>| Some(old.map_or(value, |old| old.min(value)));
    let old = getrlimit(resource);
    let new = Rlimit { current: lowered(old.current), maximum: lowered(old.maximum) };
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, new)?)) };
}

/// Starts the program with these signals ignored.
pub fn ignore_signals(command: &mut Command, signals: &'static [i32]) {
    let ignore = move || {
        for signal in signals {
            // SAFETY: no handler is installed, and `signal` is async-signal-safe.
            unsafe { libc::signal(*signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(ignore) };
}
