//! Files as they are on disk: their state, their bytes, and ways to reach awkward ones.

mod access;
pub mod budget;
pub mod case;
pub mod change;
pub mod clock;
pub mod content;
pub mod git;
pub mod git_index;
pub mod identity;
pub mod input;
pub mod measure;
pub mod meta;
#[cfg(target_os = "linux")]
pub mod mounts;
pub mod parallel;
pub mod places;
pub mod spelling;
mod stat;
pub mod value;
pub mod worktrees;

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use crate::error::OrLog;

pub use access::{Unlock, insisting, reach};
pub use stat::{Stat, Time, births_move, lstat, mount_of};

/// The names in a folder, whatever its mode.
pub fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let list = |folder: &Path| fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect();
    insisting(&[folder], Unlock::Target, || reach(folder, list))
}

/// For `statat` on the names in it. Never follows a symlink.
pub fn open_folder(folder: &Path) -> io::Result<fs::File> {
    use rustix::fs::{Mode, OFlags};
    #[cfg(target_os = "linux")]
    let access = OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let access = OFlags::RDONLY;
    let flags = access | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::empty())?.into())
}

/// Renames, unless something is at `to`.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    reach(from, |from| {
        reach(to, |to| match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // Network filesystems lack the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match lstat(to)? {
                Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
                None => fs::rename(from, to),
            },
            result => Ok(result?),
        })
    })
}

pub fn hard_link(existing: &Path, new: &Path) -> io::Result<()> {
    reach(existing, |existing| reach(new, |new| fs::hard_link(existing, new)))
}

/// Whether this process may write to `path`, as far as its mode and its mount say.
pub fn is_writable(path: &Path) -> bool {
    reach(path, |path| Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?)).is_ok()
}

/// Not quite the opposite: after any other failure, nobody knows.
pub fn refuses_writing(path: &Path) -> bool {
    let asked = reach(path, |path| Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?));
    asked.is_err_and(|error| matches!(error.raw_os_error(), Some(libc::EACCES | libc::EPERM | libc::EROFS)))
}

/// Whether a write through a shared mapping moves this file's ctime. In memory and on overlays it may not.
#[cfg(target_os = "linux")]
pub fn dates_mapped_writes(file: &fs::File) -> bool {
    const EXT4_XFS_BTRFS_F2FS: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010];
    rustix::fs::fstatfs(file).is_ok_and(|info| EXT4_XFS_BTRFS_F2FS.contains(&(info.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn dates_mapped_writes(_file: &fs::File) -> bool {
    false
}

/// Runs `change`, and leaves the mtime of `folder` as it was.
pub fn keeping_mtime<T>(folder: &Path, change: impl FnOnce() -> T) -> T {
    let before = lstat(folder);
    let result = change();
    if let Ok(Some(before)) = before {
        meta::set_mtime(folder, before.mtime).or_log("keep the mtime of a folder");
    }
    result
}
