//! Calls on files that have no safe wrapper.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::check;

/// Makes a FIFO, a socket's name or a device.
pub fn make_node(path: &Path, mode: u32, device: u64) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string that outlives the call.
    check(unsafe { libc::mknod(path.as_ptr(), mode as libc::mode_t, device as libc::dev_t) }).map(drop)
}

/// Succeeds only if nobody else has the file open. Closing the file gives the lease up.
#[cfg(target_os = "linux")]
pub fn take_lease(file: &std::fs::File) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and the command takes an integer.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) == 0 }
}
