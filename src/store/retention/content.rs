//! Finds what needs each object in the content store, and deletes the objects that nothing needs.
//!
//! Content is shared, so its space is charged to a single holder, the one that would expire last. Expiring holders from
//! the oldest on then frees exactly what they were charged.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustc_hash::FxHashSet;

use super::holder::{Held, Holder};
use super::measure::Group;
use crate::disk::hash::Hash;
use crate::disk::parallel;
use crate::disk::value::has_build_name;
use crate::error::{ErrorKind, OrLog, Result};
use crate::store::content::Marks;
use crate::store::files::paths_in;
use crate::store::operations::index::all_ids;
use crate::store::snapshots::checkpoints::Checkpoint;
use crate::store::snapshots::{SnapshotDir, frozen, open_calls};
use crate::store::{Operation, OperationId, Progress, Store, databases_folder, migrate, wal};

/// How long the copy of a large file is kept after its last use, in case the file is opened for writing again.
const STANDBY: Duration = Duration::from_secs(3600);

/// A version that an operation keeps in the content store.
pub struct Stored {
    pub hash: Hash,
    /// The file's path, or for derived data the cache or build folder that contained the file.
    pub original: PathBuf,
    pub is_derived: bool,
    /// Whether the operation destroyed this version, so that an undo needs it.
    pub is_old: bool,
}

/// Returns the stored versions that the operation's journal names, except for those at expired paths.
pub fn stored_by(store: &Store, operation: &Operation) -> Result<Vec<Stored>> {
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
            let hash = version.as_ref().and_then(|version| version.hash());
            stored.extend(hash.map(|hash| Stored {
                hash,
                original: original(),
                is_derived: cache.is_some(),
                is_old,
            }));
        }
    }
    Ok(stored)
}

/// Marks content, and counts the bytes that were not marked before.
struct Marker<'a> {
    store: &'a Store,
    marks: Marks,
    /// Whether some content that an undo needs is not in the index, or cannot be read.
    has_missed: bool,
}

impl<'a> Marker<'a> {
    fn new(store: &'a Store) -> Self {
        Self { store, marks: Marks::default(), has_missed: false }
    }

    fn file(&mut self, hash: Hash, is_needed: bool) -> Option<u64> {
        let bytes = self.store.content.mark(hash, &mut self.marks);
        self.has_missed |= is_needed && bytes.is_none();
        bytes
    }

    /// Marks the content that a checkpoint's or a call's record names, and returns the newly marked bytes. The record
    /// is searched for hashes as plain text, so that damage to it does not get its content deleted.
    fn record(&mut self, path: &Path) -> io::Result<u64> {
        let databases = Checkpoint::read(path).map(|checkpoint| checkpoint.databases).unwrap_or_default();
        let dumps: Vec<Hash> = databases.iter().filter_map(|(_, version)| version.as_ref()?.hash()).collect();
        let mut bytes = dumps.iter().filter_map(|dump| self.file(*dump, true)).sum();
        let content = &self.store.content;
        for hash in hashes_in(path)?.into_iter().filter(|hash| !dumps.contains(hash)) {
            let mut is_all_there = true;
            let is_whole =
                frozen::each_hash(hash, content, &mut self.marks, &mut |hash, marks| match content
                    .mark(hash, marks)
                {
                    Some(added) => bytes += added,
                    None => is_all_there = false,
                });
            self.has_missed |= !is_whole || !is_all_there;
        }
        Ok(bytes)
    }

    /// Marks what no limit may delete: named checkpoints, what unfinished calls saved, and each database's last dump.
    fn permanent_records(&mut self) -> io::Result<u64> {
        for workspace in paths_in(&databases_folder(&self.store.root))? {
            for record in paths_in(&workspace)? {
                hashes_in(&record)?.into_iter().for_each(|dump| _ = self.file(dump, false));
            }
        }
        let records =
            [paths_in(&self.store.checkpoints().named_folder())?, paths_in(&open_calls(&self.store.root))?];
        records.iter().flatten().map(|record| self.record(record)).sum()
    }

