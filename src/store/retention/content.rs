//! Finds which objects in the content store are in use, and deletes the others.
//!
//! An object may be shared by several holders (operations, snapshots and checkpoints). Its size is charged only to the
//! holder that would expire last. Expiring holders oldest first then frees exactly the bytes that each was charged.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustc_hash::FxHashSet;

use super::holder::{Holder, HolderKind};
use super::measure::Group;
use crate::disk::hash::Hash;
use crate::disk::parallel;
use crate::disk::value::has_build_name;
use crate::error::{ErrorKind, OrLog, Result};
use crate::store::content::{Marks, Sweep};
use crate::store::files::paths_in;
use crate::store::operations::index::all_ids;
use crate::store::snapshots::checkpoints::Checkpoint;
use crate::store::snapshots::{SnapshotDir, frozen, open_calls};
use crate::store::{Operation, OperationId, Progress, Store, databases_folder, migrate, wal};

/// How long the stored copy of a large file is kept after its last use. If the unchanged file is opened for writing
/// again within that time, it need not be read again.
const STANDBY: Duration = Duration::from_secs(3600);

/// A version of a file that an operation keeps in the content store.
pub struct StoredVersion {
    pub hash: Hash,
    /// The file's path, or if `is_derived` is set, the cache or build folder that contained the file.
    pub original: PathBuf,
    /// Whether the file is build output or part of a cache.
    pub is_derived: bool,
    /// Whether the operation deleted or overwrote this version, so that an undo needs the content.
    pub is_old: bool,
}

/// Returns the stored versions that the operation's journal names, except for those at expired paths.
pub fn stored_versions_of(store: &Store, operation: &Operation) -> Result<Vec<StoredVersion>> {
    let mut stored = Vec::new();
    if operation.has_expired_whole()
        || (operation.progress == Progress::Closed && !store.has_changes(&operation.id))
    {
        return Ok(stored);
    }
    let classifier = std::cell::LazyCell::new(|| store.classifier(&operation.begin));
    for change in
        store.outline(operation)?.changes.iter().filter(|it| !operation.has_expired_at(it.path_before()))
    {
        let path = change.path_before();
        let may_be_derived = !path.starts_with(&operation.begin.workspace) || path.iter().any(has_build_name);
        let cache =
            may_be_derived.then(|| classifier.value(path, false).folder().map(Path::to_owned)).flatten();
        for (version, is_old) in [(&change.before, change.destroyed().is_some()), (&change.after, false)] {
            let original = || cache.clone().unwrap_or_else(|| path.to_owned());
            let hash = version.as_ref().and_then(|version| version.stored_hash());
            stored.extend(hash.map(|hash| StoredVersion {
                hash,
                original: original(),
                is_derived: cache.is_some(),
                is_old,
            }));
        }
    }
    Ok(stored)
}

/// The mark phase of a mark and sweep over the content store. A marker also counts the bytes that it newly marks.
struct Marker<'a> {
    store: &'a Store,
    marks: Marks,
    /// Whether some content that an undo needs is not in the index, or cannot be read.
    lacks_needed_content: bool,
}

impl<'a> Marker<'a> {
    fn new(store: &'a Store) -> Self {
        Self { store, marks: Marks::default(), lacks_needed_content: false }
    }

    /// Marks a file as in use, if it is stored. Returns the newly marked bytes, or `None` if the file is not stored.
    fn mark(&mut self, hash: Hash) -> Option<u64> {
        self.marks.mark(&self.store.content, hash)
    }

    /// Marks a file that an undo needs, and notes if the file is not stored. Returns the newly marked bytes.
    fn mark_needed(&mut self, hash: Hash) -> u64 {
        let bytes = self.mark(hash);
        self.lacks_needed_content |= bytes.is_none();
        bytes.unwrap_or(0)
    }

