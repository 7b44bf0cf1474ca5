//! Tells how much a running operation has done at a path. The supervisor asks that before it lets a second operation
//! change the same path.

use std::path::Path;

use super::paths::PathLog;
use crate::disk::Stat;
use crate::store::wal::observe::observe_some;
use crate::store::wal::record::{NodeId, SlotId, Touch};

/// How much an operation does at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Involvement {
    /// The operation only writes to a file that existed. Operations that only write can overlap on one file, and still
    /// be undone exactly.
    Writes,
    /// The operation does more than write: it creates, deletes or moves the file or a folder above it, or changes its
    /// metadata.
    More,
}

impl Involvement {
    /// Returns how much the operation with this `log` has done at `path`, or `None` if it has changed nothing there.
    /// `folder` is the stat of the path's parent, and `found` the stat of the path itself.
    pub fn of(log: &mut PathLog, folder: &Stat, path: &Path, found: Option<&Stat>) -> Option<Self> {
        let Some(folder) = log.state().node_of(folder) else {
            // The operation may have created the folder, and put nothing in it yet.
            let may_be_filling = |parent| log.is_filling(parent).unwrap_or(true);
            return (log.has_unobserved() && path.parent().is_some_and(may_be_filling)).then_some(Self::More);
        };
        let slot = path.file_name().and_then(|name| log.state().slot_of(folder, name));
        // A file that came and went, such as a lock file, is recorded as gone now, so that it does not count as a
        // change.
        if let (Some(slot), None) = (slot, found) {
            observe_some(&mut log.wal, &|_| false, &|other| other == slot);
        }
        let log_state = log.state();
        let is_changed = |slot: SlotId| {
            let slot = log_state.slot(slot);
            slot.now != slot.before || slot.touch > Some(Touch::Alter)
        };
        let mut ancestors = std::iter::successors(Some(folder), |node| {
            (*node != NodeId::ROOT).then(|| log_state.slot(log_state.node(*node).last_slot).folder)
        })
        .take(log_state.nodes.len());
        if slot.is_some_and(is_changed) || ancestors.any(|node| is_changed(log_state.node(node).last_slot)) {
            return Some(Self::More);
        }
        let node = log_state.node(log_state.node_of(found?)?);
        match node.content() {
            Some(_) => Some(Self::Writes),
            None if node.saved.is_some() || node.kept.is_some() => Some(Self::More),
            None => (node.is_dir() || node.was.is_none()).then_some(Self::More),
        }
    }
}
