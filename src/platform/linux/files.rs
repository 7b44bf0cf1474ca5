//! The Linux versions of the file operations that differ on macOS. `unix::files` and `unix::metadata` wrap them, and
//! document what callers can rely on.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, OFlags, SeekFrom, StatxFlags, makedev, statx};
use rustix::io::Errno;

use crate::platform::posix::{STAT_BLOCK_BYTES, private_options, stat_at};
use crate::platform::{DiskSpace, Stat, Time};

/// The flag that opens a folder only for looking up names in it, which works even if its mode forbids listing it.
pub const FOLDER_ACCESS: OFlags = OFlags::PATH;

pub const KEEP_ACCESS_TIME: OFlags = OFlags::NOATIME;

/// The extended attributes that the system maintains by itself, and that a restore must leave alone. Linux has none.
pub const SYSTEM_XATTRS: [&str; 0] = [];

/// Returns false, since Linux has no flag for a file whose content is only in the cloud.
pub fn is_dataless_at(_folder: BorrowedFd<'_>, _name: &OsStr) -> bool {
    false
}

/// Calls `act` with a path to the same file that fits in `PATH_MAX`. The leading folders of a longer path are opened,
/// and replaced by `/proc/self/fd/N`.
pub fn with_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    /// The longest path that is used in one piece. It leaves room under `PATH_MAX` for one more name.
    const LONGEST: usize = 3800;
    if path.as_os_str().len() < LONGEST {
        return act(path);
    }
    let mut short = PathBuf::new();
    let mut _anchor = None;
    for part in path.components() {
        if short.as_os_str().len() + part.as_os_str().len() >= LONGEST {
            let folder = File::open(&short)?;
            short = format!("/proc/self/fd/{}", folder.as_raw_fd()).into();
            _anchor = Some(folder);
        }
        short.push(part);
    }
    act(&short)
}

pub fn clone_file(source: &File, target: &Path) -> io::Result<()> {
    let clone = private_options().write(true).create_new(true).open(target)?;
    clone_into(source, &clone).or_else(|refusal| {
        std::fs::remove_file(target)?;
        Err(refusal)
    })
}

pub fn must_be_replaced(_file: &File) -> bool {
    false
}

pub fn clone_into(source: &File, target: &File) -> io::Result<()> {
    Ok(rustix::fs::ioctl_ficlone(target, source)?)
}

/// Returns whether `file` is sparse, and `SEEK_DATA` can be trusted to find its holes.
///
/// In a folder that a Mac shares with a Linux container, `SEEK_DATA` behaves as on macOS and may skip data. To detect
/// that, this function seeks from an offset inside the file's first data region. A correct filesystem returns that same
/// offset.
pub fn reports_holes(file: &File) -> bool {
    let Ok(info) = file.metadata() else { return false };
    let seek = |offset| rustix::fs::seek(file, SeekFrom::Data(offset));
    let stays_put = |first: u64| {
        let inside = (first + 1).min(info.len() - 1);
        seek(inside) == Ok(inside)
    };
    let is_sparse = info.blocks().saturating_mul(STAT_BLOCK_BYTES) < info.len();
    is_sparse
        && match seek(0) {
            Ok(first_data) => stays_put(first_data),
            // ENXIO means that the whole file is one hole.
            Err(error) => error == Errno::NXIO,
        }
}

/// Returns the first offset from `offset` on that may hold data, or `None` if only a hole follows.
pub fn next_data(file: &File, offset: u64) -> Option<u64> {
    match rustix::fs::seek(file, SeekFrom::Data(offset)) {
        Ok(data) => Some(data),
        Err(Errno::NXIO) => None,
        Err(_) => Some(offset),
    }
}

pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data()
}

pub fn space(path: &Path) -> io::Result<DiskSpace> {
    let disk = rustix::fs::statvfs(path)?;
    let [total, available] =
        [disk.f_blocks, disk.f_bavail].map(|blocks| blocks.saturating_mul(disk.f_frsize));
    Ok(DiskSpace { total, available })
}

/// Returns the device number and the kernel's mount id of `folder`. Two bind mounts of one device differ in the id.
pub fn mount_id(folder: &Path) -> io::Result<(u64, u64)> {
    let info = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID)?;
    Ok((makedev(info.stx_dev_major, info.stx_dev_minor), info.stx_mnt_id))
}

pub fn exists_uncached(path: &Path) -> Option<bool> {
    match statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW | AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS) {
        Ok(_) => Some(true),
        Err(Errno::NOENT) => Some(false),
        Err(_) => None,
    }
}

/// Returns whether `device` has the major number 0, which Linux gives to filesystems that have no block device.
pub fn is_virtual_device(device: u64) -> bool {
    rustix::fs::major(device) == 0
}

pub fn stat_in(folder: &File, name: &OsStr) -> io::Result<Stat> {
    let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
    let info = match statx(folder, name, AtFlags::SYMLINK_NOFOLLOW, wanted) {
        // Old kernels lack `statx`, and old container engines forbid it.
        Err(Errno::NOSYS | Errno::PERM) => return stat_at(folder, name, |_| 0),
        info => info?,
    };
    let time = |at: rustix::fs::StatxTimestamp| Time(at.tv_sec, at.tv_nsec);
    // A birth time is ignored on major device 0, since overlayfs changes it when it copies a file to its upper layer.
    let has_birth = info.stx_mask & StatxFlags::BTIME.bits() != 0 && info.stx_dev_major != 0;
    let stat = Stat {
        dev: makedev(info.stx_dev_major, info.stx_dev_minor),
        ino: info.stx_ino,
        born: if has_birth { time(info.stx_btime).nanos().max(0) } else { 0 },
        mode: info.stx_mode.into(),
        uid: info.stx_uid,
        gid: info.stx_gid,
        links: info.stx_nlink,
        size: info.stx_size,
        mtime: time(info.stx_mtime),
        ctime: time(info.stx_ctime).nanos(),
    };
    Ok(if stat.is_device() {
        Stat { size: makedev(info.stx_rdev_major, info.stx_rdev_minor), ..stat }
    } else {
        stat
    })
}

pub fn mapped_writes_update_ctime(file: &File) -> bool {
    const EXT4_XFS_BTRFS_F2FS: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010];
    rustix::fs::fstatfs(file).is_ok_and(|info| EXT4_XFS_BTRFS_F2FS.contains(&(info.f_type as u32)))
}

/// Takes a write lease, and returns whether that succeeded. The kernel grants one only if nobody else has the file
/// open. Closing the file releases the lease.
pub fn take_lease(file: &File) -> bool {
    set_lease(file, libc::F_WRLCK).is_ok()
}

/// Returns whether some process has `file` open for writing. The test is to ask for a read lease, which the kernel
/// refuses with `EAGAIN` in that case. Returns false on a filesystem without leases, and for another user's file.
pub fn is_open_for_writing(file: &File) -> bool {
    set_lease(file, libc::F_RDLCK).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

fn set_lease(file: &File, kind: i32) -> io::Result<()> {
    // If another process opens the file during the lease, this process gets a signal. The default, SIGIO, would kill
    // it, so ask for SIGURG, which is ignored.
    const F_SETSIG: i32 = 10;
    // SAFETY: the descriptor is open, and the command takes an integer.
    unsafe { libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) };
    // SAFETY: the descriptor is open, and the command takes an integer.
    let is_granted = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) } == 0;
    if is_granted { Ok(()) } else { Err(io::Error::last_os_error()) }
}
