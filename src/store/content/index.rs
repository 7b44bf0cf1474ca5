//! The content store's index, which maps an object's hash to its place in a pack.
//!
//! The file `sorted` holds most entries, in order of hash, and is memory-mapped for binary search. The file `recent`
//! holds the newest entries in order of arrival, and is merged into `sorted` once it is long. Each entry has its own
//! checksum.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use memmap2::Mmap;
use rustc_hash::FxHashMap;

use crate::disk::content::persist;
use crate::disk::hash::Hash;
use crate::disk::{self, Stat};
use crate::platform::files::{self, FileExt};
use crate::platform::metadata;

const SORTED: &str = "sorted";
const RECENT: &str = "recent";
/// The size of an entry: a hash of 16 bytes, then the pack's number, the offset, the length and a CRC-32, of 4 bytes
/// each.
const ENTRY: usize = 32;
/// `recent` is merged at about this many entries, because every process that uses the store reads all of it.
const MOST_RECENT: usize = 4096;
/// The bit of a stored length that says that the object is a list of chunks.
const CHUNK_LIST_FLAG: u32 = 1 << 31;

/// Where an object's record is: the number of its pack, and its byte range in that pack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub pack: u32,
    pub offset: u32,
    pub length: u32,
    pub is_chunk_list: bool,
}

impl Location {
    /// The location of an object that is kept as a plain file, outside the packs.
    pub const PLAIN: Self = Self { pack: u32::MAX, offset: 0, length: 0, is_chunk_list: false };

    pub fn is_plain(self) -> bool {
        self == Self::PLAIN
    }
}

/// Combines a record's length and its chunk list flag into the field that is stored.
pub fn join_length(length: u32, is_chunk_list: bool) -> u32 {
    if is_chunk_list { length | CHUNK_LIST_FLAG } else { length }
}

/// Splits a stored length field into the record's length, and whether the object is a list of chunks.
pub fn split_length(field: u32) -> (u32, bool) {
    (field & !CHUNK_LIST_FLAG, field & CHUNK_LIST_FLAG != 0)
}

fn encode(hash: Hash, at: Location) -> [u8; ENTRY] {
    let mut entry = [0; ENTRY];
    entry[..16].copy_from_slice(&hash.0);
    let numbers = [at.pack, at.offset, join_length(at.length, at.is_chunk_list)];
    entry[16..28].copy_from_slice(numbers.map(u32::to_le_bytes).as_flattened());
    let checksum = crc32fast::hash(&entry[..28]);
    entry[28..].copy_from_slice(&checksum.to_le_bytes());
    entry
}

fn decode(entry: &[u8; ENTRY]) -> Option<(Hash, Location)> {
    let (hash, numbers) = entry.split_first_chunk()?;
    let numbers: [[u8; 4]; 4] = numbers.as_chunks().0.try_into().ok()?;
    let [pack, offset, length, checksum] = numbers.map(u32::from_le_bytes);
    let (length, is_chunk_list) = split_length(length);
    let location = Location { pack, offset, length, is_chunk_list };
    (crc32fast::hash(&entry[..28]) == checksum).then_some((Hash(*hash), location))
}

/// This process's view of the files `sorted` and `recent`. It is current as of the last [`Index::refresh`].
#[derive(Debug, Default)]
pub struct Index {
    sorted: Option<Mmap>,
    recent: FxHashMap<Hash, Location>,
    /// The open file `recent`, with its device and inode numbers, which show whether a merge has replaced the file.
    log: Option<(File, (u64, u64))>,
    /// How much of the file `recent` has been read.
    bytes_read: u64,
}

impl Index {
    pub fn get(&self, hash: Hash) -> Option<Location> {
        let in_sorted = || {
            let entries = self.sorted_entries();
            let at = entries.binary_search_by(|entry| entry[..16].cmp(&hash.0)).ok()?;
            Some(decode(&entries[at])?.1)
        };
        self.recent.get(&hash).copied().or_else(in_sorted)
    }

    /// Returns the entry in `recent` whose record was packed last, and the mtime of the file `recent`.
    pub fn newest(&self) -> Option<(Hash, Location, disk::Time)> {
        let packed = self.recent.iter().filter(|(_, at)| !at.is_plain());
        let (hash, at) = packed.max_by_key(|(_, at)| (at.pack, at.offset))?;
        Some((*hash, *at, Stat::from(self.log.as_ref()?.0.metadata().ok()?).mtime))
    }

