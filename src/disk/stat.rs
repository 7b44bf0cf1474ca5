//! Reads a file's metadata, however long its path and whatever the modes of the folders above it.

use std::io;
use std::path::Path;

use super::{Stat, Unlock, with_owner_access, with_short_path};
use crate::platform::metadata;

/// Returns the metadata of `path` without following a symlink, or `None` if nothing is there.
pub fn lstat(path: &Path) -> io::Result<Option<Stat>> {
    match with_owner_access(&[path], Unlock::Ancestors, || with_short_path(path, metadata::lstat)) {
        Ok(stat) => Ok(Some(stat)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Returns an id of the folder's mount. A file can be renamed between two folders only if their ids are equal.
pub fn mount_of(folder: &Path) -> io::Result<(u64, u64)> {
    with_owner_access(&[folder], Unlock::Ancestors, || with_short_path(folder, metadata::mount_id))
}
