//! Tracks the open files that an operation has inherited from an earlier operation.
//!
//! A process can write to a file that it has open without any system call that the supervisor traps. So when an
//! operation closes while its processes keep running, the next operation must save those files first. A file must be
//! saved again whenever a rollback restores it, or the rollback's change would count as the operation's.

use std::io;
use std::path::{Path, PathBuf};

use crate::disk::{self, Stat, Time};
use crate::error::OrLog;
use crate::store::wal::record::SlotId;
use crate::store::{Kind, Operation, OperationId, Progress, Store, replace_private};

/// An open file that an operation took over from an earlier operation, and did not open itself.
pub struct InheritedFile {
    /// The file's name in the operation's write-ahead log.
    pub slot: SlotId,
    pub inode: (u64, u64),
}

/// The open files that one running operation has inherited.
///
/// From the first file that it inherits until it closes, the operation has an empty marker file in the store's
/// `holders` folder. A rollback finds the operation by that marker, in [`await_holders`].
pub struct InheritedFiles {
    pub files: Vec<InheritedFile>,
    /// The path of the operation's marker file, once that has been written.
    marker: Option<PathBuf>,
    /// The newest operation that [`Self::newly_restored`] has read, in its search for rollbacks.
    checked_up_to: OperationId,
}

impl InheritedFiles {
    pub fn new(operation: &OperationId) -> Self {
        Self { files: Vec::new(), marker: None, checked_up_to: operation.clone() }
    }

    pub fn add(&mut self, store: &Store, operation: &OperationId, file: InheritedFile) {
        if self.marker.is_none() {
            let marker = self.marker.insert(holders(store).join(operation.as_str()));
            replace_private(marker, b"").or_log("note that files are held");
        }
        self.files.push(file);
    }

    pub fn has_ever_had_any(&self) -> bool {
        self.marker.is_some()
    }

    pub fn contains(&self, stat: &Stat) -> bool {
        self.files.iter().any(|file| file.inode == stat.inode())
    }

    /// Returns the paths that rollbacks have restored since the last call, leaving out rollbacks from before `since`.
    /// After a failure, the next call reads the same rollbacks again.
    pub fn newly_restored(&mut self, store: &Store, since: Time) -> io::Result<Vec<PathBuf>> {
        let mut newer = Vec::new();
        for id in store.listed().map_err(io::Error::other)?.take_while(|id| *id != self.checked_up_to) {
            match Operation::read(&id, &store.head_path(&id)) {
                Ok(Some(operation)) if operation.is_well_before(since) => break,
                Err(error) if error.kind() == io::ErrorKind::NotFound => newer.push((id, None)),
                operation => newer.push((id, operation?)),
            }
        }
        let restores = |it: &Operation| matches!(it.begin.kind, Kind::Rollback | Kind::Redo | Kind::Restore);
        let (mut paths, mut checked_up_to) = (Vec::new(), self.checked_up_to.clone());
        for (id, operation) in newer.into_iter().rev() {
            if let Some(operation) = operation.filter(|it| restores(it) && it.begin.at >= since) {
                if operation.progress == Progress::Running {
                    break;
                }
                let changes = store.changes(&operation).map_err(io::Error::other)?;
                let content_changes =
                    changes.into_iter().filter(|it| !it.is_dir || it.destroys() || it.from.is_some());
                paths.extend(content_changes.flat_map(|change| [Some(change.path), change.from]).flatten());
            }
            checked_up_to = id;
        }
        self.checked_up_to = checked_up_to;
        Ok(paths)
    }
}

impl Drop for InheritedFiles {
    fn drop(&mut self) {
        self.marker.iter().for_each(|marker| remove_marker(marker));
    }
}

fn holders(store: &Store) -> PathBuf {
    store.root.join("holders")
}

fn remove_marker(marker: &Path) {
    std::fs::remove_file(marker).or_log("drop the note of held files");
}

/// Waits until every running operation that has inherited open files has saved those files again. Call this after
/// restoring files, because until then a write to an open file would look like part of the restore.
pub fn await_holders(store: &Store) {
    for id in disk::names_in(&holders(store)).unwrap_or_default() {
        let holder = id.to_str().and_then(|id| store.find(id).ok());
        if let Some(running) = holder.filter(|holder| holder.progress == Progress::Running) {
            store.close(&running).or_log("have held files saved again");
        }
        remove_marker(&holders(store).join(id));
    }
}
