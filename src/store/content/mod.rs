//! The content store: the bytes of every saved file, kept once for all workspaces under their hash.
//!
//! A small file is one compressed *object* in a *pack* file. A large file is cut into content-defined chunks, each of
//! which is an object, and the file's own object lists those chunks. So a row added to a database costs one new chunk.
//! A huge file that can be cloned, or a git pack that can be hard-linked, is kept outside the packs, as a *plain* file.
//! Every read checks the hash.

mod index;
mod pack;
mod sweep;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};

use serde::{Deserialize, Serialize};

pub use self::sweep::{Marks, Sweep};
pub use self::writer::Writer;

use self::index::{Index, Location};
use self::pack::Appender;
use crate::disk::hash::Hash;
use crate::disk::{self, Time, content};
use crate::error::OrLog;
use crate::platform::files::FileExt;

/// A handle on the content store. Clones share one view of its index.
#[derive(Debug, Clone)]
pub struct ContentStore {
    folder: PathBuf,
    /// Whether new content is flushed to the disk before [`Writer::commit`] returns.
    syncs: bool,
    index: Arc<RwLock<Index>>,
}

/// The object of a large file, which lists the file's chunks. Any range that no chunk covers holds zeros.
#[derive(Serialize, Deserialize)]
struct ChunkList {
    length: u64,
    /// Each chunk's offset in the file, and its hash.
    chunks: Vec<(u64, Hash)>,
}

/// What the store holds under one hash.
enum Object {
    Bytes(Vec<u8>),
    Chunks(ChunkList),
    /// An uncompressed file outside the packs, and its length.
    Plain(File, u64),
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its saved copy is damaged")
}

fn missing() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "its saved copy is missing")
}

impl ContentStore {
    /// Makes a handle. Nothing on the disk is touched until content is read or written.
    pub fn new(folder: PathBuf, syncs: bool) -> Self {
        Self { folder, syncs, index: Arc::default() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn writer(&self) -> io::Result<Writer> {
        self.writer_within(u64::MAX)
    }

    /// Makes a writer that fails with `StorageFull` rather than add more than `limit` bytes.
    pub fn writer_within(&self, limit: u64) -> io::Result<Writer> {
        Writer::new(self, limit)
    }

    /// Returns a stored file's bytes. The error is `NotFound` if the file is missing, and `InvalidData` if it is
    /// damaged.
    pub fn read(&self, hash: Hash) -> io::Result<Vec<u8>> {
        match self.object(hash)? {
            Object::Bytes(bytes) => Ok(bytes),
            Object::Chunks(list) => {
                let mut bytes = Vec::new();
                self.each_chunk(&list, |offset, chunk| {
                    bytes.resize(offset as usize, 0);
                    bytes.extend(chunk);
                    Ok(())
                })?;
                bytes.resize(list.length as usize, 0);
                Ok(bytes)
            }
            Object::Plain(file, length) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, 0).map(|()| bytes)
            }
        }
    }

    /// Overwrites `target` with a stored file. This needs little memory, whatever the file's size.
    pub fn copy_to(&self, hash: Hash, target: &File) -> io::Result<()> {
        match self.object(hash)? {
            // `target` is not truncated first, because ext4 flushes a file at once if it is emptied and refilled.
            Object::Bytes(bytes) => {
                target.write_all_at(&bytes, 0).and_then(|()| target.set_len(bytes.len() as u64))
            }
            Object::Chunks(list) => {
                target.set_len(0)?;
                self.each_chunk(&list, |offset, chunk| target.write_all_at(chunk, offset))?;
                target.set_len(list.length)
            }
            Object::Plain(file, length) => {
                target.set_len(0)?;
                content::copy(&file, target, length, &AtomicBool::new(false))
            }
        }
    }

    /// Writes a stored file to a stream. This needs little memory, whatever the file's size.
    pub fn write_to(&self, hash: Hash, out: &mut dyn io::Write) -> io::Result<()> {
        let zeros = |count: u64| io::Read::take(io::repeat(0), count);
        match self.object(hash)? {
            Object::Bytes(bytes) => out.write_all(&bytes),
            Object::Chunks(list) => {
                let mut written = 0;
                self.each_chunk(&list, |offset, chunk| {
                    io::copy(&mut zeros(offset.saturating_sub(written)), out)?;
                    written = offset + chunk.len() as u64;
                    out.write_all(chunk)
                })?;
                io::copy(&mut zeros(list.length.saturating_sub(written)), out).map(drop)
            }
            Object::Plain(mut file, _) => {
                io::Seek::rewind(&mut file).and_then(|()| io::copy(&mut file, out)).map(drop)
            }
        }
    }

