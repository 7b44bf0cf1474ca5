//! Saves a file's content before it is written, on any thread.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::record::{NodeId, OldContent, TrashId};
use crate::disk::hash::Hash;
use crate::disk::{self, Stat, Time};
use crate::error::OrLog;
use crate::platform::{files, metadata};
use crate::store::content::Writer;
use crate::store::files::paths_in;
use crate::store::{Store, Threshold, replace_private, sync_folder_of, trash};

/// Writes through a memory mapping update a file's ctime only once for each write-back, about twice a minute.
const WRITE_BACK_SECONDS: i64 = 60;

/// The work of saving one file's old content. It borrows nothing, so it can run on another thread.
pub struct CopyJob {
    /// The number that the write-ahead log gives the file's inode.
    pub node: NodeId,
    pub length: u64,
    pub(super) source: File,
    /// Where to put a clone, on the source's filesystem. Cloning a large file is quicker than reading it.
    pub(super) clone_to: Option<(TrashId, PathBuf)>,
    pub(super) store: Store,
    pub(super) writer: Arc<Writer>,
}

/// The result of a [`CopyJob`]. It holds the content store's writer, which keeps a clean-up from deleting the copy
/// before the log names it.
pub struct Copied {
    pub(super) content: OldContent,
    pub(super) writer: Arc<Writer>,
}

impl CopyJob {
    pub fn run(&self) -> io::Result<Copied> {
        let content = match &self.clone_to {
            Some((trash, target)) if self.make_clone(target).is_ok() => OldContent::Clone(*trash),
            _ => OldContent::Blob(self.store_content()?),
        };
        Ok(Copied { content, writer: Arc::clone(&self.writer) })
    }

    fn make_clone(&self, target: &std::path::Path) -> io::Result<()> {
        // An interrupted attempt may have left a file at `target`.
        trash::destroy(target)?;
        files::clone_file(&self.source, target)?;
        if self.store.syncs() {
            files::sync(&File::open(target)?).and_then(|()| sync_folder_of(target))
        } else {
            Ok(())
        }
    }

    /// Copies the file into the content store. For a large file, a *note* in `standby/` caches the hash while the ctime
    /// is unchanged. A SQLite database, for example, is opened for writing by every query, and must not be read each
    /// time.
    fn store_content(&self) -> io::Result<Hash> {
        let save = || {
            self.writer
                .put_file(&self.source, self.length)
                .and_then(|hash| self.writer.commit().map(|()| hash))
        };
        if self.length < Threshold::Large.bytes() {
            return save();
        }
        let (stat, now) = (Stat::from(self.source.metadata()?), Time::now());
        let note =
            standby(&self.store).join(format!("{}-{}-{}-{}", stat.dev, stat.ino, stat.ctime, self.length));
        // If damage has been found since the note was last used, the stored copy may be what is damaged.
        let is_sound = |noted: Time| self.store.content.damaged_at().is_none_or(|damaged| damaged < noted);
        let is_current = disk::lstat(&note)?.is_some_and(|noted| {
            ctime_shows_every_write(&self.source, &stat, noted.mtime) && is_sound(noted.mtime)
        });
        let known = read_note(&note).filter(|hash| is_current && self.store.content.contains(*hash));

        let hash = known.map_or_else(save, Ok)?;
        replace_private(&note, hash.to_string().as_bytes())
            .and_then(|()| disk::meta::set_mtime(&note, now))
            .or_log("note a copy for reuse");
        Ok(hash)
    }
}

/// Returns whether any write to the file since `then` would surely have changed its ctime, even a write through a
/// memory mapping.
pub fn ctime_shows_every_write(file: &File, stat: &Stat, then: Time) -> bool {
    stat.ctime < then.plus_seconds(-WRITE_BACK_SECONDS).nanos() && metadata::mapped_writes_update_ctime(file)
}

fn standby(store: &Store) -> PathBuf {
    store.root.join("standby")
}

fn read_note(note: &std::path::Path) -> Option<Hash> {
    Hash::from_hex(&fs::read_to_string(note).ok()?)
}

/// Deletes the notes of large files' hashes that have been unused for `age`, and returns the hashes in the remaining
/// notes, newest first. A clean-up keeps that content, since the files may be opened for writing again.
pub fn standby_hashes(store: &Store, age: Duration) -> Vec<Hash> {
    let mut hashes = Vec::new();
    for note in paths_in(&standby(store)).unwrap_or_default() {
        let used = note.metadata().and_then(|info| info.modified()).ok();
        match used.filter(|used| used.elapsed().unwrap_or_default() < age).zip(read_note(&note)) {
            Some(known) => hashes.push(known),
            None => _ = fs::remove_file(note).or_log("drop the note of a copy"),
        }
    }
    hashes.sort();
    hashes.into_iter().rev().map(|(_, hash)| hash).collect()
}
