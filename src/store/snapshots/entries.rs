//! The entries of one folder, packed as they are in the snapshot's index file.
//!
//! Nearly every folder is unchanged between two scans, and unpacking them all would make a scan a third slower. So a
//! scan reads entries in place, and unpacks only those that it must compare.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::disk::hash::Hash;
use crate::disk::meta::Xattrs;
use crate::disk::{Stat, Time};
use crate::platform::bytes::OsStrExt;
use crate::store::{Content, Unsaved};
use crate::text::bytes_json;

/// One file, folder or symlink in a snapshot, with its name. The fields are stored by position, so changing them
/// changes the store's format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "bytes_json")]
    pub name: OsString,
    pub stat: Stat,
    pub xattrs: Xattrs,
    pub content: Content,
    /// Whether the file was read so soon after a change that a further change might leave its times the same.
    pub is_racy: bool,
}

impl Entry {
    /// Returns whether the two entries describe the same state on the disk.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        // Content that could not be saved before may be saved by now, although the file has not changed.
        let same_content = self.content == other.content || self.unsaved().or(other.unsaved()).is_some();
        self.stat == other.stat && self.xattrs == other.xattrs && same_content
    }

    /// Returns whether a later scan may reuse the entry if the file's stat is unchanged.
    pub(super) fn is_reusable(&self) -> bool {
        !self.is_racy && self.unsaved().is_none()
    }

    pub(super) fn unsaved(&self) -> Option<Unsaved> {
        if let Content::NotSaved(why) = self.content { Some(why) } else { None }
    }
}

/// The packed entries of one folder, sorted by name.
#[derive(Debug)]
pub struct Entries {
    bytes: Bytes,
    pub(super) totals: Totals,
    unpacked: OnceLock<Vec<Entry>>,
}

#[derive(Debug)]
enum Bytes {
    InIndex(Arc<Mmap>, Range<usize>),
    New(Box<[u8]>),
}

/// Facts about all of a folder's entries. They are stored so that they can be read without unpacking the entries.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    pub count: u64,
    pub has_symlinks: bool,
    /// Whether the content of any entry was not saved.
    pub has_left_out: bool,
}

/// An [`Entry`] that is only partly unpacked: just far enough to tell whether the file has changed.
pub struct PackedEntry<'a> {
    name: &'a [u8],
    pub stat: Stat,
    pub is_reusable: bool,
    /// The entry's `xattrs`, `content` and `is_racy`, encoded with postcard.
    rest: &'a [u8],
}

impl Entries {
    pub fn pack(entries: impl IntoIterator<Item = Entry>) -> Self {
        let (mut buffer, mut totals) = (Vec::new(), Totals::default());
        for entry in entries {
            totals.add(&entry);
            buffer = PackedEntry::pack(&entry, buffer);
        }
        Self::of_packed(buffer.into(), totals)
    }

    pub fn of_packed(bytes: Box<[u8]>, totals: Totals) -> Self {
        Self { bytes: Bytes::New(bytes), totals, unpacked: OnceLock::new() }
    }

    /// Refers to the entries at `span` in a mapped index file. Returns `None` if the span is out of bounds.
    pub fn within(index: &Arc<Mmap>, span: Range<usize>, totals: Totals) -> Option<Self> {
        index.get(span.clone())?;
        Some(Self { bytes: Bytes::InIndex(Arc::clone(index), span), totals, unpacked: OnceLock::new() })
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::InIndex(index, span) => &index[span.clone()],
            Bytes::New(bytes) => bytes,
        }
    }

    pub fn records(&self) -> impl Iterator<Item = PackedEntry<'_>> {
        let mut bytes = self.bytes();
        std::iter::from_fn(move || PackedEntry::take(&mut bytes))
    }

    pub fn all_records(&self) -> Vec<PackedEntry<'_>> {
        let mut all = Vec::with_capacity(self.bytes().len().min(self.totals.count as usize));
        all.extend(self.records());
        all
    }

    pub fn unpack(&self) -> Vec<Entry> {
        self.all_records().iter().filter_map(PackedEntry::unpack).collect()
    }

    /// Unpacks the entries and caches the result, for a caller that looks up many names.
    pub fn unpacked(&self) -> &[Entry] {
        self.unpacked.get_or_init(|| self.unpack())
    }
}

impl Totals {
    fn add(&mut self, entry: &Entry) {
        self.count += 1;
        self.has_symlinks |= entry.stat.is_symlink();
        self.has_left_out |= entry.unsaved().is_some();
    }
}

impl<'a> PackedEntry<'a> {
    /// Appends an entry to `buffer`. The stat has a fixed width, because postcard's varints are slow to read.
    fn pack(entry: &Entry, mut buffer: Vec<u8>) -> Vec<u8> {
        let Stat { dev, ino, born, mode, uid, gid, links, size, mtime: Time(seconds, nanos), ctime } =
            entry.stat;
        buffer.extend([dev, ino, size].map(u64::to_le_bytes).as_flattened());
        buffer.extend([born, seconds, ctime].map(i64::to_le_bytes).as_flattened());
        buffer.extend([mode, uid, gid, links, nanos].map(u32::to_le_bytes).as_flattened());
        let rest = append(&(&entry.xattrs, &entry.content, entry.is_racy), Vec::new());
        append(&(entry.name.as_bytes(), entry.is_reusable(), rest), buffer)
    }

    /// Reads one entry from the start of `bytes`, and advances `bytes` past it.
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let stat = take_stat(bytes)?;
        let ((name, is_reusable, rest), after) = postcard::take_from_bytes(bytes).ok()?;
        *bytes = after;
        Some(Self { name, stat, is_reusable, rest })
    }

    pub fn name(&self) -> &'a OsStr {
        OsStr::from_bytes(self.name)
    }

    /// Returns the hash of the file's content, if the content is saved. This is quicker than unpacking the whole entry.
    pub fn hash(&self) -> Option<Hash> {
        match postcard::take_from_bytes::<(Xattrs, Content)>(self.rest).ok()?.0 {
            (_, Content::Blob(hash)) => Some(hash),
            _ => None,
        }
    }

    /// Unpacks the whole entry. Returns `None` only for damaged bytes, which the index file's checksum rules out.
    pub fn unpack(&self) -> Option<Entry> {
        let (xattrs, content, is_racy) = postcard::from_bytes(self.rest).ok()?;
        Some(Entry { name: self.name().into(), stat: self.stat, xattrs, content, is_racy })
    }
}

/// Reads a fixed-width stat from the start of `bytes`, and advances `bytes` past it.
pub fn take_stat(bytes: &mut &[u8]) -> Option<Stat> {
    let [dev, ino, size] = take_numbers(bytes)?.map(u64::from_le_bytes);
    let [born, seconds, ctime] = take_numbers(bytes)?.map(i64::from_le_bytes);
    let [mode, uid, gid, links, nanos] = take_numbers(bytes)?.map(u32::from_le_bytes);
    Some(Stat { dev, ino, born, mode, uid, gid, links, size, mtime: Time(seconds, nanos), ctime })
}

fn take_numbers<const WIDTH: usize, const COUNT: usize>(bytes: &mut &[u8]) -> Option<[[u8; WIDTH]; COUNT]> {
    bytes.split_off(..WIDTH * COUNT)?.as_chunks().0.try_into().ok()
}

/// Appends `value` to `buffer`, encoded with postcard.
pub(super) fn append(value: &impl Serialize, buffer: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, buffer).expect("every list in an index knows its length")
}