    /// Reads a stored file in full to check it. The error is `NotFound` if the file is missing, and `InvalidData` if it
    /// is damaged.
    pub fn check(&self, hash: Hash) -> io::Result<()> {
        match self.object(hash)? {
            Object::Chunks(list) => self.each_chunk(&list, |_, _| Ok(())),
            Object::Bytes(_) | Object::Plain(..) => Ok(()),
        }
    }

    /// Returns whether the index lists `hash`. The content itself is not checked.
    pub fn contains(&self, hash: Hash) -> bool {
        self.locate(hash).is_some() || (self.refresh().is_ok() && self.locate(hash).is_some())
    }

    /// Returns the disk space that a stored file takes, including chunks that it shares with other files.
    pub fn stored_size(&self, hash: Hash) -> Option<u64> {
        Marks::default().mark(self, hash)
    }

    /// Rebuilds the index from the packs and the plain files. Call this when the index lacks an object that is needed.
    pub fn rebuild_index(&self) -> io::Result<()> {
        let _appender = Appender::lock(&self.folder)?;
        let mut entries = BTreeMap::new();
        for number in pack::numbers(&self.folder)? {
            entries.extend(pack::scan(&self.folder, number)?);
        }
        let plain = disk::names_in(&self.plain_folder()).unwrap_or_default();
        entries
            .extend(plain.iter().filter_map(|name| Some((Hash::from_hex(name.to_str()?)?, Location::PLAIN))));
        self.with_index(|index| index.replace(&self.folder, &Vec::from_iter(entries)))
    }

    /// Notes that stored content was found damaged. The next snapshot then reads every file again, which replaces the
    /// damaged copy of any file that is still in its workspace.
    pub fn note_damage(&self) {
        fs::write(self.folder.join("damaged"), serde_json::json!(Time::now()).to_string())
            .or_log("note damage");
    }

    /// Checks the most recently packed object, and calls [`Self::note_damage`] if it cannot be read. That object is the
    /// likeliest to be lost in a power cut.
    pub fn check_newest(&self) {
        let newest = self.refresh().ok().and_then(|()| self.with_index(|index| index.newest()));
        if let Some((hash, location, written)) = newest
            && self.damaged_at().is_none_or(|noted| noted < written)
            && pack::read_record(&self.folder, hash, location).is_err()
            && self.check(hash).is_err()
        {
            self.note_damage();
        }
    }

    /// Returns when damage was last noted.
    pub fn damaged_at(&self) -> Option<Time> {
        serde_json::from_slice(&fs::read(self.folder.join("damaged")).ok()?).ok()
    }

    fn each_chunk(
        &self,
        list: &ChunkList,
        mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        list.chunks.iter().try_for_each(|(offset, hash)| visit(*offset, &self.read(*hash)?))
    }

    /// Reads and checks the object with this hash.
    fn object(&self, hash: Hash) -> io::Result<Object> {
        let read = || self.object_at(hash, self.locate(hash).ok_or_else(missing)?);
        // Another process may have added the object, or a clean-up may have moved it to another pack.
        read().or_else(|_| self.refresh().and_then(|()| read()))
    }

    fn object_at(&self, hash: Hash, location: Location) -> io::Result<Object> {
        if location.is_plain() {
            let file = content::open(&self.plain_path(hash))?;
            let length = file.metadata()?.len();
            let is_sound = Hash::of_file(&file, length)? == hash;
            return is_sound.then_some(Object::Plain(file, length)).ok_or_else(damaged);
        }
        let bytes = pack::decompress(&pack::read_record(&self.folder, hash, location)?)?;
        if location.is_chunk_list {
            return postcard::from_bytes(&bytes).map(Object::Chunks).map_err(|_| damaged());
        }
        (Hash::of_bytes(&bytes) == hash).then_some(Object::Bytes(bytes)).ok_or_else(damaged)
    }

    fn locate(&self, hash: Hash) -> Option<Location> {
        self.index.read().unwrap_or_else(PoisonError::into_inner).get(hash)
    }

    /// Reloads the index, to see what other processes have added or removed.
    fn refresh(&self) -> io::Result<()> {
        self.with_index(|index| index.refresh(&self.folder))
    }

    fn with_index<T>(&self, act: impl FnOnce(&mut Index) -> T) -> T {
        act(&mut self.index.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns the file that each [`Writer`] locks shared, and that a [`Sweep`] locks exclusively.
    fn lease_path(&self) -> PathBuf {
        self.folder.join("lease")
    }

    fn plain_folder(&self) -> PathBuf {
        self.folder.join("plain")
    }

    fn plain_path(&self, hash: Hash) -> PathBuf {
        self.plain_folder().join(hash.to_string())
    }
}
