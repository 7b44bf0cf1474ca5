//! Works out how much of an operation has been undone, and how much of what it saved has expired.

use crate::store::{Kind, Operation, Progress};

/// How much of an operation something applies to, such as having been undone or having expired.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Not,
    Partly,
    Wholly,
}

/// How much of an operation has been undone, and how many of its saved files a clean-up has deleted (`expired`).
/// Together these decide whether the operation can still be undone, and which states the log shows for it.
#[derive(Debug, Clone, Copy)]
pub struct UndoStatus<'a> {
    operation: &'a Operation,
    pub undone: Extent,
    pub expired: Extent,
}

impl Extent {
    fn of(is_some: bool, is_all: bool) -> Self {
        match (is_some, is_all) {
            (false, _) => Self::Not,
            (true, false) => Self::Partly,
            (true, true) => Self::Wholly,
        }
    }

    fn in_words(self, partly: &'static str, wholly: &'static str) -> Option<&'static str> {
        match self {
            Self::Not => None,
            Self::Partly => Some(partly),
            Self::Wholly => Some(wholly),
        }
    }
}

impl<'a> UndoStatus<'a> {
    pub fn of(operation: &'a Operation) -> Self {
        // Expiry matters only if the operation destroyed something. Undoing a creation or a move needs no saved copy.
        let has_lost_some = !operation.expired.is_empty() && operation.summary.has_destroyed();
        Self {
            operation,
            undone: Extent::of(!operation.reversals.is_empty(), operation.is_undone()),
            expired: Extent::of(has_lost_some, operation.has_expired_whole()),
        }
    }

    pub fn can_undo(self) -> bool {
        self.operation.summary.total() > 0 && self.undone != Extent::Wholly && self.expired != Extent::Wholly
    }

    /// Returns the labels that the log shows for the operation, such as "running" or "rolled back". An operation that
    /// ended normally and can be undone in full has none.
    pub fn states(self) -> Vec<&'static str> {
        let operation = self.operation;
        let undone = match operation.begin.kind {
            Kind::Rollback => self.undone.in_words("partly redone", "redone"),
            _ => self.undone.in_words("partly rolled back", "rolled back"),
        };
        let changed = operation.summary.total() > 0;
        let mut targets = operation.begin.reverts.iter().flat_map(|reverts| &reverts.targets);
        let states = [
            (operation.progress == Progress::Running).then_some("running"),
            operation.interrupted.map(|_| "interrupted"),
            targets.any(|target| target.remainder.partly).then_some("partial"),
            undone.filter(|_| changed),
            self.expired
                .in_words("partly expired", "expired")
                .filter(|_| changed && self.undone != Extent::Wholly),
            (!operation.gaps.is_empty()).then_some("incomplete"),
            (operation.damaged_lines > 0).then_some("damaged"),
            operation.begin.static_capture.then_some("static capture"),
        ];
        states.into_iter().flatten().collect()
    }
}
