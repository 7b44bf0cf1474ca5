//! Snapshots: what some folders held at one moment, with the content of their files in the content store.
//!
//! A snapshot has one [`Tree`] for each *scan root*, which is a path that is scanned with everything below it. The
//! workspace is one scan root. Others are a git folder or a symlink's target outside the workspace.
//!
//! Each workspace has one current snapshot, which the next scan starts from. A checkpoint is a copy of a snapshot that
//! is kept in the content store, where it shares every unchanged folder with other checkpoints.

mod build_output;
pub mod checkpoints;
mod difference;
mod entries;
pub mod frozen;
mod index;
mod limits;
mod pairing;
mod reader;
mod scan;
mod tree;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use difference::Difference;
pub(super) use entries::{Entries, Entry, take_stat};
pub use index::{Position, Snapshot};
pub use limits::{is_refused, left_out, refuse, refuse_if_too_large, why_not};
pub use reader::{Rules, ScanRootKind};
pub use scan::scan;
pub(super) use tree::Listing;
pub use tree::Tree;

use super::files::{paths_in, unless_missing};
use super::{Lock, Store, lines, private_folder, replace_private};
use crate::disk::{self, Time};

/// The folder in the store that holds one workspace's current snapshot. It is named after a hash of the workspace's
/// path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SnapshotDir(PathBuf);

impl SnapshotDir {
    pub fn of(store_root: &Path, workspace: &Path) -> Self {
        let hash = blake3::hash(workspace.as_os_str().as_encoded_bytes());
        Self(store_root.join("snapshots/workspaces").join(&hash.to_hex()[..32]))
    }

    pub fn all(store: &Store) -> io::Result<Vec<Self>> {
        Ok(paths_in(&store.root.join("snapshots/workspaces"))?.into_iter().map(Self).collect())
    }

    /// Takes the lock for scanning the workspace or changing its snapshot. The lock file's mtime records the last use.
    pub fn lock(&self) -> io::Result<Lock> {
        private_folder(&self.0)?;
        let lock = Lock::exclusive(&self.file("lock"))?;
        lock.file().set_modified(std::time::SystemTime::now()).map(|()| lock)
    }

    pub fn has_snapshot(&self) -> bool {
        self.index().exists()
    }

    /// Reads the snapshot. Returns `None` if there is none, and an `InvalidData` error if it is damaged.
    pub fn read(&self) -> io::Result<Option<Snapshot>> {
        let Some(mut snapshot) = index::read(&self.index())? else { return Ok(None) };
        let later: Option<Position> =
            fs::read(self.file("position")).ok().and_then(|line| lines::decode(&line));
        if let Some(later) = later.filter(|later| later.began > snapshot.position.began) {
            snapshot.position = later;
        }
        Ok(Some(snapshot))
    }

    /// Replaces the snapshot atomically. With `syncs`, the result survives a power cut.
    pub fn write(&self, snapshot: &Snapshot, syncs: bool) -> io::Result<()> {
        index::write(&self.index(), snapshot, syncs)
    }

    /// Records that a later scan, at `position`, found the stored snapshot still current. This writes only a small
    /// file, and not the snapshot.
    pub fn advance(&self, position: &Position) -> io::Result<()> {
        replace_private(&self.file("position"), &lines::encoded(position))
    }

    /// Deletes the snapshot, so that the next scan starts from nothing.
    pub fn remove_snapshot(&self) -> io::Result<()> {
        unless_missing(fs::remove_file(self.index()))
    }

    /// Returns when the workspace's lock was last taken.
    pub fn last_used(&self) -> Option<Time> {
        Some(disk::lstat(&self.file("lock")).ok()??.mtime)
    }

    /// Returns the size of the snapshot's index file, which does not include the content of the workspace's files.
    pub fn size(&self) -> u64 {
        self.index().metadata().map_or(0, |info| info.len())
    }

    /// Returns the file that holds the record of the unfinished tool call or command with this key.
    pub fn call_file(&self, store_root: &Path, key: &str) -> PathBuf {
        open_calls(store_root).join(self.name()).with_extension(call_name(key))
    }

    /// Returns the files that hold the records of the workspace's unfinished tool calls and commands.
    pub fn call_files(&self, store_root: &Path) -> io::Result<Vec<PathBuf>> {
        let mut files = paths_in(&open_calls(store_root))?;
        files.retain(|file| file.file_stem() == Some(self.name()));
        Ok(files)
    }

    /// Deletes the snapshot, and the records of the workspace's unfinished tool calls. Waits for any scan that is under
    /// way.
    pub(super) fn remove(&self, store_root: &Path) -> io::Result<()> {
        let _lock = Lock::exclusive(&self.file("lock"))?;
        let files = paths_in(&self.0)?.into_iter().filter(|file| !file.ends_with("lock"));
        self.call_files(store_root)?
            .into_iter()
            .chain(files)
            .try_for_each(|file| unless_missing(fs::remove_file(file)))
    }

    fn name(&self) -> &std::ffi::OsStr {
        self.0.file_name().unwrap_or_default()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn index(&self) -> PathBuf {
        self.file("index")
    }
}

/// Returns the folder that has a record for each tool call or command that has begun and not ended. A record includes
/// the hash of the files that were saved for that call.
pub fn open_calls(store_root: &Path) -> PathBuf {
    store_root.join("snapshots/calls")
}

/// Returns the file extension of the record of the tool call with this key. The extension does not depend on the
/// workspace, so the record can be found from the key alone.
pub fn call_name(key: &str) -> String {
    blake3::hash(key.as_bytes()).to_hex()[..24].into()
}
