//! *Pins* the saved data that a clean-up must keep even if the store is over its limits. People undo whole sessions, so
//! a pin covers a whole session.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::holder::{Holder, OperationRecords};
use super::{Pin, is_older};
use crate::disk;
use crate::platform::locks;
use crate::store::{Kind, Operation, Progress, SessionId, Store};

/// How long after its last prompt a session counts as running, if only an agent's hooks record it. No guard process
/// stays alive to show that such a session is running.
const BETWEEN_PROMPTS: Duration = Duration::from_secs(3600);

/// Pins the operations of running sessions, of the newest finished session, and of the newest finished session that
/// deleted or overwrote the user's files. `holders` must be sorted oldest first.
pub fn pin_sessions(store: &Store, holders: &mut [Holder], entries: &mut [OperationRecords]) {
    let operations = || entries.iter().filter_map(|entry| entry.operation.as_ref());
    let sessions: FxHashSet<&SessionId> = operations().filter_map(|it| it.begin.session.as_ref()).collect();
    let running: FxHashSet<SessionId> = (sessions.into_iter().filter(|it| is_running(store, it)).cloned())
        .chain(operations().filter(|it| it.progress == Progress::Running).map(Operation::session_or_id))
        .collect();

    let holding = holders
        .iter()
        .rev()
        .filter(|holder| holder.may_hold_saved_files())
        .filter_map(|holder| holder.operation.as_ref());
    let finished =
        holding.filter(|it| it.begin.kind != Kind::Outside && !running.contains(&it.session_or_id()));
    // A `git status` or a build also saves files. If only the newest session were pinned, such a command would unpin an
    // earlier `rm` of the user's files.
    let destroyed_work = |it: &&Operation| {
        it.progress == Progress::Abandoned || it.summary.deleted + it.summary.modified > it.summary.routine
    };
    let newest = [finished.clone().next(), finished.clone().find(destroyed_work)];
    let newest: Vec<_> = newest.into_iter().flatten().map(unit_of).collect();

    let pin_of = |operation: &Option<Operation>| match operation {
        Some(it) if running.contains(&it.session_or_id()) => Some(Pin::Running),
        Some(it) if newest.contains(&unit_of(it)) => Some(Pin::Newest),
        _ => None,
    };
    for holder in holders {
        holder.pin = holder.pin.or_else(|| pin_of(&holder.operation));
    }
    for entry in entries {
        entry.pin = entry.pin.or_else(|| pin_of(&entry.operation));
    }
}

/// Returns an id for the unit that is undone in one go: a session, a single command, or a rollback.
fn unit_of(operation: &Operation) -> SessionId {
    match &operation.begin.reverts {
        Some(_) => operation.id.as_str().into(),
        None => operation.session_or_id(),
    }
}

/// Returns whether a `guard run` has locked the session, or else whether the session has had a prompt recently.
fn is_running(store: &Store, session: &SessionId) -> bool {
    let held = store.turns().session_file(session, "held");
    if held.exists() {
        return is_locked(&held);
    }
    let prompted = disk::lstat(&store.turns().session_file(session, "turn")).ok().flatten();
    prompted.is_some_and(|stat| !is_older(stat.mtime, BETWEEN_PROMPTS))
}

/// Returns whether some process holds a lock on the file.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(locks::try_exclusive(&file), Err(TryLockError::WouldBlock)))
}
