//! Finds where an operation's workspace is now. History follows a folder that is renamed, and does not pass to another
//! project that takes the folder's old path.

use std::ffi::OsString;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::disk::Time;
use crate::disk::identity::Identity;

use crate::platform::metadata;
use crate::store::{Operation, PathChange, Store};

/// What has become of a workspace since an operation recorded its path.
#[derive(Debug, Clone)]
enum Place {
    /// The recorded path is used. The workspace is still there, or is gone, or cannot be told from the folder there.
    AsRecorded,
    MovedTo(PathBuf),
    TakenByAnother,
}

/// Finds renamed workspaces. It caches its answers, so that a long log does not search the disk for each operation.
#[derive(Debug, Default)]
pub struct WorkspaceLocator {
    /// The workspace that guard runs in. A renamed workspace is most likely to be this folder or near it.
    here: PathBuf,
    memory: Mutex<Memory>,
}

#[derive(Debug, Default)]
struct Memory {
    /// The second in which the cache was filled. A timeline or a server runs for hours, so the cache expires after it.
    second: i64,
    places: FxHashMap<(PathBuf, Identity), Place>,
    listings: FxHashMap<PathBuf, FxHashMap<u64, OsString>>,
}

impl WorkspaceLocator {
    pub fn seen_from(here: &Path) -> Self {
        Self { here: here.to_owned(), memory: Mutex::default() }
    }

    /// Empties the cache. Call this when guard itself may have moved a folder.
    pub fn forget(&self) {
        *self.memory() = Memory::default();
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        let second = Time::now().0;
        if memory.second != second {
            *memory = Memory { second, ..Memory::default() };
        }
        memory
    }

    /// Searches at and above the current workspace for a recorded workspace that was renamed, or whose parent was.
    fn near_here(&self, recorded: &Path, identity: Identity) -> Option<PathBuf> {
        let names: Vec<_> = recorded.iter().skip(1).collect();
        let tails = (0..=names.len()).rev().map(|start| &names[start..]);
        let mut candidates = tails.flat_map(|tail| {
            self.here
                .ancestors()
                .map(move |start| start.iter().chain(tail.iter().copied()).collect::<PathBuf>())
        });
        candidates.find(|path| is_at(path, identity))
    }

    fn among_siblings(&self, recorded: &Path, identity: Identity) -> Option<PathBuf> {
        let parent = recorded.parent()?;
        let mut memory = self.memory();
        let listing = memory.listings.entry(parent.to_owned()).or_insert_with(|| {
            let entries = parent.read_dir().into_iter().flatten().flatten();
            entries.map(|entry| (metadata::inode_of(&entry), entry.file_name())).collect()
        });
        Some(parent.join(listing.get(&identity.ino)?)).filter(|path| is_at(path, identity))
    }
}

fn is_at(path: &Path, identity: Identity) -> bool {
    Identity::of(path).is_some_and(|found| identity.is_surely(found))
}

/// Rewrites the operation's paths if its workspace was renamed, or marks it as foreign if another project is there.
pub(in crate::store) fn locate(store: &Store, operation: &mut Operation) {
    let Some(identity) = operation.begin.identity else { return };
    let key = (operation.begin.workspace.clone(), identity);
    let known = store.locator.memory().places.get(&key).cloned();
    let place = known.unwrap_or_else(|| place_of(store, &key.0, identity));
    match &place {
        Place::AsRecorded => {}
        Place::MovedTo(path) => {
            operation.move_workspace(path);
            operation.moved_from = Some(key.0.clone());
        }
        Place::TakenByAnother => operation.is_foreign = true,
    }
    store.locator.memory().places.insert(key, place);
}

/// Returns the new path of the folder that was at `recorded`, if the folder has been renamed.
pub fn moved_workspace(store: &Store, recorded: &Path, identity: Identity) -> Option<PathBuf> {
    if let Place::MovedTo(path) = place_of(store, recorded, identity) { Some(path) } else { None }
}

fn place_of(store: &Store, recorded: &Path, identity: Identity) -> Place {
    let found = Identity::of(recorded);
    if found.is_some_and(|found| !identity.is_surely_not(found)) {
        return Place::AsRecorded;
    }
    let search = &store.locator;
    let moved = search.near_here(recorded, identity).or_else(|| search.among_siblings(recorded, identity));
    match (moved, found) {
        (Some(path), _) => Place::MovedTo(path),
        (None, Some(found)) if !saw_birth_of(store, found) => Place::TakenByAnother,
        (None, _) => Place::AsRecorded,
    }
}

/// Whether a recorded operation explains the folder's new identity, so that the folder keeps its history. Either the
/// operation created the folder, as a rollback may, or an overlay gave it a new birth time at the operation's first
/// write.
fn saw_birth_of(store: &Store, folder: Identity) -> bool {
    let Ok(ids) = store.listed() else { return false };
    let operations = ids.filter_map(|id| Operation::read(&id, &store.head_path(&id)).ok().flatten());
    let ran_then = |operation: &Operation| {
        let end = operation.closed.or(operation.interrupted).unwrap_or_else(Time::now);
        // The range starts a second early, because file times come from a clock that lags a little.
        (operation.begin.at.plus_seconds(-1).nanos()..=end.nanos()).contains(&folder.born)
    };
    let is_earlier = |operation: &Operation| operation.begin.at.plus_seconds(86_400).nanos() < folder.born;
    let copied_it_up = |operation: &Operation| {
        let has_no_device = metadata::is_virtual_device(folder.dev);
        has_no_device
            && operation.begin.identity.is_some_and(|it| it.ino == folder.ino && it.born < folder.born)
    };
    let made_it = |operation: &Operation| {
        let is_it = |change: &PathChange| {
            [&change.before, &change.after]
                .map(|side| side.as_ref().is_some_and(|it| it.stat.ino == folder.ino))
                == [false, true]
        };
        store.outline(operation).is_ok_and(|journal| journal.changes.iter().any(is_it))
    };
    let mut witnesses = operations.take_while(|operation| !is_earlier(operation)).filter(ran_then);
    witnesses.any(|operation| copied_it_up(&operation) || made_it(&operation))
}

/// Adjusts operations that are undone together. If one of them moved or deleted the workspace of another, the other
/// gets its recorded paths again, because the undo puts that workspace back.
pub fn align(store: &Store, operations: &mut [Operation]) {
    if operations.iter().all(|operation| operation.moved_from.is_none() && !operation.is_foreign) {
        return;
    }
    let mut vacated = Vec::new();
    for operation in operations.iter().filter(|it| it.summary.moved + it.summary.deleted_folders > 0) {
        // The operation may have moved its own workspace, so its changes are read with their recorded paths.
        let mut as_recorded = operation.clone();
        if let Some(recorded) = as_recorded.moved_from.take() {
            as_recorded.move_workspace(&recorded);
        }
        let changes = store.outline(&as_recorded).unwrap_or_default().changes;
        let left_its_place =
            |change: &&PathChange| change.is_dir() && (change.from.is_some() || change.after.is_none());
        vacated.extend(changes.iter().filter(left_its_place).map(|change| change.path_before().to_owned()));
    }
    for operation in operations {
        let recorded = operation.moved_from.as_ref().unwrap_or(&operation.begin.workspace).clone();
        if vacated.iter().any(|folder| recorded.starts_with(folder)) {
            operation.move_workspace(&recorded);
            (operation.moved_from, operation.is_foreign) = (None, false);
        }
    }
}
