//! What the recorder saves before each kind of change.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use rustc_hash::FxHashSet;

use super::{ChangeTarget, Recorder};
use crate::disk::{self, Unlock, content, meta};
use crate::error::OrLog;
use crate::store::wal::copy::{Copied, CopyJob};
use crate::store::wal::record::{NodeId, OldContent, Record, Touch, TrashId};
use crate::store::{Threshold, sync_folder_of, tally};

impl Recorder {
    /// Saves a file's metadata before a change to its mode, owner, times or xattrs.
    pub fn save_meta(&mut self, target: &ChangeTarget<'_>) {
        self.touch(target, Touch::Alter);
        if let Some((node, stat)) = target.existing.zip(target.found)
            && self.state().node(node).saved.is_none()
        {
            self.wal.record(Record::Meta(node, stat, meta::xattrs(target.path)));
        }
    }

    /// Prepares to save a file before it is written. The caller runs the job, and passes its result to
    /// [`Self::copied`]. Returns `None` if no content needs saving.
    pub fn prepare_copy(&mut self, target: &ChangeTarget<'_>) -> io::Result<Option<CopyJob>> {
        self.save_meta(target);
        let unsaved = target.existing.filter(|node| self.state().node(*node).content().is_none());
        let Some((node, stat)) = unsaved.zip(target.found).filter(|(_, stat)| stat.is_file()) else {
            return Ok(None);
        };
        let source = if target.path.starts_with("/proc") {
            fs::File::open(target.path)
        } else {
            content::open(target.path)
        }?;
        if self.state().node(node).was.as_ref().is_some_and(|was| was.size != stat.size) {
            // Somebody else wrote to the file after its metadata was saved.
            self.wal.record(Record::Meta(node, stat, meta::xattrs(target.path)));
        }
        log::debug!("saving the content of {}", target.path.display());
        let near = if stat.size >= Threshold::Large.bytes() { self.trash_near(target)? } else { None };
        let clone_to = near.map(|trash| (trash, self.state().copy_path(node, trash)));
        let writer = match &self.writer {
            Some(writer) => Arc::clone(writer),
            None => Arc::new(self.store.content.writer()?),
        };
        Ok(Some(CopyJob { node, length: stat.size, source, clone_to, store: self.store.clone(), writer }))
    }

    /// Returns a trash that the file can be moved or linked to, or `None` if the file must be copied.
    fn trash_near(&mut self, target: &ChangeTarget<'_>) -> io::Result<Option<TrashId>> {
        let Some(found) = target.found else { return Ok(None) };
        let Some(folder) = self.trashes.near(&self.store, &mut self.head, target.path, &found)? else {
            return Ok(None);
        };
        let known = self.wal.state.trashes.iter().position(|known| known.as_os_str() == folder.as_os_str());
        if known.is_none() {
            self.wal.record(Record::Trash(folder.to_owned()));
        }
        Ok(TrashId::try_from(known.unwrap_or(self.wal.state.trashes.len() - 1)).ok())
    }

    /// Returns a scratch path in the trash on the file's own filesystem, where its replacement can be prepared.
    pub fn scratch_near(&mut self, target: &ChangeTarget<'_>) -> io::Result<Option<PathBuf>> {
        Ok(self.trash_near(target)?.map(|trash| self.state().trashes[usize::from(trash)].join("scratch")))
    }

