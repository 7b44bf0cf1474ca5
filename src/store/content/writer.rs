//! Adds content to the store.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use fastcdc::v2020::{Chunk, FastCDC};

use super::index::Location;
use super::pack::{self, Appender, Batch};
use super::{ChunkList, ContentStore};
use crate::disk::content::each_block;
use crate::disk::hash::{Hash, Hasher};
use crate::disk::{self, parallel};
use crate::error::OrLog;
use crate::platform::files::{self, FileExt};
use crate::store::files::{Lock, private_folder};
use crate::store::{Threshold, new_id};

/// The smallest size of a chunk, other than a file's last chunk.
const SMALLEST_CHUNK: usize = 16 << 10;
/// The average size of a chunk.
const USUAL_CHUNK: usize = 64 << 10;
/// The largest size of a chunk. A file of up to this size is stored as one object.
const LARGEST_CHUNK: usize = 256 << 10;
/// This much of a large file is in memory at a time.
const WINDOW: usize = 4 << 20;
/// A stream is read in blocks of this size, which is small enough to stay in the processor's cache.
const STREAM_WINDOW: usize = 512 << 10;
/// Records are collected in memory until they reach this size, and then appended to a pack.
const FULL_BATCH: usize = 1 << 20;

/// Adds files to the content store, from any number of threads. The files are certain to be stored only once
/// [`Writer::commit`] has returned.
///
/// No clean-up deletes content while a writer exists. So keep the writer until the journal or snapshot that refers to
/// the new hashes has been written, and no longer.
pub struct Writer {
    store: ContentStore,
    /// A shared lock, which keeps a sweep from starting.
    _lease: Lock,
    batch: Mutex<Batch>,
    limit: u64,
    written: AtomicU64,
}

impl Writer {
    pub(super) fn new(store: &ContentStore, limit: u64) -> io::Result<Self> {
        let lease = Lock::shared(&store.lease_path())?;
        store.refresh()?;
        Ok(Self { store: store.clone(), _lease: lease, batch: Mutex::default(), limit, written: 0.into() })
    }

