//! Selects the operations that a rollback or a redo takes back.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::request::{CheckpointChanges, Request, Selector};
use super::turns;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::{self, Named, Prefer};
use crate::history::{changed, concerns};
use crate::store::{Kind, Operation, OperationId, Progress, SessionId, Store, Turn};
use crate::text::escape::escape;

/// Finds the operations that a request means. It looks in this workspace or conversation unless the request names an
/// id, and it lets a guarded command undo only the work of its own session.
pub struct Scope<'a> {
    pub store: &'a Store,
    pub places: &'a Places,
    pub request: &'a Request,
    /// If this process is itself guarded, the session or lone operation that it runs in. It may undo only that work.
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
    pub fn select(&self) -> Result<Selection> {
        let (store, workspace) = (self.store, &self.places.workspace);
        let mut selection = match &self.request.selector {
            Selector::Newest => self.newest(1)?,
            Selector::Last(count) => self.newest(*count)?,
            Selector::Turn(None) => turns::newest(self)?,
            Selector::Turn(Some(name)) => self.named(names::find(store, name, Prefer::Turn)?)?,
            Selector::Id(name) => self.named(names::find(store, name, Prefer::Operation)?)?,
            Selector::SinceTurn(name) => turns::since(self, name)?,
            Selector::Session(name) => {
                let session = Some(names::session_named(store, workspace, name)?);
                self.all_matching(store.whole_history()?, |one| one.begin.session == session)
            }
            Selector::Operations(ids) => {
                let mut operations = ids.iter().map(|id| store.find(id)).collect::<Result<Vec<_>>>()?;
                operations.iter().try_for_each(|operation| self.check_own(operation))?;
                operations.retain(|operation| !operation.is_undone());
                Selection::of(operations)
            }
            Selector::Since(time) => Selection::of(
                store
                    .since(*time)?
                    .filter(|one| one.is_forward() && self.is_undoable(one) && self.is_here(one))
                    .collect(),
            ),
            Selector::Redo => return self.newest_rollback(),
            Selector::Checkpoint(way_back) => return self.since_checkpoint(way_back),
        };
        if let Some(redo) = self.forced_redo_of(&selection.operations)? {
            selection.operations = vec![redo];
        }
        Ok(selection)
    }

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

    /// Selects the newest `wanted` operations in the workspace that changed something. If `wanted` is 1 and the newest
    /// is a redo, the redo is selected instead of the operations that it brought back.
    fn newest(&self, mut wanted: usize) -> Result<Selection> {
        let mut selection = Selection::default();
        let may_take_redo = wanted == 1 && self.request.only.is_empty();
        for operation in self.store.history()? {
            let operation = match operation {
                Ok(operation) if operation.begin.kind != Kind::Outside && self.is_here(&operation) => {
                    operation
                }
                Ok(_) => continue,
                Err(error) => {
                    selection.remarks.push(format!("passed over a newer record: {error}"));
                    continue;
                }
            };
            if !operation.is_forward() || !self.is_undoable(&operation) {
                if may_take_redo && self.is_undoable(&operation) && self.is_plain_redo(&operation) {
                    return Ok(Selection { operations: vec![operation], ..selection });
                }
                continue;
            }
            let summary = &operation.summary;
            if summary.changed_work()
                || summary.changed_build_output
                || (summary.total() > 0 && !self.request.only.is_empty())
            {
                selection.operations.push(operation);
                wanted -= 1;
            } else if let Some(gap) = operation.gaps.first() {
                let (id, gap) = (operation.id, escape(gap));
                selection
                    .remarks
                    .push(format!("passed over {id}, which is newer and was not captured: {gap}"));
            }
            if wanted == 0 {
                break;
            }
        }
        Ok(selection)
    }

    /// Returns whether `redo` is a redo that is still fully in effect, and that brought back none of the user's work.
    /// The redo of a forced rollback does not qualify, since it brought back what `--force` had overwritten.
    fn is_plain_redo(&self, redo: &Operation) -> bool {
        let head = |id: &OperationId| self.store.head_of(id).ok().flatten();
        redo.begin.kind == Kind::Redo
            && redo.summary.total() > 0
            && redo
                .targets()
                .iter()
                .all(|target| head(&target.id).is_some_and(|rollback| !rollback.is_forced()))
            && redo.origins().iter().all(|origin| head(origin).is_none_or(|origin| !origin.is_undone()))
    }

    /// Returns the forced redo that brought back exactly these operations, if any. Such a redo did not put files back
    /// where the operations had saved them, so it is undone instead of them.
    fn forced_redo_of(&self, operations: &[Operation]) -> Result<Option<Operation>> {
        let changed: FxHashSet<&OperationId> =
            operations.iter().filter(|it| it.summary.total() > 0).map(|it| &it.id).collect();
        if !operations.iter().any(|operation| operation.was_reinstated) {
            return Ok(None);
        }
        let reverts_them = |one: &Operation| {
            one.begin.reverts.is_some() && one.origins().iter().any(|id| changed.contains(id))
        };
        let newest = self.store.history()?.flatten().find(reverts_them);
        Ok(newest.filter(|redo| {
            redo.is_forced() && redo.origins().len() == changed.len() && self.is_plain_redo(redo)
        }))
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

    /// Selects the turn or operation that the user named by its id.
    fn named(&self, named: Named) -> Result<Selection> {
        let operation = match named {
            Named::Turn(turn) => return turns::named(self, turn),
            Named::Operation(operation) => *operation,
        };
        self.check_own(&operation)?;
        Ok(match self.is_undoable(&operation) {
            true => Selection::of(vec![operation]),
            false => Selection {
                already_undone: Some(format!("{} is already rolled back", operation.id)),
                ..Selection::default()
            },
        })
    }

    /// Selects the rollback that `guard redo` reverses, along with the turns that it had undone.
    fn newest_rollback(&self) -> Result<Selection> {
        let can_be_redone = |one: &Operation| {
            one.begin.kind == Kind::Rollback
                && one.summary.total() > 0
                && self.is_undoable(one)
                && self.is_in_conversation(one)
                && self.is_here(one)
        };
        let Some(rollback) = self.store.history()?.flatten().find(can_be_redone) else {
            return Ok(Selection::default());
        };
        let turn = rollback
            .begin
            .reverts
            .as_ref()
            .and_then(|reverts| self.store.turns().get(reverts.turn.as_ref()?));
        let origins =
            rollback.origins().iter().filter_map(|id| self.store.find(id).ok()).filter(|_| turn.is_some());
        let mut turns: Vec<Turn> =
            origins.filter_map(|origin| names::turn_of(self.store, &origin)).chain(turn.clone()).collect();
        turns.sort_by_key(|turn| std::cmp::Reverse(turn.rank()));
        turns.dedup_by(|one, other| one.id == other.id);
        Ok(Selection { turns, ..Selection::of(vec![rollback]) })
    }

    /// Selects the operations since the checkpoint that changed nothing outside the workspace. A return to the
    /// checkpoint only marks them as undone, since it takes the changes to undo from `way_back`.
    fn since_checkpoint(&self, way_back: &CheckpointChanges) -> Result<Selection> {
        let is_inside = |root: &Path| root.starts_with(&self.places.workspace);
        let is_covered = |one: &Operation| {
            one.is_forward() && !one.is_undone() && one.root.as_deref().is_some_and(is_inside)
        };
        Ok(Selection::of(
            self.store.since(way_back.at)?.filter(|one| is_covered(one) && self.is_here(one)).collect(),
        ))
    }

    fn may_undo(&self, operation: &Operation) -> bool {
        self.own.as_ref().is_none_or(|own| *own == operation.session_or_id())
    }

    /// Fails if this process is guarded and the operation belongs to another session.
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
