//! Decides which operations a request may undo at all. The request's selector then picks among them.

use rustc_hash::FxHashSet;

use super::request::Request;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::history::{changed, concerns};
use crate::store::{Operation, OperationId, Progress, SessionId, Store, Turn};

/// The operations that one request may undo. They are those of this workspace or conversation, unless the request names
/// an id. A guarded command may undo only the work of its own session.
pub struct Scope<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub request: &'a Request,
    /// If this process runs under guard, the id of its session, or else of its operation. It may undo only that work.
    pub own: Option<SessionId>,
    /// The operations that have nothing to take back, and that the next selection skips.
    pub skipped: FxHashSet<OperationId>,
}

/// The operations that a request selected, with any messages for the user about the choice.
#[derive(Default, Clone)]
pub struct Selection {
    /// The operations to undo, newest first.
    pub operations: Vec<Operation>,
    /// The turns that the operations make up, newest first.
    pub turns: Vec<Turn>,
    /// A message for each unreadable record that may belong to the selection.
    pub doubts: Vec<String>,
    /// A message for each newer operation that was skipped, and that the user may have meant.
    pub remarks: Vec<String>,
    /// The message to give if what the user named has been undone already.
    pub already_undone: Option<String>,
}

impl Selection {
    pub fn of(operations: Vec<Operation>) -> Self {
        Self { operations, ..Self::default() }
    }
}

impl Scope<'_> {
    /// Returns whether the operation changed one of the requested paths. If no path was requested, returns whether it
    /// belongs to the workspace or to the asking agent's session.
    pub(super) fn is_here(&self, operation: &Operation) -> bool {
        match &self.request.only[..] {
            // A conversation may work in several folders.
            [] if self.request.conversation.is_some() && self.is_in_conversation(operation) => {
                !operation.is_foreign
            }
            [] => concerns(self.store, operation, &self.places.workspace),
            only => only.iter().any(|path| changed(self.store, operation, path)),
        }
    }

    /// Returns whether the operation belongs to the asking agent's session. It is always true if no agent asks.
    pub(super) fn is_in_conversation(&self, operation: &Operation) -> bool {
        self.request.conversation.is_none() || operation.begin.session == self.request.conversation
    }

    /// Returns whether the operation is still in effect, and this request may undo it.
    pub(super) fn is_undoable(&self, operation: &Operation) -> bool {
        // The changes that an earlier undo left on purpose can still be undone with `--path` or `--include-unsure`.
        let asks_for_rest = self.request.include_unsure
            || (!self.request.only.is_empty() && !self.request.selector.walks_back());
        let has_rest = || operation.reversals.iter().all(|(_, remainder)| !remainder.left.is_empty());
        let is_unfinished = operation.begin.reverts.is_some() && operation.progress != Progress::Closed;
        (!operation.is_undone() || (asks_for_rest && has_rest()))
            && !is_unfinished
            && self.may_undo(operation)
            && !self.skipped.contains(&operation.id)
    }

    /// Selects every operation in `history` that is not undone and for which `belongs` is true. An unreadable record
    /// next to a selected operation may belong too, so it is listed in `doubts`.
    pub(super) fn all_matching(
        &self,
        history: impl Iterator<Item = Result<Operation>>,
        belongs: impl Fn(&Operation) -> bool,
    ) -> Selection {
        let mut selection = Selection::default();
        let (mut damaged, mut follows_selected) = (Vec::new(), false);
        for operation in history {
            match operation {
                Ok(operation) => {
                    follows_selected =
                        operation.is_forward() && belongs(&operation) && self.is_undoable(&operation);
                    if follows_selected {
                        selection.doubts.append(&mut damaged);
                        selection.operations.push(operation);
                    }
                    damaged.clear();
                }
                Err(error) => {
                    let doubts = if follows_selected { &mut selection.doubts } else { &mut damaged };
                    doubts.push(format!("a record that may belong to it is damaged: {error}"));
                }
            }
        }
        selection
    }

    fn may_undo(&self, operation: &Operation) -> bool {
        self.own.as_ref().is_none_or(|own| *own == operation.session_or_id())
    }

    /// Fails if this process runs under guard and the operation belongs to another session.
    pub fn check_own(&self, operation: &Operation) -> Result<()> {
        if self.may_undo(operation) {
            return Ok(());
        }
        let message =
            format!("a guarded command may roll back only its own operations, not {}", operation.id);
        Err(Error::of(ErrorKind::Refused, message)
            .with_hint("run `guard rollback` yourself, in a terminal outside guard"))
    }
}
