//! *Observes* a running operation's changes: calls `lstat` on each name that a system call may have changed, and
//! records in the log what is there now. A *slot* is a name in a folder, and a *node* is an inode. A slot is *touched*
//! from the system call until it has been observed.

use std::fs::File;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::copy::ctime_shows_every_write;
use super::log::Wal;
use super::record::{Details, NodeId, NodeState, OldContent, Record, SlotId, Touch};
use super::state::LogState;
use super::written::Written;
use crate::disk::hash::Hash;
use crate::disk::spelling::{self, Spellings};
use crate::disk::{self, Stat, Time, content, git, git_index, meta};
use crate::platform::metadata::is_virtual_device;
use crate::store::Threshold;

/// Returns whether a file was created within a second of the supervisor's last sign of life. A supervisor that died may
/// not have logged its last new files. So a file of that age counts as the operation's, if it is in a folder that the
/// operation created.
fn was_born_around(stat: &Stat, last_alive: Time) -> bool {
    let born = if stat.born == 0 { stat.ctime } else { stat.born };
    (last_alive.plus_seconds(-1).nanos()..last_alive.plus_seconds(1).nanos()).contains(&born)
}

/// The result of one pass over the touched slots.
pub struct Observed {
    /// The files that the operation wrote, which are to be hashed.
    pub written: Vec<Written>,
    /// An error that prevented a slot from being observed. That slot stays touched.
    pub failure: Option<std::io::Error>,
}

/// Records the new state of every name that may have changed. A file for which `is_open` returns true is observed again
/// later. `interrupted` is the time at which the log's writer was last alive, if it died.
pub fn observe(wal: &mut Wal, interrupted: Option<Time>, is_open: &dyn Fn(&Stat) -> bool) -> Observed {
    observe_due(wal, interrupted, is_open, &|_| true)
}

/// Records the new state of those changed names for which `is_due` returns true. The others, and any file for which
/// `is_open` returns true, are observed later.
pub fn observe_some(
    wal: &mut Wal,
    is_open: &dyn Fn(&Stat) -> bool,
    is_due: &dyn Fn(SlotId) -> bool,
) -> Observed {
    observe_due(wal, None, is_open, is_due)
}

fn observe_due(
    wal: &mut Wal,
    interrupted: Option<Time>,
    is_open: &dyn Fn(&Stat) -> bool,
    is_due: &dyn Fn(SlotId) -> bool,
) -> Observed {
    let mut waiting = std::mem::take(&mut wal.state.touched);
    wal.state.touched.extend(waiting.extract_if(.., |slot| !is_due(*slot)));
    let is_partial = !wal.state.touched.is_empty();
    let mut observer = Observer {
        wal,
        is_open,
        interrupted,
        added: Vec::new(),
        written: Vec::new(),
        spellings: Spellings::default(),
        failure: None,
    };
    let mut folders = FxHashMap::default();
    waiting.sort_unstable();
    waiting.dedup();
    waiting.retain(|slot| observer.wal.state.slot(*slot).touch.is_some());
    // The path of a moved folder is known only once its new slot has been observed, so this takes several rounds.
    loop {
        let count = waiting.len();
        folders.retain(|_, path: &mut Option<PathBuf>| path.is_some());
        waiting.retain(|id| {
            let log_state = &observer.wal.state;
            let slot = log_state.slot(*id);
            let folder =
                folders.entry(slot.folder).or_insert_with(|| path_if_observed(log_state, slot.folder));
            let path = match log_state.anchored() {
                Some((workspace, path)) if workspace == *id => Some(path.to_owned()),
                _ => folder.as_ref().map(|folder| folder.join(&*slot.name)),
            };
            path.map(|path| observer.see(*id, &path)).is_none()
        });
        if waiting.len() == count {
            break;
        }
        waiting.append(&mut observer.added);
    }
    // The slots that are still waiting lie in folders that were not found. Those folders are gone, unless they moved to
    // a name that has not been observed yet.
    if is_partial || observer.failure.is_some() {
        observer.wal.state.touched.append(&mut waiting);
    }
    for slot in waiting {
        observer.record(slot, None, None);
    }
    Observed { written: observer.written, failure: observer.failure }
}

/// Returns the current path of `folder`, or `None` if the folder or one of its parents may have moved and has not been
/// observed since.
fn path_if_observed(log_state: &LogState, folder: NodeId) -> Option<PathBuf> {
    let mut node = folder;
    for _ in 0..log_state.nodes.len() {
        if node == NodeId::ROOT {
            return Some(log_state.path_after(log_state.node(folder).last_slot));
        }
        let slot = log_state.slot(log_state.node(node).last_slot);
        if slot.now != Some(node) || slot.touch > Some(Touch::Alter) {
            break;
        }
        node = slot.folder;
    }
    None
}

