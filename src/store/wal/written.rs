//! Hashes the files that an operation wrote, and stores the content of those that are the user's work, as opposed to
//! build output. Merging and `diff` need the results, as does the rule that a file rewritten with the same bytes is no
//! conflict.
//!
//! A plain undo needs none of this, so the command does not wait for it, and a failure only loses a hash.
//! `ops/ID.written` holds the results until they go into the journal, and is locked while files are being read.

use std::cell::LazyCell;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::record::NodeId;
use super::state::LogState;
use crate::disk::hash::Hash;
use crate::disk::value::has_build_name;
use crate::disk::{Stat, content, git};
use crate::error::OrLog;
use crate::platform::locks;
use crate::store::content::Writer;
use crate::store::{Begin, OperationId, Store, lines, private_log, space, tally};

/// The largest written file whose content is stored. A larger file is never merged, so only its hash is kept.
const LARGEST_KEPT: u64 = 16 << 20;
/// The largest written file that is hashed. A larger file is known by its size and mtime alone.
const LARGEST_HASHED: u64 = 256 << 20;
/// The most that one batch of written files may add to the store.
const MOST_KEPT_BYTES: u64 = 256 << 20;
/// Up to this many files and bytes are hashed on the calling thread, because a new thread would take longer to start.
const FILES_AT_ONCE: usize = 8;
const BYTES_AT_ONCE: u64 = 256 << 10;
/// Up to this many files and bytes of the user's work are read into memory before the command returns, so that the
/// user's next command cannot change them before they are hashed.
const FILES_READ_AHEAD: usize = 256;
const BYTES_READ_AHEAD: u64 = 4 << 20;
const LONGEST_WAIT_FOR_HASHES: Duration = Duration::from_secs(30);

/// The ctime and the hash of each written file, by its inode's number in the write-ahead log. The hash is `None` if
/// somebody rewrote the file before it was read.
pub type Hashes = FxHashMap<NodeId, (i64, Option<Hash>)>;

/// What reading a written file has found.
enum Reading {
    Hashed(Hash),
    /// Another process rewrote the file first, in a way that its inode, size and link count do not show.
    Overwritten,
}

/// A file as an operation left it.
pub struct Written {
    node: NodeId,
    path: PathBuf,
    stat: Stat,
    bytes: Option<Vec<u8>>,
}

impl Written {
    /// Describes the file that was just observed at `path`. Returns `None` unless the operation wrote the file and it
    /// needs a hash.
    pub(super) fn of(log_state: &LogState, node: NodeId, path: &Path) -> Option<Self> {
        let inode = log_state.node(node);
        let now = inode.now.as_ref()?;
        let is_as_before =
            now.details().keeps_old && inode.was.as_ref().is_some_and(|was| was.size == now.stat.size);
        // A moved file's bytes stay as they are when it is moved back, so they need no hash.
        let is_written = inode.was.is_none() || (inode.content().is_some() && !is_as_before);
        let needs_hash = now.stat.is_file() && is_written && now.stat.size <= LARGEST_HASHED;
        needs_hash.then(|| Self { node, path: path.to_owned(), stat: now.stat, bytes: None })
    }

    /// Returns whether nobody has changed the `opened` file since the operation left it.
    fn is_untouched(&self, opened: &File) -> bool {
        let Ok(now) = opened.metadata().map(Stat::from) else { return false };
        // guard itself changes the ctime when it briefly grants access to a file whose mode locks its owner out.
        let may_have_been_opened_up = self.stat.mode & 0o600 != 0o600;
        now.inode() == self.stat.inode()
            && (now.ctime == self.stat.ctime || (may_have_been_opened_up && now.looks_like(&self.stat)))
    }

    fn read_ahead(&mut self) -> Option<()> {
        let (mut opened, mut bytes) = (content::open(&self.path).ok()?, vec![0; self.stat.size as usize]);
        opened.read_exact(&mut bytes).ok()?;
        self.bytes = self.is_untouched(&opened).then_some(bytes);
        Some(())
    }

    /// Hashes the file, and stores its content too if there is a `writer`. Returns `None` if the file cannot be read,
    /// or if its inode, size or link count has changed, which a later comparison of stats will notice anyway.
    fn read(&self, writer: Option<&Writer>) -> Option<Reading> {
        if let Some(bytes) = &self.bytes {
            let stored = writer.and_then(|writer| writer.put_bytes(bytes).ok());
            return Some(Reading::Hashed(stored.unwrap_or_else(|| Hash::of_bytes(bytes))));
        }
        let (opened, size) = (content::open(&self.path).ok()?, self.stat.size);
        let stored = writer.and_then(|writer| writer.put_file(&opened, size).ok());
        let hash = stored.or_else(|| Hash::of_file(&opened, size).ok())?;
        let now = Stat::from(opened.metadata().ok()?);
        // An edit can keep the size and restore the mtime, so that case must be marked as overwritten.
        let looks_the_same = (now.inode(), now.size, now.links) == (self.stat.inode(), size, self.stat.links);
        looks_the_same
            .then(|| if self.is_untouched(&opened) { Reading::Hashed(hash) } else { Reading::Overwritten })
    }
}

