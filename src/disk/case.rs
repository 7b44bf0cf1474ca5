//! Whether a folder ignores case, for names that are not in it yet, and whole paths as the disk spells them.
//!
//! No flag says so everywhere, so this asks the disk, by looking a name up in another case.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::Stat;
use super::spelling::Spellings;

/// `folder` need not exist yet.
pub fn ignores_case(folder: &Path) -> bool {
    let mut existing =
        folder.ancestors().filter_map(|folder| Some((folder, Stat::from(folder.metadata().ok()?).dev)));
    let Some((nearest, device)) = existing.next() else { return false };
    // The folder's own name saves listing it, unless that name lies on another disk.
    let parent = existing.next().filter(|(_, other)| *other == device).map(|(parent, _)| parent);
    parent
        .and_then(|parent| is_found_in_any_case(parent, nearest.file_name()?))
        .or_else(|| names_in(nearest).find_map(|name| is_found_in_any_case(nearest, &name)))
        .or_else(|| parent.map(ignores_case))
        .unwrap_or(false)
}

/// Whether `name`, which exists in `folder`, is found in another case too. `None` if it has no other.
fn is_found_in_any_case(folder: &Path, name: &OsStr) -> Option<bool> {
    let other =
        [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
    if folder.join(&other).symlink_metadata().is_err() {
        return Some(false);
    }
    // Inode numbers cannot tell two files from two spellings: FUSE makes one up for each spelling.
    Some(names_in(folder).filter(|listed| *listed == other || listed == name).count() < 2)
}

/// Lazily, since the first name nearly always answers. A folder that cannot be listed has none.
fn names_in(folder: &Path) -> impl Iterator<Item = OsString> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name())
}

/// An absolute path, with each name that exists spelt as the disk has it.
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
