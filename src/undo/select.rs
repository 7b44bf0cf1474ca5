//! Which operations a rollback or a redo is about.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::caches::Worth;
use super::request::Selector;
use crate::disk::places::Places;
use crate::disk::value::Value;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::store::{Kind, Operation, OperationId, SessionId, Store, Turn, TurnId};
use crate::text::escape::escape;

pub struct Scope<'a> {
    store: &'a Store,
    places: &'a Places,
    /// From `--path`.
    only: &'a [PathBuf],
    /// For a guarded process: the session, or lone operation, whose work it may undo.
    own: Option<SessionId>,
    pub passed_over: FxHashSet<OperationId>,
}

#[derive(Default)]
pub struct Selection {
    /// Newest first, by when they began.
    pub operations: Vec<Operation>,
    pub turn: Option<Turn>,
    /// Unreadable records that may belong with them.
    pub doubts: Vec<String>,
    pub remarks: Vec<String>,
}

/// Whether the operation ran in, or changed something under, `folder`.
pub fn concerns(store: &Store, operation: &Operation, folder: &Path) -> bool {
    let ran_there = operation.begin.workspace == folder || operation.begin.cwd.starts_with(folder);
    !operation.is_foreign && (ran_there || changed(store, operation, folder))
}

/// Whether it changed `path`, something under it, or a tree that holds it.
pub fn changed(store: &Store, operation: &Operation, path: &Path) -> bool {
    let Some(root) = &operation.root else { return false };
    if operation.is_foreign {
        return false;
    }
    let hits = |changed: &PathBuf, is_tree: bool| {
        changed.starts_with(path) || (is_tree && path.starts_with(changed))
    };
    root.starts_with(path)
        || (path.starts_with(root)
            && store.changes(operation).is_ok_and(|changes| {
                changes.iter().any(|change| {
                    let is_tree = change.is_dir && change.backup.is_some();
                    hits(&change.path, is_tree) || change.from.as_ref().is_some_and(|from| hits(from, false))
                })
            }))
}

