//! Reading and setting a file's mode, owner, times and extended attributes. Only [`set_mode`] follows a symlink.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirEntryExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use super::os;
use crate::platform::posix::STAT_BLOCK_BYTES;
use crate::platform::{Stat, Time};

impl From<Metadata> for Stat {
    fn from(info: Metadata) -> Self {
        Self::from(&info)
    }
}

impl From<&Metadata> for Stat {
    fn from(info: &Metadata) -> Self {
        // overlayfs gives a file a new birth time when it copies the file to its upper layer. So birth times are
        // ignored on every filesystem that, like overlayfs, has no block device.
        let born = info.created().ok().filter(|_| !is_virtual_device(info.dev()));
        let born = born.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let stat = Self {
            dev: info.dev(),
            ino: info.ino(),
            born: born.map_or(0, |since| since.as_nanos() as i64),
            mode: info.mode(),
            uid: info.uid(),
            gid: info.gid(),
            links: info.nlink() as u32,
            size: info.size(),
            mtime: Time(info.mtime(), info.mtime_nsec() as u32),
            ctime: Time(info.ctime(), info.ctime_nsec() as u32).nanos(),
        };
        if stat.is_device() { Self { size: info.rdev(), ..stat } } else { stat }
    }
}

/// Returns the metadata of `path`, without following a symlink.
pub fn lstat(path: &Path) -> io::Result<Stat> {
    fs::symlink_metadata(path).map(Stat::from)
}

pub fn fstat(file: &File) -> io::Result<Stat> {
    file.metadata().map(Stat::from)
}

/// Returns the full [`Stat`] of a path whose `Metadata` the caller has already. Only on Windows does that take another
/// system call.
pub fn complete(_path: &Path, info: &Metadata) -> Stat {
    info.into()
}

/// Returns the birth time of `path` in nanoseconds since 1970, or 0 if it is unknown. `stat` is the path's metadata.
/// Unlike [`Stat::born`], the result includes birth times on overlayfs.
pub fn birth(path: &Path, stat: &Stat) -> i64 {
    let ask = || fs::symlink_metadata(path).ok()?.created().ok()?.duration_since(UNIX_EPOCH).ok();
    if stat.born == 0 { ask().map_or(0, |since| since.as_nanos() as i64) } else { stat.born }
}

pub type OpenFolder = File;

/// Returns the metadata of `name` in a folder that `files::open_folder` opened. That is quicker than [`lstat`] with a
/// full path.
pub fn stat_in(folder: &OpenFolder, name: &OsStr) -> io::Result<Stat> {
    os::files::stat_in(folder, name)
}

/// Returns whether `path` exists, asking the filesystem itself and not the kernel's cache. Returns `None` if the system
/// cannot bypass the cache, or if the call failed.
pub fn exists_uncached(path: &Path) -> Option<bool> {
    os::files::exists_uncached(path)
}

/// Returns the bytes that a file takes up on its disk. A sparse or compressed file takes up less than its length.
pub fn allocated_bytes(info: &Metadata) -> u64 {
    info.blocks().saturating_mul(STAT_BLOCK_BYTES)
}

/// Returns the inode number of a directory entry.
pub fn inode_of(entry: &DirEntry) -> u64 {
    entry.ino()
}

/// Returns whether a [`Stat::dev`] belongs to a filesystem with no block device of its own, such as overlayfs.
pub fn is_virtual_device(device: u64) -> bool {
    os::files::is_virtual_device(device)
}

/// Returns the device number of `folder` and, on Linux, its mount id. A file can be renamed from one folder to another
/// only if both numbers are equal.
pub fn mount_id(folder: &Path) -> io::Result<(u64, u64)> {
    os::files::mount_id(folder)
}

/// Returns whether a write through a shared memory mapping is known to update this file's ctime. On tmpfs and overlayfs
/// it may not.
pub fn mapped_writes_update_ctime(file: &File) -> bool {
    os::files::mapped_writes_update_ctime(file)
}

/// Returns whether a file's birth time can change on this system. On macOS, setting an mtime that is older than the
/// birth time also lowers the birth time. Birth times then cannot tell two files apart, but APFS makes up for that by
/// never reusing an inode number.
pub fn birth_times_can_change() -> bool {
    fn try_out() -> io::Result<bool> {
        let (file, long_ago) = (tempfile::tempfile()?, UNIX_EPOCH + Duration::from_secs(1_000_000_000));
        file.set_modified(long_ago)?;
        Ok(file.metadata()?.created()? == long_ago)
    }
    static ANSWER: LazyLock<bool> = LazyLock::new(|| cfg!(target_os = "macos") || try_out().unwrap_or(false));
    *ANSWER
}

