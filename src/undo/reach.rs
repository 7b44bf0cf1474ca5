//! Which paths a rollback may touch: those asked for, less those that it is to leave alone.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

/// Why a path, with all that is under it, stays as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Left {
    /// The user left it out, by name or because it is in conflict.
    Skipped,
    /// Only chosen hunks of it are undone.
    Picked,
    /// It belongs to a repository that stays as it is.
    Git,
    /// It is build output that has changed since.
    Stale,
}

#[derive(Debug, Clone)]
pub struct Reach<'a> {
    only: &'a [PathBuf],
    left: FxHashMap<PathBuf, Left>,
    above_left: FxHashSet<PathBuf>,
}

impl<'a> Reach<'a> {
    pub fn new(only: &'a [PathBuf]) -> Self {
        Self { only, left: FxHashMap::default(), above_left: FxHashSet::default() }
    }

    /// False if it was left already.
    pub fn leave(&mut self, path: &Path, why: Left) -> bool {
        if self.left.contains_key(path) {
            return false;
        }
        self.left.insert(path.to_owned(), why);
        self.above_left.extend(path.ancestors().skip(1).map(Path::to_owned));
        true
    }

    /// The path or the folder above it that stays, and why.
    pub fn left<'p>(&self, path: &'p Path) -> Option<(&'p Path, Left)> {
        if self.left.is_empty() {
            return None;
        }
        path.ancestors().find_map(|up| Some((up, *self.left.get(up)?)))
    }

    pub fn holds_left(&self, folder: &Path) -> bool {
        self.above_left.contains(folder)
    }

    /// The paths under `folder` that stay.
    pub fn left_in(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, Left)> {
        self.left.iter().filter(move |(path, _)| path.starts_with(folder)).map(|(path, why)| (path, *why))
    }

    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.left.is_empty()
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
