//! The types that describe what takes up space in the store, for a clean-up.

use std::path::PathBuf;

use super::Pin;
use super::measure::Group;
use crate::disk::Time;
use crate::store::snapshots::SnapshotDir;
use crate::store::{Operation, OperationId, Progress, Store};

/// The length of an operation's head file, and the mtimes of its trash folders. A fingerprint changes whenever files
/// leave the trash, which shows that the cached sizes are stale.
pub type Fingerprint = (u64, Vec<Time>);

/// What kind of thing a [`Holder`] is.
pub enum HolderKind {
    Operation,
    Snapshot(SnapshotDir),
    /// The checkpoint of a prompt, with the path of its record.
    Prompt(PathBuf),
}

/// Something that holds saved data in the store: an operation, a snapshot or a prompt's checkpoint.
///
/// A holder's data is divided into groups, and a clean-up expires one [`Group`] at a time. A holder that has a `pin` is
/// kept even if the store is over its limits.
pub struct Holder {
    pub kind: HolderKind,
    /// The operation's id. It is empty for other kinds of holder.
    pub id: OperationId,
    /// The operation. It is `None` for other kinds of holder, and if the head is lost or damaged.
    pub operation: Option<Operation>,
    /// The time from which the holder's age is counted.
    pub at: Time,
    /// The holder's trash folders. The first is in the store's own trash.
    pub folders: Vec<PathBuf>,
    /// The device of each folder in `folders`.
    pub devices: Vec<u64>,
    /// All the holder's data, in the trash and in the content store.
    pub groups: Vec<Group>,
    pub pin: Option<Pin>,
    pub fingerprint: Fingerprint,
    /// The groups without their data in the content store. Only these sizes are cached, because content is shared, and
    /// each clean-up decides anew which holder it counts for.
    pub in_trash: Vec<Group>,
}

impl Holder {
    /// Makes the holder of a snapshot or of a prompt's checkpoint. `device` is the store's device.
    pub fn without_operation(
        kind: HolderKind,
        at: Time,
        pin: Option<Pin>,
        store: &Store,
        device: u64,
    ) -> Self {
        let (id, fingerprint, groups, in_trash) = Default::default();
        Self {
            kind,
            id,
            operation: None,
            at,
            folders: vec![store.own_trash()],
            devices: vec![device],
            groups,
            pin,
            fingerprint,
            in_trash,
        }
    }

    /// Returns whether the holder is an operation that holds data which its undo needs.
    pub fn has_saved_files(&self) -> bool {
        !self.in_trash.is_empty() || self.groups.iter().any(|group| group.files > 0)
    }

    /// Returns whether the holder is likely to be an operation that holds data which its undo needs. Unlike
    /// [`Self::has_saved_files`], this can be called before the holder's data in the content store has been counted.
    pub fn may_hold_saved_files(&self) -> bool {
        let has_saved = |it: &Operation| it.summary.has_destroyed() && !it.has_expired_whole();
        !self.in_trash.is_empty() || self.operation.as_ref().is_some_and(has_saved)
    }

    /// Adds data in the content store to the holder. The data joins the group of the same kind, the user's files or
    /// derived data, in the store's own trash.
    pub fn add(&mut self, content: Group) {
        match self.groups.iter_mut().find(|group| (group.folder, group.derived) == (0, content.derived)) {
            Some(group) => {
                (group.files, group.bytes) = (group.files + content.files, group.bytes + content.bytes)
            }
            None => self.groups.push(content),
        }
    }

    /// Returns whether no running command and no unfinished rollback is using the holder's data.
    pub fn is_idle(&self) -> bool {
        let is_running = self.operation.as_ref().is_some_and(|it| it.progress == Progress::Running);
        let is_in_use = matches!(self.kind, HolderKind::Snapshot(_)) && self.pin.is_some();
        !is_running && !is_in_use && self.pin != Some(Pin::Replay)
    }
}

/// The records of one operation, such as its head and journal, as a clean-up sees them.
pub struct OperationRecords {
    pub id: OperationId,
    /// The operation, or `None` if its head is lost or damaged.
    pub operation: Option<Operation>,
    pub at: Time,
    pub pin: Option<Pin>,
    /// The disk space of the records.
    pub bytes: u64,
    pub changed_something: bool,
    /// Whether the operation is running, is needed by an unfinished rollback, or still has saved files.
    pub in_use: bool,
    /// Whether the operation may have saved files on a disk that is not mounted now.
    pub has_absent_trash: bool,
}
