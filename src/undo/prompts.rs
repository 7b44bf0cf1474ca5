//! Selects the turns that an undo is about.
//!
//! With no id, an undo takes the newest prompt that changed something. If that prompt has nothing to take back, guard
//! says so and stops, since the user may want to keep the prompt before it. A second undo goes on to that one.

use std::cmp::Reverse;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::select::{Scope, Selection};
use crate::error::{OrLog, Result};
use crate::history::names::{self, turn_of};
use crate::store::{Operation, OperationId, Turn, TurnId, lines, replace_private};

/// The search for a newer prompt goes on past this many operations from before the newest that it has found.
const OVERLAP: usize = 200;

/// The operations for which the user has already been told that there is nothing to take back.
#[derive(Default, Serialize, Deserialize)]
struct Told {
    /// The newest command or call when the user was told. Once there is a newer one, the user is told again.
    newest: Option<OperationId>,
    operations: Vec<OperationId>,
}

/// Whether the operation changed anything but caches and build output, or may have.
fn counts(operation: &Operation) -> bool {
    operation.summary.changed_work() || !operation.gaps.is_empty() || !operation.begin.side_effects.is_empty()
}

impl Scope<'_> {
    /// Selects the newest turn that changed something, or else the newest such command. Turns are ranked by when their
    /// prompts were given, since a job of an older turn may still be changing files.
    pub(super) fn newest_turn(&self) -> Result<Selection> {
        let (mut newest, mut lone, mut older): (Option<Turn>, Option<Operation>, _) = (None, None, 0);
        for operation in self.store.history()?.flatten() {
            older +=
                usize::from(newest.as_ref().is_some_and(|turn| operation.last_change().order < turn.rank()));
            if older > OVERLAP {
                break;
            }
            let is_known =
                newest.as_ref().is_some_and(|turn| operation.begin.turn.as_ref() == Some(&turn.id));
            let is_wanted =
                counts(&operation) || (operation.summary.total() > 0 && !self.request.only.is_empty());
            if is_known
                || !is_wanted
                || !operation.is_forward()
                || !self.stands(&operation)
                || !self.is_in_conversation(&operation)
            {
                continue;
            }
            match turn_of(self.store, &operation) {
                Some(turn)
                    if newest.as_ref().is_none_or(|known| turn.rank() > known.rank())
                        && self.is_here(&operation) =>
                {
                    newest = Some(turn)
                }
                None if newest.is_none() && lone.is_none() && self.is_lone_command(&operation) => {
                    lone = Some(operation)
                }
                _ => {}
            }
        }
        let Some(turn) = newest else { return Ok(Selection::of(Vec::from_iter(lone))) };
        let mut selection = self.turns(vec![turn])?;
        let remark = |newer: Operation| {
            format!("{0} is newer, and belongs to no turn; `guard rollback {0}` undoes that", newer.id)
        };
        selection.remarks.extend(lone.map(remark));
        Ok(selection)
    }

    /// Whether the operation is a command that was run here outside any conversation with turns. What a server writes
    /// after the turn that started it does not count, so it is undone only by its id.
    fn is_lone_command(&self, operation: &Operation) -> bool {
        let has_turns = operation
            .begin
            .session
            .as_ref()
            .is_some_and(|session| self.store.turns().current(session).is_some());
        self.request.conversation.is_none() && !has_turns && self.is_here(operation)
    }

    /// The operations of these turns that still stand.
    pub(super) fn turns(&self, mut turns: Vec<Turn>) -> Result<Selection> {
        turns.sort_by_key(|turn| Reverse(turn.rank()));
        let Some(oldest) = turns.last() else { return Ok(Selection::default()) };
        let belongs = |one: &Operation| turns.iter().any(|turn| one.begin.turn.as_ref() == Some(&turn.id));
        let selection = self.all(names::back_to(self.store, oldest)?, belongs);
        Ok(Selection { turns, ..selection })
    }

    pub(super) fn named_turn(&self, turn: Turn) -> Result<Selection> {
        let members = names::back_to(self.store, &turn)?
            .flatten()
            .filter(|one| one.begin.turn.as_ref() == Some(&turn.id));
        let members: Vec<Operation> = members.filter(Operation::is_forward).collect();
        members.iter().try_for_each(|member| self.check_own(member))?;
        let message = format!("turn {} is already undone", turn.id);
        let selection = self.turns(vec![turn])?;
        let is_spent = !selection.operations.iter().any(|it| it.summary.total() > 0)
            && members.iter().any(Operation::is_undone);
        Ok(if is_spent {
            Selection { already_undone: Some(message), ..Selection::default() }
        } else {
            selection
        })
    }

    pub(super) fn since_turn(&self, name: &str) -> Result<Selection> {
        let first = match names::find(self.store, name, true)? {
            names::Named::Turn(turn) => turn,
            names::Named::Operation(operation) => {
                turn_of(self.store, &operation).ok_or_else(|| names::no_turn(name))?
            }
        };
        let mut turns: FxHashMap<TurnId, Turn> = FxHashMap::default();
        for one in names::back_to(self.store, &first)?.flatten() {
            let is_new = one.begin.turn.as_ref().is_some_and(|turn| !turns.contains_key(turn));
            let is_wanted = is_new
                && (counts(&one) || one.summary.total() > 0)
                && self.stands(&one)
                && self.is_in_conversation(&one);
            let later = is_wanted
                .then(|| turn_of(self.store, &one))
                .flatten()
                .filter(|turn| turn.rank() >= first.rank());
            turns.extend(
                later
                    .filter(|turn| turn.id == first.id || self.is_here(&one))
                    .map(|turn| (turn.id.clone(), turn)),
            );
        }
        self.turns(turns.into_values().collect())
    }

    fn told_file(&self) -> PathBuf {
        let workspace = self.places.workspace.to_string_lossy().into_owned();
        self.store
            .turns()
            .session_file(self.request.conversation.as_ref().unwrap_or(&workspace.into()), "told")
    }

    fn told(&self) -> Told {
        let is_meant = |one: &Operation| one.is_forward() && counts(one) && self.is_here(one);
        let newest =
            self.store.history().into_iter().flatten().flatten().find(is_meant).map(|newest| newest.id);
        let told = std::fs::read(self.told_file()).ok().and_then(|line| lines::decode::<Told>(&line));
        told.filter(|told| told.newest == newest).unwrap_or(Told { newest, operations: Vec::new() })
    }

    /// Returns whether the user has already been told that these operations have nothing to take back. If not, it notes
    /// that the user is being told now.
    pub fn has_been_told(&self, operations: &[Operation]) -> bool {
        let mut told = self.told();
        let was_told = operations.iter().filter(|it| counts(it)).all(|it| told.operations.contains(&it.id));
        if !was_told && !self.request.dry_run {
            told.operations.extend(operations.iter().map(|operation| operation.id.clone()));
            replace_private(&self.told_file(), &lines::encoded(&told))
                .or_log("note that a prompt has nothing to take back");
        }
        was_told
    }
}
