//! The things in the store that take up space, as a clean-up sees them.

use std::path::PathBuf;

use super::Pin;
use super::measure::Group;
use crate::disk::Time;
use crate::store::snapshots::SnapshotDir;
use crate::store::{Operation, OperationId, Progress, Store};

/// Changes whenever something leaves an operation's trash folders: its head's length, and their mtimes.
pub type Fingerprint = (u64, Vec<Time>);

pub enum Held {
    Operation,
    Snapshot(SnapshotDir),
    /// The checkpoint of a prompt, by its file.
    Prompt(PathBuf),
}

/// Something that keeps files in the trash or in the content store.
pub struct Holder {
    pub held: Held,
    /// Empty unless it is an operation.
    pub id: OperationId,
    /// `None` if its head is lost or damaged.
    pub operation: Option<Operation>,
    pub at: Time,
    /// Its trash folders, the store's own first.
    pub folders: Vec<PathBuf>,
    /// The device of each.
    pub devices: Vec<u64>,
    pub groups: Vec<Group>,
    pub pin: Option<Pin>,
    pub fingerprint: Fingerprint,
    /// Its lots without their content, which is shared and so is counted anew each time.
    pub in_trash: Vec<Group>,
}

impl Holder {
    pub fn other(held: Held, at: Time, pin: Option<Pin>, store: &Store, device: u64) -> Self {
        let (id, fingerprint, groups, in_trash) = Default::default();
        Self {
            held,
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

    /// Whether it is an operation that could not be undone without what it holds.
    pub fn has_saved_files(&self) -> bool {
        !self.in_trash.is_empty() || self.groups.iter().any(|group| group.files > 0)
    }

    /// The same, as far as can be told before its content has been counted.
    pub fn may_hold_saved_files(&self) -> bool {
        let has_saved = |it: &Operation| it.summary.has_destroyed() && !it.has_expired_whole();
        !self.in_trash.is_empty() || self.operation.as_ref().is_some_and(has_saved)
    }

    /// Adds content, which counts as lying in the store's own trash.
    pub fn add(&mut self, content: Group) {
        match self.groups.iter_mut().find(|group| (group.folder, group.derived) == (0, content.derived)) {
            Some(group) => {
                (group.files, group.bytes) = (group.files + content.files, group.bytes + content.bytes)
            }
            None => self.groups.push(content),
        }
    }

    /// Nothing adds to its trash, or takes from it, at present.
    pub fn is_settled(&self) -> bool {
        let is_running = self.operation.as_ref().is_some_and(|it| it.progress == Progress::Running);
        let is_in_use = matches!(self.held, Held::Snapshot(_)) && self.pin.is_some();
        !is_running && !is_in_use && self.pin != Some(Pin::Replay)
    }
}

/// An operation's head and journal.
pub struct Entry {
    pub id: OperationId,
    /// `None` if its head is lost or damaged.
    pub operation: Option<Operation>,
    pub at: Time,
    pub pin: Option<Pin>,
    pub bytes: u64,
    pub changed_something: bool,
    /// It is running, half rolled back, or has something in the trash.
    pub in_use: bool,
    /// It may have saved files on a disk that is not mounted now.
    pub has_absent_trash: bool,
}