    fn sorted_entries(&self) -> &[[u8; ENTRY]] {
        self.sorted.as_deref().unwrap_or_default().as_chunks().0
    }

    /// Returns all undamaged entries, in order of hash.
    pub fn entries(&self) -> Vec<(Hash, Location)> {
        let older = self.sorted_entries().iter().filter_map(decode);
        let mut entries: Vec<_> = older.filter(|(hash, _)| !self.recent.contains_key(hash)).collect();
        entries.extend(self.recent.iter().map(|(hash, at)| (*hash, *at)));
        entries.sort_by_key(|(hash, _)| *hash);
        entries
    }

    /// Reads the entries that were added since the last call, or reloads both files if they have been replaced.
    pub fn refresh(&mut self, folder: &Path) -> io::Result<()> {
        let path = folder.join(RECENT);
        let found = disk::lstat(&path)?;
        let is_same_log = |stat: Stat| {
            self.log.as_ref().is_some_and(|(_, inode)| *inode == stat.inode()) && stat.size >= self.bytes_read
        };
        if !found.is_some_and(is_same_log) {
            // A merge replaces `sorted` before `recent`, so opening them in the opposite order misses no entry.
            *self = Self::default();
            if let Some(file) = open_if_there(&path)? {
                let inode = metadata::fstat(&file)?.inode();
                self.log = Some((file, inode));
            }
            self.sorted =
                open_if_there(&folder.join(SORTED))?.map(|it| files::map_for_lookups(&it)).transpose()?;
        } else if found.is_some_and(|stat| stat.size == self.bytes_read) {
            return Ok(());
        }
        let Some((file, _)) = &self.log else { return Ok(()) };
        let mut added =
            vec![0; file.metadata()?.len().saturating_sub(self.bytes_read) as usize / ENTRY * ENTRY];
        file.read_exact_at(&mut added, self.bytes_read)?;
        self.recent.extend(added.as_chunks().0.iter().filter_map(decode));
        self.bytes_read += added.len() as u64;
        Ok(())
    }

    /// Appends entries to `recent`. The caller must hold the [`Appender`](super::pack::Appender) lock.
    pub fn add(&mut self, folder: &Path, entries: &[(Hash, Location)], syncs: bool) -> io::Result<()> {
        self.refresh(folder)?;
        let bytes: Vec<u8> = entries.iter().flat_map(|(hash, at)| encode(*hash, *at)).collect();
        let file =
            files::private_options().write(true).create(true).truncate(false).open(folder.join(RECENT))?;
        // Writing at this offset overwrites any partial entry that a crash left at the end.
        file.write_all_at(&bytes, self.bytes_read)?;
        if syncs {
            files::sync_data(&file)?;
        }
        self.recent.extend(entries.iter().copied());
        self.bytes_read += bytes.len() as u64;
        Ok(())
    }

    /// Returns whether `recent` is long enough to be merged into `sorted`. The limit grows with the store, because a
    /// merge rewrites all of `sorted`.
    pub fn needs_merge(&self) -> bool {
        self.recent.len() > MOST_RECENT.max(self.sorted_entries().len() / 64)
    }

    /// Replaces the whole index with `entries`, which must be sorted by hash. The caller must hold the
    /// [`Appender`](super::pack::Appender) lock.
    pub fn replace(&mut self, folder: &Path, entries: &[(Hash, Location)]) -> io::Result<()> {
        let (sorted, recent) =
            (tempfile::NamedTempFile::new_in(folder)?, tempfile::NamedTempFile::new_in(folder)?);
        let mut output = BufWriter::with_capacity(1 << 18, sorted.as_file());
        entries.iter().try_for_each(|(hash, at)| output.write_all(&encode(*hash, *at)))?;
        files::sync_data(output.into_inner()?)?;
        // The old files are closed first, because not every filesystem lets an open file be replaced.
        *self = Self::default();
        persist(sorted, &folder.join(SORTED))?;
        persist(recent, &folder.join(RECENT))?;
        self.refresh(folder)
    }
}

fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}
