//! Selects the operations that a rollback or a redo takes back.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::request::{CheckpointChanges, Selector};
use super::scope::{Scope, Selection};
use super::turns;
use crate::error::Result;
use crate::history::names::{self, Named, Prefer};
use crate::store::{Kind, Operation, OperationId, Turn};
use crate::text::escape::escape;

/// Selects the operations that `scope.request` asks to undo.
pub fn select(scope: &Scope<'_>) -> Result<Selection> {
    let (store, workspace) = (scope.store, &scope.places.workspace);
    let mut selection = match &scope.request.selector {
        Selector::Newest => newest(scope, 1)?,
        Selector::Last(count) => newest(scope, *count)?,
        Selector::Turn(None) => turns::newest(scope)?,
        Selector::Turn(Some(name)) => named(scope, names::find(store, name, Prefer::Turn)?)?,
        Selector::Id(name) => named(scope, names::find(store, name, Prefer::Operation)?)?,
        Selector::SinceTurn(name) => turns::since(scope, name)?,
        Selector::Session(name) => {
            let session = Some(names::session_named(store, workspace, name)?);
            scope.all_matching(store.whole_history()?, |one| one.begin.session == session)
        }
        Selector::Operations(ids) => {
            let mut operations = ids.iter().map(|id| store.find(id)).collect::<Result<Vec<_>>>()?;
            operations.iter().try_for_each(|operation| scope.check_own(operation))?;
            operations.retain(|operation| !operation.is_undone());
            Selection::of(operations)
        }
        Selector::Since(time) => Selection::of(
            store
                .since(*time)?
                .filter(|one| one.is_forward() && scope.is_undoable(one) && scope.is_here(one))
                .collect(),
        ),
        Selector::Redo => return newest_rollback(scope),
        Selector::Checkpoint(checkpoint) => return since_checkpoint(scope, checkpoint),
    };
    if let Some(redo) = forced_redo_of(scope, &selection.operations)? {
        selection.operations = vec![redo];
    }
    Ok(selection)
}

/// Selects the newest `wanted` operations in the workspace that changed something. If `wanted` is 1 and the newest
/// is a redo, the redo is selected instead of the operations that it brought back.
fn newest(scope: &Scope<'_>, mut wanted: usize) -> Result<Selection> {
    let mut selection = Selection::default();
    let may_take_redo = wanted == 1 && scope.request.only.is_empty();
    for operation in scope.store.history()? {
        let operation = match operation {
            Ok(operation) if operation.begin.kind != Kind::Outside && scope.is_here(&operation) => operation,
            Ok(_) => continue,
            Err(error) => {
                selection
                    .remarks
                    .push(format!("skipped a newer operation whose record cannot be read: {error}"));
                continue;
            }
        };
        if !operation.is_forward() || !scope.is_undoable(&operation) {
            if may_take_redo && scope.is_undoable(&operation) && is_plain_redo(scope, &operation) {
                return Ok(Selection { operations: vec![operation], ..selection });
            }
            continue;
        }
        let summary = &operation.summary;
        if summary.changed_work()
            || summary.changed_build_output
            || (summary.total() > 0 && !scope.request.only.is_empty())
        {
            selection.operations.push(operation);
            wanted -= 1;
        } else if let Some(gap) = operation.gaps.first() {
            let (id, gap) = (operation.id, escape(gap));
            selection.remarks.push(format!("skipped {id}, which is newer but was not captured: {gap}"));
        }
        if wanted == 0 {
            break;
        }
    }
    Ok(selection)
}

/// Returns whether `redo` is a redo that is still fully in effect, and that brought back none of the user's work.
/// The redo of a forced rollback does not qualify, since it brought back what `--force` had overwritten.
fn is_plain_redo(scope: &Scope<'_>, redo: &Operation) -> bool {
    let head = |id: &OperationId| scope.store.head_of(id).ok().flatten();
    redo.begin.kind == Kind::Redo
        && redo.summary.total() > 0
        && redo.targets().iter().all(|target| head(&target.id).is_some_and(|rollback| !rollback.is_forced()))
        && redo.origins().iter().all(|origin| head(origin).is_none_or(|origin| !origin.is_undone()))
}

/// Returns the forced redo that brought back exactly these operations, if any. Such a redo did not put files back
/// where the operations had saved them, so it is undone instead of them.
fn forced_redo_of(scope: &Scope<'_>, operations: &[Operation]) -> Result<Option<Operation>> {
    let changed: FxHashSet<&OperationId> =
        operations.iter().filter(|it| it.summary.total() > 0).map(|it| &it.id).collect();
    if !operations.iter().any(|operation| operation.was_reinstated) {
        return Ok(None);
    }
    let reverts_them =
        |one: &Operation| one.begin.reverts.is_some() && one.origins().iter().any(|id| changed.contains(id));
    let newest = scope.store.history()?.flatten().find(reverts_them);
    Ok(newest.filter(|redo| {
        redo.is_forced() && redo.origins().len() == changed.len() && is_plain_redo(scope, redo)
    }))
}

/// Selects the turn or operation that the user named by its id.
fn named(scope: &Scope<'_>, named: Named) -> Result<Selection> {
    let operation = match named {
        Named::Turn(turn) => return turns::named(scope, turn),
        Named::Operation(operation) => *operation,
    };
    scope.check_own(&operation)?;
    Ok(match scope.is_undoable(&operation) {
        true => Selection::of(vec![operation]),
        false => Selection {
            already_undone: Some(format!("{} is already rolled back", operation.id)),
            ..Selection::default()
        },
    })
}

/// Selects the rollback that `guard redo` reverses, along with the turns that it had undone.
fn newest_rollback(scope: &Scope<'_>) -> Result<Selection> {
    let can_be_redone = |one: &Operation| {
        one.begin.kind == Kind::Rollback
            && one.summary.total() > 0
            && scope.is_undoable(one)
            && scope.is_in_conversation(one)
            && scope.is_here(one)
    };
    let Some(rollback) = scope.store.history()?.flatten().find(can_be_redone) else {
        return Ok(Selection::default());
    };
    let turn =
        rollback.begin.reverts.as_ref().and_then(|reverts| scope.store.turns().get(reverts.turn.as_ref()?));
    let origins =
        rollback.origins().iter().filter_map(|id| scope.store.find(id).ok()).filter(|_| turn.is_some());
    let mut turns: Vec<Turn> =
        origins.filter_map(|origin| names::turn_of(scope.store, &origin)).chain(turn.clone()).collect();
    turns.sort_by_key(|turn| std::cmp::Reverse(turn.rank()));
    turns.dedup_by(|one, other| one.id == other.id);
    Ok(Selection { turns, ..Selection::of(vec![rollback]) })
}

/// Selects the operations since the checkpoint that changed nothing outside the workspace. A return to the
/// checkpoint only marks them as undone, since it takes the changes to undo from `checkpoint`.
fn since_checkpoint(scope: &Scope<'_>, checkpoint: &CheckpointChanges) -> Result<Selection> {
    let is_inside = |root: &Path| root.starts_with(&scope.places.workspace);
    let is_covered =
        |one: &Operation| one.is_forward() && !one.is_undone() && one.root.as_deref().is_some_and(is_inside);
    Ok(Selection::of(
        scope.store.since(checkpoint.at)?.filter(|one| is_covered(one) && scope.is_here(one)).collect(),
    ))
}