/// The state of one pass over the touched slots.
struct Observer<'a> {
    wal: &'a mut Wal,
    is_open: &'a dyn Fn(&Stat) -> bool,
    interrupted: Option<Time>,
    /// The slots that the pass has added to the log, and has yet to observe.
    added: Vec<SlotId>,
    written: Vec<Written>,
    failure: Option<std::io::Error>,
    spellings: Spellings,
}

impl Observer<'_> {
    /// Calls `lstat` on the slot's `path`, and records the result.
    fn see(&mut self, id: SlotId, path: &Path) {
        let slot = self.wal.state.slot(id);
        let may_be_renamed = slot.touch > Some(Touch::Alter);
        let may_be_deleted = may_be_renamed && slot.now.is_some();
        let mut found = disk::lstat(path);
        if matches!(found, Ok(Some(_))) {
            // On a disk that ignores case, the kernel's cache may still report a deleted name. That is checked first,
            // because a newer file whose name differs only in case would make the name seem to exist.
            if may_be_deleted && spelling::is_gone(path) {
                return self.record(id, Some(path), None);
            }
            if let Some(own) = self.spellings.respelt(path)
                && may_be_renamed
            {
                return self.see_respelt(id, path, &own);
            }
            // After a write under another spelling of the name, the first `lstat` may have come from a stale cache.
            if self.spellings.ignores_case_at(path) && spelling::is_there(path) {
                found = disk::lstat(path);
            }
        }
        match found {
            Ok(found) => self.record(id, Some(path), found),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                self.wal.record(Record::Seen(id, self.wal.state.slot(id).now, None));
            }
            // The slot stays touched, to be observed again. If the operation closes first, a rollback warns that a
            // change was not recorded.
            Err(error) => {
                log::warn!("cannot observe {}: {error}", path.display());
                self.wal.state.touched.push(id);
                self.failure = Some(error);
            }
        }
    }

    /// Handles a disk that ignores case, where `path` leads to a file whose real spelling is `own`.
    fn see_respelt(&mut self, id: SlotId, path: &Path, own: &Path) {
        let log_state = &self.wal.state;
        let (slot, name) = (log_state.slot(id), own.file_name().unwrap_or_default());
        if slot.touch >= Some(Touch::Fill) && log_state.slot_of(slot.folder, name).is_none() {
            let (folder, new_slot) = (slot.folder, log_state.slots.len() as SlotId);
            self.wal.record(Record::Slot(folder, name.into(), None));
            self.wal.record(Record::Touch(new_slot, Touch::Fill));
            self.added.push(new_slot);
        }
        self.record(id, Some(path), None);
    }

    /// Records that the slot now holds the file `found`, or nothing. `path` is `None` if the slot's folder is gone.
    fn record(&mut self, id: SlotId, path: Option<&Path>, found: Option<Stat>) {
        let slot = self.wal.state.slot(id);
        let (held, touch @ Some(_)) = (slot.now, slot.touch) else { return };
        // Overlayfs gives a hard-linked file a new inode when the file is first written.
        let was_copied_up = |node: &NodeId| {
            let node = self.wal.state.node(*node);
            let is_linked_in_overlay =
                node.was.as_ref().is_some_and(|it| it.links > 1 && is_virtual_device(it.dev));
            touch == Some(Touch::Alter) && node.saved.is_some() && is_linked_in_overlay
        };
        let known = found.and_then(|stat| self.wal.state.occupant(id, &stat).or(held.filter(was_copied_up)));
        let is_open = found.is_some_and(|stat| (self.is_open)(&stat));
        // A server may hold a file open for days, and recording it at every pass would add nothing to the log.
        if is_open && touch == Some(Touch::Alter) && known == held {
            return self.wal.state.touched.push(id);
        }
        let record = match (path.zip(found), known) {
            _ if touch == Some(Touch::Alter) && (known.is_none() || known != held) => {
                // The operation only altered this file, so another process has removed or replaced it. A file that the
                // operation created keeps its last known state.
                let made = held.map(|node| self.wal.state.node(node)).filter(|node| node.was.is_none());
                Record::Seen(id, held, made.and_then(|node| node.now.as_deref().cloned()))
            }
            (Some((path, stat)), Some(node)) => {
                Record::Seen(id, known, Some(self.state(id, Some(node), path, stat)))
            }
            (Some((path, stat)), None) if touch >= Some(Touch::Fill) => {
                Record::Found(id, self.state(id, None, path, stat))
            }
            // The slot is empty, or holds something that the operation cannot have put there.
            _ => Record::Seen(id, None, None),
        };
        let has_new_state = matches!(record, Record::Found(..)) || (known.is_some() && found.is_some());
        self.wal.record(record);
        if has_new_state && !is_open {
            self.note_written(id, path);
        }
        if let Some((path, last_alive)) = path.zip(self.interrupted) {
            self.add_unlogged_entries(id, path, last_alive);
        }
        if is_open && self.wal.state.slot(id).now.is_some() {
            self.wal.record(Record::Touch(id, Touch::Alter));
        }
        self.wal.spill();
    }

    /// Queues the file in the slot for hashing, if the operation wrote it.
    fn note_written(&mut self, slot: SlotId, path: Option<&Path>) {
        let log_state = &self.wal.state;
        let Some((node, path)) = log_state.slot(slot).now.zip(path) else { return };
        log::debug!("observed {}", path.display());
        self.written.extend(Written::of(log_state, node, path));
    }

    /// After a crash, searches a folder that the operation created for new files whose records were never written, and
    /// adds them to the log.
    fn add_unlogged_entries(&mut self, slot: SlotId, path: &Path, last_alive: Time) {
        let log_state = &self.wal.state;
        let is_made_folder = |id: &NodeId| log_state.node(*id).was.is_none() && log_state.node(*id).is_dir();
        let Some(folder) = log_state.slot(slot).now.filter(is_made_folder) else { return };
        for name in disk::names_in(path).unwrap_or_default() {
            let log_state = &self.wal.state;
            if log_state.slot_of(folder, &name).is_none()
                && let Ok(Some(stat)) = disk::lstat(&path.join(&name))
                && log_state.node_of(&stat).is_none()
                && was_born_around(&stat, last_alive)
            {
                let id = log_state.slots.len() as SlotId;
                self.wal.record(Record::Slot(folder, name, None));
                self.wal.record(Record::Touch(id, Touch::Fill));
                self.added.push(id);
            }
        }
        if self.wal.state.slot(slot).touch.is_some() {
            self.added.push(slot);
        }
    }

    /// Reads what the log must know about the file at `path` beyond its stat. `id` is the file's node, if the log has
    /// one.
    fn state(&mut self, slot: SlotId, id: Option<NodeId>, path: &Path, stat: Stat) -> NodeState {
        let log_state = &self.wal.state;
        let node = id.map(|id| log_state.node(id));
        let mut details = Details::default();
        if node.is_some_and(|node| node.saved.is_some()) {
            details.xattrs = meta::xattrs(path);
        }
        let written =
            stat.is_file() && node.is_none_or(|node| node.was.is_none() || node.content().is_some());
        if written && git_index::has_index_name(path) {
            details.staged = git_index::staged_digest(path);
        }
        if written && log_state.slot(slot).before.is_none() {
            details.packed = git::packed_value(path);
        }
        details.link = disk::read_link(path, &stat);
        if details.staged.is_some() && node.is_none_or(|node| node.was.is_none()) {
            let old = log_state
                .slot(slot)
                .before
                .and_then(|old| Some(log_state.kept_path(old, log_state.node(old).kept?)));
            details.keeps_old = old.and_then(|old| git_index::staged_digest_as(&old, path)) == details.staged;
        }
        if let Some(id) = id
            && written
            && log_state.node(id).content().is_some()
            && let Ok(file) = content::open(path)
        {
            details.keeps_old |= keeps_old_content(log_state, id, &file, &stat);
        }
        NodeState { stat, details: (details != Details::default()).then(|| Box::new(details)) }
    }
}

/// Returns whether the file still begins with its whole old content, as after an append.
fn keeps_old_content(log_state: &LogState, id: NodeId, file: &File, now: &Stat) -> bool {
    let node = log_state.node(id);
    let Some(was) = node.was.as_deref().filter(|was| was.size <= now.size) else { return false };
    let saved_at = log_state.stamp(node.first_slot.and_then(|slot| log_state.slot(slot).began));
    let is_surely_unchanged = was.ctime == now.ctime
        && was.size >= Threshold::Large.bytes()
        && was.looks_like(now)
        && saved_at.is_some_and(|stamp| ctime_shows_every_write(file, now, stamp.at));
    match node.content() {
        Some(OldContent::Blob(_) | OldContent::Clone(_)) if is_surely_unchanged => true,
        Some(OldContent::Blob(hash)) => Hash::of_file(file, was.size).is_ok_and(|found| found == *hash),
        Some(OldContent::Clone(trash)) => content::open(&log_state.copy_path(id, *trash))
            .is_ok_and(|copy| content::have_same_prefix(&copy, file, was.size)),
        Some(OldContent::Target(_)) | None => false,
    }
}
