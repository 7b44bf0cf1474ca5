//! Finds where an operation's workspace is now. A renamed workspace keeps its history, and another project that takes
//! the old path does not inherit that history.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::disk::Time;
use crate::disk::identity::Identity;
use crate::platform::metadata;
use crate::store::{Operation, PathChange, Store, Version};

/// What has become of a workspace since an operation recorded its path.
#[derive(Debug, Clone)]
enum Place {
    /// The recorded path is used. Either the workspace is still there, or it is gone, or guard cannot tell whether the
    /// folder there is a different one.
    AsRecorded,
    MovedTo(PathBuf),
    /// The workspace cannot be found, and a different folder is at its path.
    TakenByAnother,
}

/// Finds renamed workspaces. It caches its answers, so that a long log does not search the disk for each operation.
#[derive(Debug, Default)]
pub struct WorkspaceLocator {
    /// The workspace that guard runs in. A renamed workspace is most likely to be this folder or near it.
    here: PathBuf,
    cache: Mutex<Cache>,
}

#[derive(Debug, Default)]
struct Cache {
    /// When the cache was filled, in seconds since 1970. The cache is valid only during that second, because some guard
    /// processes, such as the MCP server, run for hours.
    second: i64,
    /// What has become of each workspace, by its recorded path and identity.
    places: FxHashMap<(PathBuf, Identity), Place>,
    /// For each folder that has been searched, the names of its entries by inode number.
    listings: FxHashMap<PathBuf, FxHashMap<u64, OsString>>,
}

impl WorkspaceLocator {
    pub fn seen_from(here: &Path) -> Self {
        Self { here: here.to_owned(), cache: Mutex::default() }
    }

    /// Empties the cache. Call this when guard itself may have moved a folder.
    pub fn forget(&self) {
        *self.cache() = Cache::default();
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let second = Time::now().0;
        if cache.second != second {
            *cache = Cache { second, ..Cache::default() };
        }
        cache
    }

    /// Searches around the current workspace for the folder with `identity`, which used to be at `recorded`. For
    /// `/old/app`, this tries the current workspace and each folder above it, and then `app` and `old/app` inside each
    /// of those folders.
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

    /// Searches the parent folder of `recorded` for the folder with `identity`.
    fn among_siblings(&self, recorded: &Path, identity: Identity) -> Option<PathBuf> {
        let parent = recorded.parent()?;
        let mut cache = self.cache();
        let listing = cache.listings.entry(parent.to_owned()).or_insert_with(|| {
            let entries = parent.read_dir().into_iter().flatten().flatten();
            entries.map(|entry| (metadata::inode_of(&entry), entry.file_name())).collect()
        });
        Some(parent.join(listing.get(&identity.ino)?)).filter(|path| is_at(path, identity))
    }
}

fn is_at(path: &Path, identity: Identity) -> bool {
    Identity::of(path).is_some_and(|found| identity.is_surely(found))
}

/// Rewrites the operation's paths if its workspace was renamed. Sets `is_foreign` if a different folder has taken the
/// workspace's path.
pub(in crate::store) fn locate(store: &Store, operation: &mut Operation) {
    let Some(identity) = operation.begin.identity else { return };
    let key = (operation.begin.workspace.clone(), identity);
    let known = store.locator.cache().places.get(&key).cloned();
    let place = known.unwrap_or_else(|| place_of(store, &key.0, identity));
    match &place {
        Place::AsRecorded => {}
        Place::MovedTo(path) => {
            operation.move_workspace(path);
            operation.moved_from = Some(key.0.clone());
        }
        Place::TakenByAnother => operation.is_foreign = true,
    }
    store.locator.cache().places.insert(key, place);
}

/// Returns the new path of the folder that was at `recorded`, if the folder has been renamed.
pub fn moved_workspace(store: &Store, recorded: &Path, identity: Identity) -> Option<PathBuf> {
    if let Place::MovedTo(path) = place_of(store, recorded, identity) { Some(path) } else { None }
}

/// Finds out what has become of the workspace with `identity`, which used to be at `recorded`.
fn place_of(store: &Store, recorded: &Path, identity: Identity) -> Place {
    let found = Identity::of(recorded);
    if found.is_some_and(|found| !identity.is_surely_not(found)) {
        return Place::AsRecorded;
    }
    let search = &store.locator;
    let moved = search.near_here(recorded, identity).or_else(|| search.among_siblings(recorded, identity));
    match (moved, found) {
        (Some(path), _) => Place::MovedTo(path),
        (None, Some(found)) if !is_made_by_an_operation(store, found) => Place::TakenByAnother,
        (None, _) => Place::AsRecorded,
    }
}

/// Returns whether a recorded operation gave `folder` its present identity, in which case the folder keeps the history
/// of its path. Either the operation created the folder, as a rollback may, or its first write made overlayfs copy the
/// folder up, which changes the birth time.
fn is_made_by_an_operation(store: &Store, folder: Identity) -> bool {
    let Ok(ids) = store.listed() else { return false };
    let operations = ids.filter_map(|id| Operation::read(&id, &store.head_path(&id)).ok().flatten());
    let ran_then = |operation: &Operation| {
        let end = operation.closed.or(operation.interrupted).unwrap_or_else(Time::now);
        // The range starts a second early, because file times come from a clock that lags a little.
        (operation.begin.at.plus_seconds(-1).nanos()..=end.nanos()).contains(&folder.born)
    };
    let began_over_a_day_before =
        |operation: &Operation| operation.begin.at.plus_seconds(86_400).nanos() < folder.born;
    let caused_copy_up = |operation: &Operation| {
        let may_be_overlay = metadata::is_virtual_device(folder.dev);
        may_be_overlay
            && operation.begin.identity.is_some_and(|it| it.ino == folder.ino && it.born < folder.born)
    };
    let created_folder = |operation: &Operation| {
        let is_creation = |change: &PathChange| {
            let is_folder =
                |side: &Option<Version>| side.as_ref().is_some_and(|it| it.stat.ino == folder.ino);
            !is_folder(&change.before) && is_folder(&change.after)
        };
        store.outline(operation).is_ok_and(|journal| journal.changes.iter().any(is_creation))
    };
    let mut candidates =
        operations.take_while(|operation| !began_over_a_day_before(operation)).filter(ran_then);
    candidates.any(|operation| caused_copy_up(&operation) || created_folder(&operation))
}

/// Prepares `operations` for being undone together. If one operation moved or deleted the workspace of a second
/// operation, the second gets its recorded paths back, because the undo returns that workspace to its old path.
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
