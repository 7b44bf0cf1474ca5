//! Which paths a rollback may touch: those asked for, less those that it is to leave alone.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

/// Why a path, with all that is under it, stays as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    /// The user left it out, by name or because it is in conflict.
    Excluded,
    /// Only chosen hunks of it are undone.
    Hunks,
    /// It belongs to a repository that stays as it is.
    Git,
    /// It is build output that has changed since.
    Stale,
}

#[derive(Debug, Clone)]
pub struct PathFilter<'a> {
    only: &'a [PathBuf],
    skipped: FxHashMap<PathBuf, SkipReason>,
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

    /// The path or the folder above it that stays, and why.
    pub fn skipped<'p>(&self, path: &'p Path) -> Option<(&'p Path, SkipReason)> {
        if self.skipped.is_empty() {
            return None;
        }
        path.ancestors().find_map(|up| Some((up, *self.skipped.get(up)?)))
    }

    pub fn holds_skipped(&self, folder: &Path) -> bool {
        self.above_skipped.contains(folder)
    }

    /// The paths under `folder` that stay.
    pub fn skipped_in(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, SkipReason)> {
        self.skipped.iter().filter(move |(path, _)| path.starts_with(folder)).map(|(path, why)| (path, *why))
    }

    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.skipped.is_empty()
    }

    pub fn is_limited(&self) -> bool {
        !self.only.is_empty()
    }

    /// Whether `--path` names it, or a folder that holds it.
    pub fn names(&self, path: &Path) -> bool {
        self.only.iter().any(|only| path.starts_with(only))
    }

    pub fn is_asked_for(&self, path: &Path) -> bool {
        !self.is_limited() || self.names(path)
    }

    pub fn leads_to_asked(&self, folder: &Path) -> bool {
        self.only.iter().any(|only| only.starts_with(folder))
    }
}
