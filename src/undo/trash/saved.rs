//! What the store still holds of deleted and overwritten files, by the paths that they came from.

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

    /// What was at `path`, inside a folder that went whole. A symlink in it is never followed.
    pub fn inside(&self, path: &Path) -> Option<Self> {
        let tree = self.tree().filter(|_| path.starts_with(&self.path))?;
        let place = rebased(path, &self.path, tree);
        let is_folder = |up: &Path| matches!(disk::lstat(up), Ok(Some(stat)) if stat.is_dir());
        place.ancestors().skip(1).take_while(|up| up.starts_with(tree)).all(is_folder).then_some(())?;
        Some(Self { path: path.into(), version: Version::in_trash(place)?, deleted: true })
    }

    /// Returns the direct children of a folder that was trashed in one rename, sorted by name.
    pub fn children(&self) -> Vec<Self> {
        let mut names = self.tree().and_then(|tree| disk::names_in(tree).ok()).unwrap_or_default();
        names.sort();
        names.into_iter().filter_map(|name| self.inside(&self.path.join(name))).collect()
    }

    /// Returns all of this if it lies under `wanted`, or else the part of it that is at `wanted`.
    pub fn narrowed_to(self, wanted: &Path) -> Option<Self> {
        if self.path.starts_with(wanted) { Some(self) } else { self.inside(wanted) }
    }
}

/// Whether the store may hold files that the operation destroyed. This does not read the operation's journal.
pub fn may_hold(operation: &Operation) -> bool {
    operation.summary.has_destroyed() && !operation.has_expired_whole()
}

/// What the operation has destroyed and no rollback has brought back. A folder comes before what it held.
pub fn by(store: &Store, operation: &Operation) -> Result<Vec<Saved>> {
    let mut all = Vec::new();
    for (at, change) in (0..).zip(store.outline(operation)?.changes) {
        let path = change.path_before();
        let is_due = change.kind.is_some() && operation.still_has(at) && !operation.has_expired_at(path);
        let Some(version) = change.destroyed().filter(|_| is_due) else { continue };
        let is_back = || !operation.reversals.is_empty() && path.symlink_metadata().is_ok();
        let is_there = match &version.content {
            // A partial rollback may have emptied the saved folder.
            Content::Trashed(tree) if version.stat.is_dir() && is_back() => {
                disk::names_in(&tree.place).is_ok_and(|names| !names.is_empty())
            }
            Content::Trashed(trashed) => matches!(disk::lstat(&trashed.place), Ok(Some(_))),
            Content::Blob(hash) => store.content().contains(*hash),
            Content::Target(_) | Content::None => !(version.stat.is_dir() && is_back()),
            Content::NotSaved(_) => false,
        };
        all.extend(is_there.then(|| Saved {
            path: path.into(),
            version: version.clone(),
            deleted: change.after.is_none(),
        }));
    }
    all.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(all)
}
