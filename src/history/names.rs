//! Finds sessions, turns and operations by their ids, and formats their titles for messages.

use std::path::Path;

use super::concerns;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Kind, Operation, SessionId, Store, Turn, TurnId};
use crate::text::escape::escape;
use crate::text::words::shortened;

const LONGEST_TITLE: usize = 60;
const MOST_IDS_SUGGESTED: usize = 5;

/// The search for a turn's operations stops after this many operations that are older than the turn's prompt. It cannot
/// stop at the first, since operations that overlap in time can be listed out of order.
const OVERLAP: usize = 200;

/// The operation or turn that an id refers to. The log shows ids of both kinds, so every command accepts either.
pub enum Named {
    Operation(Box<Operation>),
    Turn(Turn),
}

/// Which kind of id to choose if a name matches both an operation and a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prefer {
    Operation,
    Turn,
}

/// Finds the operation or turn whose id is, or starts with, `name`.
pub fn find(store: &Store, name: &str, prefer: Prefer) -> Result<Named> {
    let prefers_turn = prefer == Prefer::Turn;
    let operation = store.find(name);
    if !prefers_turn && !operation.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return operation.map(|operation| Named::Operation(Box::new(operation)));
    }
    match (turn_named(store, name)?, operation) {
        (Some(turn), _) => Ok(Named::Turn(turn)),
        (None, Err(error)) if prefers_turn && error.kind() == ErrorKind::NotFound => Err(no_turn(name)),
        (None, operation) => operation.map(|operation| Named::Operation(Box::new(operation))),
    }
}

pub fn no_turn(name: &str) -> Error {
    Error::of(ErrorKind::NotFound, format!("no turn has the id {}", escape(name)))
        .with_hint("`guard log` lists them")
}

/// Returns the turn whose id starts with `name`. It fails if there are several.
pub fn turn_named(store: &Store, name: &str) -> Result<Option<Turn>> {
    if let Some(turn) = store.turns().get(&name.into()) {
        return Ok(Some(turn));
    }
    let fits = |id: &TurnId| !name.is_empty() && id.starts_with(name);
    let mut turns: Vec<Turn> =
        store.turns().ids().iter().filter(|id| fits(id)).filter_map(|id| store.turns().get(id)).collect();
    if turns.is_empty() && store.find(name).is_err() {
        // If a turn's own record is lost, its id can still be found in the records of its operations.
        let members =
            store.whole_history()?.flatten().filter(|one| one.begin.turn.as_ref().is_some_and(fits));
        turns.extend(members.filter_map(|member| turn_of(store, &member)));
        turns.sort_by(|one, other| (&one.id, one.at).cmp(&(&other.id, other.at)));
        turns.dedup_by(|one, other| one.id == other.id);
    }
    if turns.len() > 1 {
        let some: Vec<&str> = turns.iter().take(MOST_IDS_SUGGESTED).map(|turn| turn.id.as_str()).collect();
        let error = Error::of(ErrorKind::Input, format!("more than one turn starts with {}", escape(name)));
        return Err(error.with_hint(format!("it could be {}", some.join(", "))));
    }
    Ok(turns.pop())
}

/// Returns the turn that an operation was part of. If the turn's record is lost, the result has no prompt.
pub fn turn_of(store: &Store, operation: &Operation) -> Option<Turn> {
    let id = operation.begin.turn.as_ref().filter(|_| operation.begin.reverts.is_none())?;
    store
        .turns()
        .get(id)
        .or_else(|| Some(Turn::without_record(id.clone(), operation.session_or_id(), operation.begin.at)))
}

/// Returns the history, newest first, going back far enough to include every operation of `turn`.
pub fn back_to<'a>(
    store: &'a Store,
    turn: &Turn,
) -> Result<impl Iterator<Item = Result<Operation>> + use<'a>> {
    let (start, mut earlier) = (turn.order, 0);
    Ok(store.history()?.take_while(move |one| {
        earlier += usize::from(
            one.as_ref().is_ok_and(|one| one.summary.total() > 0 && one.last_change().order < start),
        );
        earlier <= OVERLAP
    }))
}

/// Returns the newest session whose id starts with `name`. The name `last` means the newest session in `workspace`.
pub fn session_named(store: &Store, workspace: &Path, name: &str) -> Result<SessionId> {
    let fits = |operation: &Operation| match &operation.begin.session {
        Some(_) if name == "last" => operation.is_forward() && concerns(store, operation, workspace),
        session => session.as_ref().is_some_and(|session| session.starts_with(name)),
    };
    store.history()?.flatten().find(fits).and_then(|operation| operation.begin.session).ok_or_else(|| {
        let message = match name {
            "last" => format!("no agent session has run in {}", escape(workspace)),
            _ => format!("no session has the id {}", escape(name)),
        };
        Error::of(ErrorKind::NotFound, message).with_hint("`guard log` shows the session of each operation")
    })
}

/// Names an operation for a message, as in "k3f9 `rm -rf build`".
pub fn title_of(operation: &Operation) -> String {
    let command = shortened(&escape(&operation.begin.command), LONGEST_TITLE);
    match operation.begin.kind {
        _ if operation.checkpoint().is_some() => format!("{} ({command})", operation.id),
        Kind::Edits => format!("{} (edits by {command})", operation.origin()),
        Kind::Outside => format!("{} ({command})", operation.origin()),
        _ => format!("{} `{command}`", operation.origin()),
    }
}

/// Names a turn for a message, as in `turn x7ma "split it up"`.
pub fn title_of_turn(turn: &Turn) -> String {
    let Some(prompt) = &turn.prompt else { return format!("turn {}", turn.id) };
    let line = prompt.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("turn {} \"{}\"", turn.id, shortened(&escape(line), LONGEST_TITLE))
}
