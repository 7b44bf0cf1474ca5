//! Protects the deleted files that other programs can still reach in the trash.
//!
//! A file goes to the trash as the inode itself, without being read. That is not enough in three cases:
//!
//! - The file has another hard link, and a write through that link changes the trashed file too.
//! - The trash lies inside a project, where the user's own `git clean -x` deletes it.
//! - A program such as a server has the file open, and goes on writing to it.
//!
//! In the first two cases the file gets a *backup* in the content store. In the third it is only marked as open, since
//! an undo should bring the file back together with those writes. Build output gets neither.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::disk::hash::Hash;
use crate::disk::{self, Stat, content, git};
use crate::error::OrLog;
use crate::platform::files::is_open_for_writing;
use crate::store::content::Writer;
use crate::store::trash::outside;
use crate::store::{Begin, Content, KeptInode, PathChange, Store, Trashed, space, tally};

/// Up to this many files and bytes are handled before the command returns, so that the user's next command cannot alter
/// or delete them first.
const FILES_BEFORE_RETURN: usize = 256;
const BYTES_BEFORE_RETURN: u64 = 4 << 20;

/// The backups of one operation may take up at most the store's free room divided by this number. They are only a
/// precaution, and must not push other history out of the store.
const SHARE_OF_ROOM: u64 = 4;

/// Makes the backups for one operation. Keep this value until the journal that refers to the backups is on the disk,
/// since a clean-up may delete them otherwise.
pub struct Backups {
    store: Store,
    begin: Begin,
    /// The content store's writer, which is created for the first backup.
    writer: Option<Writer>,
    /// The hash of each inode that has been backed up, since one operation may delete several of its links.
    by_inode: FxHashMap<(u64, u64), Hash>,
}

impl Backups {
    pub fn new(store: &Store, begin: &Begin) -> Self {
        Self { store: store.clone(), begin: begin.clone(), writer: None, by_inode: FxHashMap::default() }
    }

    /// Protects as many of the deleted files in `changes` as can be read without a noticeable delay. Returns whether
    /// that was all of them.
    pub fn protect_first_few(&mut self, changes: &mut [PathChange]) -> bool {
        self.protect(changes, FILES_BEFORE_RETURN, BYTES_BEFORE_RETURN)
    }

    /// Protects all the deleted files in `changes` that are not protected yet, and commits the backups.
    pub fn protect_all(&mut self, changes: &mut [PathChange]) -> std::io::Result<()> {
        self.protect(changes, usize::MAX, u64::MAX);
        changes
            .iter_mut()
            .filter_map(|change| change.extra.as_mut()?.kept_inode.as_mut())
            .for_each(|kept| kept.hash = hash_if_unchanged(kept));
        let Some(writer) = &self.writer else { return Ok(()) };
        writer.commit().map(|()| tally::count_bytes(&self.store, writer.written()))
    }

    /// Backs up each deleted file that needs it, or marks the file as open, within a budget of files and bytes. Returns
    /// whether the budget was enough.
    fn protect(&mut self, changes: &mut [PathChange], mut files_left: usize, mut bytes_left: u64) -> bool {
        let classifier = self.store.classifier(&self.begin);
        let mut is_in_project = FxHashMap::default();
        let mut is_complete = true;
        for change in changes {
            let Some((stat, trashed)) = unprotected_file(change) else { continue };
            let path = change.path_before();
            if git::is_object(path) || !classifier.value(path, false).is_work() {
                continue;
            }
            let Some(fewer) = files_left.checked_sub(1) else { return false };
            files_left = fewer;
            let is_exposed = outside::root_of(&trashed.place).is_some_and(|root| {
                let ask = || outside::would_lie_in_project(root, &self.begin.workspace);
                *is_in_project.entry(root.to_owned()).or_insert_with(ask)
            });
            // A file with a second hard link is not marked as open. Later writes survive under that link, so an undo
            // can restore the backup.
            let was_open =
                stat.links == 1 && content::open(&trashed.place).is_ok_and(|it| is_open_for_writing(&it));
            let mut backup = None;
            if stat.links > 1 || is_exposed {
                is_complete &= stat.size <= bytes_left;
                let Some(fewer) = bytes_left.checked_sub(stat.size) else { continue };
                bytes_left = fewer;
                backup = self.back_up(&stat, &trashed);
            }
            if let Some(old) = change.before.as_mut().filter(|_| was_open || backup.is_some()) {
                if backup.is_some() {
                    // The extended attributes lie on the inode, which may be gone by the time the backup is needed.
                    old.xattrs.get_or_insert_with(|| disk::meta::xattrs(&trashed.place));
                }
                old.content = Content::Trashed(Trashed { backup, was_open, ..trashed });
            }
        }
        is_complete
    }

    /// Copies a trashed file into the content store. Returns `None` if there is no room, or if the file has been
    /// written since it was deleted.
    fn back_up(&mut self, stat: &Stat, trashed: &Trashed) -> Option<Hash> {
        if let Some(hash) = self.by_inode.get(&stat.inode()) {
            return Some(*hash);
        }
        if self.writer.is_none() {
            let room = space::room(&self.store) / SHARE_OF_ROOM;
            self.writer = self.store.content.writer_within(room).or_log("begin backups of deleted files");
        }
        let writer = self.writer.as_ref().filter(|writer| stat.size <= writer.room())?;
        let hash = put(writer, &trashed.place, stat.size).or_log("back up a deleted file")?;
        // The check comes after the read, so that it also catches a write during the read.
        let is_unaltered = trashed.fault(stat, disk::lstat(&trashed.place).ok()?).is_none();
        self.by_inode.extend(is_unaltered.then_some((stat.inode(), hash)));
        is_unaltered.then_some(hash)
    }
}

/// Hashes an inode that the operation wrote and then unlinked, so that an undo can tell a later edit from a mere
/// `touch`. Returns `None` if the inode's mtime has changed already.
fn hash_if_unchanged(kept: &KeptInode) -> Option<Hash> {
    let file = content::open(&kept.place).ok()?;
    let hash = Hash::of_file(&file, file.metadata().ok()?.len()).ok()?;
    (Stat::from(file.metadata().ok()?).mtime == kept.mtime).then_some(hash)
}

fn put(writer: &Writer, path: &Path, size: u64) -> std::io::Result<Hash> {
    writer.put_file(&content::open(path)?, size)
}

/// Returns the stat and the location in the trash of the regular file that `change` sent to the trash, unless it is
/// protected already.
fn unprotected_file(change: &PathChange) -> Option<(Stat, Trashed)> {
    let old = change.before.as_ref().filter(|old| old.stat.is_file())?;
    match &old.content {
        Content::Trashed(trashed) if trashed.backup.is_none() && !trashed.was_open => {
            Some((old.stat, trashed.clone()))
        }
        _ => None,
    }
}
