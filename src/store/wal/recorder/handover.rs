//! Hands open files from one operation to the next while their processes keep running. A process can write to an open
//! file without any call that the supervisor sees, so the next operation must save the file before the previous
//! operation closes.

use std::io;
use std::path::{Path, PathBuf};

use super::{ChangeTarget, RecordError, Recorder};
use crate::disk::{self, Stat, Time};
use crate::error::{OrLog, describe};
use crate::store::wal::observe::observe_some;
use crate::store::wal::record::{NodeId, OldContent, Record, SlotId, Touch};
use crate::store::{Kind, Operation, OperationId, Progress, Store, replace_private};

/// An open file that the operation took over from an earlier operation, and did not open itself.
pub(super) struct Carried {
    slot: SlotId,
    inode: (u64, u64),
}

/// How far an operation is involved at a path. `More` is anything beyond `Writes`, such as creating or moving a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Involvement {
    /// The operation only writes to a file that existed. Several such operations at once can still be undone exactly.
    Writes,
    More,
}

impl Recorder {
    /// Whether the operation has saved or created this file, so that undoing the operation reverts writes to the file.
    pub fn covers(&self, path: &Path, stat: &Stat) -> io::Result<bool> {
        let log_state = self.state();
        match log_state.node_of(stat).map(|node| log_state.node(node)) {
            Some(node) => Ok(node.was.is_none() || node.content().is_some()),
            None => self.is_filling(path),
        }
    }

    /// Returns how this operation is involved with `path` in `folder`, or `None` if it has changed nothing there.
    pub fn involvement_in(
        &mut self,
        folder: &Stat,
        path: &Path,
        found: Option<&Stat>,
    ) -> Option<Involvement> {
        let Some(folder) = self.state().node_of(folder) else {
            // The operation may have made the folder, and put nothing in it yet.
            let may_be_filling = |parent| self.is_filling(parent).unwrap_or(true);
            return (self.has_unobserved() && path.parent().is_some_and(may_be_filling))
                .then_some(Involvement::More);
        };
        let slot = path.file_name().and_then(|name| self.state().slot_of(folder, name));
        // A file that came and went, such as a lock file, is observed now so that it does not count as involvement.
        if let (Some(slot), None) = (slot, found) {
            observe_some(&mut self.wal, &|_| false, &|other| other == slot);
        }
        let log_state = self.state();
        let is_changed = |slot: SlotId| {
            let slot = log_state.slot(slot);
            slot.now != slot.before || slot.touch > Some(Touch::Alter)
        };
        let mut way_up = std::iter::successors(Some(folder), |node| {
            (*node != NodeId::ROOT).then(|| log_state.slot(log_state.node(*node).last_slot).folder)
        })
        .take(log_state.nodes.len());
        if slot.is_some_and(is_changed) || way_up.any(|node| is_changed(log_state.node(node).last_slot)) {
            return Some(Involvement::More);
        }
        let node = log_state.node(log_state.node_of(found?)?);
        match node.content() {
            Some(_) => Some(Involvement::Writes),
            None if node.saved.is_some() || node.kept.is_some() => Some(Involvement::More),
            None => (node.is_dir() || node.was.is_none()).then_some(Involvement::More),
        }
    }

    fn is_filling(&self, path: &Path) -> io::Result<bool> {
        Ok(self.slot_at(path)?.is_some_and(|slot| self.state().slot(slot).touch >= Some(Touch::Fill)))
    }

    /// Saves a file that one of the operation's processes holds open.
    pub fn carry(&mut self, path: &Path) -> Result<(), RecordError> {
        let target = self.look(path)?;
        let Some(stat) = target.found else { return Ok(()) };
        let is_new_here = !self.covers(path, &stat)?;
        let target = self.as_of_its_stamp(target);
        self.save_content(&target)?;
        if is_new_here {
            if !std::mem::replace(&mut self.has_carried, true) {
                let note = holders(&self.store).join(self.head.id.as_str());
                replace_private(&note, b"").or_log("note that files are held");
            }
            log::debug!("{} takes over {}", self.head.id, path.display());
            self.carried.push(Carried { slot: target.slot, inode: stat.inode() });
        }
        Ok(self.flush()?)
    }

    /// Whether the operation took this open file over, and has a full copy of it. Such a file does not go to the trash,
    /// because if its inode were restored, the process that holds it open could write to it unseen.
    pub(super) fn has_copy_of_held(&self, target: &ChangeTarget<'_>) -> bool {
        let Some((node, stat)) = target.existing.zip(target.found) else { return false };
        stat.links == 1
            && matches!(self.state().node(node).content(), Some(OldContent::Blob(_) | OldContent::Clone(_)))
            && self.carried.iter().any(|carried| carried.inode == stat.inode())
    }

