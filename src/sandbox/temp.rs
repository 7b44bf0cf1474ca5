//! A sandbox's private temp folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Context, OrLog, Result};
use crate::platform::folder::Folder;
use crate::platform::{Stat, files, locks, metadata};
use crate::text::escape::escape;

const PREFIX: &str = ".guard-sandbox-";
const RANDOM_LENGTH: usize = 10;
/// Only a folder at least this old counts as abandoned. A younger one may belong to a guard that has not locked it
/// yet.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);
/// How many levels of read-only folders are made writable in order to delete a temp folder.
const MAX_DEPTH: usize = 256;

/// A temp folder that only one sandbox uses. It is deleted when this value is dropped.
pub struct PrivateTemp {
    path: PathBuf,
    /// An open handle on the folder. It is locked while the sandbox lives, so that a later guard can tell that an
    /// unlocked folder was left behind by a guard that was killed.
    folder: File,
}

impl PrivateTemp {
    pub fn new() -> Result<Self> {
        let parent = crate::disk::places::resolve(&std::env::temp_dir());
        sweep(&parent);
        let create = || -> std::io::Result<Self> {
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).rand_bytes(RANDOM_LENGTH).disable_cleanup(true);
            let path =
                builder.make_in(&parent, |path| files::private_folder().create(path))?.path().to_owned();
            let folder = File::open(&path)?;
            locks::try_exclusive(&folder).or_log("lock a temp folder");
            Ok(Self { path, folder })
        };
        create().context(|| format!("cannot create the sandbox's temp folder in {}", escape(&parent)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for PrivateTemp {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.path).is_err() {
            metadata::set_file_mode(&self.folder, 0o700).or_log("open up a temp folder");
            Folder::open(&self.path)
                .and_then(|top| unlock_folders(&top, MAX_DEPTH))
                .or_log("open up a temp folder");
            fs::remove_dir_all(&self.path).or_log("remove a temp folder");
        }
    }
}

/// Makes a tree's folders writable, since tools such as Go leave read-only ones. It opens each folder relative to its
/// parent's file descriptor, so no symlink can lead it outside the tree.
fn unlock_folders(folder: &Folder, depth: usize) -> std::io::Result<()> {
    folder.set_mode(0o700)?;
    for (name, _) in folder.entries()? {
        match folder.open_folder(&name) {
            Ok(inner) if depth > 0 => drop(unlock_folders(&inner, depth - 1)),
            _ => drop(folder.remove_empty_folder(&name)),
        }
    }
    Ok(())
}

/// Removes the temp folders in `parent` that this user's killed guard processes have left behind.
fn sweep(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        let is_ours_and_old = entry.metadata().is_ok_and(|info| {
            let age = info.modified().ok().and_then(|time| time.elapsed().ok());
            info.is_dir() && Stat::from(&info).is_mine() && age > Some(MIN_ABANDONED_AGE)
        });
        if is_ours_and_old
            && entry.file_name().len() == PREFIX.len() + RANDOM_LENGTH
            && let Ok(folder) = File::open(entry.path())
            && locks::try_exclusive(&folder).is_ok()
        {
            drop(PrivateTemp { path: entry.path(), folder });
        }
    }
}
