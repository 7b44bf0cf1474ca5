//! Packs: numbered files of compressed objects. A pack is only ever appended to, or deleted whole.
//!
//! Each object is stored as one record: a CRC-32 of the rest of the record, the object's hash, the record's length, and
//! one zstd frame. The length's top bit marks a list of chunks. Since each record includes its hash, the index can be
//! rebuilt from the packs alone.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::damaged;
use super::index::{Location, join_length, split_length};
use crate::disk;
use crate::disk::hash::Hash;
use crate::platform::files::{self, FileExt};
use crate::store::files::Lock;

/// The size of a record's checksum, hash and length.
const HEADER: usize = 24;
/// A pack is full at this size. Removing one object means rewriting its pack, so packs are small.
const FULL: u64 = 4 << 20;
const ZSTD_LEVEL: i32 = 1;

/// Records that are collected in memory, to be appended to a pack in one write.
#[derive(Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    /// The offsets in these locations count from the start of `bytes`.
    pub entries: Vec<(Hash, Location)>,
    pub hashes: FxHashSet<Hash>,
}

impl Batch {
    pub fn push(&mut self, hash: Hash, record: &[u8], is_chunk_list: bool) {
        let (offset, length) = (self.bytes.len() as u32, record.len() as u32);
        self.entries.push((hash, Location { pack: 0, offset, length, is_chunk_list }));
        self.hashes.insert(hash);
        self.bytes.extend(record);
    }
}

pub fn path_of(folder: &Path, pack: u32) -> PathBuf {
    folder.join(format!("{pack}.pack"))
}

/// Returns the numbers of all packs, in no particular order.
pub fn numbers(folder: &Path) -> io::Result<Vec<u32>> {
    let names = disk::names_in(folder)?;
    Ok(names.iter().filter_map(|name| name.to_str()?.strip_suffix(".pack")?.parse().ok()).collect())
}

/// Compresses an object, and returns its record.
pub fn encode(hash: Hash, bytes: &[u8], is_chunk_list: bool) -> io::Result<Vec<u8>> {
    thread_local! {
        static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    }
    let frame = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(ZSTD_LEVEL)?;
        compressor.compress(bytes)
    })?;
    let length = join_length((HEADER + frame.len()) as u32, is_chunk_list);
    let mut record = [&[0; 4][..], &hash.0, &length.to_le_bytes(), &frame].concat();
    let checksum = crc32fast::hash(&record[4..]);
    record[..4].copy_from_slice(&checksum.to_le_bytes());
    Ok(record)
}

/// Returns the hash, the length and the chunk list flag of the record at the start of `bytes`. Returns `None` if the
/// checksum is wrong.
fn decode_header(bytes: &[u8]) -> Option<(Hash, u32, bool)> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    let (hash, rest) = rest.split_first_chunk()?;
    let (length, is_chunk_list) = split_length(u32::from_le_bytes(*rest.first_chunk()?));
    let is_framed = bytes.get(HEADER..HEADER + 4)? == zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
    let covered = bytes.get(4..length as usize).filter(|_| is_framed && length as usize > HEADER)?;
    (crc32fast::hash(covered) == u32::from_le_bytes(*checksum)).then_some((
        Hash(*hash),
        length,
        is_chunk_list,
    ))
}

/// Reads a whole record. The error is `InvalidData` if its checksum is wrong, or if its hash is not `hash`.
pub fn read_record(folder: &Path, hash: Hash, location: Location) -> io::Result<Vec<u8>> {
    let mut record = vec![0; location.length as usize];
    let pack = File::open(path_of(folder, location.pack))?;
    pack.read_exact_at(&mut record, location.offset.into())
        .map_err(|error| if error.kind() == io::ErrorKind::UnexpectedEof { damaged() } else { error })?;
    decode_header(&record).filter(|(found, ..)| *found == hash).ok_or_else(damaged)?;
    Ok(record)
}

pub fn decompress(record: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    }
    let frame = record.get(HEADER..).ok_or_else(damaged)?;
    let length = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().ok_or_else(damaged)?;
    DECOMPRESSOR.with_borrow_mut(|it| it.decompress(frame, length as usize)).map_err(|_| damaged())
}

/// Lists the undamaged records of one pack. After damaged bytes, this searches for the next valid record.
pub fn scan(folder: &Path, pack: u32) -> io::Result<Vec<(Hash, Location)>> {
    let bytes = fs::read(path_of(folder, pack))?;
    let (mut entries, mut offset) = (Vec::new(), 0);
    while offset < bytes.len() {
        let Some((hash, length, is_chunk_list)) = decode_header(&bytes[offset..]) else {
            offset += 1;
            continue;
        };
        entries.push((hash, Location { pack, offset: offset as u32, length, is_chunk_list }));
        offset += length as usize;
    }
    Ok(entries)
}

/// The lock that allows appending to the packs and changing the index. One process holds it at a time.
pub struct Appender<'a> {
    folder: &'a Path,
    /// The lock's file holds the number of the pack that is being filled.
    lock: Lock,
    current: u32,
}

impl<'a> Appender<'a> {
    pub fn lock(folder: &'a Path) -> io::Result<Self> {
        let lock = Lock::exclusive(&folder.join("current"))?;
        let mut number = [0; 4];
        lock.file().read_at(&mut number, 0)?;
        Ok(Self { folder, lock, current: u32::from_le_bytes(number) })
    }

    pub fn current(&self) -> u32 {
        self.current
    }

    /// Moves on to the next pack, so that nothing more is appended to the current pack.
    pub fn start_new_pack(&mut self) -> io::Result<()> {
        self.current = self.current.wrapping_add(1) % u32::MAX;
        self.lock.file().write_all_at(&self.current.to_le_bytes(), 0)
    }

    /// Appends a batch to the current pack, or to a new pack if that is full. Returns the locations of the batch's
    /// records.
    pub fn append(&mut self, batch: &Batch, syncs: bool) -> io::Result<Vec<(Hash, Location)>> {
        let (file, start) = loop {
            let path = path_of(self.folder, self.current);
            let file = files::private_options().write(true).create(true).truncate(false).open(path)?;
            match file.metadata()?.len() {
                FULL.. => self.start_new_pack()?,
                start => break (file, start),
            }
        };
        // If the write fails, as on a full disk, the pack is truncated to give back the space.
        file.write_all_at(&batch.bytes, start).inspect_err(|_| drop(file.set_len(start)))?;
        if syncs {
            files::sync_data(&file)?;
            files::sync_folder(self.folder)?;
        }
        let placed = |(hash, at): &(Hash, Location)| {
            (*hash, Location { pack: self.current, offset: start as u32 + at.offset, ..*at })
        };
        Ok(batch.entries.iter().map(placed).collect())
    }
}