    /// Whether a process may still have one of the operation's files open. An open file always stays unobserved.
    pub fn may_cover_held(&self) -> bool {
        self.has_carried || self.has_unobserved()
    }

    /// Gives up a file that the operation created, so that the next operation can [`Self::adopt`] it. Returns false,
    /// and gives up nothing, for any other file.
    pub fn disown(&mut self, path: &Path) -> bool {
        let Ok(target) = self.look(path) else { return false };
        let is_own_file = target.found.is_some_and(|stat| stat.is_file())
            && !target.holds_old()
            && self.state().slot(target.slot).before.is_none();
        if is_own_file {
            self.wal.record(Record::Seen(target.slot, None, None));
        }
        is_own_file
    }

    pub fn adopt(&mut self, path: &Path) -> Result<(), RecordError> {
        let target = self.target(path, None)?;
        self.touch(&target, Touch::Fill);
        Ok(self.flush()?)
    }

    /// Saves carried files again if a rollback has restored them, because the rollback's change is not this
    /// operation's. The call can be repeated after a failure.
    pub fn follow_rollbacks(&mut self) -> io::Result<()> {
        if self.carried.is_empty() {
            return Ok(());
        }
        let mut read_up_to = self.followed_up_to.clone();
        let restored = restored_since(&self.store, self.head.begin.at, &mut read_up_to)?;
        self.followed_up_to = read_up_to;
        if !restored.is_empty()
            && let Err(error) = self.carry_afresh(&restored)
        {
            let cause = describe(&error.into());
            self.gap(&format!("a file held open was not saved after a rollback: {cause}"));
        }
        Ok(())
    }

    fn carry_afresh(&mut self, restored: &[PathBuf]) -> Result<(), RecordError> {
        for carried in std::mem::take(&mut self.carried) {
            let log_state = self.state();
            let (slot, path) = (log_state.slot(carried.slot), log_state.path_after(carried.slot));
            let was_only_written = slot.now == slot.before && slot.touch <= Some(Touch::Alter);
            if !was_only_written || !restored.iter().any(|restored| path.starts_with(restored)) {
                self.carried.push(carried);
                continue;
            }
            let (folder, name) = (slot.folder, slot.name.clone());
            let found = disk::lstat(&path)?;
            self.start_slot(folder, &name, found, None);
            if found.is_some_and(|stat| stat.inode() == carried.inode) {
                self.carry(&path)?;
            }
        }
        Ok(self.flush()?)
    }
}

/// Returns the folder that has an empty file for each running operation that has taken over an open file.
pub(super) fn holders(store: &Store) -> PathBuf {
    store.root.join("holders")
}

/// Waits until running operations have saved their open files again. Call this after restoring files, because until
/// then a write to an open file would look like part of the restore.
pub fn await_holders(store: &Store) {
    for id in disk::names_in(&holders(store)).unwrap_or_default() {
        let holder = id.to_str().and_then(|id| store.find(id).ok());
        if let Some(running) = holder.filter(|holder| holder.progress == Progress::Running) {
            store.close(&running).or_log("have held files saved again");
        }
        std::fs::remove_file(holders(store).join(id)).or_log("drop the note of held files");
    }
}

/// Returns the paths that guard itself has restored since `time`. `read_up_to` is the newest operation that earlier
/// calls have read, and this call advances it.
fn restored_since(store: &Store, time: Time, read_up_to: &mut OperationId) -> io::Result<Vec<PathBuf>> {
    let mut newer = Vec::new();
    for id in store.listed().map_err(io::Error::other)?.take_while(|id| id != read_up_to) {
        match Operation::read(&id, &store.head_path(&id)) {
            Ok(Some(operation)) if operation.is_well_before(time) => break,
            Err(error) if error.kind() == io::ErrorKind::NotFound => newer.push((id, None)),
            operation => newer.push((id, operation?)),
        }
    }
    let mut paths = Vec::new();
    for (id, operation) in newer.into_iter().rev() {
        let puts_back = |it: &Operation| matches!(it.begin.kind, Kind::Rollback | Kind::Redo | Kind::Restore);
        if let Some(operation) = operation.filter(|it| puts_back(it) && it.begin.at >= time) {
            if operation.progress == Progress::Running {
                break;
            }
            let changes = store.changes(&operation).map_err(io::Error::other)?;
            let content_changes =
                changes.into_iter().filter(|it| !it.is_dir || it.destroys() || it.from.is_some());
            paths.extend(content_changes.flat_map(|change| [Some(change.path), change.from]).flatten());
        }
        *read_up_to = id;
    }
    Ok(paths)
}
