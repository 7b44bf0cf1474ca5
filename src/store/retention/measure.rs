//! Measures what an operation holds in the trash, and tells which of that is *derived*: build output or caches.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::disk::value::{ValueClassifier, has_build_name};
use crate::platform::metadata;
use crate::platform::metadata::allocated_bytes;
use crate::store::trash::walk;
use crate::store::{Operation, Progress, Store};

/// The unit of expiry: either the work or the derived data that one holder keeps in one of its trash folders.
///
/// Derived data is build output and caches, which a tool can make again. It is grouped apart so that it can expire
/// first. Data in the content store counts towards the groups of folder 0.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Group {
    /// The index of the group's folder among the holder's trash folders.
    pub folder: usize,
    pub derived: bool,
    pub files: u64,
    /// The group's disk space, not counting the files in `shared`.
    pub bytes: u64,
    /// The inode number and the disk space of each file that has other hard links.
    pub shared: Vec<(u64, u64)>,
}

/// A file or folder in a trash.
pub struct SavedItem {
    pub saved: PathBuf,
    /// The item's path before its deletion, or for derived data the cache or build folder that contained it.
    pub original: Option<PathBuf>,
}

/// A `Group`, with the files and folders to delete when it expires.
///
/// One of them may lie inside a folder of the other group, as `node_modules` does inside a deleted project.
pub struct Measured {
    pub group: Group,
    pub items: Vec<SavedItem>,
}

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

struct Origin {
    path: PathBuf,
    cache: Option<PathBuf>,
}

/// Maps each path in the trash to where its file came from. Without a readable journal, everything counts as work.
fn origins(store: &Store, operation: &Operation, classifier: &ValueClassifier) -> FxHashMap<PathBuf, Origin> {
    let mut origins = FxHashMap::<PathBuf, Origin>::default();
    let journal = (operation.progress != Progress::Running).then(|| store.outline(operation).ok()).flatten();
    for change in journal.iter().flat_map(|journal| &journal.changes) {
        let path = change.path_before().to_owned();
        let cache = classifier.value(&path, change.is_dir()).folder().map(Path::to_owned);
        let kept = change.extra.as_ref().and_then(|extra| extra.kept_inode.clone());
        for saved in
            change.before.iter().filter_map(|before| before.trashed().map(Path::to_owned)).chain(kept)
        {
            // An inode with several names is derived only if all of them are.
            if origins.get(&saved).is_none_or(|known| known.cache.is_some()) {
                origins.insert(saved, Origin { path: path.clone(), cache: cache.clone() });
            }
        }
    }
    origins
}
