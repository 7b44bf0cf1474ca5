//! Reads and changes files on the disk, including files with very long paths or with modes that deny their owner
//! access.

mod access;
pub mod budget;
pub mod case;
pub mod change;
pub mod clock;
pub mod content;
pub mod git;
pub mod git_index;
pub mod hash;
pub mod identity;
pub mod input;
pub mod measure;
pub mod meta;
#[cfg(target_os = "linux")]
pub mod mounts;
pub mod parallel;
pub mod path_map;
pub mod places;
pub mod spelling;
mod stat;
pub mod transfer;
pub mod value;
pub mod worktrees;

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use crate::error::OrLog;
use crate::platform::{Access, files};

pub use access::{Unlock, with_owner_access, with_short_path};
pub use stat::{lstat, mount_of};

pub use crate::platform::files::open_folder;
pub use crate::platform::{Inode, Stat, Time};

/// Lists the names in a folder, even if its mode forbids that to its owner. This fails for a folder whose content is
/// only in the cloud, since listing the folder would download it.
pub fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    files::refuse_dataless(folder)?;
    let list = |folder: &Path| fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect();
    with_owner_access(&[folder], Unlock::Target, || with_short_path(folder, list))
}

/// Renames a file, but fails if something is already at `to`.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    with_short_path(from, |from| with_short_path(to, |to| files::rename_no_replace(from, to)))
}

pub fn hard_link(existing: &Path, new: &Path) -> io::Result<()> {
    with_short_path(existing, |existing| with_short_path(new, |new| fs::hard_link(existing, new)))
}

/// Returns whether the mode of `path` and its mount let this process write to it.
pub fn is_writable(path: &Path) -> bool {
    with_short_path(path, |path| files::check_access(path, Access::Write)).is_ok()
}

/// Returns whether the mode of `path` or its mount forbids writing. If the check fails for another reason, such as a
/// missing file, both this and [`is_writable`] return false.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor asks"))]
pub fn refuses_writing(path: &Path) -> bool {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    let asked = with_short_path(path, |path| files::check_access(path, Access::Write));
    asked.is_err_and(|error| matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem))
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

/// Returns the target of the symlink at `path`, or `None` if `stat` says that it is not a symlink or if it cannot be
/// read.
pub fn read_link(path: &Path, stat: &Stat) -> Option<std::path::PathBuf> {
    if !stat.is_symlink() {
        return None;
    }
    with_owner_access(&[path], Unlock::Ancestors, || with_short_path(path, |link| fs::read_link(link))).ok()
}
