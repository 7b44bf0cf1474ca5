//! Finds out whether a folder ignores the case of names, and in which case the disk stores a path.
//!
//! No portable call reports whether a folder ignores case, so this module tests it by looking up an existing name in
//! the other letter case.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::spelling::Spellings;
use crate::platform::metadata;

/// Returns whether names in `folder` ignore case. The folder need not exist yet.
pub fn ignores_case(folder: &Path) -> bool {
    let mut existing =
        folder.ancestors().filter_map(|folder| Some((folder, metadata::mount_id(folder).ok()?.0)));
    let Some((nearest, device)) = existing.next() else { return false };
    // Testing with the folder's own name avoids listing the folder. But that name is looked up in the parent, so the
    // answer holds only if the parent is on the same device.
    let parent = existing.next().filter(|(_, other)| *other == device).map(|(parent, _)| parent);
    parent
        .and_then(|parent| is_found_in_any_case(parent, nearest.file_name()?))
        .or_else(|| names_in(nearest).find_map(|name| is_found_in_any_case(nearest, &name)))
        .or_else(|| parent.map(ignores_case))
        .unwrap_or(false)
}

/// Returns whether `name`, which exists in `folder`, is also found in the other letter case. Returns `None` if the name
/// has no ASCII letters.
fn is_found_in_any_case(folder: &Path, name: &OsStr) -> Option<bool> {
    let other =
        [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
    if folder.join(&other).symlink_metadata().is_err() {
        return Some(false);
    }
    // The other spelling may be a second file, as with `Makefile` and `makefile`, and then the listing has both names.
    // Comparing inode numbers would not do, since FUSE makes one up for each spelling.
    Some(names_in(folder).filter(|listed| *listed == other || listed == name).count() < 2)
}

/// Lists a folder lazily, since the first name is nearly always enough. A folder that cannot be listed yields no
/// names.
fn names_in(folder: &Path) -> impl Iterator<Item = OsString> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name())
}

/// Returns an absolute path with each existing component in the letter case that the disk stores.
pub fn as_stored(path: &Path, spellings: &mut Spellings) -> PathBuf {
    let mut stored = PathBuf::new();
    for part in path.components() {
        stored.push(part);
        if let Some(respelt) = spellings.respelt(&stored) {
            stored = respelt;
        }
    }
    stored
}