    /// Marks the content that the record of a checkpoint or of an unfinished tool call refers to, and returns the newly
    /// marked bytes. The file is searched for hashes as plain text, so that a damaged record still protects its
    /// content.
    fn record(&mut self, path: &Path) -> io::Result<u64> {
        let databases = Checkpoint::read(path).map(|checkpoint| checkpoint.databases).unwrap_or_default();
        let dumps: Vec<Hash> = databases.iter().filter_map(|(_, version)| version.as_ref()?.hash()).collect();
        let mut bytes = dumps.iter().map(|dump| self.mark_needed(*dump)).sum();
        let content = &self.store.content;
        for hash in hashes_in(path)?.into_iter().filter(|hash| !dumps.contains(hash)) {
            let mut is_all_there = true;
            let is_whole = frozen::each_hash(hash, content, &mut self.marks, &mut |hash, marks| match marks
                .mark(content, hash)
            {
                Some(added) => bytes += added,
                None => is_all_there = false,
            });
            self.lacks_needed_content |= !is_whole || !is_all_there;
        }
        Ok(bytes)
    }

    /// Marks the content that the limits never delete: named checkpoints, what unfinished tool calls saved, and each
    /// database's last dump. Returns the bytes newly marked for the checkpoints and calls.
    fn permanent_records(&mut self) -> io::Result<u64> {
        for workspace in paths_in(&databases_folder(&self.store.root))? {
            for record in paths_in(&workspace)? {
                hashes_in(&record)?.into_iter().for_each(|dump| _ = self.mark(dump));
            }
        }
        let records =
            [paths_in(&self.store.checkpoints().named_folder())?, paths_in(&open_calls(&self.store.root))?];
        records.iter().flatten().map(|record| self.record(record)).sum()
    }

    /// Marks a snapshot's content. Returns the newly marked bytes, plus the size of the snapshot's index file.
    fn snapshot(&mut self, dir: &SnapshotDir) -> io::Result<u64> {
        let trees = match dir.read() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Vec::new(),
            snapshot => snapshot?.unwrap_or_default().trees,
        };
        let content: u64 =
            trees.iter().flat_map(|tree| tree.hashes()).map(|hash| self.mark_needed(hash)).sum();
        Ok(content + dir.size())
    }

    /// Marks an operation's content. Returns whether the operation is closed and has no write-ahead log, so that it
    /// will never refer to further content.
    fn operation(&mut self, id: &OperationId) -> io::Result<bool> {
        let store = self.store;
        let operation = match Operation::read(id, &store.head_path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            read => read?,
        };
        // The write-ahead log is read before the journal. The log is deleted only after the journal has been written,
        // so this order cannot miss both.
        let logged =
            operation.as_ref().filter(|it| !it.has_expired_whole()).map(|it| wal::hashes_in_use(store, it));
        let is_final =
            operation.as_ref().is_some_and(|it| it.progress == Progress::Closed) && !store.has_log(id);
        if logged.is_some() {
            hashes_in(&store.decisions().path(id))?.into_iter().for_each(|hash| _ = self.mark(hash));
        }
        match operation
            .as_ref()
            .map(|operation| Ok((logged.transpose()?, stored_versions_of(store, operation)?)))
        {
            Some(Ok((logged, stored))) => {
                logged.into_iter().flatten().for_each(|hash| _ = self.mark(hash));
                for version in &stored {
                    if version.is_old {
                        self.mark_needed(version.hash);
                    } else {
                        self.mark(version.hash);
                    }
                }
            }
            Some(Err::<_, crate::error::Error>(error)) if error.kind() == ErrorKind::Io => {
                return Err(io::Error::other(error));
            }
            _ if operation.is_some_and(|operation| operation.has_expired_whole()) => {}
            // The head or the journal is damaged. Any hash that is still legible in the records keeps its content.
            _ => {
                for file in store.records_of(id) {
                    hashes_in(&file)?.into_iter().for_each(|hash| _ = self.mark(hash));
                }
            }
        }
        Ok(is_final)
    }

    /// Marks all content that is in use. Skips the operations in `done`, and adds to `done` each operation that need
    /// not be marked again.
    fn everything(&mut self, done: &mut FxHashSet<OperationId>) -> io::Result<()> {
        self.permanent_records()?;
        for checkpoint in paths_in(&self.store.checkpoints().prompts_folder())? {
            self.record(&checkpoint)?;
        }
        for dir in SnapshotDir::all(self.store)? {
            self.snapshot(&dir)?;
        }
        wal::standby_hashes(self.store, STANDBY).into_iter().for_each(|hash| _ = self.mark(hash));
        for id in all_ids(self.store).map_err(io::Error::other)? {
            if !done.contains(&id) && self.operation(&id)? {
                done.insert(id);
            }
        }
        Ok(())
    }
}

