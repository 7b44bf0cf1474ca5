//! Inspects processes, and changes the settings of the current process.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use rustix::process::Pid;

use super::descriptors::ALWAYS_KEPT;
pub use super::descriptors::Inherited;
use super::os;
use crate::error::OrLog;
use crate::platform::ProcessInfo;
use crate::platform::exit::Termination;
#[cfg(target_os = "linux")]
pub use crate::platform::linux::process::{lock_limit, read_memory, wait_status};
use crate::platform::posix::check;

/// Returns a process's start time, parent and state, or `None` if it does not exist or is hidden from this user.
pub fn info(pid: u32) -> Option<ProcessInfo> {
    os::process::info(pid)
}

/// Returns the arguments that a process was started with, beginning with `argv[0]`.
pub fn arguments(pid: u32) -> Option<Vec<OsString>> {
    os::process::arguments(pid)
}

/// Returns whether any process has this pid, even a process of another user.
pub fn exists(pid: u32) -> bool {
    to_pid(pid).is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

pub(super) fn to_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

pub fn termination(status: ExitStatus) -> Termination {
    status.signal().map_or(Termination::Exited(status.code().unwrap_or(0) as u8), Termination::Signaled)
}

/// Gives this process the lowest scheduling priority. Only a background worker should call this, since the priority
/// cannot be raised again.
pub fn lower_priority() {
    rustix::process::nice(19).or_log("lower this process's priority");
}

/// Returns a path by which this process's executable can be started again.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    // On Linux, `/proc/self/exe` still works after an upgrade has deleted the executable.
    Ok(if cfg!(target_os = "linux") && !path.exists() { "/proc/self/exe".into() } else { path })
}

/// Returns a second handle on this process's stderr, which the debug log can keep when the process detaches.
pub fn duplicate_stderr() -> io::Result<File> {
    io::stderr().as_fd().try_clone_to_owned().map(File::from)
}

/// Marks the debug log's file, so that [`detach`] leaves it open.
pub fn keep_log_open(log: &File) {
    ALWAYS_KEPT.get_or_init(|| log.as_raw_fd());
}

/// Detaches this process from its caller's terminal, signals, current folder and open files, so that it can outlive the
/// caller without holding it up. Returns the former stdout, which is the only way left to reply.
pub fn detach() -> io::Result<File> {
    let answers = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    detach_keeping(Inherited::note(), &[answers.as_raw_fd()]);
    Ok(answers)
}

/// Starts a new session, changes to `/`, and redirects the `inherited` file descriptors to `/dev/null`, except those in
/// `kept`.
pub fn detach_keeping(inherited: Inherited, kept: &[RawFd]) {
    rustix::process::setsid().or_log("leave the session");
    std::env::set_current_dir("/").or_log("leave the folder");
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        inherited.release(kept, null.as_fd());
    }
}

/// Makes all threads allocate from one heap. In a short-lived process, setting up a heap for each thread takes
/// longer than it saves.
pub fn share_one_heap() {
    os::process::share_one_heap();
}

/// Calls `work` with the 8 MB of stack that guard's parsers need for deeply nested input. On Unix the main thread
/// normally has that much already.
pub fn with_full_stack<T: Send>(work: fn() -> T) -> T {
    work()
}

/// Returns the process group id of `pid`, or of this process for `None`. The id is 0 if the group's leader is outside
/// this pid namespace, as under `docker exec`. rustix's `Pid` cannot be 0, so this calls libc.
pub fn group_of(pid: Option<Pid>) -> Option<i32> {
    // SAFETY: the call takes and returns plain numbers.
    check(unsafe { libc::getpgid(Pid::as_raw(pid)) }).ok()
}
