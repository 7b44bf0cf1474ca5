//! What the recorder puts aside before each kind of change.

use std::io::{Read, Seek};
use std::{fs, io};

use rustc_hash::FxHashSet;

use super::objects::CopyJob;
use super::record::{Content, NodeId, Record, Touch};
use super::recorder::{Recorder, Spot};
use super::trash;
use super::{Threshold, private_folder, sync_folder_of};
use crate::disk::{self, Stat, Unlock, content, meta};
use crate::error::OrLog;
use crate::text::escape::escape;

impl Recorder {
    /// Before a change to mode, owner, times or xattrs.
    pub fn save_meta(&mut self, spot: &Spot<'_>) {
        self.touch(spot, Touch::Alter);
        if let Some((node, stat)) = spot.existing.zip(spot.found)
            && self.ledger().node(node).saved.is_none()
        {
            self.journal.record(Record::Meta(node, stat, meta::xattrs(spot.path)));
        }
    }

    /// Before a file is written. The caller runs the job, and hands its result to [`Self::copied`].
    pub fn prepare_copy(&mut self, spot: &Spot<'_>, only_appends: bool) -> io::Result<Option<CopyJob>> {
        self.save_meta(spot);
        let Some((node, stat)) = spot.existing.zip(spot.found).filter(|(_, stat)| stat.is_file()) else {
            return Ok(None);
        };
        let old = self.ledger().node(node);
        let length = old.was.as_ref().map_or(stat.size, |was| was.size);
        let ends = match old.content() {
            None => None,
            Some(Content::Prefix { ends }) if !only_appends => Some(*ends),
            Some(_) => return Ok(None),
        };
        let source = match spot.path.starts_with("/proc") {
            true => fs::File::open(spot.path)?,
            false => content::open(spot.path)?,
        };
        let has_new_start = ends.is_some_and(|ends| content::ends(&source, length).ok() != Some(ends));
        if has_new_start {
            let path = escape(self.path_of(node));
            self.gap(&format!("what {path} first held: another program overwrote it after an append"));
        }
        let is_first = ends.is_none() || has_new_start;
        if is_first && length != stat.size {
            // Somebody else wrote to it since its metadata was saved.
            self.journal.record(Record::Meta(node, stat, meta::xattrs(spot.path)));
        }
        let length = if is_first { stat.size } else { length };
        if only_appends && length > Threshold::CopyOnAppend.bytes() {
            self.copied(node, Content::Prefix { ends: content::ends(&source, length)? });
            return Ok(None);
        }
        let near = if length >= Threshold::Large.bytes() { self.trash_near(spot)? } else { None };
        let trash = near.map_or_else(|| self.own_trash(), Ok)?;
        let folder = &self.ledger().trashes[usize::from(trash)];
        // Somebody may have cleared the trash by hand.
        if !folder.is_dir() && self.store.exists() {
            private_folder(folder)?;
        }
        let target = self.ledger().copy_path(node, trash);
        let objects = match trash {
            0 => self.store.objects(),
            _ => self.ledger().trashes[usize::from(trash)].with_file_name(trash::BLOBS),
        };
        let (standby, sync) = (self.store.standby(), self.store.sync);
        Ok(Some(CopyJob { node, length, source, trash, target, objects, standby, sync }))
    }

