//! Measures what an operation holds in the trash, and separates the user's own files from *derived* data, which is
//! build output and caches.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::disk::value::{ValueClassifier, has_build_name};
use crate::platform::metadata;
use crate::platform::metadata::allocated_bytes;
use crate::store::trash::walk;
use crate::store::{Operation, Progress, Store};

/// The unit of expiry. What an operation keeps in one trash folder forms up to two groups: the user's own files, and
/// derived data.
///
/// Derived data is build output and caches, which a tool can make again, so it expires first. An operation's data in
/// the content store counts towards the groups of folder 0, its folder in the store's own trash.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Group {
    /// The index of the group's trash folder in [`Holder::folders`](super::holder::Holder::folders).
    pub folder: usize,
    /// Whether the group is build output and caches, as opposed to the user's own files.
    pub derived: bool,
    pub files: u64,
    /// The group's disk space, not counting the files in `shared`.
    pub bytes: u64,
    /// The inode number and the disk space of each file that has other hard links.
    pub shared: Vec<(u64, u64)>,
}

/// A file or folder in a trash.
pub struct SavedItem {
    /// The item's path in the trash.
    pub saved: PathBuf,
    /// The item's path before its deletion, or for derived data the cache or build folder that contained it.
    pub original: Option<PathBuf>,
}

/// A [`Group`], with the files and folders to delete when the group expires.
///
/// An item of derived data may lie inside an item of another group, as `node_modules` does inside a deleted project.
pub struct Measured {
    pub group: Group,
    pub items: Vec<SavedItem>,
}

/// Walks an operation's trash `folders`, and returns the groups that are not empty.
pub fn measure(store: &Store, operation: Option<&Operation>, folders: &[PathBuf]) -> Vec<Measured> {
    let classifier = operation.map(|operation| store.classifier(&operation.begin));
    let origins = operation
        .zip(classifier.as_ref())
        .map(|(operation, classifier)| origins(store, operation, classifier));
    let origins = origins.unwrap_or_default();
    let mut measured = Vec::new();
    for (number, folder) in folders.iter().enumerate() {
        let mut groups = [false, true].map(|derived| Measured {
            group: Group { folder: number, derived, ..Group::default() },
            items: Vec::new(),
        });
        for saved in disk::names_in(folder).unwrap_or_default().into_iter().map(|name| folder.join(name)) {
            let origin = origins.get(&saved);
            let cache = origin.and_then(|origin| origin.cache.clone());
            let (derived, original) = (cache.is_some(), cache.or(origin.map(|origin| origin.path.clone())));
            add(&mut groups, classifier.as_ref(), derived, SavedItem { saved, original });
        }
        measured.extend(groups.into_iter().filter(|measured| !measured.items.is_empty()));
    }
    measured
}

/// Measures `item`, and adds it to `groups[1]` if it is derived data, or else to `groups[0]`. A build folder inside the
/// user's own files is split off as derived data.
fn add(groups: &mut [Measured; 2], classifier: Option<&ValueClassifier>, derived: bool, item: SavedItem) {
    let mut caches = Vec::new();
    // An unreadable item cannot be measured. Deleting it will fail too, and that failure is reported.
    let _ = walk(&item.saved, &mut |path, info| {
        let inside = path.strip_prefix(&item.saved).unwrap_or(path);
        if let Some((original, classifier)) = item.original.as_ref().zip(classifier)
            && !derived
            && info.is_dir()
            && inside.file_name().is_some_and(has_build_name)
            && !classifier.value(&original.join(inside), true).is_work()
        {
            caches.push(SavedItem { saved: path.into(), original: Some(original.join(inside)) });
            return false;
        }
        let (group, bytes) = (&mut groups[usize::from(derived)].group, allocated_bytes(info));
        group.files += u64::from(!info.is_dir());
        let stat = metadata::complete(path, info);
        match stat.links > 1 && !stat.is_dir() {
            true => group.shared.push((stat.ino, bytes)),
            false => group.bytes += bytes,
        }
        true
    });
    groups[usize::from(derived)].items.push(item);
    caches.into_iter().for_each(|cache| add(groups, classifier, true, cache));
}

/// Where a file in the trash came from.
struct Origin {
    path: PathBuf,
    /// The cache or build folder that contained the file, if any.
    cache: Option<PathBuf>,
}

/// Maps each path in the operation's trash to where the file came from. If the journal cannot be read the map is empty,
/// so that nothing counts as derived data.
fn origins(store: &Store, operation: &Operation, classifier: &ValueClassifier) -> FxHashMap<PathBuf, Origin> {
    let mut origins = FxHashMap::<PathBuf, Origin>::default();
    let journal = (operation.progress != Progress::Running).then(|| store.outline(operation).ok()).flatten();
    for change in journal.iter().flat_map(|journal| &journal.changes) {
        let path = change.path_before().to_owned();
        let cache = classifier.value(&path, change.is_dir()).folder().map(Path::to_owned);
        let kept = change.extra.as_ref().and_then(|extra| Some(extra.trashed_inode.as_ref()?.place.clone()));
        for saved in
            change.before.iter().filter_map(|before| before.trashed().map(Path::to_owned)).chain(kept)
        {
            // A file with several hard links counts as derived only if every link was in build output or a cache.
            if origins.get(&saved).is_none_or(|known| known.cache.is_some()) {
                origins.insert(saved, Origin { path: path.clone(), cache: cache.clone() });
            }
        }
    }
    origins
}
