//! Finds build output that is too big to save, such as a large `node_modules`. A snapshot keeps only its *outline*: the
//! mtime of each folder in it.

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

/// Decides which folders of one scan are big build output, and caches the answers.
pub struct BuildOutput {
    classifier: ValueClassifier,
    is_big: FxHashMap<PathBuf, bool>,
}

impl BuildOutput {
    pub fn new(workspace: &Path, home: &Path) -> Self {
        Self { classifier: ValueClassifier::new(workspace, home), is_big: FxHashMap::default() }
    }

    /// Returns whether `folder` is big build output, or is inside such output. `root` is the scan root.
    pub fn is_left_out(&mut self, root: &Path, folder: &Path) -> bool {
        let Value::BuildOutput(build) = self.classifier.value(folder, true) else { return false };
        // A scan root inside a build folder is a path that a command names, as in `rm -r node_modules/x`, so that path
        // is saved.
        build.starts_with(root) && *self.is_big.entry(build).or_insert_with_key(|it| limits::is_big(it))
    }

    /// Returns the big build folders that the scan has met.
    pub fn big_folders(self) -> impl Iterator<Item = PathBuf> {
        self.is_big.into_iter().filter_map(|(folder, is_big)| is_big.then_some(folder))
    }
}

/// Lists `root` and the folders below it, each with its mtime. If every folder in `earlier` is unchanged, that list is
/// reused.
pub fn outline(root: &Path, earlier: Option<&Arc<[(Bytes, Time)]>>) -> Listing {
    if let Some((earlier, handle)) = earlier.zip(disk::open_folder(root).ok())
        && earlier
            .iter()
            .all(|(relative, mtime)| stat_in(&handle, &relative.0).is_ok_and(|now| now.mtime == *mtime))
    {
        return Listing::Outline(Arc::clone(earlier));
    }
    let folders = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
    let dated = folders.filter_map(|folder| {
        let relative = Path::new(".").join(folder.path().strip_prefix(root).ok()?);
        Some((Bytes(relative.into()), disk::lstat(folder.path()).ok()??.mtime))
    });
    Listing::Outline(dated.collect())
}