/// The session that `name` stands for: an id, the start of one, or `last` for the newest one here.
pub fn session_named(store: &Store, workspace: &Path, name: &str) -> Result<SessionId> {
    let fits = |operation: &Operation| match &operation.begin.session {
        Some(_) if name == "last" => {
            operation.begin.reverts.is_none() && concerns(store, operation, workspace)
        }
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

/// What is shared by all that one `rollback` or `redo` did.
pub fn batch_of(operation: &Operation) -> Option<&str> {
    operation.begin.reverts.as_ref().map(|reverts| reverts.batch.as_str())
}

impl<'a> Scope<'a> {
    pub fn new(store: &'a Store, places: &'a Places, only: &'a [PathBuf], own: Option<SessionId>) -> Self {
        Self { store, places, only, own, passed_over: FxHashSet::default() }
    }

    pub fn select(&self, selector: &Selector) -> Result<Selection> {
        let operations = match selector {
            Selector::Newest => return self.newest(1),
            Selector::Last(count) => return self.newest(*count),
            Selector::Turn(None) => return self.newest_turn(None),
            Selector::LastTurnOf(session) => return self.newest_turn(Some(session)),
            Selector::Turn(Some(name)) => return self.named_turn(name),
            Selector::Session(name) => {
                let session = Some(session_named(self.store, &self.places.workspace, name)?);
                return self.all(|one| one.begin.session == session);
            }
            Selector::Id(id) => self.named(id)?,
            Selector::Operations(ids) => {
                let each = ids.iter().rev().map(|id| self.standing_for(self.store.find(id)?));
                each.collect::<Result<Vec<_>>>()?.concat()
            }
            Selector::Since(time) => {
                self.store.since(*time)?.filter(|one| self.is_forward(one) && self.is_here(one)).collect()
            }
            Selector::Redo => {
                let operations = self.newest_rollback()?;
                return Ok(Selection {
                    turn: self.turn_undone_by(&operations),
                    operations,
                    ..Selection::default()
                });
            }
        };
        Ok(Selection { operations, ..Selection::default() })
    }

    fn is_here(&self, operation: &Operation) -> bool {
        match self.only {
            [] => concerns(self.store, operation, &self.places.workspace),
            only => only.iter().any(|path| changed(self.store, operation, path)),
        }
    }

    fn stands(&self, operation: &Operation) -> bool {
        operation.reverted_by.is_none()
            && self.may_undo(operation)
            && !self.passed_over.contains(&operation.id)
    }

    fn is_forward(&self, operation: &Operation) -> bool {
        self.stands(operation) && operation.begin.kind != Kind::Rollback
    }

    /// Whether it changed something that `counts`. One that cannot be read may have.
    fn changed_any(&self, operation: &Operation, counts: fn(&Value) -> bool) -> bool {
        if operation.summary.total() == 0 {
            return false;
        }
        if !self.only.is_empty() {
            return true;
        }
        let Ok(ledger) = self.store.outline(operation) else { return true };
        let appraiser = self.store.appraiser(&operation.begin);
        let worth = Worth::new(self.places, operation, &appraiser);
        ledger.effects().iter().any(|effect| worth.is_noticed(effect) && counts(&worth.of(effect)))
    }

    fn newest(&self, mut wanted: usize) -> Result<Selection> {
        let mut selection = Selection::default();
        for operation in self.store.history()? {
            let operation = match operation {
                Ok(operation) if self.is_forward(&operation) && self.is_here(&operation) => operation,
                Ok(_) => continue,
                Err(error) => {
                    selection.remarks.push(format!("passed over a newer record: {error}"));
                    continue;
                }
            };
            let counts = self.changed_any(&operation, |value| !matches!(value, Value::SharedCache(_)));
            // Those that changed only a folder's time come along, but do not count.
            let comes_along = operation.summary.total() == 0 && !selection.operations.is_empty();
            if counts || comes_along {
                selection.operations.push(operation);
            } else if let Some(gap) = operation.gaps.first() {
                let (id, gap) = (operation.id, escape(gap));
                selection
                    .remarks
                    .push(format!("passed over {id}, which is newer and was not captured: {gap}"));
            }
            wanted = wanted.saturating_sub(usize::from(counts));
            if wanted == 0 {
                break;
            }
        }
        Ok(selection)
    }

    /// All that stand and belong. An unreadable record next to one of them may belong too.
    fn all(&self, belongs: impl Fn(&Operation) -> bool) -> Result<Selection> {
        let mut selection = Selection::default();
        let (mut damaged, mut follows_one) = (Vec::new(), false);
        for operation in self.store.whole_history()? {
            match operation {
                Ok(operation) => {
                    follows_one = self.is_forward(&operation) && belongs(&operation);
                    if follows_one {
                        selection.doubts.append(&mut damaged);
                        selection.operations.push(operation);
                    }
                    damaged.clear();
                }
                Err(error) => {
                    let doubts = if follows_one { &mut selection.doubts } else { &mut damaged };
                    doubts.push(format!("a record that may belong to it is damaged: {error}"));
                }
            }
        }
        Ok(selection)
    }

    /// A redo belongs to the turn of the operation that it brought back.
    fn turn_of(&self, operation: &Operation) -> Option<TurnId> {
        match &operation.begin.reverts {
            Some(reverts) => self.store.find(&reverts.origin).or_log("find the origin of a redo")?.begin.turn,
            None => operation.begin.turn.clone(),
        }
    }

    fn turn(&self, id: &TurnId, member: &Operation) -> Result<Selection> {
        let session = &member.begin.session;
        let belongs =
            |one: &Operation| one.begin.session == *session && self.turn_of(one).as_ref() == Some(id);
        let without_record =
            || Turn { id: id.clone(), session: member.session_or_id(), prompt: None, at: member.begin.at };
        Ok(Selection { turn: Some(self.store.turn(id).unwrap_or_else(without_record)), ..self.all(belongs)? })
    }

    fn newest_turn(&self, of: Option<&SessionId>) -> Result<Selection> {
        let mut lone: Option<Operation> = None;
        for operation in self.store.history()?.flatten().filter(|one| self.is_forward(one)) {
            let turn = self.turn_of(&operation);
            let is_candidate = match of {
                Some(session) => turn.is_some() && operation.begin.session.as_ref() == Some(session),
                None => turn.is_some() || lone.is_none(),
            };
            if !is_candidate || !self.is_here(&operation) || !self.changed_any(&operation, Value::is_work) {
                continue;
            }
            let Some(turn) = turn else {
                lone = Some(operation);
                continue;
            };
            let mut selection = self.turn(&turn, &operation)?;
            selection.remarks.extend(lone.map(|newer| {
                format!(
                    "{0} is newer, and belongs to no turn; `guard rollback {0}` undoes that",
                    newer.origin()
                )
            }));
            return Ok(selection);
        }
        Ok(Selection { operations: lone.into_iter().collect(), ..Selection::default() })
    }

    fn named_turn(&self, name: &str) -> Result<Selection> {
        let mut found: Vec<(TurnId, Operation)> = Vec::new();
        for operation in self.store.history()?.flatten() {
            let Some(turn) = operation.begin.turn.clone() else { continue };
            if !name.is_empty() && turn.starts_with(name) && found.iter().all(|(known, _)| *known != turn) {
                let is_whole_id = *turn == *name;
                found.push((turn, operation));
                if is_whole_id {
                    break;
                }
            }
        }
        let (turn, member) = match found.as_slice() {
            [only] => only,
            [] if self.store.turn(&name.into()).is_some() => return Ok(Selection::default()),
            // The log shows both kinds of id, so either will do.
            [] if self.store.find(name).is_ok() => return self.select(&Selector::Id(name.into())),
            [] => {
                return Err(Error::of(ErrorKind::NotFound, format!("no turn has the id {}", escape(name)))
                    .with_hint("`guard log` lists them"));
            }
            several => {
                let ids: Vec<&str> = several.iter().take(5).map(|(turn, _)| turn.as_str()).collect();
                return Err(Error::of(
                    ErrorKind::Input,
                    format!("more than one turn starts with {}", escape(name)),
                )
                .with_hint(format!("it could be {}", ids.join(", "))));
            }
        };
        self.check_own(member)?;
        let selection = self.turn(turn, member)?;
        if selection.operations.is_empty() {
            return Err(Error::of(ErrorKind::Conflict, format!("turn {turn} is already undone"))
                .with_hint("`guard redo` reverses the newest undo"));
        }
        Ok(selection)
    }

    /// The turn that these rollbacks took back, if they took all of one and nothing else.
    fn turn_undone_by(&self, rollbacks: &[Operation]) -> Option<Turn> {
        let id = self.turn_of(rollbacks.first()?)?;
        if rollbacks.iter().any(|rollback| self.turn_of(rollback).as_ref() != Some(&id)) {
            return None;
        }
        let rest = self.turn(&id, &rollbacks[0]).or_log("find the rest of a turn")?;
        let was_taken = |operation: &Operation| {
            operation.summary.total() == 0 || rollbacks.iter().any(|it| it.origin() == operation.origin())
        };
        if rest.operations.iter().all(was_taken) { rest.turn } else { None }
    }

    fn newest_rollback(&self) -> Result<Vec<Operation>> {
        let is_rollback =
            |operation: &Operation| operation.begin.kind == Kind::Rollback && self.stands(operation);
        let mut history = self.store.history()?.flatten();
        let Some(newest) = history.find(|operation| is_rollback(operation) && self.is_here(operation)) else {
            return Ok(Vec::new());
        };
        // Rollbacks hold a lock, so no other one lies between those of a batch.
        let reverting = history.filter(|one| one.begin.reverts.is_some());
        let mut batch: Vec<Operation> =
            reverting.take_while(|one| batch_of(one) == batch_of(&newest)).filter(is_rollback).collect();
        batch.insert(0, newest);
        Ok(batch)
    }

    fn named(&self, id: &str) -> Result<Vec<Operation>> {
        let named = self.store.find(id)?;
        let id = named.id.clone();
        let standing = self.standing_for(named)?;
        if standing.is_empty() {
            return Err(Error::of(ErrorKind::Conflict, format!("{id} is already rolled back"))
                .with_hint("`guard redo` undoes the newest rollback"));
        }
        Ok(standing)
    }

    fn may_undo(&self, operation: &Operation) -> bool {
        self.own.as_ref().is_none_or(|own| *own == operation.session_or_id())
    }

    pub fn check_own(&self, operation: &Operation) -> Result<()> {
        if self.may_undo(operation) {
            return Ok(());
        }
        Err(Error::of(
            ErrorKind::Refused,
            format!("a guarded command may roll back only its own operations, not {}", operation.id),
        )
        .with_hint("run `guard rollback` yourself, in a terminal outside guard"))
    }

    /// The operation, or the redos that have taken its place.
    fn standing_for(&self, named: Operation) -> Result<Vec<Operation>> {
        self.check_own(&named)?;
        let (mut standing, mut pending) = (Vec::new(), vec![named]);
        while let Some(operation) = pending.pop() {
            for rollback in operation.partly_reverted_by.iter().chain(&operation.reverted_by) {
                let redo = self.store.find(rollback).ok().and_then(|rollback| rollback.reverted_by);
                pending.extend(redo.and_then(|redo| self.store.find(&redo).ok()));
            }
            standing.extend(operation.reverted_by.is_none().then_some(operation));
        }
        standing.reverse();
        Ok(standing)
    }
}
