//! Checks whether this machine can do syscall capture.

use super::filter;
use crate::error::describe;
use crate::platform::bpf::NATIVE_ARCH;
use crate::platform::seccomp;

/// The first version of Linux that has `openat2`, lets a trapped call continue, and gives mount ids in `statx`.
const OLDEST_KERNEL: (u32, u32) = (5, 8);

/// Returns the reason why syscall capture cannot work here, or `None` if it can.
pub fn why_unavailable() -> Option<String> {
    if NATIVE_ARCH == 0 {
        return Some("syscall capture supports only x86-64 and arm64".into());
    }
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST_KERNEL {
        return Some(format!("syscall capture needs Linux 5.8, and this is {release}"));
    }
    if std::fs::read_link("/proc/self").ok() != Some(std::process::id().to_string().into()) {
        return Some("/proc is not mounted for this process namespace".into());
    }
    let scope = std::fs::read("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if scope.starts_with(b"3") || (scope.starts_with(b"2") && !rustix::process::geteuid().is_root()) {
        return Some("kernel.yama.ptrace_scope keeps guard from reading a command's arguments".into());
    }
    // A container's own seccomp filter may forbid guard's filter, or already have a listener. So guard tries its filter
    // on a throwaway thread, and the filter ends with that thread.
    let try_out = || std::thread::spawn(|| seccomp::install(&filter::program()).map(drop)).join().ok();
    let refusal = seccomp::is_filtered().then(try_out).flatten()?.err()?;
    Some(match refusal.raw_os_error() {
        Some(libc::EBUSY) => "another supervisor already watches this process's system calls".into(),
        _ => format!("the kernel refuses a seccomp listener: {}", describe(&refusal)),
    })
}