    /// Takes a stamp and refreshes the target's stat to match it. Otherwise another operation could write between the
    /// `lstat` and the stamp, which would put the two changes in the wrong order.
    pub fn as_of_its_stamp<'a>(&mut self, mut target: ChangeTarget<'a>) -> ChangeTarget<'a> {
        const TRIES: usize = 5;
        if target.existing.is_none() || self.state().slot(target.slot).began.is_some() {
            return target;
        }
        for _ in 0..TRIES {
            self.wal.stamp();
            match target.found.zip(disk::lstat(target.path).ok().flatten()) {
                Some((was, now)) if was.is_file() && was.is_same_inode(&now) && was != now => {
                    target.found = Some(now)
                }
                _ => break,
            }
            self.wal.stamp_anew();
        }
        target
    }

    pub fn copied(&mut self, node: NodeId, Copied { content, writer }: Copied) {
        self.writer = Some(writer);
        self.wal.record(Record::Content(node, content));
    }

    pub fn save_content(&mut self, target: &ChangeTarget<'_>) -> io::Result<()> {
        if let Some(job) = self.prepare_copy(target)? {
            let content = job.run()?;
            self.copied(job.node, content);
        }
        Ok(())
    }

    /// Saves a file before its name is deleted or renamed over: as a hard link in the trash, or else as a copy.
    pub fn save_inode(&mut self, target: &ChangeTarget<'_>) -> io::Result<()> {
        let is_in_place = self.state().slot(target.slot).before == target.existing;
        let is_untouched = is_in_place && self.is_pristine(target);
        let saved = self.touch_and_save_inode(target);
        // Somebody else has just deleted the file, so the deletion is not this operation's.
        if is_untouched && saved.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            let slot = self.state().slot(target.slot);
            let (folder, name) = (slot.folder, slot.name.clone());
            self.start_slot(folder, &name, None, None);
        }
        saved
    }

    fn touch_and_save_inode(&mut self, target: &ChangeTarget<'_>) -> io::Result<()> {
        self.touch(target, Touch::Vacate);
        let Some((node, stat)) = target.existing.zip(target.found) else { return Ok(()) };
        if stat.is_dir() {
            self.save_meta(target);
            return Ok(());
        }
        if self.has_copy_of_held(target) {
            return Ok(());
        }
        if self.state().node(node).kept.is_some() || self.link_into_trash(target)? {
            return Ok(());
        }
        if stat.is_symlink() {
            self.save_meta(target);
            self.wal.record(Record::Content(
                node,
                OldContent::Target(disk::reach(target.path, |path| fs::read_link(path))?),
            ));
        }
        self.save_content(target)
    }

    /// Hard-links the file into a trash. Returns false if its filesystem has no trash or no hard links, or if the
    /// system refuses the link, as it may for another user's file.
    pub fn link_into_trash(&mut self, target: &ChangeTarget<'_>) -> io::Result<bool> {
        let Some((node, trash)) = target.existing.zip(self.trash_near(target)?) else { return Ok(false) };
        let kept = self.state().kept_path(node, trash);
        if let Err(error) =
            disk::with_owner_access(&[target.path], Unlock::Ancestors, || disk::hard_link(target.path, &kept))
        {
            log::debug!("cannot link {} into the trash, so it is copied: {error}", target.path.display());
            return Ok(false);
        }
        log::debug!("linked {} into the trash", target.path.display());
        if self.store.syncs() {
            sync_folder_of(&kept)?;
        }
        self.wal.record(Record::Kept(node, trash));
        Ok(true)
    }

    /// Whether the target existed before, has neither been copied nor trashed, and has no known entries inside it.
    pub fn is_pristine(&self, target: &ChangeTarget<'_>) -> bool {
        target.existing.is_some_and(|id| {
            let node = self.state().node(id);
            node.kept.is_none() && node.content().is_none() && !self.state().has_slots_in(id)
        })
    }

    /// Deletes a file or a whole folder by renaming it into the trash. Returns false if that cannot be done.
    pub fn move_to_trash(&mut self, target: &ChangeTarget<'_>) -> io::Result<bool> {
        let can_move =
            |node: &NodeId| self.state().node(*node).kept.is_none() && !self.state().has_slots_in(*node);
        let Some(node) = target.existing.filter(can_move) else { return Ok(false) };
        if self.has_copy_of_held(target) {
            return Ok(false);
        }
        let Some(trash) = self.trash_near(target)? else { return Ok(false) };
        self.touch(target, Touch::Vacate);
        self.wal.record(Record::Kept(node, trash));
        let kept = self.state().kept_path(node, trash);
        let moved = self.flush().map(|()| disk::rename_new(target.path, &kept).is_ok());
        log::debug!("moved {} to the trash: {moved:?}", target.path.display());
        if !matches!(moved, Ok(true)) {
            self.wal.record(Record::Released(node));
        }
        moved
    }

    /// Deletes what was saved for changes that never happened. Call this only when no system call can be in progress.
    pub(super) fn release_unneeded(&mut self) -> io::Result<()> {
        let log_state = self.state();
        let gone: FxHashSet<NodeId> =
            log_state.effects().iter().filter(|it| it.to.is_none()).map(|it| it.node).collect();
        let (mut links, mut copies, mut lingering) = (Vec::new(), Vec::new(), 0);
        for (id, node) in log_state.numbered_nodes() {
            match node.content().filter(|_| !node.is_rewritten()) {
                Some(OldContent::Clone(trash)) => copies.push(log_state.copy_path(id, *trash)),
                Some(OldContent::Blob(_)) => lingering += node.stat().map_or(0, |stat| stat.size),
                _ => {}
            }
            if let Some(trash) = node.kept
                && !gone.contains(&id)
                && node.now.is_some()
            {
                links.push((id, log_state.kept_path(id, trash)));
            }
        }
        links.iter().for_each(|(node, _)| self.wal.record(Record::Released(*node)));
        self.flush()?;
        for unneeded in links.iter().map(|(_, link)| link).chain(&copies) {
            fs::remove_file(unneeded).or_log("drop what was saved in vain");
        }
        // Unneeded content stays in the content store until the next clean-up, so it counts towards the tally.
        tally::count_bytes(&self.store, lingering);
        // `remove_dir` removes only the folders that are empty.
        self.trashes.folders().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }
}
