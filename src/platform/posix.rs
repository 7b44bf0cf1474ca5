//! Helpers for POSIX calls, shared by `linux`, `macos` and `unix`.
//!
//! `unix` imports from `linux` or `macos`, so keeping these helpers in `unix` would make a cycle.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::AtFlags;

use super::types::{Stat, Time};

/// The size of the blocks that `st_blocks` counts, whatever block size the filesystem uses.
pub const STAT_BLOCK_BYTES: u64 = 512;

/// Converts the return value of a C call that reports failure by returning -1 and setting errno.
pub fn check<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Returns options that create a file which only its owner can read and write.
pub fn private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Returns the metadata of `name` in `folder` through `fstatat`, without following a symlink. `birth_of` extracts
/// the birth time, which only some systems have in their `struct stat`.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub fn stat_at(folder: &File, name: &OsStr, birth_of: fn(&rustix::fs::Stat) -> i64) -> io::Result<Stat> {
    let info = rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let stat = Stat {
        dev: info.st_dev as u64,
        ino: info.st_ino as u64,
        born: birth_of(&info),
        mode: info.st_mode as u32,
        uid: info.st_uid,
        gid: info.st_gid,
        links: info.st_nlink as u32,
        size: info.st_size as u64,
        mtime: Time(info.st_mtime as i64, info.st_mtime_nsec as u32),
        ctime: Time(info.st_ctime as i64, info.st_ctime_nsec as u32).nanos(),
    };
    Ok(if stat.is_device() { Stat { size: info.st_rdev as u64, ..stat } } else { stat })
}
