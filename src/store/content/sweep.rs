//! Deletes the content that nothing refers to, by mark and sweep.

use std::collections::BTreeMap;
use std::{fs, io};

use rustc_hash::FxHashSet;

use super::index::Location;
use super::pack::{self, Appender, Batch};
use super::{ContentStore, Object};
use crate::disk;
use crate::disk::hash::Hash;
use crate::platform::metadata::allocated_bytes;
use crate::platform::{files, metadata};
use crate::store::files::{Lock, unless_missing};

/// The objects that have been found to be in use.
#[derive(Default)]
pub struct Marks {
    hashes: FxHashSet<Hash>,
    /// Whether the index lacks a chunk of a marked file. If so, the index must be rebuilt before anything is deleted.
    pub lacks_a_chunk: bool,
}

impl Marks {
    pub fn contains(&self, hash: Hash) -> bool {
        self.hashes.contains(&hash)
    }

    /// Marks a stored file and its chunks as in use. Returns the disk space of the objects that were not marked before,
    /// or `None` if the file is not stored.
    pub fn mark(&mut self, store: &ContentStore, hash: Hash) -> Option<u64> {
        if self.contains(hash) {
            return Some(0);
        }
        let location = store.locate(hash).or_else(|| store.refresh().ok().and(store.locate(hash)))?;
        self.hashes.insert(hash);
        if location.is_plain() {
            // A git pack that is still hard-linked from its repository takes no space of its own.
            let path = store.plain_path(hash);
            let info = path.metadata().ok()?;
            return Some(if metadata::complete(&path, &info).links > 1 { 0 } else { allocated_bytes(&info) });
        }
        let chunks = match location.is_chunk_list.then(|| store.object(hash)) {
            Some(Ok(Object::Chunks(list))) => list.chunks,
            Some(_) => {
                self.hashes.remove(&hash);
                return None;
            }
            None => Vec::new(),
        };
        let mut bytes = u64::from(location.length);
        for (_, chunk) in chunks {
            match self.mark(store, chunk) {
                Some(added) => bytes += added,
                None => self.lacks_a_chunk = true,
            }
        }
        Some(bytes)
    }
}

/// A sweep in progress. No [`Writer`](super::Writer) can exist during a sweep, so every hash in use is already in a
/// journal, a snapshot or another record on the disk.
pub struct Sweep<'a> {
    store: &'a ContentStore,
    lease: Lock,
}

impl<'a> Sweep<'a> {
    /// Waits until no writer exists, and makes new writers wait for the sweep.
    pub fn begin(store: &'a ContentStore) -> io::Result<Self> {
        let lease = Lock::exclusive(&store.lease_path())?;
        store.refresh()?;
        Ok(Self { store, lease })
    }

    /// Deletes every object that is not in `marks`. Writers may resume once the index is updated, before partly used
    /// packs are rewritten.
    pub fn finish(self, marks: &Marks) -> io::Result<()> {
        let (store, folder) = (self.store, &self.store.folder);
        let mut appender = Appender::lock(folder)?;
        let all = store.with_index(|index| index.refresh(folder).map(|()| index.entries()))?;
        let live: Vec<_> = all.iter().copied().filter(|(hash, _)| marks.contains(*hash)).collect();

        for name in disk::names_in(&store.plain_folder()).unwrap_or_default() {
            if !name.to_str().and_then(Hash::from_hex).is_some_and(|hash| marks.contains(hash)) {
                files::remove_file(&store.plain_folder().join(name))?;
            }
        }
        let mut by_pack: BTreeMap<u32, Vec<(Hash, Location)>> =
            pack::numbers(folder)?.into_iter().map(|number| (number, Vec::new())).collect();
        for (hash, location) in &live {
            by_pack.entry(location.pack).and_modify(|entries| entries.push((*hash, *location)));
        }
        // Unused packs are deleted first, because on a full disk rewriting the other packs needs their space.
        let mut partly_used = Vec::new();
        for (number, entries) in by_pack {
            let (path, used) =
                (pack::path_of(folder, number), entries.iter().map(|(_, at)| u64::from(at.length)));
            if entries.is_empty() {
                fs::remove_file(path)?;
            } else if used.sum::<u64>() < path.metadata()?.len() {
                partly_used.push((number, entries));
            }
        }
        if live.len() < all.len() {
            store.with_index(|index| index.replace(folder, &live))?;
        }
        if partly_used.iter().any(|(number, _)| *number == appender.current()) {
            appender.start_new_pack()?;
        }
        drop((appender, self.lease));
        partly_used.into_iter().try_for_each(|(number, entries)| repack(store, number, entries))
    }
}

/// Copies the records `entries` from the pack `number` to the current pack, and deletes the old pack.
fn repack(store: &ContentStore, number: u32, mut entries: Vec<(Hash, Location)>) -> io::Result<()> {
    let (folder, mut batch) = (&store.folder, Batch::default());
    entries.sort_by_key(|(_, location)| location.offset);
    for (hash, location) in entries {
        match pack::read_record(folder, hash, location) {
            Ok(record) => batch.push(hash, &record, location.is_chunk_list),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => store.note_damage(),
            Err(error) => return Err(error),
        }
    }
    let mut appender = Appender::lock(folder)?;
    while appender.current() == number {
        appender.start_new_pack()?;
    }
    // The copies are flushed whatever the `sync` setting is, so that a power cut cannot lose content that was already
    // on the disk.
    let placed = appender.append(&batch, true)?;
    store.with_index(|index| index.add(folder, &placed, true))?;
    unless_missing(fs::remove_file(pack::path_of(folder, number)))
}
