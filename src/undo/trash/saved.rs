//! Finds the deleted and overwritten files that the store still holds, by their original paths.

use std::path::{Path, PathBuf};

use crate::disk::path_map::rebased;
use crate::disk::{self, Stat};
use crate::error::Result;
use crate::store::{Content, Operation, Store, Version};

/// A version of a file or folder that an operation destroyed, and that the store still holds.
#[derive(Debug, Clone)]
pub struct Saved {
    /// The path that the file had.
    pub path: PathBuf,
    pub version: Version,
    /// Whether the file was deleted, as opposed to overwritten.
    pub deleted: bool,
}

impl Saved {
    pub fn stat(&self) -> &Stat {
        &self.version.stat
    }

    /// Returns the place in the trash, if this is a folder that was moved there in one rename.
    pub fn tree(&self) -> Option<&Path> {
        self.version.trashed().filter(|_| self.stat().is_dir())
    }

    /// If this is a folder that was trashed in one rename, returns the entry in it whose original path is `path`.
    /// Symlinks in the folder are never followed.
    pub fn inside(&self, path: &Path) -> Option<Self> {
        let tree = self.tree().filter(|_| path.starts_with(&self.path))?;
        let place = rebased(path, &self.path, tree);
        let is_folder = |up: &Path| matches!(disk::lstat(up), Ok(Some(stat)) if stat.is_dir());
        if !place.ancestors().skip(1).take_while(|up| up.starts_with(tree)).all(is_folder) {
            return None;
        }
        Some(Self { path: path.into(), version: Version::in_trash(place)?, deleted: true })
    }

    /// Returns the direct children of a folder that was trashed in one rename, sorted by name.
    pub fn children(&self) -> Vec<Self> {
        let mut names = self.tree().and_then(|tree| disk::names_in(tree).ok()).unwrap_or_default();
        names.sort();
        names.into_iter().filter_map(|name| self.inside(&self.path.join(name))).collect()
    }

    /// Returns `self` if it lies at or under `wanted`. If it is a folder that contains `wanted`, returns that entry.
    pub fn narrowed_to(self, wanted: &Path) -> Option<Self> {
        if self.path.starts_with(wanted) { Some(self) } else { self.inside(wanted) }
    }
}

/// Returns whether the store may hold files that the operation destroyed, without reading the operation's journal.
pub fn may_hold(operation: &Operation) -> bool {
    operation.summary.has_destroyed() && !operation.has_expired_whole()
}

/// Returns the saved versions of what the operation destroyed, except those that a rollback has restored. They are
/// sorted by path, so a folder comes before its contents.
pub fn by(store: &Store, operation: &Operation) -> Result<Vec<Saved>> {
    let mut all = Vec::new();
    for (at, change) in (0..).zip(store.outline(operation)?.changes) {
        let path = change.path_before();
        let is_restorable =
            change.kind.is_some() && operation.is_change_in_effect(at) && !operation.has_expired_at(path);
        let Some(version) = change.destroyed().filter(|_| is_restorable).map(Version::restorable) else {
            continue;
        };
        let is_back = || !operation.reversals.is_empty() && path.symlink_metadata().is_ok();
        let is_still_saved = match &version.content {
            // A partial rollback may have emptied the saved folder.
            Content::Trashed(tree) if version.stat.is_dir() && is_back() => {
                disk::names_in(&tree.place).is_ok_and(|names| !names.is_empty())
            }
            Content::Trashed(trashed) => matches!(disk::lstat(&trashed.place), Ok(Some(_))),
            Content::Blob(hash) => store.content().contains(*hash),
            Content::Target(_) | Content::None => !(version.stat.is_dir() && is_back()),
            Content::NotSaved(_) => false,
        };
        all.extend(is_still_saved.then(|| Saved {
            path: path.into(),
            version,
            deleted: change.after.is_none(),
        }));
    }
    all.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(all)
}
