//! Writes a comparison of two snapshots into a journal, as if the changes had been seen one by one.
//!
//! Old content goes from the snapshot into the trash, so a rollback never knows which capture it was.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::record::{Content, Details, NodeId, Record, SlotId, State, Touch};
use super::recorder::{Recorder, Spot};
use super::snapshots::{Comparison, Held, Side};
use super::written::Left;
use super::{CopyJob, Threshold, sync_folder_of};
use crate::disk::places::Places;
use crate::disk::{self, Stat, content, git_index};
use crate::error::describe;

const TRASHES_SEARCHED: usize = 200;

impl Recorder {
    /// Returns what changed but cannot be undone, in words.
    pub fn transcribe(&mut self, comparison: &Comparison<'_>, places: &Places) -> io::Result<Vec<String>> {
        let mut successors = vec![None; comparison.before.len()];
        for (new, origin) in comparison.origins.iter().enumerate() {
            if let Some(origin) = origin {
                successors[*origin].get_or_insert(new);
            }
        }
        let mut transcript = Transcript {
            recorder: self,
            comparison,
            places,
            successors,
            old: Vec::new(),
            left: Vec::new(),
            kept_inodes: None,
            gaps: Vec::new(),
        };
        transcript.write_before()?;
        transcript.write_after();
        let Transcript { gaps, left, .. } = transcript;
        self.flush()?;
        self.store.keep_written(&self.id, &self.begin, left);
        Ok(gaps)
    }
}

struct Transcript<'a> {
    recorder: &'a mut Recorder,
    comparison: &'a Comparison<'a>,
    places: &'a Places,
    /// For each inode of `before`, one of its names in `after`.
    successors: Vec<Option<usize>>,
    /// For each of `before`. `None` if it is gone and cannot come back, and so is not in the journal.
    old: Vec<Option<(SlotId, NodeId)>>,
    /// The files that the call wrote.
    left: Vec<Left>,
    /// What recent trashes hold, by inode number. Read only if a file with several names goes.
    kept_inodes: Option<FxHashMap<u64, PathBuf>>,
    gaps: Vec<String>,
}

