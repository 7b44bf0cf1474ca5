//! Translates between paths on the disk and the write-ahead log, which knows only *slots* (names in folders) and
//! *nodes* (inodes).

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use super::touch_times::{TouchTimes, Unobserved};
use crate::disk::spelling::{self, Spellings};
use crate::disk::{self, Stat, git_index};
use crate::store::wal::log::Wal;
use crate::store::wal::observe::{Observed, observe_some};
use crate::store::wal::record::{NodeId, NodeState, Record, SlotId, Touch};
use crate::store::wal::state::{LogState, ROOT};
use crate::text::escape::escape;

/// An operation's write-ahead log, addressed by path.
///
/// Looking a path up adds slots for the path and its parent folders, if the log has none yet. The lookup also notices
/// when another process has changed the path since the operation did. A caller then *touches* the path, which tells the
/// log that the path is about to change and must be observed again afterwards.
pub struct PathLog {
    pub(in crate::store::wal) wal: Wal,
    touch_times: TouchTimes,
    spellings: Spellings,
}

/// A path that is about to change, with what is there on the disk and in the log.
#[derive(Clone, Copy)]
pub struct ChangeTarget<'a> {
    pub path: &'a Path,
    /// The `lstat` of the path, or `None` if nothing is there.
    pub found: Option<Stat>,
    /// Whether the file has been deleted, so that `path` is only a way to reach its inode, such as a link in `/proc`.
    pub is_nameless: bool,
    pub(in crate::store::wal) slot: SlotId,
    /// The log's node for the file at the path. It is `None` if nothing is there, or if the operation created the file.
    pub(in crate::store::wal) existing: Option<NodeId>,
}

impl ChangeTarget<'_> {
    /// Returns whether the path holds a file that existed before the operation.
    pub fn holds_old(&self) -> bool {
        self.existing.is_some()
    }

    /// Returns the node and the stat of the file at the path, if that file existed before the operation.
    pub(super) fn old_file(&self) -> Option<(NodeId, Stat)> {
        self.existing.zip(self.found)
    }
}

/// Why a change could not be recorded.
#[derive(Debug)]
pub enum RecordError {
    /// Another process changed this path after the operation did. An operation saves only one old version of a path, so
    /// the change must go into a new operation, which saves the other process's version.
    ChangedByOthers(PathBuf),
    Io(io::Error),
}

impl From<io::Error> for RecordError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<RecordError> for io::Error {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::ChangedByOthers(path) => {
                Self::other(format!("another process changed {}", escape(path)))
            }
            RecordError::Io(error) => error,
        }
    }
}

impl PathLog {
    pub(super) fn new(wal: Wal) -> Self {
        Self { wal, touch_times: TouchTimes::default(), spellings: Spellings::default() }
    }

    pub(in crate::store::wal) fn state(&self) -> &LogState {
        &self.wal.state
    }

