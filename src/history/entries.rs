//! Groups operations into the entries that `guard log` and the timeline show. A turn is one entry, however many
//! operations it took, and a command outside any turn is another.
//!
//! Operations are read newest first, and those of different sessions interleave. So an entry gets its operations one by
//! one, and a reader may stop as soon as the entries that it wants are complete.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::file::RenameTrail;
use super::names::{self, Named, Prefer, turn_of};
use super::{Extent, OnDamage, UndoStatus, concerns};
use crate::disk::Time;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Kind, Operation, OperationId, Progress, SessionId, Store, Turn, TurnId};

/// Operations that start at about the same time may be read out of order, but by fewer than this many seconds.
const MOST_SECONDS_OUT_OF_ORDER: i64 = 60;

/// Identifies an entry by its turn, or by its only operation. The key stays the same as more operations run.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Turn(TurnId),
    Alone(OperationId),
}

impl Key {
    pub fn of(operation: &Operation) -> Self {
        let turn = operation.begin.turn.clone().filter(|_| operation.begin.reverts.is_none());
        turn.map_or_else(|| Self::Alone(operation.id.clone()), Self::Turn)
    }
}

/// One item of the log: a turn with its operations, or a single operation that belongs to no turn.
///
/// A rollback or a redo is never part of a turn's entry, even if it ran during that turn.
#[derive(Debug, Clone)]
pub struct Entry {
    pub turn: Option<Turn>,
    /// The entry's operations, newest first. There is always at least one.
    pub operations: Vec<Operation>,
}

/// Returns whether the operation is a finished undo or redo of turns. The log marks those turns as "rolled back" or
/// not, so the operation needs no entry of its own.
pub fn is_undo_of_turns(store: &Store, operation: &Operation) -> bool {
    let is_of_turn =
        |id| store.head_of(id).is_ok_and(|origin| origin.is_some_and(|it| it.begin.turn.is_some()));
    operation.begin.reverts.is_some()
        && operation.checkpoint().is_none()
        && operation.progress == Progress::Closed
        && is_of_turn(operation.origin())
}

/// Returns whether the operation has nothing to report: it changed no file, guard missed none of its changes, it has no
/// effect that an undo would leave, and its record is undamaged.
pub fn is_quiet(operation: &Operation) -> bool {
    operation.summary.total() == 0
        && operation.gaps.is_empty()
        && operation.begin.side_effects.is_empty()
        && operation.damaged_lines == 0
}

/// Returns whether the operation is the one that `guard run` keeps open for an agent's direct edits to files, and the
/// agent has made no edit yet.
pub fn is_idle(operation: &Operation) -> bool {
    operation.begin.kind == Kind::Edits && is_quiet(operation)
}

impl Entry {
    /// Returns the entry of the turn or operation whose id starts with `name`.
    pub fn named(store: &Store, name: &str, on_damage: OnDamage) -> Result<Self> {
        let turn = match names::find(store, name, Prefer::Operation)? {
            Named::Operation(operation) => return Ok(Self { turn: None, operations: vec![*operation] }),
            Named::Turn(turn) => turn,
        };
        let readable =
            names::back_to(store, &turn)?.filter_map(|operation| operation.inspect_err(on_damage).ok());
        let operations: Vec<_> =
            readable.filter(|operation| Key::of(operation) == Key::Turn(turn.id.clone())).collect();
        if operations.is_empty() {
            return Err(Error::of(ErrorKind::NotFound, format!("nothing ran in turn {}", turn.id))
                .with_hint("`guard log` lists the turns"));
        }
        Ok(Self { turn: Some(turn), operations })
    }

    pub fn key(&self) -> Key {
        Key::of(&self.operations[0])
    }

    /// Returns the operation that represents the entry: the newest that changed something, or else the newest.
    pub fn lead(&self) -> &Operation {
        self.changed().next().unwrap_or(&self.operations[0])
    }

    /// Returns the entry's operations that changed something, newest first.
    pub fn changed(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations.iter().filter(|operation| operation.summary.total() > 0)
    }

    /// Returns the operations that a diff of the entry covers, oldest first.
    pub fn operations_to_diff(&self) -> Vec<Operation> {
        if let [only] = self.operations.as_slice() {
            return vec![only.clone()];
        }
        let mut operations: Vec<_> =
            self.operations.iter().rev().filter(|it| !is_quiet(it)).cloned().collect();
        operations.sort_by_key(Operation::first_change);
        operations
    }

    pub fn id(&self) -> &str {
        self.turn.as_ref().map_or(self.lead().id.as_str(), |turn| turn.id.as_str())
    }

    pub fn at(&self) -> Time {
        self.turn.as_ref().map_or(self.lead().begin.at, |turn| turn.at)
    }

    pub fn session(&self) -> Option<&SessionId> {
        self.lead().begin.session.as_ref()
    }

    pub fn is_running(&self) -> bool {
        self.operations.iter().any(|operation| operation.progress == Progress::Running)
    }

    /// Returns how much of the entry has been undone.
    pub fn undone(&self) -> Extent {
        let each = self.changed().map(|operation| UndoStatus::of(operation).undone);
        each.reduce(|one, other| if one == other { one } else { Extent::Partly }).unwrap_or(Extent::Not)
    }

