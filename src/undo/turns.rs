//! Selects the turns that an undo takes back. A turn is all that an agent did for one prompt.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::scope::{Scope, Selection};
use crate::error::Result;
use crate::history::names::{self, Prefer, turn_of};
use crate::store::{Operation, Turn, TurnId};

/// Once a turn is found, how many operations from before its prompt are still searched for a newer turn. Operations
/// that overlap in time can be listed out of order.
const OVERLAP: usize = 200;

/// Returns whether the operation did, or may have done, more than change caches and build output.
pub fn has_notable_effects(operation: &Operation) -> bool {
    operation.summary.changed_work() || !operation.gaps.is_empty() || !operation.begin.side_effects.is_empty()
}

/// Selects the newest turn that changed something, or with no such turn, the newest command that did. Turns are ranked
/// by when their prompts were given, since a job of an older turn may still be changing files.
pub fn newest(scope: &Scope<'_>) -> Result<Selection> {
    let mut newest: Option<Turn> = None;
    let mut lone: Option<Operation> = None;
    let mut older = 0;
    for operation in scope.store.history()?.flatten() {
        older += usize::from(newest.as_ref().is_some_and(|turn| operation.last_change().order < turn.rank()));
        if older > OVERLAP {
            break;
        }
        let is_known = newest.as_ref().is_some_and(|turn| operation.begin.turn.as_ref() == Some(&turn.id));
        let is_wanted = has_notable_effects(&operation)
            || (operation.summary.total() > 0 && !scope.request.only.is_empty());
        if is_known
            || !is_wanted
            || !operation.is_forward()
            || !scope.is_undoable(&operation)
            || !scope.is_in_conversation(&operation)
        {
            continue;
        }
        match turn_of(scope.store, &operation) {
            Some(turn)
                if newest.as_ref().is_none_or(|known| turn.rank() > known.rank())
                    && scope.is_here(&operation) =>
            {
                newest = Some(turn)
            }
            None if newest.is_none() && lone.is_none() && is_lone_command(scope, &operation) => {
                lone = Some(operation)
            }
            _ => {}
        }
    }
    let Some(turn) = newest else { return Ok(Selection::of(Vec::from_iter(lone))) };
    let mut selection = operations_of(scope, vec![turn])?;
    let remark = |newer: Operation| {
        format!("{0} is newer, and belongs to no turn; `guard rollback {0}` undoes that", newer.id)
    };
    selection.remarks.extend(lone.map(remark));
    Ok(selection)
}

/// Returns whether the operation is a command that ran in this workspace, outside any session that has turns. So if
/// a server that an agent started writes files after its turn, that operation is undone only by its id.
fn is_lone_command(scope: &Scope<'_>, operation: &Operation) -> bool {
    let has_turns = operation
        .begin
        .session
        .as_ref()
        .is_some_and(|session| scope.store.turns().current(session).is_some());
    scope.request.conversation.is_none() && !has_turns && scope.is_here(operation)
}

/// Selects the operations of `turns` that are not undone.
pub fn operations_of(scope: &Scope<'_>, mut turns: Vec<Turn>) -> Result<Selection> {
    turns.sort_by_key(|turn| Reverse(turn.rank()));
    let Some(oldest) = turns.last() else { return Ok(Selection::default()) };
    let belongs = |one: &Operation| turns.iter().any(|turn| one.begin.turn.as_ref() == Some(&turn.id));
    let selection = scope.all_matching(names::back_to(scope.store, oldest)?, belongs);
    Ok(Selection { turns, ..selection })
}

/// Selects the turn that the user named by its id.
pub fn named(scope: &Scope<'_>, turn: Turn) -> Result<Selection> {
    let members =
        names::back_to(scope.store, &turn)?.flatten().filter(|one| one.begin.turn.as_ref() == Some(&turn.id));
    let members: Vec<Operation> = members.filter(Operation::is_forward).collect();
    members.iter().try_for_each(|member| scope.check_own(member))?;
    let message = format!("turn {} is already undone", turn.id);
    let selection = operations_of(scope, vec![turn])?;
    let is_already_undone = !selection.operations.iter().any(|it| it.summary.total() > 0)
        && members.iter().any(Operation::is_undone);
    Ok(if is_already_undone {
        Selection { already_undone: Some(message), ..Selection::default() }
    } else {
        selection
    })
}

/// Selects the turn with the id `name`, and all later turns in the workspace.
pub fn since(scope: &Scope<'_>, name: &str) -> Result<Selection> {
    let first = match names::find(scope.store, name, Prefer::Turn)? {
        names::Named::Turn(turn) => turn,
        names::Named::Operation(operation) => {
            turn_of(scope.store, &operation).ok_or_else(|| names::no_turn(name))?
        }
    };
    let mut turns: FxHashMap<TurnId, Turn> = FxHashMap::default();
    for one in names::back_to(scope.store, &first)?.flatten() {
        let is_new = one.begin.turn.as_ref().is_some_and(|turn| !turns.contains_key(turn));
        let is_wanted = is_new
            && (has_notable_effects(&one) || one.summary.total() > 0)
            && scope.is_undoable(&one)
            && scope.is_in_conversation(&one);
        if is_wanted
            && let Some(turn) = turn_of(scope.store, &one)
            && turn.rank() >= first.rank()
            && (turn.id == first.id || scope.is_here(&one))
        {
            turns.insert(turn.id.clone(), turn);
        }
    }
    operations_of(scope, turns.into_values().collect())
}
