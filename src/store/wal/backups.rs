//! Protects the deleted files that other programs can still reach in the trash.
//!
//! A file goes to the trash as the inode itself, without being read. That is not enough in three cases:
//!
//! - The file has another hard link, and a write through that link changes the trashed file too.
//! - The trash lies inside a project, where the user's own `git clean -x` deletes it.
//! - A program such as a server has the file open, and goes on writing to it.
//!
//! In the first two cases the file gets a *backup* in the content store. The recorder's `Saver` backs up a small file
//! before it is deleted, and this module backs up a large file once the operation has ended. In the third case the file
//! is only marked as open, since an undo should bring it back together with those writes. Build output is neither
//! backed up nor marked.

use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::disk::hash::Hash;
use crate::disk::value::ValueClassifier;
use crate::disk::{self, Stat, content, git};
use crate::error::OrLog;
use crate::platform::files::is_open_for_writing;
use crate::store::content::Writer;
use crate::store::trash::outside;
use crate::store::{Begin, Content, PathChange, Store, Trashed, TrashedInode, space, tally};

/// Backups may use at most the store's free space divided by this number. They are only a precaution, and must not push
/// other history out of the store.
const SHARE_OF_ROOM: u64 = 4;

/// Returns how many bytes the backups of deleted files may take up now.
pub fn room(store: &Store) -> u64 {
    space::room(store) / SHARE_OF_ROOM
}

/// Returns whether a deleted file or folder at `path` is worth protecting. Build output, caches and git's objects are
/// not.
pub fn is_worth_protecting(classifier: &ValueClassifier, path: &Path, is_dir: bool) -> bool {
    !git::is_object(path) && classifier.value(path, is_dir).is_work()
}

/// Returns whether [`protect`] may have to copy a file for this change, which can be slow.
pub fn may_need_backup(change: &PathChange) -> bool {
    trashed_file(change).is_some_and(|(stat, trashed)| {
        trashed.backup.is_none() && (stat.links > 1 || outside::root_of(&trashed.place).is_some())
    })
}

/// Marks each deleted file in `changes` that a program still has open, and makes the backups that are still missing.
/// The caller must hold a writer of the content store until the journal is on the disk, or a clean-up could delete the
/// backups.
pub fn protect(store: &Store, begin: &Begin, changes: &mut [PathChange]) -> io::Result<()> {
    let classifier = store.classifier(begin);
    let mut backups = Backups { store, writer: None, by_inode: FxHashMap::default() };
    let mut is_in_project = FxHashMap::default();
    for change in changes {
        if let Some(inode) = change.extra.as_mut().and_then(|extra| extra.trashed_inode.as_mut()) {
            inode.hash = inode.hash.or_else(|| hash_if_unchanged(inode));
        }
        let is_wanted = || is_worth_protecting(&classifier, change.path_before(), false);
        let Some((stat, trashed)) = trashed_file(change).filter(|_| is_wanted()) else { continue };
        let mut protected =
            Trashed { was_open: is_open_and_has_no_other_name(&trashed.place), ..trashed.clone() };
        let is_exposed = outside::root_of(&trashed.place).is_some_and(|root| {
            let ask = || outside::would_lie_in_project(root, &begin.workspace);
            *is_in_project.entry(root.to_owned()).or_insert_with(ask)
        });
        if trashed.backup.is_none() && (stat.links > 1 || is_exposed) {
            protected.backup = backups.add(&stat, trashed);
        }
        if protected != *trashed
            && let Some(old) = &mut change.before
        {
            if protected.backup.is_some() {
                // The extended attributes are stored in the inode, which may be gone by the time the backup is needed.
                old.xattrs.get_or_insert_with(|| disk::meta::xattrs(&protected.place));
            }
            old.content = Content::Trashed(protected);
        }
    }
    let Some(writer) = backups.writer else { return Ok(()) };
    writer.commit().map(|()| tally::count_bytes(store, writer.written()))
}

/// Hashes an inode that the operation wrote and then unlinked, so that an undo can tell a later edit from a mere
/// `touch`. Returns `None` if the inode's mtime has changed already.
fn hash_if_unchanged(inode: &TrashedInode) -> Option<Hash> {
    let file = content::open(&inode.place).ok()?;
    let hash = Hash::of_file(&file, file.metadata().ok()?.len()).ok()?;
    (Stat::from(file.metadata().ok()?).mtime == inode.stat.mtime).then_some(hash)
}

/// Returns whether a program has the trashed file at `place` open for writing, and no other hard link would keep what
/// the program writes.
fn is_open_and_has_no_other_name(place: &Path) -> bool {
    let has_one_name = |file: &std::fs::File| file.metadata().is_ok_and(|info| Stat::from(info).links == 1);
    content::open(place).is_ok_and(|file| is_open_for_writing(&file) && has_one_name(&file))
}

/// Returns the stat and the location in the trash of the regular file that `change` sent to the trash.
fn trashed_file(change: &PathChange) -> Option<(Stat, &Trashed)> {
    let old = change.before.as_ref().filter(|old| old.stat.is_file())?;
    if let Content::Trashed(trashed) = &old.content { Some((old.stat, trashed)) } else { None }
}

/// The backups that have been made for one closed operation.
struct Backups<'a> {
    store: &'a Store,
    /// The content store's writer, which is created for the first backup.
    writer: Option<Writer>,
    /// The hash of each inode that has been backed up, since one operation may delete several of its links.
    by_inode: FxHashMap<(u64, u64), Hash>,
}

impl Backups<'_> {
    /// Copies a trashed file into the content store. Returns `None` if there is no room, or if the file has been
    /// written since it was deleted.
    fn add(&mut self, stat: &Stat, trashed: &Trashed) -> Option<Hash> {
        if let Some(hash) = self.by_inode.get(&stat.inode()) {
            return Some(*hash);
        }
        if self.writer.is_none() {
            self.writer =
                self.store.content.writer_within(room(self.store)).or_log("begin backups of deleted files");
        }
        let writer = self.writer.as_ref().filter(|writer| stat.size <= writer.room())?;
        let copied = content::open(&trashed.place).and_then(|file| writer.put_file(&file, stat.size));
        let hash = copied.or_log("back up a deleted file")?;
        // The check comes after the read, so that it also catches a write during the read.
        let is_unaltered = trashed.fault(stat, disk::lstat(&trashed.place).ok()?).is_none();
        self.by_inode.extend(is_unaltered.then_some((stat.inode(), hash)));
        is_unaltered.then_some(hash)
    }
}
