//! Decides which paths a rollback may touch.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

/// Why a path, and everything under it, is left out of a rollback.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    /// The user excluded the path, or the path is skipped because it is in conflict.
    Excluded,
    /// Only the hunks that the user chose in the file are undone.
    Hunks,
    /// The path belongs to a git folder that is left as it is, as with `--keep-git`.
    Git,
    /// The path is build output that has changed since the operations ran.
    StaleBuild,
}

/// The paths that a rollback may touch. These are the paths that `--path` names, or all paths if it is not given,
/// except for the skipped ones. Skipping a folder skips everything in it, and a path that is skipped stays skipped.
#[derive(Debug, Clone)]
pub struct PathFilter<'a> {
    only: &'a [PathBuf],
    skipped: FxHashMap<PathBuf, SkipReason>,
    /// Every ancestor of a skipped path.
    above_skipped: FxHashSet<PathBuf>,
}

impl<'a> PathFilter<'a> {
    pub fn new(only: &'a [PathBuf]) -> Self {
        Self { only, skipped: FxHashMap::default(), above_skipped: FxHashSet::default() }
    }

    /// Skips `path` and all below it from now on. Returns false if it was skipped already.
    pub fn skip(&mut self, path: &Path, why: SkipReason) -> bool {
        if self.skipped.contains_key(path) {
            return false;
        }
        self.skipped.insert(path.to_owned(), why);
        self.above_skipped.extend(path.ancestors().skip(1).map(Path::to_owned));
        true
    }

    /// If `path` is skipped, returns the nearest skipped path at or above it, and the reason.
    pub fn skipped<'p>(&self, path: &'p Path) -> Option<(&'p Path, SkipReason)> {
        if self.skipped.is_empty() {
            return None;
        }
        path.ancestors().find_map(|up| Some((up, *self.skipped.get(up)?)))
    }

    /// Returns whether any path below `folder` is skipped.
    pub fn holds_skipped(&self, folder: &Path) -> bool {
        self.above_skipped.contains(folder)
    }

    /// Returns the skipped paths at or under `folder`.
    pub fn skipped_in(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, SkipReason)> {
        self.skipped.iter().filter(move |(path, _)| path.starts_with(folder)).map(|(path, why)| (path, *why))
    }

    /// Returns whether the filter allows every path.
    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.skipped.is_empty()
    }

    /// Returns whether `--path` was given.
    pub fn is_limited(&self) -> bool {
        !self.only.is_empty()
    }

    /// Returns whether `--path` names `path`, or a folder that contains it.
    pub fn names(&self, path: &Path) -> bool {
        self.only.iter().any(|only| path.starts_with(only))
    }

    pub fn is_asked_for(&self, path: &Path) -> bool {
        !self.is_limited() || self.names(path)
    }

    /// Returns whether `--path` names `folder`, or something inside it.
    pub fn leads_to_asked(&self, folder: &Path) -> bool {
        self.only.iter().any(|only| only.starts_with(folder))
    }
}