/// Returns whether a change failed because this user may not make it, or because the filesystem does not support it.
pub fn is_not_permitted(error: &io::Error) -> bool {
    // ENOTSUP and EOPNOTSUPP are the same number on Linux, but differ on macOS.
    let refusals = [libc::EPERM, libc::EACCES, libc::EINVAL, libc::ENOTSUP, libc::EOPNOTSUPP];
    error.raw_os_error().is_some_and(|number| refusals.contains(&number))
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Opens a file or a folder for [`set_file_mode`].
pub fn open_to_set_mode(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn set_file_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Sets the owner and the group, or only the group if this user may not give the file away.
pub fn set_owner(path: &Path, user: u32, group: u32) -> io::Result<()> {
    let chown = |user| std::os::unix::fs::lchown(path, user, Some(group));
    chown(Some(user)).or_else(|_| chown(None))
}

pub fn set_mtime(path: &Path, mtime: Time) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification: Timespec { tv_sec: mtime.0, tv_nsec: mtime.1.into() },
    };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Returns the names of a file's extended attributes, except those that the system maintains by itself.
pub fn xattr_names(path: &Path) -> io::Result<Vec<OsString>> {
    let list = read_whole(|buffer| rustix::fs::llistxattr(path, buffer))?;
    let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes);
    Ok(names.filter(|name| os::files::SYSTEM_XATTRS.iter().all(|own| name != own)).map(Into::into).collect())
}

pub fn xattr(path: &Path, name: &OsStr) -> io::Result<OsString> {
    read_whole(|buffer| rustix::fs::lgetxattr(path, name, buffer)).map(OsString::from_vec)
}

pub fn set_xattr(path: &Path, name: &OsStr, value: &OsStr) -> io::Result<()> {
    // Setting a resource fork on macOS does not truncate it, so the end of a longer old fork would remain.
    if name == "com.apple.ResourceFork" {
        // The file may have no resource fork yet. Any other problem also makes the write below fail.
        let _ = remove_xattr(path, name);
    }
    Ok(rustix::fs::lsetxattr(path, name, value.as_bytes(), XattrFlags::empty())?)
}

pub fn remove_xattr(path: &Path, name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::lremovexattr(path, name)?)
}

/// Calls `read` with ever larger buffers until one has room to spare. A buffer that is too short usually gives
/// ERANGE, but macOS fills it with the start of a resource fork and reports success.
fn read_whole(read: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> io::Result<Vec<u8>> {
    const LARGEST_BUFFER: usize = 1 << 28;
    let mut size = 256;
    while size <= LARGEST_BUFFER {
        let mut buffer = vec![0; size];
        match read(&mut buffer) {
            Ok(length) if length < size => {
                buffer.truncate(length);
                return Ok(buffer);
            }
            Ok(_) | Err(Errno::RANGE) => size *= 16,
            Err(error) => return Err(error.into()),
        }
    }
    Err(io::ErrorKind::FileTooLarge.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::files;

    #[test]
    fn a_value_is_read_whole_whether_a_short_buffer_is_refused_or_filled() {
        for length in [0, 255, 256, 257, 4096, 70_000] {
            let value: Vec<u8> = (0..length).map(|at| at as u8).collect();
            let cutting = |buffer: &mut [u8]| {
                let length = value.len().min(buffer.len());
                buffer[..length].copy_from_slice(&value[..length]);
                Ok(length)
            };
            let refusing = |buffer: &mut [u8]| {
                if buffer.len() < value.len() { Err(Errno::RANGE) } else { cutting(buffer) }
            };
            assert_eq!(read_whole(cutting).unwrap(), value);
            assert_eq!(read_whole(refusing).unwrap(), value);
        }
    }

    #[test]
    fn asking_by_name_and_by_path_agree() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "text").unwrap();
        std::os::unix::fs::symlink("file", folder.path().join("link")).unwrap();
        let opened = files::open_folder(folder.path()).unwrap();
        for name in ["file", "link"] {
            let by_path = Stat::from(fs::symlink_metadata(folder.path().join(name)).unwrap());
            assert_eq!(stat_in(&opened, name.as_ref()).unwrap(), by_path);
        }
    }
}
