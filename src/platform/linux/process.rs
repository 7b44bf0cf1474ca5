//! Forks this process, and inspects other processes through `/proc` and Linux's own system calls.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use rustix::process::Pid;

use crate::platform::posix::check;
use crate::platform::{ProcessId, ProcessInfo, ProcessState};

/// Runs `child` in a forked copy of this process. The copy exits afterwards, without running the caller's destructors.
///
/// Only the calling thread is copied, so a lock that another thread holds would stay locked in the child. Use
/// `subprocess::start` instead, unless the process is known to have one thread.
pub(super) fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: the child has its own copy of all memory, and leaves through `_exit`.
    match Pid::from_raw(check(unsafe { libc::fork() })?) {
        Some(pid) => Ok(pid),
        None => {
            share_one_heap();
            let panicked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err();
            // SAFETY: ends the process, without flushing buffers that belong to the parent.
            unsafe { libc::_exit(i32::from(panicked)) }
        }
    }
}

/// Returns whether the kernel lets this process become a subreaper, which adopts its orphaned descendants. The check
/// leaves the setting as it was.
pub fn can_adopt_orphans() -> bool {
    rustix::process::child_subreaper().and_then(rustix::process::set_child_subreaper).is_ok()
}

/// Returns the pid of every process.
pub fn all() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn info(pid: u32) -> Option<ProcessInfo> {
    // These are indexes into the result of `stat_fields`.
    const STATE: usize = 0;
    const PARENT: usize = 1;
    const THREAD_COUNT: usize = 17;
    const START_TIME: usize = 19;
    let fields = stat_fields(pid)?;
    let state = match fields.get(STATE)?.as_str() {
        // A process whose main thread has exited shows as a zombie, even while its other threads still run.
        "Z" | "X" if fields.get(THREAD_COUNT)?.parse::<u32>().ok()? <= 1 => ProcessState::Ended,
        "T" => ProcessState::Stopped,
        _ => ProcessState::Running,
    };
    let (parent, started) = (fields.get(PARENT)?.parse().ok()?, fields.get(START_TIME)?.parse().ok()?);
    Some(ProcessInfo { id: ProcessId { pid, started }, parent, state })
}

/// Returns the fields of `/proc/PID/stat` from the third on. The second is the program's name in parentheses, which may
/// itself contain spaces and parentheses.
pub fn stat_fields(pid: impl std::fmt::Display) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().map(Into::into).collect())
}

pub fn arguments(pid: u32) -> Option<Vec<OsString>> {
    strings_in(pid, "cmdline")
}

/// Returns the environment that a process was started with, as `NAME=VALUE` strings.
pub fn variables(pid: u32) -> Option<Vec<OsString>> {
    strings_in(pid, "environ")
}

/// Returns a value that is equal for two processes if file descriptor `descriptor` is the same pipe in both.
pub fn pipe_identity(pid: u32, descriptor: i32) -> Option<(u64, u64)> {
    fs::metadata(format!("/proc/{pid}/fd/{descriptor}")).ok().map(|pipe| (pipe.dev(), pipe.ino()))
}

/// Reads `/proc/PID/FILE` as a list of strings that each end in a NUL.
fn strings_in(pid: u32, file: &str) -> Option<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let strings = bytes.strip_suffix(b"\0").unwrap_or(&bytes).split(|byte| *byte == 0);
    Some(strings.map(|string| OsString::from_vec(string.into())).collect())
}

/// Reads another process's memory at `address` into `buffer`, and returns the number of bytes read. The read stops at
/// the first page that is not mapped.
pub fn read_memory(pid: i32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: `local` covers exactly `buffer`, and `remote` is only an address in another process.
    check(unsafe { libc::process_vm_readv(pid, &local, 1, &remote, 1, 0) }).map(|length| length as usize)
}

/// Returns the soft and hard `RLIMIT_LOCKS` of a process. If `new` is given, this also sets the limit, and returns the
/// old values. Linux ignores this limit and children inherit it, so guard uses it to mark a command's processes.
pub fn lock_limit(pid: i32, new: Option<(u64, u64)>) -> io::Result<(u64, u64)> {
    let new = new.map(|(rlim_cur, rlim_max)| libc::rlimit64 { rlim_cur, rlim_max });
    let mut old = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers are null or point to a limit that outlives the call.
    check(unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, new, &mut old) })?;
    Ok((old.rlim_cur, old.rlim_max))
}

/// Returns the wait status of a process that is not this one's child, once its parent has reaped it. This needs Linux
/// 6.15.
pub fn wait_status(pidfd: BorrowedFd<'_>) -> Option<i32> {
    const PIDFD_GET_INFO: u32 = 0xc040_ff0b;
    const INFO_EXIT: u64 = 1 << 3;
    #[repr(C)]
    struct Info {
        mask: u64,
        _ids: [u32; 13],
        exit_code: i32,
    }
    let mut info = Info { mask: INFO_EXIT, _ids: [0; 13], exit_code: 0 };
    // SAFETY: the request names a structure of 64 bytes, which `info` is.
    check(unsafe { libc::ioctl(pidfd.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) }).ok()?;
    (info.mask & INFO_EXIT != 0).then_some(info.exit_code)
}

/// Limits glibc's allocator to one arena, which all threads then share. With another C library it does nothing.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a parameter of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}
