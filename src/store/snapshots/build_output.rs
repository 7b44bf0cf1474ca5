//! Finds the build output that is too big to save, and keeps an outline of it instead.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::limits;
use super::tree::Listing;
use crate::disk::value::{Value, ValueClassifier};
use crate::disk::{self, Time};
use crate::platform::metadata::stat_in;
use crate::text::bytes_json::Bytes;

pub struct BuildOutput {
    classifier: ValueClassifier,
    is_big: FxHashMap<PathBuf, bool>,
}

impl BuildOutput {
    pub fn new(workspace: &Path, home: &Path) -> Self {
        Self { classifier: ValueClassifier::new(workspace, home), is_big: FxHashMap::default() }
    }

    /// Whether `folder`, in the tree at `top`, is or lies in big build output.
    pub fn is_left_out(&mut self, top: &Path, folder: &Path) -> bool {
        let Value::BuildOutput(build) = self.classifier.value(folder, true) else { return false };
        // Build output whose folder starts above `top` is saved, because a command named that part of it.
        build.starts_with(top) && *self.is_big.entry(build).or_insert_with_key(|it| limits::is_big(it))
    }

    /// Returns the top folder of each piece of big build output that the scan has met.
    pub fn big_folders(self) -> impl Iterator<Item = PathBuf> {
        self.is_big.into_iter().filter_map(|(folder, is_big)| is_big.then_some(folder))
    }
}

/// Lists the folders below `top`, each with its mtime. If every folder in `earlier` is unchanged, that list is reused.
pub fn outline(top: &Path, earlier: Option<&Arc<[(Bytes, Time)]>>) -> Listing {
    if let Some((earlier, handle)) = earlier.zip(disk::open_folder(top).ok())
        && earlier
            .iter()
            .all(|(inside, mtime)| stat_in(&handle, &inside.0).is_ok_and(|now| now.mtime == *mtime))
    {
        return Listing::Outline(Arc::clone(earlier));
    }
    let folders = WalkDir::new(top).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
    let dated = folders.filter_map(|folder| {
        let inside = Path::new(".").join(folder.path().strip_prefix(top).ok()?);
        Some((Bytes(inside.into()), disk::lstat(folder.path()).ok()??.mtime))
    });
    Listing::Outline(dated.collect())
}