impl Transcript<'_> {
    fn record(&mut self, record: Record) {
        self.recorder.journal.record(record);
        self.recorder.journal.spill();
    }

    fn add_slot(&mut self, folder: NodeId, name: &std::ffi::OsStr, held: Option<NodeId>) -> SlotId {
        self.record(Record::Slot(folder, name.into(), held));
        self.recorder.ledger().slots.len() as SlotId - 1
    }

    fn gap(&mut self, side: &Side<'_>, why: &str) {
        let path = self.places.show_in_full(&side.path);
        self.gaps.push(format!("the change to {path} cannot be undone: {why}"));
    }

    fn write_before(&mut self) -> io::Result<()> {
        let comparison = self.comparison;
        let mut names_lost: FxHashMap<usize, i64> = FxHashMap::default();
        for (at, first) in comparison.first_names.iter().enumerate() {
            if comparison.before[at].has_other_names() {
                *names_lost.entry(*first).or_default() += 1;
            }
        }
        for origin in comparison.origins.iter().flatten() {
            names_lost.entry(*origin).and_modify(|count| *count -= 1);
        }
        for (at, old) in comparison.before.iter().enumerate() {
            let first = comparison.first_names[at];
            let new = self.successors[first].map(|new| &comparison.after[new]);
            let folder =
                if at == 0 { Some(NodeId::ROOT) } else { self.old[old.parent].map(|(_, node)| node) };
            let node = if first != at {
                self.old[first].map(|(_, node)| node)
            } else if self.can_come_back(old, new) || new.is_some() {
                Some(self.recorder.add_node(old.stat))
            } else {
                None
            };
            let Some((folder, node)) = folder.zip(node) else {
                self.old.push(None);
                continue;
            };
            let slot = self.add_slot(folder, old.name(), Some(node));
            self.old.push(Some((slot, node)));
            if first == at {
                let loses_a_name = names_lost.get(&at).is_some_and(|count| *count > 0);
                self.save(old, new, (slot, node), loses_a_name)?;
            }
        }
        Ok(())
    }

    /// Notes a gap if the snapshot lacks what it would take.
    fn can_come_back(&mut self, old: &Side<'_>, new: Option<&Side<'_>>) -> bool {
        let is_unharmed = new.is_some_and(|new| {
            if old.stat.is_dir() { old.stat.mtime == new.stat.mtime } else { old.has_same_bytes(new) }
        });
        let new_folder = new.filter(|new| new.stat.is_dir());
        match old.left_out().or_else(|| new_folder?.left_out()) {
            Some(why) if !is_unharmed => {
                self.gap(old, &format!("it {}", why.in_words()));
                false
            }
            _ => true,
        }
    }

    fn save(
        &mut self,
        old: &Side<'_>,
        new: Option<&Side<'_>>,
        (slot, node): (SlotId, NodeId),
        loses_a_name: bool,
    ) -> io::Result<()> {
        let is_rewritten = new.is_some_and(|new| !old.has_same_bytes(new));
        if is_rewritten && old.left_out().is_some() {
            // Its old mtime on its new content would hide the change from make and rsync.
            return Ok(());
        }
        let mut needs_content = new.is_none() || is_rewritten;
        if loses_a_name {
            // Only the inode itself can come back as a link to its other names.
            let path = new.map(|new| new.path.clone()).or_else(|| self.in_trash(&old.stat));
            let found = Some(old.stat);
            let spot = path.as_ref().map(|path| Spot {
                path,
                found,
                is_nameless: false,
                slot,
                existing: Some(node),
            });
            let is_linked = spot.map_or(Ok(false), |spot| self.recorder.link_into_trash(&spot))?;
            needs_content |= !is_linked;
        }
        if needs_content || new.is_some_and(|new| has_new_metadata(old, new)) {
            self.record(Record::Meta(node, old.stat, old.xattrs()));
        }
        if !needs_content {
            return Ok(());
        }
        let only_grew =
            !loses_a_name && new.is_some_and(|new| new.left_out().is_none() && old.is_start_of(new));
        match self.content_of(old, node, only_grew) {
            Ok(Some(content)) => self.record(Record::Content(node, content)),
            Ok(None) => {}
            Err(error) if error.kind() == io::ErrorKind::InvalidData => self.gap(old, &describe(&error)),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Where an earlier operation, which deleted another of its names, has kept this inode.
    fn in_trash(&mut self, stat: &Stat) -> Option<PathBuf> {
        let store = &self.recorder.store;
        let kept = self.kept_inodes.get_or_insert_with(|| {
            let recent = store.listed().into_iter().flatten().take(TRASHES_SEARCHED);
            let entries = recent.filter_map(|id| fs::read_dir(store.trash_of(&id)).ok()).flatten().flatten();
            entries.map(|entry| (entry.ino(), entry.path())).collect()
        });
        let path = kept.get(&stat.ino).filter(|path| path.extension().is_none())?;
        let found = disk::lstat(path).ok()??;
        let is_it = stat.is_same_inode(&found) && (stat.born != 0 || stat.looks_like(&found));
        is_it.then(|| path.clone())
    }

    fn content_of(&mut self, old: &Side<'_>, node: NodeId, only_grew: bool) -> io::Result<Option<Content>> {
        let length = old.stat.size;
        match old.held() {
            Held::Nothing | Held::LeftOut(_) => Ok(None),
            Held::Target(target) => Ok(Some(Content::Target(target.into()))),
            Held::Whole(_) if only_grew && length >= Threshold::Large.bytes() => {
                Ok(Some(Content::Prefix { ends: content::ends(&old.open_whole()?, length)? }))
            }
            Held::Whole(_) => self.copy_whole(old, node).map(Some),
            Held::Packed { .. } => self.unpack(old, node).map(Some),
        }
    }

    fn copy_whole(&mut self, old: &Side<'_>, node: NodeId) -> io::Result<Content> {
        let (source, length) = (old.open_whole()?, old.stat.size);
        let trash = self.recorder.own_trash()?;
        let (store, target) = (&self.recorder.store, self.recorder.ledger().copy_path(node, trash));
        // The snapshot's copy never changes, so the trash can share it. Like a reflink, it has no hash.
        let is_worth_sharing = length >= Threshold::SlowCopy.bytes() && source.metadata()?.len() == length;
        if is_worth_sharing && old.whole_path().is_some_and(|saved| fs::hard_link(saved, &target).is_ok()) {
            self.sync(&target)?;
            return Ok(Content::Copy { trash, hash: None });
        }
        let (objects, standby, sync) = (store.objects(), store.standby(), store.syncs());
        CopyJob { node, length, source, trash, target, objects, standby, sync }.run()
    }

    fn unpack(&mut self, old: &Side<'_>, node: NodeId) -> io::Result<Content> {
        let bytes = old.read_packed()?;
        let (hash, trash) = (content::hash_bytes(&bytes), self.recorder.own_trash()?);
        let (store, target) = (&self.recorder.store, self.recorder.ledger().copy_path(node, trash));
        store.add_object(&hash, &bytes)?;
        // An inode can have only so many links, and some disks have none.
        if fs::hard_link(store.objects().join(&hash), &target).is_err() {
            content::create_private(&target)?.write_all(&bytes)?;
        }
        self.sync(&target)?;
        Ok(Content::Copy { trash, hash: Some(hash) })
    }

    fn sync(&self, copy: &Path) -> io::Result<()> {
        if !self.recorder.store.syncs() {
            return Ok(());
        }
        File::open(copy)?.sync_all()?;
        sync_folder_of(copy)
    }

    /// Every touch comes before any sighting, since touching a name marks its folder as not yet seen.
    fn write_after(&mut self) {
        let comparison = self.comparison;
        let lost: FxHashSet<_> = comparison
            .before
            .iter()
            .zip(&self.old)
            .filter(|(_, it)| it.is_none())
            .map(|(old, _)| old.path.as_path())
            .collect();
        let mut placed: Vec<Option<(SlotId, Option<NodeId>)>> = Vec::with_capacity(comparison.after.len());
        for (at, new) in comparison.after.iter().enumerate() {
            let folder =
                if at == 0 { Some(NodeId::ROOT) } else { placed[new.parent].and_then(|(_, node)| node) };
            let known = comparison.origins[at].and_then(|old| self.old[old]).map(|(_, node)| node);
            // Nothing better could be put in its place.
            let replaces_lost = known.is_none() && !new.stat.is_dir() && lost.contains(new.path.as_path());
            placed.push(match folder {
                Some(folder) if !replaces_lost => Some(self.place(new, folder, known)),
                _ => None,
            });
        }
        let filled: FxHashSet<SlotId> = placed.iter().flatten().map(|(slot, _)| *slot).collect();
        let mut emptied: Vec<SlotId> = self.old.iter().flatten().map(|(slot, _)| *slot).collect();
        emptied.retain(|slot| !filled.contains(slot));
        emptied.iter().for_each(|slot| self.record(Record::Touch(*slot, Touch::Vacate)));
        for (origin, new) in comparison.origins.iter().zip(&comparison.after) {
            emptied.extend(origin.and_then(|old| self.explain_folder_time(old, new)));
        }
        emptied.into_iter().for_each(|slot| self.record(Record::Seen(slot, None, None)));

        let mut made_links = FxHashMap::default();
        for ((new, origin), placed) in comparison.after.iter().zip(&comparison.origins).zip(placed) {
            let Some((slot, node)) = placed else { continue };
            let state = self.state(new, *origin, slot, node);
            match node.or_else(|| made_links.get(&new.stat.inode()).copied()) {
                Some(node) => self.record(Record::Seen(slot, Some(node), Some(state))),
                None => self.record(Record::Found(slot, state)),
            }
            let Some(node) = self.recorder.ledger().slot(slot).now else { continue };
            if new.has_other_names() {
                made_links.insert(new.stat.inode(), node);
            }
            self.left.extend(Left::of(self.recorder.ledger(), node, &new.path));
        }
    }

    /// Its slot, and its node unless it is a new file.
    fn place(&mut self, new: &Side<'_>, folder: NodeId, known: Option<NodeId>) -> (SlotId, Option<NodeId>) {
        let slot = self.recorder.ledger().slot_of(folder, new.name());
        let slot = slot.unwrap_or_else(|| self.add_slot(folder, new.name(), None));
        if known.is_some() && self.recorder.ledger().slot(slot).before == known {
            // The touch is what gives a change its place in the store's order.
            self.record(Record::Touch(slot, Touch::Alter));
            return (slot, known);
        }
        let is_made_folder = known.is_none() && new.stat.is_dir();
        let arrives_whole = is_made_folder && new.left_out().is_some();
        self.record(Record::Touch(slot, if arrives_whole { Touch::Graft } else { Touch::Fill }));
        if !is_made_folder {
            return (slot, known);
        }
        self.record(Record::Made(slot, new.stat));
        (slot, Some(NodeId::at(self.recorder.ledger().nodes.len() - 1)))
    }

    /// A folder with a new mtime and the same names held a temporary file. A slot with no name stands for
    /// that, so that the old time comes back with the rest, but is no change worth reporting.
    fn explain_folder_time(&mut self, old_at: usize, new: &Side<'_>) -> Option<SlotId> {
        let (old, (_, node)) = (&self.comparison.before[old_at], self.old[old_at]?);
        // An edit tool's call lists no folder, but those on the way to its file are as good as watched.
        let begin = &self.recorder.begin;
        let is_watched =
            old.is_watched() || (!begin.static_capture && old.path.starts_with(&begin.workspace));
        let is_listed = is_watched && old.left_out().is_none() && new.left_out().is_none();
        let has_new_time = old.stat.is_dir() && old.stat.mtime != new.stat.mtime && !was_dated(new);
        if !is_listed || !has_new_time || self.recorder.ledger().node(node).entries_touched {
            return None;
        }
        let slot = self.add_slot(node, "".as_ref(), None);
        self.record(Record::Touch(slot, Touch::Fill));
        Some(slot)
    }

    fn state(&self, new: &Side<'_>, origin: Option<usize>, slot: SlotId, node: Option<NodeId>) -> State {
        let ledger = self.recorder.ledger();
        let mut details = Details::default();
        let node = node.map(|node| ledger.node(node));
        if node.is_some_and(|node| node.saved.is_some()) {
            details.xattrs = new.xattrs();
        }
        let is_rewritten = node.is_some_and(|node| node.content().is_some());
        if let (Some(old), true) = (origin, is_rewritten) {
            details.keeps_old = self.comparison.before[old].is_start_of(new);
        }
        if new.stat.is_file() && (node.is_none() || is_rewritten) && git_index::has_index_name(&new.path) {
            details.staged = git_index::staged_digest(&new.path);
        }
        if let (None, Some(_), Some(old)) = (node, details.staged, ledger.slot(slot).before)
            && let Some(Content::Copy { trash, .. }) = ledger.node(old).content()
        {
            details.keeps_old = git_index::staged_digest(&ledger.copy_path(old, *trash)) == details.staged;
        }
        State { stat: new.stat, details: (details != Details::default()).then(|| Box::new(details)) }
    }
}

fn has_new_metadata(old: &Side<'_>, new: &Side<'_>) -> bool {
    let (was, now) = (&old.stat, &new.stat);
    let has_new_time = was.mtime != now.mtime && (!was.is_dir() || was_dated(new));
    let differs =
        (was.mode, was.uid, was.gid) != (now.mode, now.uid, now.gid) || old.xattrs() != new.xattrs();
    old.is_watched() && new.is_watched() && (differs || has_new_time)
}

/// Whether somebody set its mtime. A change to a folder's names sets both times alike.
fn was_dated(folder: &Side<'_>) -> bool {
    folder.stat.mtime.nanos().abs_diff(folder.stat.ctime) > 3_000_000_000
}
