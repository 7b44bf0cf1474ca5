//! The macOS versions of the file operations that differ on Linux. `unix::files` and `unix::metadata` wrap them, and
//! document what callers can rely on.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::macos::fs::MetadataExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, CloneFlags, OFlags};

use crate::platform::posix::{check, stat_at};
use crate::platform::{DiskSpace, Stat, Time};

pub const FOLDER_ACCESS: OFlags = OFlags::RDONLY;

pub const KEEP_ACCESS_TIME: OFlags = OFlags::empty();

/// The extended attributes that macOS sets when a file is merely opened or written, and that a restore must leave
/// alone. No program may remove the first two.
pub const SYSTEM_XATTRS: [&str; 3] = ["com.apple.provenance", "com.apple.macl", "com.apple.lastuseddate#PS"];

/// The flag of a file or folder whose content iCloud, or another file provider, has evicted from the disk.
const SF_DATALESS: u32 = 0x4000_0000;

pub fn is_dataless_at(folder: BorrowedFd<'_>, name: &OsStr) -> bool {
    rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
        .is_ok_and(|info| info.st_flags & SF_DATALESS != 0)
}

/// Calls `act` with `path` unchanged. macOS has nothing like `/proc/self/fd/N/name`, so a path beyond `PATH_MAX` fails.
pub fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    act(path)
}

/// Creates `target` as a copy-on-write clone of `source`, unless `source` is locked by a flag such as `uchg`.
///
/// A clone inherits its source's flags, and they cannot be cleared: only root may clear some of the locks, and clearing
/// `UF_COMPRESSED` would leave a compressed file empty.
pub fn clone_file(source: &File, target: &Path) -> io::Result<()> {
    const SF_NOUNLINK: u32 = 0x0010_0000;
    const LOCKS: u32 =
        libc::UF_IMMUTABLE | libc::UF_APPEND | libc::SF_IMMUTABLE | libc::SF_APPEND | SF_NOUNLINK;
    if source.metadata()?.st_flags() & LOCKS != 0 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    rustix::fs::fclonefileat(source, CWD, target, CloneFlags::NOOWNERCOPY)?;
    fs::set_permissions(target, Permissions::from_mode(0o600)).inspect_err(|_| drop(fs::remove_file(target)))
}

/// Returns whether `file` is a Mach-O program or library, which must not be overwritten in place. The kernel caches
/// code signatures by inode, and kills a program whose content no longer matches.
pub fn must_be_replaced(file: &File) -> bool {
    const MACH_O: [u8; 4] = [0xcf, 0xfa, 0xed, 0xfe];
    const UNIVERSAL: [u8; 4] = [0xca, 0xfe, 0xba, 0xbe];
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && [MACH_O, UNIVERSAL].contains(&magic)
}

/// Always fails, since APFS clones only into a file that does not exist yet.
pub fn clone_into(_source: &File, _target: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Returns false, so that callers read every byte. On macOS, `SEEK_DATA` from inside data may skip to the next data
/// region.
pub fn reports_holes(_file: &File) -> bool {
    false
}

pub fn next_data(_file: &File, offset: u64) -> Option<u64> {
    Some(offset)
}

/// Flushes `file` with `F_FULLFSYNC`, since `fsync` leaves the data in the drive's cache. Network filesystems refuse
/// `F_FULLFSYNC`, which makes the standard library's `sync_all` fail on them, so this falls back to `fsync`.
pub fn sync(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the command takes no argument.
    match check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_FULLFSYNC) }) {
        Err(error) if error.raw_os_error() == Some(libc::EIO) => Err(error),
        Err(_) => Ok(rustix::fs::fsync(file)?),
        Ok(_) => Ok(()),
    }
}

pub fn sync_data(file: &File) -> io::Result<()> {
    sync(file)
}

/// Returns the size and free space of a filesystem. It uses `statfs`, since `statvfs` on macOS counts blocks in 32
/// bits, which is too few for a large disk.
pub fn space(path: &Path) -> io::Result<DiskSpace> {
    let disk = rustix::fs::statfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_bsize.into());
    Ok(DiskSpace { total: bytes(disk.f_blocks), available: bytes(disk.f_bavail) })
}

pub fn mount_id(folder: &Path) -> io::Result<(u64, u64)> {
    Ok((fs::metadata(folder)?.st_dev(), 0))
}

pub fn exists_uncached(_path: &Path) -> Option<bool> {
    None
}

/// Returns false, since macOS has no overlay filesystem.
pub fn is_virtual_device(_device: u64) -> bool {
    false
}

pub fn stat_in(folder: &File, name: &OsStr) -> io::Result<Stat> {
    let born =
        |info: &rustix::fs::Stat| Time(info.st_birthtime, info.st_birthtime_nsec as u32).nanos().max(0);
    stat_at(folder, name, born)
}

pub fn mapped_writes_update_ctime(_file: &File) -> bool {
    false
}

/// Returns false, since macOS has no file leases, and so cannot tell whether another process has the file open.
pub fn take_lease(_file: &File) -> bool {
    false
}

/// Returns false, since without file leases macOS cannot tell whether another process is writing to a file.
pub fn is_open_for_writing(_file: &File) -> bool {
    false
}
