//! The trash holds deleted files and trees themselves, each moved there by one rename.

pub mod outside;
mod placing;

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

pub use self::placing::{Trashes, is_trash_folder, reopen_place};
use crate::disk::{self, Unlock};
use crate::platform::files;

/// Calls `visit` on `top`, and on the entries of each folder for which `visit` returns true. The walk enters no other
/// mount. It continues after a failure, and returns the last failure at the end.
pub fn walk(top: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> bool) -> io::Result<()> {
    let mount = disk::mount_of(top.parent().unwrap_or(top))?;
    let mut outcome = Ok(());
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let lstat = || disk::with_short_path(&path, |path| fs::symlink_metadata(path));
        let step = disk::with_owner_access(&[&path], Unlock::Ancestors, lstat).and_then(|info| {
            if info.is_dir() && !is_same_mount(disk::mount_of(&path)?, mount) {
                return Err(io::Error::other("a filesystem is mounted inside it"));
            }
            if visit(&path, &info) && info.is_dir() {
                pending.extend(disk::names_in(&path)?.into_iter().map(|name| path.join(name)));
            }
            Ok(())
        });
        if step.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
            outcome = step;
        }
    }
    outcome
}

/// Returns whether two pairs of a device number and a mount id name the same mount. The mount ids decide where the
/// system has them, because the device differs for a btrfs subvolume on the same mount, and is the same for a separate
/// bind mount.
pub fn is_same_mount(one: (u64, u64), other: (u64, u64)) -> bool {
    one.1 == other.1 && (one.1 != 0 || one.0 == other.0)
}

/// Deletes a saved file or folder for good, whatever its modes and depth. A folder is checked first and is left whole
/// if a filesystem is mounted inside it.
pub fn destroy(top: &Path) -> io::Result<()> {
    let remove = |path: &Path, act: fn(&Path) -> io::Result<()>| {
        disk::with_owner_access(&[path], Unlock::Ancestors, || disk::with_short_path(path, act))
    };
    match disk::lstat(top)? {
        None => return Ok(()),
        Some(stat) if !stat.is_dir() => return remove(top, files::remove_file),
        Some(_) => walk(top, &mut |_, _| true)?,
    }
    let mut folders = Vec::new();
    let mut failure = None;
    walk(top, &mut |path, info| {
        match info.is_dir() {
            true => folders.push(path.to_owned()),
            false => failure = failure.take().or(remove(path, files::remove_file).err()),
        }
        true
    })?;
    failure.map_or(Ok(()), Err)?;
    folders.iter().rev().try_for_each(|folder| remove(folder, |path| fs::remove_dir(path)))
}