/// Returns every quoted hash in a file. A missing file has none.
fn hashes_in(path: &Path) -> io::Result<Vec<Hash>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    Ok(bytes
        .split(|byte| *byte == b'"')
        .filter_map(|word| Hash::from_hex(str::from_utf8(word).ok()?))
        .collect())
}

/// Works out how much of the content store each holder accounts for, and adds that to the holder's size. `holders` must
/// be sorted oldest first. Content that a named checkpoint needs is charged to no holder.
pub fn charge(store: &Store, holders: &mut [Holder]) {
    let mut marker = Marker::new(store);
    marker.permanent_records().or_log("read the checkpoints");
    let read = |holder: &Holder| {
        // An unclosed operation is skipped. Finding its changes means reading the workspace, which is not safe on
        // several threads.
        let closed = holder.operation.as_ref().filter(|operation| operation.progress == Progress::Closed);
        closed.and_then(|operation| stored_versions_of(store, operation).ok()).unwrap_or_default()
    };
    let compact =
        |holder: &Holder| Vec::from_iter(read(holder).iter().map(|it| (it.hash, it.is_derived, it.is_old)));
    let stored = parallel::map(holders.iter().collect(), compact);

    // The first holder to mark an object is charged for it. So holders go in the reverse order of expiry: the user's
    // files before build output and caches, then pinned before unpinned, then newest first.
    let mut order: Vec<usize> = (0..holders.len()).rev().collect();
    order.sort_by_key(|at| holders[*at].pin.is_none());
    for (derived, at) in
        [false, true].into_iter().flat_map(|derived| order.iter().map(move |at| (derived, *at)))
    {
        let mut group = Group { derived, ..Group::default() };
        let mut is_holding = !derived && !matches!(holders[at].kind, HolderKind::Operation);
        match &holders[at].kind {
            HolderKind::Snapshot(dir) if !derived => group.bytes = marker.snapshot(dir).unwrap_or(0),
            HolderKind::Prompt(checkpoint) if !derived => {
                group.bytes = marker.record(checkpoint).unwrap_or(0)
            }
            _ => {}
        }
        for (hash, _, is_old) in stored[at].iter().filter(|(_, is_derived, _)| *is_derived == derived) {
            let Some(bytes) = marker.mark(*hash) else { continue };
            (group.bytes, group.files, is_holding) =
                (group.bytes + bytes, group.files + u64::from(*is_old), true);
        }
        if is_holding {
            holders[at].add(group);
        }
    }
}

/// Deletes the content that nothing refers to.
pub fn sweep(store: &Store) -> io::Result<()> {
    // Commands cannot store content during a sweep. Most content is therefore marked beforehand, so that they wait only
    // while the newest records are read.
    let (mut marker, mut done) = (Marker::new(store), FxHashSet::default());
    marker.everything(&mut done)?;
    if marker.lacks_needed_content || marker.marks.lacks_a_chunk {
        store.content.rebuild_index()?;
        (marker, done) = (Marker::new(store), FxHashSet::default());
        marker.everything(&mut done)?;
    }
    let sweep = Sweep::begin(&store.content)?;
    marker.everything(&mut done)?;
    if migrate::is_under_way(store) { Ok(()) } else { sweep.finish(&marker.marks) }
}

/// Empties `standby/`, the cache of the hashes of large files, whose entries would keep expired content in the store.
pub fn drop_cached_hashes(store: &Store) {
    wal::standby_hashes(store, Duration::ZERO);
}
