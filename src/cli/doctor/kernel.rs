//! The checks that read the kernel's settings. Whether guard can really use each feature is tested in `trial.rs`.

use std::env::consts;
use std::process::Command;

use super::check::{Check, Health};

pub fn checks() -> Vec<Check> {
    let mut checks = vec![Check::new("system", Health::Ok, system_name())];
    if cfg!(target_os = "linux") {
        checks.extend([seccomp(), ptrace_scope(), user_namespaces()]);
        checks.extend(ptrace_capability());
    }
    checks
}

/// Returns the system's name, release and processor, as `uname -srm` prints them. The release is left out if `uname`
/// fails.
fn system_name() -> String {
    match Command::new("uname").arg("-srm").output() {
        Ok(done) if done.status.success() => String::from_utf8_lossy(&done.stdout).trim().into(),
        _ => format!("{} {}", consts::OS, consts::ARCH),
    }
}

fn sysctl(name: &str) -> Option<String> {
    std::fs::read_to_string(format!("/proc/sys/{name}")).ok().map(|value| value.trim().to_owned())
}

fn seccomp() -> Check {
    match sysctl("kernel/seccomp/actions_avail") {
        Some(actions) if actions.contains("user_notif") => {
            Check::new("seccomp", Health::Ok, "has user notification")
        }
        Some(_) => {
            Check::new("seccomp", Health::Warning, "has no user notification, which syscall capture needs")
        }
        None => Check::new("seccomp", Health::Absent, "the kernel does not list its seccomp actions"),
    }
}

fn ptrace_scope() -> Check {
    match sysctl("kernel/yama/ptrace_scope").as_deref() {
        Some(scope @ ("2" | "3")) => {
            let detail = format!(
                "kernel.yama.ptrace_scope is {scope}, which can keep guard from reading a call's paths"
            );
            Check::new("ptrace scope", Health::Warning, detail)
        }
        _ => Check::new("ptrace scope", Health::Ok, "guard may read its child processes' memory"),
    }
}

/// Checks for `CAP_SYS_PTRACE`, without which guard cannot read the system calls of a command that switches to another
/// user. Returns `None` if this process cannot switch users anyway.
fn ptrace_capability() -> Option<Check> {
    const NAME: &str = "CAP_SYS_PTRACE";
    // The bits of the capabilities, from linux/capability.h.
    const SETGID: u64 = 1 << 6;
    const SETUID: u64 = 1 << 7;
    const SYS_PTRACE: u64 = 1 << 19;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let held =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok())?;
    if held & (SETUID | SETGID) == 0 {
        return None;
    }
    if held & SYS_PTRACE != 0 {
        return Some(Check::new(NAME, Health::Ok, "guard can follow a command that changes its user"));
    }
    let detail = "missing, so guard cannot see what a command changes after it switches to another user";
    let hint = "start the container with `--cap-add SYS_PTRACE`, or run guard as that user";
    Some(Check::new(NAME, Health::Warning, detail).with_hint(hint))
}

fn user_namespaces() -> Check {
    let switches = [
        ("user/max_user_namespaces", "0"),
        ("kernel/unprivileged_userns_clone", "0"),
        ("kernel/apparmor_restrict_unprivileged_userns", "1"),
    ];
    match switches.iter().find(|(name, off)| sysctl(name).as_deref() == Some(off)) {
        Some((name, value)) => Check::new(
            "user namespaces",
            Health::Absent,
            format!("restricted: {} is {value}", name.replace('/', ".")),
        ),
        None => Check::new("user namespaces", Health::Ok, "no setting restricts them"),
    }
}
