//! Calls on files that have no safe wrapper.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};

use super::check;

/// Makes a FIFO, a socket's name or a device.
pub fn make_node(path: &Path, mode: u32, device: u64) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string that outlives the call.
    check(unsafe { libc::mknod(path.as_ptr(), mode as libc::mode_t, device as libc::dev_t) }).map(drop)
}

/// The bytes of a file in the store that is only ever replaced whole, without the cost of a copy.
pub fn map_own_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: guard never writes to such a file, and its folder is closed to other users. The map is a
    // private one, since some FUSE and 9p mounts refuse any other.
    unsafe { MmapOptions::new().populate().map_copy_read_only(file) }
}

/// Makes `target`, a new file that shares the blocks of `source`. Fails where the disk cannot.
#[cfg(target_os = "linux")]
pub fn clone_file(source: &File, target: &Path) -> io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    let clone = File::options().write(true).create_new(true).mode(0o600).open(target)?;
    rustix::fs::ioctl_ficlone(&clone, source).or_else(|refusal| {
        std::fs::remove_file(target)?;
        Err(refusal.into())
    })
}

#[cfg(target_vendor = "apple")]
pub fn clone_file(source: &File, target: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    rustix::fs::fclonefileat(source, rustix::fs::CWD, target, rustix::fs::CloneFlags::NOOWNERCOPY)?;
    // A clone takes on its source's flags and mode, and one that is locked could never be deleted.
    let path = CString::new(target.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string that outlives the call.
    check(unsafe { libc::chflags(path.as_ptr(), 0) })?;
    std::fs::set_permissions(target, std::fs::Permissions::from_mode(0o600))
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
pub fn clone_file(_source: &File, _target: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Succeeds only if nobody else has the file open. Closing the file gives the lease up.
#[cfg(target_os = "linux")]
pub fn take_lease(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    // If somebody opens the file meanwhile, this process gets a signal. SIGIO could kill it, and this cannot.
    const F_SETSIG: i32 = 10;
    // SAFETY: the descriptor is open, and the command takes an integer.
    unsafe { libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) };
    // SAFETY: as above.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) == 0 }
}

#[cfg(not(target_os = "linux"))]
pub fn take_lease(_file: &File) -> bool {
    false
}