    fn snapshot(&mut self, dir: &SnapshotDir) -> io::Result<u64> {
        let trees = match dir.read() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Vec::new(),
            snapshot => snapshot?.unwrap_or_default().trees,
        };
        let content: u64 =
            trees.iter().flat_map(|tree| tree.hashes()).filter_map(|hash| self.file(hash, true)).sum();
        Ok(content + dir.size())
    }

    /// Marks an operation's content, and returns whether the operation is final and can gain no more.
    fn operation(&mut self, id: &OperationId) -> io::Result<bool> {
        let store = self.store;
        let operation = match Operation::read(id, &store.head_path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            read => read?,
        };
        // The log is read before the journal, because it is deleted only after the journal has been written.
        let logged =
            operation.as_ref().filter(|it| !it.has_expired_whole()).map(|it| wal::hashes_in_use(store, it));
        let is_final =
            operation.as_ref().is_some_and(|it| it.progress == Progress::Closed) && !store.has_log(id);
        if logged.is_some() {
            hashes_in(&store.decisions().path(id))?.into_iter().for_each(|hash| _ = self.file(hash, false));
        }
        match operation.as_ref().map(|operation| Ok((logged.transpose()?, stored_by(store, operation)?))) {
            Some(Ok((logged, stored))) => {
                logged.into_iter().flatten().for_each(|hash| _ = self.file(hash, false));
                stored.iter().for_each(|stored| _ = self.file(stored.hash, stored.is_old));
            }
            Some(Err::<_, crate::error::Error>(error)) if error.kind() == ErrorKind::Io => {
                return Err(io::Error::other(error));
            }
            // Damage to a record is no reason to destroy the files that it names.
            _ if operation.is_some_and(|operation| operation.has_expired_whole()) => {}
            _ => {
                for file in store.records_of(id) {
                    hashes_in(&file)?.into_iter().for_each(|hash| _ = self.file(hash, false));
                }
            }
        }
        Ok(is_final)
    }

    /// Marks all content in use. It skips the operations in `done`, and adds those that are final to `done`.
    fn everything(&mut self, done: &mut FxHashSet<OperationId>) -> io::Result<()> {
        self.permanent_records()?;
        for checkpoint in paths_in(&self.store.checkpoints().prompts_folder())? {
            self.record(&checkpoint)?;
        }
        for dir in SnapshotDir::all(self.store)? {
            self.snapshot(&dir)?;
        }
        wal::standby_hashes(self.store, STANDBY).into_iter().for_each(|hash| _ = self.file(hash, false));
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

/// Adds the size of each holder's content to its groups. `holders` must be sorted oldest first. Content that a named
/// checkpoint holds is charged to no holder.
pub fn charge(store: &Store, holders: &mut [Holder]) {
    let mut marker = Marker::new(store);
    marker.permanent_records().or_log("read the checkpoints");
    let read = |holder: &Holder| {
        // An unclosed operation is skipped, because its outcome must be read from the disk on a single thread.
        let closed = holder.operation.as_ref().filter(|operation| operation.progress == Progress::Closed);
        closed.and_then(|operation| stored_by(store, operation).ok()).unwrap_or_default()
    };
    let compact =
        |holder: &Holder| Vec::from_iter(read(holder).iter().map(|it| (it.hash, it.is_derived, it.is_old)));
    let stored = parallel::map(holders.iter().collect(), compact);

    let mut order: Vec<usize> = (0..holders.len()).rev().collect();
    order.sort_by_key(|at| holders[*at].pin.is_none());
    for (derived, at) in
        [false, true].into_iter().flat_map(|derived| order.iter().map(move |at| (derived, *at)))
    {
        let mut group = Group { derived, ..Group::default() };
        let mut is_holding = !derived && !matches!(holders[at].held, Held::Operation);
        match &holders[at].held {
            Held::Snapshot(dir) if !derived => group.bytes = marker.snapshot(dir).unwrap_or(0),
            Held::Prompt(checkpoint) if !derived => group.bytes = marker.record(checkpoint).unwrap_or(0),
            _ => {}
        }
        for (hash, _, is_old) in stored[at].iter().filter(|(_, is_derived, _)| *is_derived == derived) {
            let Some(bytes) = marker.file(*hash, false) else { continue };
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
    // Most content is marked before the sweep begins, so that commands wait only while the newest records are read.
    let (mut marker, mut done) = (Marker::new(store), FxHashSet::default());
    marker.everything(&mut done)?;
    if marker.has_missed || marker.marks.lacks_a_chunk {
        store.content.rebuild_index()?;
        (marker, done) = (Marker::new(store), FxHashSet::default());
        marker.everything(&mut done)?;
    }
    let sweep = store.content.begin_sweep()?;
    marker.everything(&mut done)?;
    if migrate::is_under_way(store) { Ok(()) } else { sweep.finish(&marker.marks) }
}

/// Drops all standby notes of large files, so that they do not keep content in the store that has just expired.
pub fn release_standby(store: &Store) {
    wal::standby_hashes(store, Duration::ZERO);
}
