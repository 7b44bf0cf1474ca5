//! Saves what a change is about to destroy: a file's metadata, its content, or the inode itself.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustc_hash::FxHashSet;

use super::inherited::InheritedFiles;
use super::paths::{ChangeTarget, PathLog};
use crate::disk::value::ValueClassifier;
use crate::disk::{self, Stat, Unlock, content, meta, parallel};
use crate::error::OrLog;
use crate::platform::files::is_open_for_writing;
use crate::store::content::Writer;
use crate::store::trash::Trashes;
use crate::store::wal::backups;
use crate::store::wal::copy::{Copied, CopyJob};
use crate::store::wal::record::{NodeId, OldContent, Record, Touch, TrashId, Unlinked};
use crate::store::wal::reduce::effects;
use crate::store::{Head, Store, Threshold, sync_folder_of, tally};

/// Saves the old versions of files for one operation, and records in its log where they are.
///
/// Content goes to the content store, and a deleted inode goes to a trash. Each file is saved only once in an
/// operation, so the methods do nothing for a file that is saved already, or that the operation created.
pub struct Saver<'r> {
    pub(super) store: &'r Store,
    pub(super) head: &'r mut Head,
    pub(super) log: &'r mut PathLog,
    pub(super) trashes: &'r mut Trashes,
    /// The content store's writer, which is held from the first copy until the log that names the copy is on the disk.
    /// No clean-up deletes content while a writer exists.
    pub(super) writer: &'r mut Option<Arc<Writer>>,
    pub(super) inherited: &'r InheritedFiles,
    pub(super) classifier: &'r OnceCell<ValueClassifier>,
}