    /// Another guard may write between the look at a file and its stamp, which would put the two changes in the
    /// wrong order. So the file is looked at once more after the stamp.
    pub fn as_of_its_stamp<'a>(&mut self, mut spot: Spot<'a>) -> Spot<'a> {
        const TRIES: usize = 5;
        if spot.existing.is_none() || self.ledger().slot(spot.slot).began.is_some() {
            return spot;
        }
        for _ in 0..TRIES {
            self.journal.stamp();
            match spot.found.zip(disk::lstat(spot.path).ok().flatten()) {
                Some((was, now)) if was.is_file() && was.is_same_inode(&now) && was != now => {
                    spot.found = Some(now)
                }
                _ => break,
            }
            self.journal.stamp_anew();
        }
        spot
    }

    pub fn copied(&mut self, node: NodeId, content: Content) {
        log::debug!("saved the content of {}: {content:?}", self.path_of(node).display());
        if self.ledger().node(node).content().is_some() {
            // What others wrote until now is in this copy.
            self.journal.stamp_anew();
            self.journal.stamp();
        }
        self.journal.record(Record::Content(node, content));
    }

    fn path_of(&self, node: NodeId) -> std::path::PathBuf {
        self.ledger().path_after(self.ledger().node(node).last_slot)
    }

    pub fn save_content(&mut self, spot: &Spot<'_>, only_appends: bool) -> io::Result<()> {
        if let Some(job) = self.prepare_copy(spot, only_appends)? {
            let content = job.run()?;
            self.copied(job.node, content);
        }
        Ok(())
    }

    /// Before a file is cut to `start` bytes. Of a big one, only what is cut off is saved.
    pub(super) fn save_tail(&mut self, spot: &Spot<'_>, start: u64) -> io::Result<()> {
        let Some((node, stat)) = spot.existing.zip(spot.found) else { return self.save_content(spot, false) };
        if start >= stat.size || self.ledger().node(node).content().is_some() {
            return self.save_content(spot, true);
        }
        if start <= Threshold::CopyOnAppend.bytes() {
            return self.save_content(spot, false);
        }
        self.save_meta(spot);
        let trash = self.own_trash()?;
        let (mut source, path) = (content::open(spot.path)?, self.ledger().tail_path(node, trash));
        // An interrupted try may have left one.
        trash::destroy(&path)?;
        let mut tail = content::create_private(&path)?;
        source.seek(io::SeekFrom::Start(start))?;
        let length = io::copy(&mut (&source).take(stat.size - start), &mut tail)?;
        if self.store.sync {
            tail.sync_all().and_then(|()| sync_folder_of(&path))?;
        }
        let (hash, ends) = (content::hash(&tail, length, None)?, content::ends(&source, start)?);
        self.copied(node, Content::Tail { trash, hash, start, ends });
        Ok(())
    }

    /// Whether only the old length of this file is saved.
    pub fn has_only_length_of(&self, stat: &Stat) -> bool {
        let node = self.ledger().node_of(stat).map(|node| self.ledger().node(node));
        matches!(node.and_then(|node| node.content()), Some(Content::Prefix { .. }))
    }

    /// Before a name is deleted or renamed over: the inode gets a link in the trash.
    pub fn save_inode(&mut self, spot: &Spot<'_>) -> io::Result<()> {
        self.touch(spot, Touch::Vacate);
        let Some((node, stat)) = spot.existing.zip(spot.found) else { return Ok(()) };
        if stat.is_dir() {
            self.save_meta(spot);
            return Ok(());
        }
        if self.has_copy_of_held(spot) {
            return Ok(());
        }
        if self.ledger().node(node).kept.is_some() || self.link_into_trash(spot)? {
            return Ok(());
        }
        if stat.is_symlink() {
            self.save_meta(spot);
            self.copied(node, Content::Target(disk::reach(spot.path, |path| fs::read_link(path))?));
        }
        self.save_content(spot, false)
    }

    /// False where that cannot be: no trash on its filesystem, no hard links, or somebody else's file.
    pub fn link_into_trash(&mut self, spot: &Spot<'_>) -> io::Result<bool> {
        let Some((node, trash)) = spot.existing.zip(self.trash_near(spot)?) else { return Ok(false) };
        let kept = self.ledger().kept_path(node, trash);
        if let Err(error) = disk::insisting(&[spot.path], Unlock::Way, || disk::hard_link(spot.path, &kept)) {
            log::debug!("cannot link {} into the trash, so it is copied: {error}", spot.path.display());
            return Ok(false);
        }
        log::debug!("linked {} into the trash", spot.path.display());
        if self.store.sync {
            sync_folder_of(&kept)?;
        }
        self.journal.record(Record::Kept(node, trash));
        Ok(true)
    }

    pub fn has_kept_inodes(&self) -> bool {
        self.ledger().nodes.iter().any(|node| node.kept.is_some())
    }

    /// Whether nothing of the spot's inode is saved yet, and nothing in it has been touched.
    pub fn is_pristine(&self, spot: &Spot<'_>) -> bool {
        spot.existing.is_some_and(|id| {
            let node = self.ledger().node(id);
            node.kept.is_none() && node.content().is_none() && !self.ledger().has_slots_in(id)
        })
    }

    /// Deletes a file or a whole tree by renaming it into the trash. False if that cannot be done.
    pub fn move_to_trash(&mut self, spot: &Spot<'_>, insist: bool) -> io::Result<bool> {
        let can_move =
            |node: &NodeId| self.ledger().node(*node).kept.is_none() && !self.ledger().has_slots_in(*node);
        let Some(node) = spot.existing.filter(can_move) else { return Ok(false) };
        if self.has_copy_of_held(spot) {
            return Ok(false);
        }
        let Some(trash) = self.trash_near(spot)? else { return Ok(false) };
        self.touch(spot, Touch::Vacate);
        self.journal.record(Record::Kept(node, trash));
        let kept = self.ledger().kept_path(node, trash);
        let rename = || disk::rename_new(spot.path, &kept);
        let moved = self.flush().map(|()| match insist {
            true => disk::insisting(&[spot.path], Unlock::Target, rename).is_ok(),
            false => rename().is_ok(),
        });
        log::debug!("moved {} to the trash: {moved:?}", spot.path.display());
        if !matches!(moved, Ok(true)) {
            self.journal.record(Record::Released(node));
        }
        moved
    }

    /// Drops what was saved for changes that never happened. Only once no call can be in flight.
    pub(super) fn release_unneeded(&mut self) -> io::Result<()> {
        let ledger = self.ledger();
        let (mut gone, mut rewritten) = (FxHashSet::default(), FxHashSet::default());
        for effect in ledger.effects() {
            gone.extend(effect.is_gone().then_some(effect.node));
            rewritten.extend(effect.is_rewritten().then_some(effect.node));
        }
        let (mut links, mut copies, mut lingering) = (Vec::new(), Vec::new(), 0);
        for (id, node) in ledger.numbered_nodes() {
            if let Some(Content::Copy { trash, .. }) = node.content()
                && !rewritten.contains(&id)
            {
                copies.push(ledger.copy_path(id, *trash));
                lingering += node.stat().map_or(0, |stat| stat.size);
            }
            if let Some(trash) = node.kept
                && !gone.contains(&id)
                && node.now.is_some()
            {
                links.push((id, ledger.kept_path(id, trash)));
            }
        }
        links.iter().for_each(|(node, _)| self.journal.record(Record::Released(*node)));
        self.flush()?;
        for unneeded in links.iter().map(|(_, link)| link).chain(&copies) {
            fs::remove_file(unneeded).or_log("drop what was saved in vain");
        }
        // Their objects stay until the next clean-up.
        super::retention::count_bytes(&self.store, lingering);
        if self.disks.has_any_trash() {
            // Only the empty ones go.
            self.ledger().trashes.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        }
        Ok(())
    }
}