    pub fn can_undo(&self) -> bool {
        self.changed().any(|operation| UndoStatus::of(operation).can_undo())
    }
}

/// Builds the list of entries from operations, which must be added newest first.
#[derive(Default)]
pub struct Entries {
    pub list: Vec<Entry>,
    /// The index of each entry in `list`.
    indexes: FxHashMap<Key, usize>,
    /// The time of the operation that was read last, which is how far back in the history the reading has come.
    reached: Option<Time>,
    /// How far back the reading has come in each session.
    reached_in: FxHashMap<SessionId, Time>,
}

impl Entries {
    /// Records that the history has been read back as far as `operation`. Call this for every operation that is read,
    /// even one that is not added.
    pub fn mark_read(&mut self, operation: &Operation) {
        self.reached = Some(operation.closed.unwrap_or(operation.begin.at));
        if let Some(session) = &operation.begin.session {
            self.reached_in.insert(session.clone(), operation.closed.unwrap_or(operation.begin.at));
        }
    }

    /// Returns the index in `list` of the entry with this key.
    pub fn index_of(&self, key: &Key) -> Option<usize> {
        self.indexes.get(key).copied()
    }

    /// Returns whether the operation belongs to a turn that already has an entry in the list.
    pub fn has_turn_of(&self, operation: &Operation) -> bool {
        let key = Key::of(operation);
        !matches!(key, Key::Alone(_)) && self.indexes.contains_key(&key)
    }

    /// Adds the operation to its entry, and returns the index of that entry in the list.
    pub fn add(&mut self, store: &Store, operation: Operation) -> usize {
        let key = Key::of(&operation);
        if self.has_turn_of(&operation) {
            self.list[self.indexes[&key]].operations.push(operation);
        } else {
            self.indexes.insert(key.clone(), self.list.len());
            self.list.push(Entry { turn: turn_of(store, &operation), operations: vec![operation] });
        }
        self.indexes[&key]
    }

    /// Returns whether the entry is complete, because no operation that is yet to be read can belong to it.
    pub fn is_complete(&self, entry: &Entry) -> bool {
        let Some(time) = &self.reached else { return false };
        let Some(turn) = &entry.turn else { return true };
        time.plus_seconds(MOST_SECONDS_OUT_OF_ORDER) < turn.at
            || self.reached_in.get(&turn.session).is_some_and(|time| *time < turn.at)
    }

    pub fn are_complete(&self) -> bool {
        self.list.iter().rev().all(|entry| self.is_complete(entry))
    }

    /// Removes and returns the entries so far, for a reader that prints as it goes.
    pub fn take(&mut self) -> Vec<Entry> {
        self.indexes.clear();
        std::mem::take(&mut self.list)
    }
}

/// Chooses the operations that a listing shows.
pub struct Filter<'a> {
    store: &'a Store,
    /// The workspace to list, or `None` for every workspace.
    workspace: Option<PathBuf>,
    session: Option<SessionId>,
    file: Option<RenameTrail<'a>>,
    pub since: Option<Time>,
    pub only_changed: bool,
    /// Whether to include the changes that no command or tool call made, such as the user's own edits. By default they
    /// are included only in the history of one file.
    pub with_outside: bool,
}

impl<'a> Filter<'a> {
    /// Makes a filter. If a session or a file is given, it is looked for in every workspace.
    pub fn new(
        store: &'a Store,
        workspace: Option<&Path>,
        session: Option<SessionId>,
        file: Option<&Path>,
    ) -> Self {
        let workspace =
            if session.is_some() || file.is_some() { None } else { workspace.map(Path::to_owned) };
        let file = file.map(|path| RenameTrail::new(store, path));
        Self {
            store,
            workspace,
            session,
            with_outside: file.is_some(),
            file,
            since: None,
            only_changed: false,
        }
    }

    /// Returns each operation, newest first, and whether the filter accepts it. The rejected operations are included so
    /// that a reader can tell how far back it has come, and give up a long search.
    pub fn history_with_matches(mut self) -> Result<impl Iterator<Item = Result<(Operation, bool)>>> {
        let recent = self.store.back_to(self.since)?;
        Ok(recent.map(move |operation| {
            let operation = operation?;
            let is_wanted = self.wants(&operation)?;
            Ok((operation, is_wanted))
        }))
    }

    fn wants(&mut self, operation: &Operation) -> Result<bool> {
        // The file is checked first, since the `RenameTrail` must see every rename, even by an operation that is
        // filtered out.
        if let Some(trail) = &mut self.file
            && trail.step(operation)?.is_none()
        {
            return Ok(false);
        }
        Ok(self.since.is_none_or(|since| operation.is_since(since))
            && (self.with_outside || operation.begin.kind != Kind::Outside)
            && (!self.only_changed || operation.summary.total() > 0)
            && (self.session.is_none() || operation.begin.session == self.session)
            && self.workspace.as_ref().is_none_or(|workspace| concerns(self.store, operation, workspace)))
    }
}