/// Returns the file that holds the hashes of what the operation wrote, until they go into its journal.
pub fn path(store: &Store, id: &OperationId) -> PathBuf {
    store.head_path(id).with_extension("written")
}

/// Hashes the written `files`, and stores the content of those that are the user's work. Many or large files are
/// handled in the background.
pub fn hash_and_store(store: &Store, id: &OperationId, begin: &Begin, mut files: Vec<Written>) {
    if files.is_empty() {
        return;
    }
    let log = private_log(&path(store, id)).and_then(|log| locks::shared(&log).map(|()| log));
    let Some(log) = log.or_log("record what was written") else { return };
    let is_little =
        files.len() <= FILES_AT_ONCE && files.iter().map(|it| it.stat.size).sum::<u64>() <= BYTES_AT_ONCE;
    let background = store.background.as_ref().filter(|_| !is_little);
    if background.is_some() {
        read_ahead(&mut files, &begin.workspace);
    }
    let (store, begin) = (store.clone(), begin.clone());
    let job = move || {
        hash_all(&store, &begin, &files, &log).or_log("record what was written");
        // Closing the file would not release the lock if a process that was forked meanwhile has the file open too.
        locks::release(&log).or_log("unlock what was written");
    };
    match background {
        Some(background) => background.run(job),
        None => job(),
    }
}

/// Reads the first few files of the user's work into memory, for hashing on another thread.
fn read_ahead(files: &mut [Written], workspace: &Path) {
    let mut room = BYTES_READ_AHEAD;
    let is_likely_work = |file: &&mut Written| {
        let inside = file.path.strip_prefix(workspace).unwrap_or(&file.path);
        !inside.iter().any(has_build_name) && !git::is_object(inside)
    };
    for file in files.iter_mut().filter(is_likely_work).take(FILES_READ_AHEAD) {
        if let Some(rest) = room.checked_sub(file.stat.size) {
            room = rest;
            file.read_ahead();
        }
    }
}

/// Hashes `files`, stores the content of the user's work, and appends the hashes to `log`.
fn hash_all(store: &Store, begin: &Begin, files: &[Written], mut log: &File) -> io::Result<()> {
    let classifier = LazyCell::new(|| store.classifier(begin));
    let is_kept = |file: &&Written| {
        file.stat.size <= LARGEST_KEPT
            && !git::is_object(&file.path)
            && classifier.value(&file.path, false).is_work()
    };
    // The user's work is read first, since those are the files that people edit next.
    let (work, rest): (Vec<_>, Vec<_>) = files.iter().partition(is_kept);
    let room = || space::room(store).min(MOST_KEPT_BYTES);
    let writer = (!work.is_empty()).then(|| store.content.writer_within(room())).transpose()?;
    let all =
        work.into_iter().map(|file| (file, writer.as_ref())).chain(rest.into_iter().map(|file| (file, None)));
    let entry_of = |(file, writer): (&Written, _)| match file.read(writer)? {
        Reading::Hashed(hash) => Some((file.node, (file.stat.ctime, Some(hash)))),
        Reading::Overwritten => Some((file.node, (file.stat.ctime, None))),
    };
    let entries: Vec<_> = all.filter_map(entry_of).collect();
    if let Some(writer) = &writer {
        writer.commit().or_log("keep what was written");
        tally::count_bytes(store, writer.written());
    }
    // The leading line feed keeps this record apart from an unfinished line that a crash may have left before it.
    log.write_all(&[&b"\n"[..], &lines::encoded(&entries)].concat())
}

/// Returns the hashes of what the operation wrote, after waiting for any files that are still being hashed.
pub fn read(store: &Store, id: &OperationId) -> Hashes {
    if let Ok(log) = File::open(path(store, id)) {
        let start = Instant::now();
        while matches!(locks::try_exclusive(&log), Err(TryLockError::WouldBlock))
            && start.elapsed() < LONGEST_WAIT_FOR_HASHES
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        locks::release(&log).or_log("unlock what was written");
    }
    read_now(store, id)
}

/// Returns the hashes of what the operation wrote, as far as they are known by now.
pub fn read_now(store: &Store, id: &OperationId) -> Hashes {
    let bytes = std::fs::read(path(store, id)).unwrap_or_default();
    lines::split(&bytes).filter_map(lines::decode::<Vec<_>>).flatten().collect()
}
