//! Isolates a child process: closes what it inherited, moves it into new namespaces, and drops its capabilities.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, Signal};
use rustix::thread::{CapabilitySet, UnshareFlags};

use super::process;
use crate::platform::exit::Exit;
use crate::platform::posix::check;

/// The capabilities that root needs in order to read and change any user's files.
pub const FILE_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID);

/// Forks a child that runs `work` through [`run_isolated`]. The calling process must have only one thread.
pub fn fork(keep: &[RawFd], work: impl FnOnce() -> u8) -> io::Result<Pid> {
    process::fork(|| run_isolated(keep, work))
}

/// Runs `work` in this newly started process, and exits with its result.
///
/// The process dies with the thread that started it. It has default signal handling, and every file descriptor is
/// closed except stdin, stdout, stderr and those in `keep`.
pub fn run_isolated(keep: &[RawFd], work: impl FnOnce() -> u8) -> ! {
    // The call fails only for a signal that does not exist.
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    reset_signals();
    let status = if close_all_but(keep) { work() } else { Exit::GuardFailed.code() };
    // SAFETY: ends the child without running the parent's exit handlers.
    unsafe { libc::_exit(status.into()) }
}

/// Restores the default action of each standard signal, and unblocks all signals.
fn reset_signals() {
    // SAFETY: default dispositions and an empty mask refer to no memory of ours.
    unsafe {
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// Closes every file descriptor above stderr that is not in `keep`, and returns whether that succeeded.
fn close_all_but(keep: &[RawFd]) -> bool {
    let mut ends: Vec<u32> = keep.iter().map(|fd| fd.unsigned_abs()).chain([2, u32::MAX]).collect();
    ends.sort_unstable();
    ends.windows(2).filter(|pair| pair[0] >= 2 && pair[1] - pair[0] > 1).all(|pair| {
        // SAFETY: the owners of these descriptors live in frames that the child never returns to.
        unsafe { libc::syscall(libc::SYS_close_range, pair[0] + 1, pair[1] - 1, 0) == 0 }
    })
}

pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of file descriptors is unsound, and its flag is removed here.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces - UnshareFlags::FILES) }?)
}

/// Sets or clears the read-only flag of the mount at `path` and of all mounts below it.
pub fn set_read_only(path: &Path, read_only: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (set, clear) = if read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let change = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
    // SAFETY: the call reads the path and `size` bytes of `change`.
    check(unsafe { libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), libc::AT_RECURSIVE, &change, size) })
        .map(drop)
}

/// Turns on the loopback interface of a new network namespace.
pub fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SocketType};
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: the structure is plain data, for which zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: the request reads one `ifreq`.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

/// Drops every capability that is not in `kept`, for the calling thread and every process that it starts.
pub fn keep_capabilities(kept: CapabilitySet) -> io::Result<()> {
    // Without `no_new_privs`, a process of root would regain the dropped capabilities at its next `exec`.
    rustix::thread::set_no_new_privs(true)?;
    let mut sets = rustix::thread::capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