    /// Calls `lstat` on `path`, and finds or adds the path's slot.
    pub fn look_up<'a>(&mut self, path: &'a Path) -> Result<ChangeTarget<'a>, RecordError> {
        self.target(None, path, disk::lstat(path)?)
    }

    /// Finds or adds the slot for `path`, which must be absolute and have no symlink or `..` among its parents.
    ///
    /// `found` is what `lstat` has just returned for the path. `folder` is the stat of the parent folder, if the caller
    /// has it, and saves a system call.
    pub fn target<'a>(
        &mut self,
        folder: Option<&Stat>,
        path: &'a Path,
        found: Option<Stat>,
    ) -> Result<ChangeTarget<'a>, RecordError> {
        if self.state().slots.is_empty() {
            self.wal.record(Record::Node(fs::metadata("/")?.into()));
            self.wal.record(Record::Slot(NodeId::ROOT, "".into(), Some(NodeId::ROOT)));
        }
        let target = |slot, existing| ChangeTarget { path, found, is_nameless: false, slot, existing };
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            return Ok(target(ROOT, Some(NodeId::ROOT)));
        };
        let folder = match folder.and_then(|folder| self.state().node_of(folder)) {
            Some(known) => known,
            None => self.folder_node(parent)?,
        };
        let (slot, node) = self.enter(folder, name, path, found)?;
        Ok(target(slot, node.filter(|node| self.state().node(*node).was.is_some())))
    }

    /// Returns the target for a deleted file that a process can still reach through a descriptor. Returns `None` unless
    /// the log knows the file from before the operation.
    pub fn nameless_target<'a>(&self, way_to_it: &'a Path, stat: Stat) -> Option<ChangeTarget<'a>> {
        let node = self.state().node_of(&stat).filter(|node| self.state().node(*node).was.is_some())?;
        let slot = self.state().node(node).last_slot;
        Some(ChangeTarget {
            path: way_to_it,
            found: Some(stat),
            is_nameless: true,
            slot,
            existing: Some(node),
        })
    }

    /// Finds or adds the node of the folder at `path`. Missing parents are added too. Known folders are recognised by
    /// inode, so that a rename which is still in progress cannot mislead the lookup.
    fn folder_node(&mut self, path: &Path) -> Result<NodeId, RecordError> {
        let mut unknown = Vec::new();
        let mut node = NodeId::ROOT;
        for step in path.ancestors() {
            let stat =
                disk::lstat(step)?.filter(Stat::is_dir).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
            // On Windows each drive is an entry of the log's root folder, with its whole path (`C:\`) as its name.
            let name = step.file_name().or((step != Path::new("/")).then_some(step.as_os_str()));
            match (self.state().node_of(&stat), name) {
                (None, Some(name)) => unknown.push((step, name, stat)),
                (known, _) => {
                    node = known.unwrap_or(NodeId::ROOT);
                    break;
                }
            }
        }
        for (step, name, stat) in unknown.into_iter().rev() {
            let (_, entered) = self.enter(node, name, step, Some(stat))?;
            node = entered.unwrap_or(node);
        }
        Ok(node)
    }

    /// Finds or adds the slot for `name` in `folder`, and returns the slot with the node that it holds. A file that the
    /// operation created has no node until it is observed.
    fn enter(
        &mut self,
        folder: NodeId,
        name: &OsStr,
        path: &Path,
        found: Option<Stat>,
    ) -> Result<(SlotId, Option<NodeId>), RecordError> {
        let Some(on_disk) = found.and_then(|_| self.spellings.respelt(path)) else {
            let is_only_cached = || self.spellings.ignores_case_at(path) && spelling::is_gone(path);
            if found.is_none() || is_only_cached() {
                self.spellings.expect(path);
                return self.enter_as_spelt(folder, name, path, None);
            }
            return self.enter_as_spelt(folder, name, path, found);
        };
        // The disk ignores case, and has the file as `README` where the caller wrote `readme`. A rename may leave
        // either spelling, so each gets a slot.
        let (callers_slot, _) = self.enter_as_spelt(folder, name, path, None)?;
        self.touch_slot(callers_slot, Touch::Fill);
        // FUSE gives each spelling its own inode number, and may change the number of a wrong spelling at any time.
        let found = disk::lstat(&on_disk)?.or(found);
        let (slot, node) =
            self.enter_as_spelt(folder, on_disk.file_name().unwrap_or(name), &on_disk, found)?;
        self.touch_slot(slot, Touch::Fill);
        Ok((slot, node))
    }

    /// Finds or adds the slot for exactly this spelling of `name`. It fails if the operation has changed the slot and
    /// another process has changed it since.
    fn enter_as_spelt(
        &mut self,
        folder: NodeId,
        name: &OsStr,
        path: &Path,
        found: Option<Stat>,
    ) -> Result<(SlotId, Option<NodeId>), RecordError> {
        let log_state = self.state();
        let Some(id) = log_state.slot_of(folder, name) else {
            let known = found
                .and_then(|stat| log_state.node_of(&stat).filter(|id| log_state.node(*id).was.is_some()));
            if known.is_some_and(|node| self.was_moved_by_others(node)) {
                return Err(RecordError::ChangedByOthers(path.into()));
            }
            let id = log_state.slots.len() as SlotId;
            return Ok((id, self.start_slot(folder, name, found, known)));
        };
        let slot = log_state.slot(id);
        let node = found.and_then(|stat| log_state.occupant(id, &stat));
        let is_as_expected = match (slot.touch, found) {
            (Some(Touch::Fill | Touch::Graft), _) | (Some(Touch::Vacate), None) => true,
            (Some(_), _) => node == slot.now,
            (None, None) => slot.now.is_none(),
            (None, Some(stat)) => {
                node.is_some_and(|node| slot.now == Some(node) && self.is_as_last_seen(node, &stat))
            }
        };
        if is_as_expected {
            if let Some(stat) = found.filter(|stat| stat.is_dir() && node.is_none()) {
                self.wal.record(Record::Made(id, stat));
                return Ok((id, self.state().node_of(&stat)));
            }
            return Ok((id, node));
        }
        let last_seen = slot.now.map(|node| log_state.node(node));
        let staged = last_seen.and_then(|node| node.now.as_ref()?.details().staged);
        if staged.is_some() && git_index::staged_digest(path) == staged {
            // The file is git's index, and somebody only refreshed it, as `git status` does. That is no edit.
            self.touch_slot(id, Touch::Fill);
            return Ok((id, None));
        }
        let was_never_changed = slot.now == slot.before
            && last_seen
                .is_none_or(|node| node.saved.is_none() && node.kept.is_none() && !node.entries_touched)
            && !slot.now.is_some_and(|node| log_state.has_slots_in(node));
        if was_never_changed {
            Ok((id, self.start_slot(folder, name, found, None)))
        } else {
            Err(RecordError::ChangedByOthers(path.into()))
        }
    }

    /// Returns whether the operation has changed this file, and another process has since moved it away from where the
    /// log last saw it.
    fn was_moved_by_others(&self, id: NodeId) -> bool {
        let (log_state, node) = (self.state(), self.state().node(id));
        let slot = log_state.slot(node.last_slot);
        let is_changed = node.saved.is_some() || slot.before != slot.now;
        let has_one_name = node.was.as_ref().is_some_and(|was| !was.is_dir() && was.links == 1);
        let is_still_there = || {
            let found = disk::lstat(&log_state.path_after(node.last_slot));
            found.is_ok_and(|found| found.is_some_and(|found| log_state.node_of(&found) == Some(id)))
        };
        is_changed
            && has_one_name
            && slot.now == Some(id)
            && slot.touch <= Some(Touch::Alter)
            && !is_still_there()
    }

    /// Returns whether the file `id`, which now has this `stat`, shows no sign of an edit by another process since the
    /// log last saw it.
    fn is_as_last_seen(&self, id: NodeId, stat: &Stat) -> bool {
        let node = self.state().node(id);
        let seen = node.now.as_ref().map(|state| &state.stat).or(node.was.as_deref());
        // The operation itself may have changed the file through another hard link, even a link that is gone by now.
        let has_other_links = stat.links > 1 + u32::from(node.kept.is_some());
        let had_other_links = node.saved.is_some() && node.was.as_ref().is_some_and(|was| was.links > 1);
        stat.is_dir() || has_other_links || had_other_links || seen.is_some_and(|seen| seen.looks_like(stat))
    }

    /// Records what `name` held before the operation, and returns that file's node. `known` is the node if the log has
    /// met the inode under another name.
    fn start_slot(
        &mut self,
        folder: NodeId,
        name: &OsStr,
        found: Option<Stat>,
        known: Option<NodeId>,
    ) -> Option<NodeId> {
        let node = known.or_else(|| {
            self.wal.record(Record::Node(found?));
            Some(NodeId::at(self.state().nodes.len() - 1))
        });
        self.wal.record(Record::Slot(folder, name.into(), node));
        node
    }

    /// Forgets what the log knows about a slot, and records `found` as its state before the operation. Use this when
    /// the slot's change turns out to be somebody else's.
    pub(super) fn restart_slot(&mut self, id: SlotId, found: Option<Stat>) {
        let slot = self.state().slot(id);
        let (folder, name) = (slot.folder, slot.name.clone());
        self.start_slot(folder, &name, found, None);
    }

    /// Records that the target is about to change in the way that `touch` says.
    pub fn touch(&mut self, target: &ChangeTarget<'_>, touch: Touch) {
        self.touch_slot(target.slot, touch);
    }

    /// Records that the target's file is about to be altered under its other hard links too, as far as the log knows
    /// them. The file's new state is then observed even if the target itself is deleted first.
    pub fn touch_other_links(&mut self, target: &ChangeTarget<'_>) {
        let Some((node, _)) = target.old_file().filter(|(_, stat)| stat.is_file() && stat.links > 1) else {
            return;
        };
        let known = self.state().node(node);
        for slot in known.first_slot.into_iter().chain([known.last_slot]) {
            if self.state().slot(slot).now == Some(node) {
                self.touch_slot(slot, Touch::Alter);
            }
        }
    }

    fn touch_slot(&mut self, slot: SlotId, touch: Touch) {
        self.touch_times.note(slot);
        if touch > Touch::Alter {
            let log_state = &self.wal.state;
            self.touch_times.note(log_state.node(log_state.slot(slot).folder).last_slot);
        }
        if self.state().slot(slot).touch < Some(touch) {
            self.wal.record(Record::Touch(slot, touch));
        }
    }

    /// Takes the *stamp* that gives the target's change its position among the changes of all operations. Returns the
    /// target with its stat read again, since another operation may have written to the file just before the stamp.
    pub fn stamp<'a>(&mut self, mut target: ChangeTarget<'a>) -> ChangeTarget<'a> {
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
            self.wal.expire_stamp();
        }
        target
    }

    /// Records that the target's path is empty, because guard itself has just deleted the file. The path
    /// then need not be observed later.
    pub fn mark_emptied(&mut self, target: &ChangeTarget<'_>) {
        // If the slot's touch is `Fill`, a system call that is still in progress may create the name again, so the slot
        // must be observed later.
        if self.state().slot(target.slot).touch == Some(Touch::Vacate) {
            self.wal.record_unstamped(Record::Seen(target.slot, None, None));
        }
    }

    /// Records that guard itself has just renamed `source` to `destination`, while no other system call of the
    /// operation was under way. The destination is still observed later, since a process may have the file open.
    pub fn mark_renamed(&mut self, source: &ChangeTarget<'_>, destination: &ChangeTarget<'_>) {
        // The source is still there if the two paths are links to one inode, or differ only in case.
        let (Ok(None), Ok(Some(stat))) = (disk::lstat(source.path), disk::lstat(destination.path)) else {
            return;
        };
        if self.spellings.ignores_case_at(source.path) || self.spellings.ignores_case_at(destination.path) {
            return;
        }
        let state = NodeState { stat, details: None };
        let arrival = match self.state().occupant(destination.slot, &stat) {
            Some(node) => Record::Seen(destination.slot, Some(node), Some(state)),
            None => Record::Found(destination.slot, state),
        };
        self.wal.record(Record::Seen(source.slot, None, None));
        self.wal.record(arrival);
        self.touch(destination, Touch::Alter);
    }

    /// Records that the target is part of an agent's own state, such as its transcript, which an undo leaves alone.
    pub fn mark_agent_state(&mut self, target: &ChangeTarget<'_>) {
        if !self.state().slot(target.slot).is_agent_state {
            self.wal.record(Record::Spare(target.slot));
        }
    }

    /// Drops a file that the operation created from the log, so that the next operation can record it as its own.
    /// Returns false, and drops nothing, for any other file.
    pub fn disown(&mut self, path: &Path) -> bool {
        let Ok(target) = self.look_up(path) else { return false };
        let is_own_file = target.found.is_some_and(|stat| stat.is_file())
            && !target.holds_old()
            && self.state().slot(target.slot).before.is_none();
        if is_own_file {
            self.wal.record(Record::Seen(target.slot, None, None));
        }
        is_own_file
    }

    /// Returns whether a system call that may delete `path` has been let through since the path was last observed.
    pub fn is_vacating(&self, folder: &Stat, path: &Path) -> bool {
        self.slot_in(folder, path).is_some_and(|slot| self.state().slot(slot).touch >= Some(Touch::Vacate))
    }

    /// Returns whether a system call that may create `path` has been let through since the path was last observed.
    pub(super) fn is_filling(&self, path: &Path) -> io::Result<bool> {
        Ok(self.slot_at(path)?.is_some_and(|slot| self.state().slot(slot).touch >= Some(Touch::Fill)))
    }

    /// Returns whether the operation has created `path` or is about to, where nothing was before.
    pub fn is_creating(&self, path: &Path) -> bool {
        matches!(self.slot_at(path), Ok(Some(slot)) if self.state().slot(slot).before.is_none())
    }

    /// Returns whether the target existed before the operation, has been neither copied nor trashed, and has no
    /// recorded entries inside it.
    pub fn is_pristine(&self, target: &ChangeTarget<'_>) -> bool {
        target.existing.is_some_and(|id| {
            let node = self.state().node(id);
            node.kept.is_none() && node.content().is_none() && !self.state().has_slots_in(id)
        })
    }

    /// Returns whether the operation has saved or created the file, so that undoing the operation reverts any write to
    /// the file.
    pub fn covers(&self, path: &Path, stat: &Stat) -> io::Result<bool> {
        let log_state = self.state();
        match log_state.node_of(stat).map(|node| log_state.node(node)) {
            Some(node) => Ok(node.was.is_none() || node.content().is_some()),
            None => self.is_filling(path),
        }
    }

    /// Returns whether the target may be created before its record is on the disk. That holds for a new name in a
    /// folder which the operation created and is still changing, because recovery after a crash searches such folders.
    pub fn may_delay_flush(&self, target: &ChangeTarget<'_>) -> bool {
        let folder = self.state().node(self.state().slot(target.slot).folder);
        target.found.is_none()
            && folder.was.is_none()
            && self.state().slot(folder.last_slot).touch.is_some()
            && self.wal.may_delay_slot()
    }

    /// Returns the slot of `path` if the log has one. This records nothing.
    fn slot_at(&self, path: &Path) -> io::Result<Option<SlotId>> {
        let folder = path.parent().map_or(Ok(None), disk::lstat)?;
        Ok(folder.and_then(|folder| self.slot_in(&folder, path)))
    }

    fn slot_in(&self, folder: &Stat, path: &Path) -> Option<SlotId> {
        self.state().slot_of(self.state().node_of(folder)?, path.file_name()?)
    }

    /// Sets the time at which the following changes count as having been made.
    pub fn set_time(&mut self, now: Instant) {
        self.touch_times.now = Some(now);
        // Another operation may have changed a file since the previous system call, so this call needs a new position
        // in the order of changes.
        self.wal.expire_stamp();
    }

    /// Returns whether some path has been touched, and its new state not yet recorded.
    pub fn has_unobserved(&self) -> bool {
        !self.state().touched.is_empty()
    }

    /// Counts the paths that wait to be observed. A path is *quiet* if it has not been touched after `quiet_since`.
    pub fn count_unobserved(&self, quiet_since: Instant) -> Unobserved {
        self.touch_times.count(&self.state().touched, quiet_since)
    }

    /// Records the new state of the paths that have not been touched after `quiet_since`. A file for which `is_open`
    /// returns true stays touched, since a process may still write to it.
    pub(super) fn observe_quiet(
        &mut self,
        quiet_since: Instant,
        is_open: &dyn Fn(&Stat) -> bool,
    ) -> Observed {
        let times = &mut self.touch_times;
        let observed = observe_some(&mut self.wal, is_open, &|slot| times.of(slot) <= Some(quiet_since));
        times.observed_until = times.observed_until.max(Some(quiet_since));
        observed
    }
}