    /// Returns how many bytes this writer has added to the store, after compression.
    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    /// Returns how many more bytes this writer may add.
    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(self.written())
    }

    pub fn put_bytes(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = Hash::of_bytes(bytes);
        if bytes.len() <= LARGEST_CHUNK {
            return self.put_object(hash, bytes, false).map(|()| hash);
        }
        let mut list = ChunkList { length: bytes.len() as u64, chunks: Vec::new() };
        self.put_chunks(bytes, 0, true, &mut list)?;
        self.put_list(hash, &list)
    }

    /// Stores the first `length` bytes of `file`. The error is `UnexpectedEof` if the file is shorter.
    pub fn put_file(&self, file: &File, length: u64) -> io::Result<Hash> {
        if length <= LARGEST_CHUNK as u64 {
            let mut bytes = vec![0; length as usize];
            file.read_exact_at(&mut bytes, 0)?;
            return self.put_bytes(&bytes);
        }
        let (mut hasher, mut list) = (Hasher::default(), ChunkList { length, chunks: Vec::new() });
        // Blocks of zeros are not stored. `window` holds consecutive blocks that are not all zeros, beginning at the
        // file offset `start`.
        let (mut window, mut start) = (Vec::new(), 0);
        each_block(file, length, |offset, block| {
            if !hasher.add_block(offset, block) {
                return Ok(());
            }
            let is_new_run = offset != start + window.len() as u64;
            if is_new_run || window.len() >= WINDOW {
                let stored = self.put_chunks(&window, start, is_new_run, &mut list)?;
                window.drain(..stored);
                start = if is_new_run { offset } else { start + stored as u64 };
            }
            window.extend_from_slice(block);
            Ok(())
        })?;
        self.put_chunks(&window, start, true, &mut list)?;
        self.put_list(hasher.finish(length), &list)
    }

    /// Stores everything that can be read from `source`, and returns its hash and its length. The same bytes always get
    /// the same hash.
    ///
    /// This runs at the same time as the program that produces the stream, such as a database dump, and should take
    /// little CPU from it. So a long stream's hash is computed from its chunks' hashes, which saves a second pass over
    /// the bytes, and only new chunks are handed to other threads for compression.
    pub fn put_stream(&self, source: &mut dyn Read) -> io::Result<(Hash, u64)> {
        let mut list = ChunkList { length: 0, chunks: Vec::new() };
        let (mut window, mut new_chunks) = (Vec::with_capacity(STREAM_WINDOW + LARGEST_CHUNK), Vec::new());
        loop {
            let is_end = source.take(STREAM_WINDOW as u64).read_to_end(&mut window)? < STREAM_WINDOW;
            if list.length == 0 && window.len() <= LARGEST_CHUNK {
                return Ok((self.put_bytes(&window)?, window.len() as u64));
            }
            let (chunks, cut) = cut_into_chunks(&window, is_end);
            for chunk in chunks {
                let bytes = &window[chunk.offset..][..chunk.length];
                let hash = Hash::of_bytes(bytes);
                list.chunks.push((list.length + chunk.offset as u64, hash));
                if !self.has_sound_object(hash) {
                    new_chunks.push((hash, bytes.to_vec()));
                }
            }
            window.drain(..cut);
            list.length += cut as u64;
            if is_end || new_chunks.len() >= WINDOW / USUAL_CHUNK {
                let put = |(hash, bytes): (Hash, Vec<u8>)| self.put_object(hash, &bytes, false);
                parallel::map(std::mem::take(&mut new_chunks), put)
                    .into_iter()
                    .collect::<io::Result<()>>()?;
            }
            if is_end {
                let hash = Hash::of_parts(list.chunks.iter().map(|(_, hash)| *hash));
                return Ok((self.put_list(hash, &list)?, list.length));
            }
        }
    }

    /// Stores a file without copying its bytes: a huge file as a clone, and a large git pack as a clone or a hard link,
    /// which is safe because git never changes a pack. Returns `None` if the file must be copied instead.
    pub fn put_without_copy(&self, path: &Path, file: &File, length: u64) -> Option<Hash> {
        let is_git_pack = length >= Threshold::Large.bytes()
            && path.extension().is_some_and(|it| it == "pack")
            && path.parent().is_some_and(|folder| folder.ends_with("objects/pack"));
        if !is_git_pack && length < Threshold::Swap.bytes() {
            return None;
        }
        let draft = self.store.plain_folder().join(new_id());
        private_folder(&self.store.plain_folder()).ok()?;
        let link = |refusal| if is_git_pack { disk::hard_link(path, &draft) } else { Err(refusal) };
        files::clone_file(file, &draft).or_else(link).ok()?;
        let adopt = || {
            let kept = File::open(&draft)?;
            (kept.metadata()?.len() == length).then_some(()).ok_or(io::ErrorKind::UnexpectedEof)?;
            let hash = Hash::of_file(&kept, length)?;
            if self.store.check(hash).is_err() {
                fs::rename(&draft, self.store.plain_path(hash))?;
                let (_appender, store) = (Appender::lock(&self.store.folder)?, &self.store);
                store
                    .with_index(|index| index.add(&store.folder, &[(hash, Location::PLAIN)], store.syncs))?;
            }
            io::Result::Ok(hash)
        };
        let hash = adopt().or_log("keep a clone");
        crate::store::files::unless_missing(fs::remove_file(&draft)).or_log("remove a spare clone");
        hash
    }

    /// Writes the records that are waiting in memory to the disk.
    pub fn commit(&self) -> io::Result<()> {
        self.flush(&mut self.batch())?;
        let store = &self.store;
        if store.with_index(|index| index.needs_merge()) {
            let _appender = Appender::lock(&store.folder)?;
            let merged = store.with_index(|index| {
                index.refresh(&store.folder)?;
                index.replace(&store.folder, &index.entries())
            });
            merged.or_log("merge the content index");
        }
        Ok(())
    }

    /// Stores the chunks that [`cut_into_chunks`] finds in `bytes`, and adds them to `list`. `start` is the file offset
    /// of `bytes`. Returns how many bytes the chunks cover.
    fn put_chunks(&self, bytes: &[u8], start: u64, is_end: bool, list: &mut ChunkList) -> io::Result<usize> {
        let (chunks, stored) = cut_into_chunks(bytes, is_end);
        let put = |chunk: Chunk| {
            let hash = self.put_bytes(&bytes[chunk.offset..][..chunk.length])?;
            io::Result::Ok((start + chunk.offset as u64, hash))
        };
        for chunk in parallel::map(chunks, put) {
            list.chunks.push(chunk?);
        }
        Ok(stored)
    }

    fn put_list(&self, hash: Hash, list: &ChunkList) -> io::Result<Hash> {
        self.put_object(hash, &postcard::to_stdvec(list).map_err(io::Error::other)?, true).map(|()| hash)
    }

    /// Returns whether the object is in a pack and undamaged. If only the index were consulted, a damaged record would
    /// never be replaced.
    fn has_sound_object(&self, hash: Hash) -> bool {
        self.store.locate(hash).is_some_and(|at| pack::read_record(&self.store.folder, hash, at).is_ok())
    }

    fn put_object(&self, hash: Hash, bytes: &[u8], is_chunk_list: bool) -> io::Result<()> {
        if self.has_sound_object(hash) {
            return Ok(());
        }
        let record = pack::encode(hash, bytes, is_chunk_list)?;
        let mut batch = self.batch();
        if batch.hashes.contains(&hash) {
            return Ok(());
        }
        if record.len() as u64 > self.room() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        if batch.bytes.len() >= FULL_BATCH {
            self.flush(&mut batch)?;
        }
        self.written.fetch_add(record.len() as u64, Relaxed);
        batch.push(hash, &record, is_chunk_list);
        Ok(())
    }

    /// Appends the batch to a pack. After a failure the batch is kept, so a later commit either stores it or fails too.
    fn flush(&self, batch: &mut Batch) -> io::Result<()> {
        if batch.entries.is_empty() {
            return Ok(());
        }
        let store = &self.store;
        let mut appender = Appender::lock(&store.folder)?;
        let entries = appender.append(batch, store.syncs)?;
        store.with_index(|index| index.add(&store.folder, &entries, store.syncs))?;
        *batch = Batch::default();
        Ok(())
    }

    fn batch(&self) -> MutexGuard<'_, Batch> {
        self.batch.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Cuts `bytes` into chunks, and also returns how many bytes those cover. Unless `is_end` is set, the last chunk is
/// left out, because more bytes may extend it.
fn cut_into_chunks(bytes: &[u8], is_end: bool) -> (Vec<Chunk>, usize) {
    let mut chunks: Vec<_> = FastCDC::new(bytes, SMALLEST_CHUNK, USUAL_CHUNK, LARGEST_CHUNK).collect();
    let covered = chunks.pop_if(|_| !is_end).map_or(bytes.len(), |last| last.offset);
    (chunks, covered)
}
