//! Writes one operation: finds the slots that a change touches, and opens and closes its head.
//!
//! The order is always: save, [`Recorder::flush`], and only then let the change happen.

mod handover;
mod quiet;
mod saving;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub use self::handover::{Involvement, await_holders};

use self::handover::{Carried, holders};
use self::quiet::Touches;
use super::log::Wal;
use super::observe::observe;
use super::record::{NodeId, Record, SlotId, Touch};
use super::reduce::Reduction;
use super::state::{LogState, ROOT};
use super::written;
use crate::disk::spelling::{self, Spellings};
use crate::disk::{self, Stat, Time, git_index};
use crate::error::{OrLog, describe};
use crate::platform::locks;
use crate::store::content::Writer;
use crate::store::trash::Trashes;
use crate::store::{Begin, Ending, Event, Head, Kind, OperationId, PathChange, Store, Summary, TurnId};
use crate::text::escape::escape;

/// The most gaps that one operation records, so that a command which defeats capture in a loop cannot fill the disk.
const MOST_GAPS: usize = 20;
/// How many times in a row an operation tries to observe its paths before it gives up.
const PATIENCE_WITH_LOOKS: usize = 4;

/// A journal of up to this many changes is written before the command returns.
const FEW_CHANGES: usize = 64;

/// Records one running operation in its write-ahead log.
///
/// For each change, the caller looks up a [`ChangeTarget`], saves what the change would destroy, and calls
/// [`Recorder::flush`]. Only then may the change happen. Afterwards the recorder observes what is at the touched paths,
/// and [`Recorder::close`] turns the log into a journal. If the recorder is dropped without closing, the operation
/// counts as abandoned and can still be rolled back.
pub struct Recorder {
    store: Store,

    head: Head,
    pub(super) wal: Wal,
    trashes: Trashes,
    /// Held from the first copy until the log names that copy, so that no clean-up deletes the content in between.
    writer: Option<Arc<Writer>>,
    /// When the operation's original recorder was last alive, if that recorder died.
    pub(super) interrupted: Option<Time>,
    touches: Touches,
    carried: Vec<Carried>,
    has_carried: bool,
    /// The newest operation that has been checked for having restored a carried file.
    followed_up_to: OperationId,
    gaps: Vec<String>,
    failed_looks: usize,
    spellings: Spellings,
}

/// A path that is about to change, and what is there.
#[derive(Clone, Copy)]
pub struct ChangeTarget<'a> {
    pub path: &'a Path,
    pub found: Option<Stat>,
    /// Whether the file has been deleted, so that `path` is only a way to reach its inode.
    pub is_nameless: bool,
    pub(super) slot: SlotId,
    /// The node at the path. It is `None` if nothing is there, or if the operation made what is there.
    pub(super) existing: Option<NodeId>,
}

impl ChangeTarget<'_> {
    /// Whether the path holds something from before the operation.
    pub fn holds_old(&self) -> bool {
        self.existing.is_some()
    }
}

/// Why a change could not be recorded.
#[derive(Debug)]
pub enum RecordError {
    /// Somebody else changed this path after the operation did. Continuing in this operation would lose their version.
    Overtaken(PathBuf),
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
            RecordError::Overtaken(path) => Self::other(format!("another process changed {}", escape(path))),
            RecordError::Io(error) => error,
        }
    }
}

impl Recorder {
    /// Starts an operation. It counts as running for as long as the recorder lives.
    pub fn begin(store: &Store, begin: Begin) -> io::Result<Self> {
        let head = Head::create(store, begin)?;
        let wal = Wal::create(store, &head.id);
        Ok(Self::new(store, head, wal))
    }

    pub(super) fn new(store: &Store, head: Head, wal: Wal) -> Self {
        Self {
            store: store.clone(),
            touches: Touches::default(),
            carried: Vec::new(),
            has_carried: false,
            followed_up_to: head.id.clone(),
            head,
            wal,
            trashes: Trashes::default(),
            writer: None,
            interrupted: None,
            gaps: Vec::new(),
            failed_looks: 0,
            spellings: Spellings::default(),
        }
    }

