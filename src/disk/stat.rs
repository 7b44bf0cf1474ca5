//! Asking about a file, however long its path and whatever the modes of the folders above it.

use std::path::Path;
use std::{fs, io};

use super::{Stat, Unlock, insisting, reach};
use crate::platform::metadata;

/// `None` if nothing is there.
pub fn lstat(path: &Path) -> io::Result<Option<Stat>> {
    match insisting(&[path], Unlock::Way, || reach(path, |path| fs::symlink_metadata(path))) {
        Ok(info) => Ok(Some(info.into())),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Equal for two folders if a file can be renamed from one to the other.
pub fn mount_of(folder: &Path) -> io::Result<(u64, u64)> {
    insisting(&[folder], Unlock::Way, || reach(folder, metadata::mount_id))
}