impl Saver<'_> {
    /// Writes the log's new records to the disk.
    pub fn flush(&mut self) -> io::Result<()> {
        self.log.wal.flush().map(|()| *self.writer = None)
    }

    /// Saves a file's metadata before a change to its mode, owner, times or xattrs.
    pub fn save_meta(&mut self, target: &ChangeTarget<'_>) {
        self.log.touch(target, Touch::Alter);
        self.log.touch_other_links(target);
        if let Some((node, stat)) = target.old_file()
            && self.log.state().node(node).saved.is_none()
        {
            self.log.wal.record(Record::Meta(node, stat, meta::xattrs(target.path)));
        }
    }

    /// Saves a file's metadata and content before the file is written.
    pub fn save_content(&mut self, target: &ChangeTarget<'_>) -> io::Result<()> {
        if let Some(job) = self.prepare_copy(target)? {
            self.record_copy(job.node, job.run()?);
        }
        Ok(())
    }

    /// Saves a file's metadata, and returns the job that saves its content, or `None` if no content needs saving. The
    /// caller runs the job, perhaps on another thread, and passes the result to [`Self::record_copy`].
    pub fn prepare_copy(&mut self, target: &ChangeTarget<'_>) -> io::Result<Option<CopyJob>> {
        self.save_meta(target);
        let Some((node, stat)) = target.old_file() else { return Ok(None) };
        if !stat.is_file() || self.log.state().node(node).content().is_some() {
            return Ok(None);
        }
        let source = if target.path.starts_with("/proc") {
            fs::File::open(target.path)
        } else {
            content::open(target.path)
        }?;
        if self.log.state().node(node).was.as_ref().is_some_and(|was| was.size != stat.size) {
            // Another process wrote to the file after its metadata was saved, so the metadata is saved again.
            self.log.wal.record(Record::Meta(node, stat, meta::xattrs(target.path)));
        }
        log::debug!("saving the content of {}", target.path.display());
        let near = if stat.size >= Threshold::Large.bytes() { self.trash_near(target)? } else { None };
        let clone_to = near.map(|trash| (trash, self.log.state().copy_path(node, trash)));
        let writer = self.writer()?;
        Ok(Some(CopyJob { node, length: stat.size, source, clone_to, store: self.store.clone(), writer }))
    }

    fn writer(&self) -> io::Result<Arc<Writer>> {
        self.writer.clone().map_or_else(|| self.store.content.writer().map(Arc::new), Ok)
    }

    /// Records where a finished [`CopyJob`] has put the old content of `node`.
    pub fn record_copy(&mut self, node: NodeId, Copied { content, writer }: Copied) {
        *self.writer = Some(writer);
        self.log.wal.record(Record::Content(node, content));
    }

    /// Saves a file before its name is deleted or renamed over: as a hard link in the trash, or else as a copy.
    pub fn save_inode(&mut self, target: &ChangeTarget<'_>) -> io::Result<()> {
        let is_in_place = self.log.state().slot(target.slot).before == target.existing;
        let was_untouched = is_in_place && self.log.is_pristine(target);
        let saved = self.link_or_copy(target);
        // Another process has just deleted the file, so the deletion is not this operation's.
        if was_untouched && saved.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            self.log.restart_slot(target.slot, None);
        }
        saved
    }

    fn link_or_copy(&mut self, target: &ChangeTarget<'_>) -> io::Result<()> {
        self.log.touch(target, Touch::Vacate);
        let Some((node, stat)) = target.old_file() else { return Ok(()) };
        if stat.is_dir() {
            self.save_meta(target);
            return Ok(());
        }
        self.note_unlinking(target);
        if self.has_copy_of_inherited(target)
            || self.log.state().node(node).kept.is_some()
            || self.link_into_trash(target)?
        {
            return Ok(());
        }
        if stat.is_symlink() {
            self.save_meta(target);
            let link_target = disk::with_short_path(target.path, |path| fs::read_link(path))?;
            self.log.wal.record(Record::Content(node, OldContent::Target(link_target)));
        }
        self.save_content(target)
    }

    /// Returns whether the target is an open file that the operation took over from an earlier operation, and has a
    /// full copy of. Such a file does not go to the trash: if an undo restored its inode, the process that has it open
    /// could write to it unseen.
    fn has_copy_of_inherited(&self, target: &ChangeTarget<'_>) -> bool {
        let Some((node, stat)) = target.old_file() else { return false };
        let content = self.log.state().node(node).content();
        stat.links == 1
            && matches!(content, Some(OldContent::Blob(_) | OldContent::Clone(_)))
            && self.inherited.contains(&stat)
    }

    /// Hard-links the file into a trash. Returns false if its filesystem has no trash or no hard links, or if the
    /// system refuses the link, as it may for another user's file.
    pub fn link_into_trash(&mut self, target: &ChangeTarget<'_>) -> io::Result<bool> {
        let Some((node, trash)) = target.existing.zip(self.trash_near(target)?) else { return Ok(false) };
        let place = self.log.state().kept_path(node, trash);
        if let Err(error) = disk::with_owner_access(&[target.path], Unlock::Ancestors, || {
            disk::hard_link(target.path, &place)
        }) {
            log::debug!("cannot link {} into the trash, so it is copied: {error}", target.path.display());
            return Ok(false);
        }
        log::debug!("linked {} into the trash", target.path.display());
        if self.store.syncs() {
            sync_folder_of(&place)?;
        }
        self.log.wal.record(Record::Kept(node, trash));
        Ok(true)
    }

    /// Deletes a file or a whole folder by renaming it into the trash. Returns false, and leaves the file where it is,
    /// if that cannot be done.
    pub fn move_to_trash(&mut self, target: &ChangeTarget<'_>) -> io::Result<bool> {
        let log_state = self.log.state();
        let can_move = |node: &NodeId| log_state.node(*node).kept.is_none() && !log_state.has_slots_in(*node);
        let Some(node) = target.existing.filter(can_move) else { return Ok(false) };
        if self.has_copy_of_inherited(target) || self.holds_hard_linked_work(target) {
            return Ok(false);
        }
        let Some(trash) = self.trash_near(target)? else { return Ok(false) };
        self.log.touch(target, Touch::Vacate);
        self.note_unlinking(target);
        self.log.wal.record(Record::Kept(node, trash));
        let place = self.log.state().kept_path(node, trash);
        let moved = self.flush().map(|()| disk::rename_new(target.path, &place).is_ok());
        log::debug!("moved {} to the trash: {moved:?}", target.path.display());
        if !matches!(moved, Ok(true)) {
            self.log.wal.record(Record::Released(node));
        }
        moved
    }

    fn classifier(&self) -> &ValueClassifier {
        self.classifier.get_or_init(|| self.store.classifier(&self.head.begin))
    }

    /// Records the state of a file that is about to lose one of several hard links, and backs the file up if it is
    /// small and is the user's work. Without a backup the deletion still goes ahead, since the trash gets the inode.
    fn note_unlinking(&mut self, target: &ChangeTarget<'_>) {
        let Some((node, stat)) = target.old_file().filter(|(_, stat)| stat.is_file() && stat.links > 1)
        else {
            return;
        };
        if !backups::is_worth_protecting(self.classifier(), target.path, false) {
            return;
        }
        let was_open = content::open(target.path).is_ok_and(|file| is_open_for_writing(&file));
        let is_current = |known: &Unlinked| known.stat.looks_like(&stat) && known.was_open == was_open;
        if self.log.state().node(node).unlinked.as_deref().is_some_and(is_current) {
            return;
        }
        let fits = stat.size < Threshold::SlowCopy.bytes().min(backups::room(self.store));
        let mut back_up = || {
            let writer = self.writer.insert(self.writer()?);
            let hash = writer.put_file(&content::open(target.path)?, stat.size)?;
            writer.commit().map(|()| hash)
        };
        let backup = if fits { back_up().or_log("back up a hard-linked file") } else { None };
        let unlinked = Unlinked { stat, backup, was_open, xattrs: meta::xattrs(target.path) };
        self.log.wal.record(Record::Unlinked(node, unlinked));
    }

    /// Returns whether the target is a folder that holds a hard-linked file, other than build output or a git object.
    /// Such a folder is deleted file by file. A write through the other link would alter the file in the trash, so the
    /// file needs a backup, and only a file with a log record of its own gets one.
    fn holds_hard_linked_work(&self, target: &ChangeTarget<'_>) -> bool {
        if !target.found.is_some_and(|found| found.is_dir()) {
            return false;
        }

        let is_work = |folder: &Path| backups::is_worth_protecting(self.classifier(), folder, true);
        let mut folders = Vec::from_iter(is_work(target.path).then(|| target.path.to_owned()));
        // The tree is searched one level at a time, and the folders of a level on several threads.
        while !folders.is_empty() {
            let Some(found) =
                parallel::map(folders, subfolders_unless_linked).into_iter().collect::<Option<Vec<_>>>()
            else {
                return true;
            };
            folders = found.into_iter().flatten().filter(|folder| is_work(folder)).collect();
        }
        false
    }

    /// Returns a path in the trash on the target's own filesystem, where a replacement for the target can be prepared.
    pub fn scratch_near(&mut self, target: &ChangeTarget<'_>) -> io::Result<Option<PathBuf>> {
        Ok(self.trash_near(target)?.map(|trash| self.log.state().trashes[usize::from(trash)].join("scratch")))
    }

    /// Returns a trash that the file can be moved or linked to, or `None` if the file must be copied.
    fn trash_near(&mut self, target: &ChangeTarget<'_>) -> io::Result<Option<TrashId>> {
        let Some(found) = target.found else { return Ok(None) };
        let Some(folder) = self.trashes.near(self.store, self.head, target.path, &found)? else {
            return Ok(None);
        };
        let wal = &mut self.log.wal;
        let known = wal.state.trashes.iter().position(|known| known.as_os_str() == folder.as_os_str());
        if known.is_none() {
            wal.record(Record::Trash(folder.to_owned()));
        }
        Ok(TrashId::try_from(known.unwrap_or(wal.state.trashes.len() - 1)).ok())
    }

    /// Deletes what was saved for changes that never happened, such as an `unlink` that failed. Call this only when no
    /// system call can be in progress.
    pub(super) fn release_unneeded(&mut self) -> io::Result<()> {
        let log_state = self.log.state();
        let deleted: FxHashSet<NodeId> =
            effects(log_state).iter().filter(|it| it.to.is_none()).map(|it| it.node).collect();
        let (mut links, mut clones, mut unneeded_bytes) = (Vec::new(), Vec::new(), 0);
        for (id, node) in log_state.numbered_nodes() {
            match node.content().filter(|_| !node.is_rewritten()) {
                Some(OldContent::Clone(trash)) => clones.push(log_state.copy_path(id, *trash)),
                Some(OldContent::Blob(_)) => unneeded_bytes += node.stat().map_or(0, |stat| stat.size),
                _ => {}
            }
            if let Some(trash) = node.kept
                && !deleted.contains(&id)
                && node.now.is_some()
            {
                links.push((id, log_state.kept_path(id, trash)));
            }
        }
        links.iter().for_each(|(node, _)| self.log.wal.record(Record::Released(*node)));
        self.flush()?;
        for unneeded in links.iter().map(|(_, link)| link).chain(&clones) {
            fs::remove_file(unneeded).or_log("drop what was saved in vain");
        }
        // Unneeded content stays in the content store until the next clean-up, so it counts towards the store's size.
        tally::count_bytes(self.store, unneeded_bytes);
        // `remove_dir` removes only the trash folders that are empty.
        self.trashes.folders().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }
}

/// Returns the subfolders of `folder`, or `None` if a file directly in it has several hard links.
fn subfolders_unless_linked(folder: PathBuf) -> Option<Vec<PathBuf>> {
    let mut subfolders = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata().map(Stat::from) {
            Ok(stat) if stat.is_dir() => subfolders.push(entry.path()),
            Ok(stat) if stat.is_file() && stat.links > 1 => return None,
            _ => {}
        }
    }
    Some(subfolders)
}