    pub fn id(&self) -> &OperationId {
        &self.head.id
    }

    pub fn began(&self) -> Time {
        self.head.begin.at
    }

    pub fn turn(&self) -> Option<&TurnId> {
        self.head.begin.turn.as_ref()
    }

    /// Updates the recorder's paths after the workspace has been renamed to `to`.
    pub fn follow_workspace(&mut self, to: &Path) {
        let from = std::mem::replace(&mut self.head.begin.workspace, to.to_owned());
        if let Some(identity) = self.head.begin.identity {
            self.wal.state.move_workspace(identity, &from, to);
            self.trashes.follow_workspace(&from, to);
        }
    }

    pub(super) fn state(&self) -> &LogState {
        &self.wal.state
    }

    pub fn look<'a>(&mut self, path: &'a Path) -> Result<ChangeTarget<'a>, RecordError> {
        self.target(path, disk::lstat(path)?)
    }

    /// Finds or adds the slot for `path`, which must be absolute and have no symlink or `..` among its parents. `found`
    /// is what `lstat` has just returned for it.
    pub fn target<'a>(
        &mut self,
        path: &'a Path,
        found: Option<Stat>,
    ) -> Result<ChangeTarget<'a>, RecordError> {
        self.target_in(None, path, found)
    }

    /// Like [`Self::target`], but saves a system call if the caller has the stat of the parent `folder`.
    pub fn target_in<'a>(
        &mut self,
        folder: Option<&Stat>,
        path: &'a Path,
        found: Option<Stat>,
    ) -> Result<ChangeTarget<'a>, RecordError> {
        if self.state().slots.is_empty() {
            self.wal.record(Record::Node(fs::metadata("/")?.into()));
            self.wal.record(Record::Slot(NodeId::ROOT, "".into(), Some(NodeId::ROOT)));
        }
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            return Ok(ChangeTarget {
                path,
                found,
                is_nameless: false,
                slot: ROOT,
                existing: Some(NodeId::ROOT),
            });
        };
        let known = folder.and_then(|folder| self.state().node_of(folder));
        let folder = known.map_or_else(|| self.folder(parent), Ok)?;
        let (slot, node) = self.enter(folder, name, path, found)?;
        Ok(ChangeTarget {
            path,
            found,
            is_nameless: false,
            slot,
            existing: node.filter(|node| self.state().node(*node).was.is_some()),
        })
    }

    /// Finds or adds the node of a folder. The lookup goes by inode, so that a rename in progress cannot mislead it.
    fn folder(&mut self, path: &Path) -> Result<NodeId, RecordError> {
        let mut unknown = Vec::new();
        let mut node = NodeId::ROOT;
        for step in path.ancestors() {
            let stat =
                disk::lstat(step)?.filter(Stat::is_dir).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
            // On Windows each drive is an entry of the one root, with its whole path as its name.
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
            node = self.enter(node, name, step, Some(stat))?.1.unwrap_or(node);
        }
        Ok(node)
    }

    /// Finds or adds the slot for `name`, and its node. A file that the operation made has no node until it is
    /// observed.
    fn enter(
        &mut self,
        folder: NodeId,
        name: &OsStr,
        path: &Path,
        found: Option<Stat>,
    ) -> Result<(SlotId, Option<NodeId>), RecordError> {
        let Some(own) = found.and_then(|_| self.spellings.respelt(path)) else {
            let is_only_cached = || self.spellings.is_blind_at(path) && spelling::is_gone(path);
            if found.is_none() || is_only_cached() {
                self.spellings.expect(path);
                return self.enter_as_spelt(folder, name, path, None);
            }
            return self.enter_as_spelt(folder, name, path, found);
        };
        // On a disk that ignores case, a rename may leave either spelling.
        let (other, _) = self.enter_as_spelt(folder, name, path, None)?;
        self.touch_slot(other, Touch::Fill);
        // FUSE gives each spelling its own inode number, and may change the number of a wrong spelling at any time.
        let found = disk::lstat(&own)?.or(found);
        let (slot, node) = self.enter_as_spelt(folder, own.file_name().unwrap_or(name), &own, found)?;
        self.touch_slot(slot, Touch::Fill);
        Ok((slot, node))
    }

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
            let id = log_state.slots.len() as SlotId;
            return Ok((id, self.start_slot(folder, name, found, known)));
        };
        let slot = log_state.slot(id);
        let node = found.and_then(|stat| log_state.occupant(id, &stat));
        let as_expected = match (slot.touch, found) {
            (Some(Touch::Fill | Touch::Graft), _) | (Some(Touch::Vacate), None) => true,
            (Some(_), _) => node == slot.now,
            (None, None) => slot.now.is_none(),
            (None, Some(stat)) => {
                node.is_some_and(|node| slot.now == Some(node) && self.is_as_seen(node, &stat))
            }
        };
        if as_expected {
            if let Some(stat) = found.filter(|stat| stat.is_dir() && node.is_none()) {
                self.wal.record(Record::Made(id, stat));
                return Ok((id, self.state().node_of(&stat)));
            }
            return Ok((id, node));
        }
        let held = slot.now.map(|node| log_state.node(node));
        let staged = held.and_then(|node| node.now.as_ref()?.details().staged);
        if staged.is_some() && git_index::staged_digest(path) == staged {
            // Somebody only refreshed git's index, as `git status` does, so it still counts as the operation's own.
            self.touch_slot(id, Touch::Fill);
            return Ok((id, None));
        }
        let unchanged = slot.now == slot.before
            && held.is_none_or(|node| node.saved.is_none() && node.kept.is_none() && !node.entries_touched)
            && !slot.now.is_some_and(|node| log_state.has_slots_in(node));
        if unchanged {
            Ok((id, self.start_slot(folder, name, found, None)))
        } else {
            Err(RecordError::Overtaken(path.into()))
        }
    }

    fn is_as_seen(&self, id: NodeId, stat: &Stat) -> bool {
        let node = self.state().node(id);
        let seen = node.now.as_ref().map(|state| &state.stat).or(node.was.as_deref());
        // The operation may have changed the file since through another hard link, even a link that is gone by now.
        let has_other_links = stat.links > 1 + u32::from(node.kept.is_some());
        let had_other_links = node.saved.is_some() && node.was.as_ref().is_some_and(|was| was.links > 1);
        stat.is_dir() || has_other_links || had_other_links || seen.is_some_and(|seen| seen.looks_like(stat))
    }

    pub(super) fn start_slot(
        &mut self,
        folder: NodeId,
        name: &OsStr,
        found: Option<Stat>,
        known: Option<NodeId>,
    ) -> Option<NodeId> {
        let held = known.or_else(|| found.map(|stat| self.add_node(stat)));
        self.wal.record(Record::Slot(folder, name.into(), held));
        held
    }

    pub(super) fn add_node(&mut self, stat: Stat) -> NodeId {
        self.wal.record(Record::Node(stat));
        NodeId::at(self.state().nodes.len() - 1)
    }

    /// Returns the target for a deleted file that is still reachable, if the log knows it from before the operation.
    pub fn nameless<'a>(&self, way_to_it: &'a Path, stat: Stat) -> Option<ChangeTarget<'a>> {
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

    pub fn touch(&mut self, target: &ChangeTarget<'_>, touch: Touch) {
        self.touch_slot(target.slot, touch);
    }

    fn touch_slot(&mut self, slot: SlotId, touch: Touch) {
        self.touches.note(slot);
        if touch > Touch::Alter {
            let log_state = &self.wal.state;
            self.touches.note(log_state.node(log_state.slot(slot).folder).last_slot);
        }
        if self.state().slot(slot).touch < Some(touch) {
            self.wal.record(Record::Touch(slot, touch));
        }
    }

    /// Records that guard itself has just moved the file to the trash, which saves observing the path later.
    pub fn saw_emptied(&mut self, target: &ChangeTarget<'_>) {
        // With a stronger touch, a call that is still in progress may fill the slot again.
        if self.state().slot(target.slot).touch == Some(Touch::Vacate) {
            self.wal.record_unstamped(Record::Seen(target.slot, None, None));
        }
    }

    /// Whether a call that may delete what is at `path` has been allowed since the last observation.
    pub fn is_vacating(&self, folder: &Stat, path: &Path) -> bool {
        self.slot_in(folder, path).is_some_and(|slot| self.state().slot(slot).touch >= Some(Touch::Vacate))
    }

    /// Whether nothing was at `path` before the operation set out to make something there.
    pub fn is_making(&self, path: &Path) -> bool {
        matches!(self.slot_at(path), Ok(Some(slot)) if self.state().slot(slot).before.is_none())
    }

    /// Returns the slot of `path` if the log has one. This records nothing.
    pub(super) fn slot_at(&self, path: &Path) -> io::Result<Option<SlotId>> {
        let folder = path.parent().map_or(Ok(None), disk::lstat)?;
        Ok(folder.and_then(|folder| self.slot_in(&folder, path)))
    }

    fn slot_in(&self, folder: &Stat, path: &Path) -> Option<SlotId> {
        self.state().slot_of(self.state().node_of(folder)?, path.file_name()?)
    }

    pub fn spare(&mut self, target: &ChangeTarget<'_>) {
        if !self.state().slot(target.slot).spared {
            self.wal.record(Record::Spare(target.slot));
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.wal.flush().map(|()| self.writer = None)
    }

    /// Whether creating this target may go ahead before [`Self::flush`]. It must be a new name in a folder that the
    /// operation made and that is still touched, because recovery after a crash searches such folders.
    pub fn may_hold_back(&self, target: &ChangeTarget<'_>) -> bool {
        let folder = self.state().node(self.state().slot(target.slot).folder);
        target.found.is_none()
            && folder.was.is_none()
            && self.state().slot(folder.last_slot).touch.is_some()
            && self.wal.may_hold_back_slot()
    }

    /// Records something that was not captured. Returns false if the gap is already recorded, or if too many are.
    pub fn gap(&mut self, what: &str) -> bool {
        let is_new = self.gaps.len() < MOST_GAPS && !self.gaps.iter().any(|gap| gap == what);
        if is_new {
            self.gaps.push(what.to_owned());
            log::warn!("not captured in {}: {what}", self.head.id);
            self.head.append(&Event::Gap(what.to_owned())).or_log("record a gap");
        }
        is_new
    }

    pub fn has_unobserved(&self) -> bool {
        !self.state().touched.is_empty()
    }

    /// Whether another process has asked for this operation to be closed.
    pub fn must_close(&self) -> bool {
        self.head.was_appended_to()
    }

    /// Whether the operation has been told that it is a background job whose turn is over.
    pub fn has_outlived_its_turn(&self) -> bool {
        self.must_close()
            && matches!(self.store.head_of(self.id()), Ok(Some(head)) if head.has_outlived_its_turn)
    }

    pub fn heartbeat(&self) {
        self.head.heartbeat();
    }

    /// Records the current state of the touched paths, so that later changes by others show as conflicts. This fails if
    /// a path cannot be observed. After several failures in a row, it records a gap instead.
    pub fn observe_and_flush(&mut self, is_busy: &dyn Fn(&Stat) -> bool) -> io::Result<()> {
        let failure = self.observe_all(is_busy);
        self.failed_looks = if failure.is_some() { self.failed_looks + 1 } else { 0 };
        self.flush()?;
        match failure {
            Some(error) if self.failed_looks < PATIENCE_WITH_LOOKS => return Err(error),
            Some(error) => {
                _ = self.gap(&format!("what became of a file that it changed: {}", describe(&error)))
            }
            None => {}
        }
        Ok(())
    }

    fn observe_all(&mut self, is_busy: &dyn Fn(&Stat) -> bool) -> Option<io::Error> {
        let seen = observe(&mut self.wal, self.interrupted, is_busy);
        // After a crash, the files on the disk may no longer hold what the operation wrote, so they are not hashed.
        if self.interrupted.is_none() {
            written::keep(&self.store, &self.head.id, &self.head.begin, seen.left);
        }
        seen.failure
    }

    pub fn end(&mut self, at: Time, ending: Option<Ending>) -> io::Result<()> {
        self.head.append(&Event::Ended(at, ending))
    }

    /// Sums up the changes so far without recording anything. Paths that are not yet observed are read from the disk.
    pub fn summary_so_far(&self) -> Summary {
        if !self.has_unobserved() {
            return Summary::of(&Reduction::of(self.state(), None).changes, &self.store, &self.head.begin).0;
        }
        self.store.find(&self.head.id).map(|operation| operation.summary).unwrap_or_default()
    }

    /// Observes the outcome and closes the operation. If this fails, it stays abandoned and can still be rolled back.
    pub fn close(mut self) -> io::Result<Summary> {
        for _ in 0..PATIENCE_WITH_LOOKS {
            if self.observe_and_flush(&|_| false).is_ok() && !self.has_unobserved() {
                break;
            }
        }
        self.flush()?;
        // If closed now, the operation would omit its unobserved changes. If left open, readers find them on the disk.
        let is_supervised =
            self.interrupted.is_none() && matches!(self.head.begin.kind, Kind::Exec | Kind::Edits);
        if self.has_unobserved() && is_supervised {
            return Err(io::Error::other("some of the files that it changed cannot be looked at"));
        }
        // An unobserved file may be gone, and its saved copy would then be all that is left of it.
        if !self.has_unobserved() {
            self.release_unneeded()?;
        }
        let reduction = Reduction::of(self.state(), self.interrupted);
        // The lock is taken before the head is closed, so that a reader of the closed operation waits for its journal.
        let reducing = self.wal.exists().then(|| super::lock_log(&self.store, &self.head.id)).flatten();
        let summary = self.head.close(&self.store, &reduction.changes, reduction.span)?;
        if let Some(lock) = reducing {
            self.write_journal(reduction, lock);
        }
        Ok(summary)
    }

    /// Turns the log into a journal, in the background if that is slow. After a failure, the next reader tries again.
    fn write_journal(&self, mut reduction: Reduction, lock: fs::File) {
        let is_quick = reduction.changes.len() <= FEW_CHANGES
            && !self.store.has_background_work()
            && !reduction.changes.iter().any(PathChange::may_be_packed);
        let (store, id, begin) = (self.store.clone(), self.head.id.clone(), self.head.begin.clone());
        let trashes = self.state().trashes[1..].to_vec();
        let mut job = move || {
            reduction.add_written(&written::read(&store, &id));
            super::persist(&store, &id, &begin, &mut reduction, &trashes).or_log("write a journal");
            locks::release(&lock).or_log("unlock a log");
        };
        match self.store.background.as_ref().filter(|_| !is_quick) {
            Some(background) => background.run(job),
            None => job(),
        }
    }

    /// Closes the operation, or removes it from the history if it has neither changes nor gaps.
    pub fn close_or_discard(mut self) -> io::Result<Summary> {
        self.observe_all(&|_| false);
        let has_changes =
            || Reduction::of(self.state(), None).changes.iter().any(|it| it.kind.is_some() || it.rewritten);
        if !self.gaps.is_empty() || self.has_unobserved() || has_changes() {
            return self.close();
        }
        self.discard().map(|()| Summary::default())
    }

    /// Removes the operation from the history. Call this only if the operation changed nothing.
    pub fn discard(self) -> io::Result<()> {
        self.store.forget(&self.head.id, &self.state().trashes[1..])
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if self.has_carried {
            fs::remove_file(holders(&self.store).join(self.head.id.as_str()))
                .or_log("drop the note of held files");
        }
    }
}
