//! Snapshot capture: finds changes by comparing files before and after a call, with no help from the kernel.
//!
//! A *call* is a command, or one use of an agent's tool. A call is *open* from its beginning until guard has recorded
//! its end. It may be opened in one process and closed in another, as by an agent's two hooks, so all that is known of
//! it is kept in the store.
//!
//! The changes of most calls are found by a *full scan* of the workspace. For an edit, a command that writes only a few
//! known files, or under static capture, guard compares only the call's *named paths*: the paths that it is expected to
//! change.

mod authors;
mod calls;
pub mod checkpoint;
mod command;
mod detached;
mod losses;
mod meter;
mod records;
mod refusal;
mod scan_roots;
mod tracker;
mod update;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use calls::Call;
pub(super) use command::record;
pub use detached::{Request, Wait};
pub use meter::Meter;
pub use refusal::RefusalSign;

use self::calls::{Caller, OpenCall, State};
use self::detached::{Task, detached};
use self::tracker::Tracker;
use crate::config::Config;
use crate::disk::places::Places;
use crate::error::{OrLog, Result};
use crate::store::snapshots::SnapshotDir;
pub use crate::store::snapshots::{is_refused, why_not};
use crate::store::{
    Begin, Ending, Finished, Lock, OperationId, SessionId, Store, Summary, TurnId, replace_private,
};

/// The environment variable in which `guard run` passes its session's id to the agent. Under syscall capture, processes
/// ask the supervisor for the id instead.
const SESSION_VARIABLE: &str = "GUARD_RUN_SESSION";

/// The longest time between an agent's hook for a background command and the start of that command's shell.
const SHELL_FOLLOWS_WITHIN: Duration = Duration::from_secs(10);

/// The result of opening a call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Opened {
    /// The warnings to show the user.
    pub warnings: Vec<String>,
    /// A message, if some of what the call is about to change could not be saved.
    pub lack: Option<String>,
}

/// How a call ended.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct End {
    pub ending: Option<Ending>,
    /// Whether the call is an edit that failed. Any change to its files was then made by somebody else.
    pub was_not_made: bool,
    /// Whether to keep watching the call's named paths, because a formatter or a background job may yet change them.
    pub lingers: bool,
}

/// What a call did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Closed {
    pub id: OperationId,
    pub summary: Summary,
    /// A message for each change of the call that cannot be undone.
    pub gaps: Vec<String>,
}

/// Returns the session of the `guard run` that this process runs under, if that `guard run` uses snapshot capture.
pub fn outer_session() -> Option<SessionId> {
    std::env::var(SESSION_VARIABLE).ok().filter(|id| !id.is_empty()).map(SessionId::from)
}

/// Returns the `Begin` record of each `guard run` that is recording this workspace with snapshots now.
pub fn runs_in(places: &Places) -> Vec<Begin> {
    let is_run = |open: &OpenCall| {
        open.caller == Caller::Run && open.call.begin.workspace == places.workspace && !open.is_orphaned()
    };
    OpenCall::all(&places.store).into_iter().filter(is_run).map(|open| open.call.begin).collect()
}

/// Returns whether a workspace that contains the current folder has an open call that may write files.
pub fn has_open_calls(places: &Places) -> bool {
    let is_here = |open: &OpenCall| {
        open.may_have_unrecorded_changes() && places.cwd.starts_with(&open.call.begin.workspace)
    };
    OpenCall::all(&places.store).iter().any(is_here)
}

/// Saves what a tool call may change, before the call runs. After an error the call's changes may not be undoable.
pub fn open(config: &Config, call: Call, wait: impl Into<Wait>) -> Result<Opened> {
    let store = Store::open(config)?;
    let open = OpenCall::new(call, Caller::Hook, &store, config);
    if open.call.writes_nothing() && !has_earlier_call_to_record(&store, &open) {
        return open.write(&store).map(|()| Opened::default()).map_err(|error| store.unwritable(error));
    }
    detached(config, wait.into(), "the snapshot before this call", Task::Open(Box::new(open)))
}

/// Returns whether the session of `next` has a call whose changes must be recorded before `next` opens: either an ended
/// call whose files are still watched, or a `guard run`.
fn has_earlier_call_to_record(store: &Store, next: &OpenCall) -> bool {
    let must_be_recorded = |open: &OpenCall| {
        open.state == State::EndedButWatched || (open.caller == Caller::Run && open.state == State::Running)
    };
    OpenCall::all(store.root()).iter().any(|open| open.session() == next.session() && must_be_recorded(open))
}

/// Records what a tool call changed, after the call has run. Returns `None` if no such call is open.
pub fn close(config: &Config, key: &str, end: End, wait: impl Into<Wait>) -> Result<Option<Closed>> {
    let places = match OpenCall::find(&config.places.store, key) {
        Some(open) if open.call.writes_nothing() => {
            return close_unchanged(&Store::open(config)?, open, end).map(Some);
        }
        Some(open) => Places { workspace: open.call.begin.workspace, ..config.places.clone() },
        // A worker may still be opening the call in this workspace.
        None if is_busy(&config.places) => config.places.clone(),
        None => return Ok(None),
    };
    detached(
        config,
        wait.into(),
        "the record of this call",
        Task::Close { places, key: key.into(), end, gap: None },
    )
}

/// Records a call that cannot have written anything, without scanning the disk.
fn close_unchanged(store: &Store, open: OpenCall, end: End) -> Result<Closed> {
    let finished = Finished {
        begin: open.call.begin.clone(),
        changes: Vec::new(),
        gaps: Vec::new(),
        ending: end.ending,
    };
    let (id, summary) = finished
        .record(store)
        .and_then(|recorded| open.remove(store).map(|()| recorded))
        .map_err(|error| store.unwritable(error))?;
    Ok(Closed { id, summary, gaps: Vec::new() })
}

/// Returns whether a scan holds the workspace's lock.
fn is_busy(places: &Places) -> bool {
    matches!(Lock::try_exclusive(&SnapshotDir::of(&places.store, &places.workspace).file("lock")), Ok(None))
}

/// Waits until no scan is under way in the workspace, or until the deadline. Calls that a supervisor records do not
/// take the workspace's lock, and must not change files while a prompt's checkpoint is being taken.
pub fn await_checkpoint(places: &Places, deadline: Instant) {
    while is_busy(places) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Closes the calls that a session has left open at the end of a turn, since no hook will report their end now. With
/// `spares_subagents`, the calls of the session's subagents stay open.
pub fn close_session(
    config: &Config,
    session: &str,
    spares_subagents: bool,
    deadline: Instant,
) -> Result<()> {
    let is_concerned = |open: &OpenCall| {
        let is_own = open.caller == Caller::Hook
            && open.is_of_session(session)
            && !(spares_subagents && open.call.is_subagents);
        is_own || (open.state == State::Running && open.is_orphaned())
    };
    let workspaces = workspaces_with(&config.places, is_concerned);
    if workspaces.is_empty() {
        return Ok(());
    }
    let task = Task::CloseSession { workspaces, session: session.into(), spares_subagents };
    detached(config, deadline.into(), "the record of an unfinished call", task)
}

/// Takes the checkpoint of a prompt. In a large workspace this returns early, and the work goes on in the background
/// while the agent's model responds.
pub fn begin_checkpoint(config: &Config, turn: TurnId, roots: Vec<PathBuf>, deadline: Instant) -> Result<()> {
    detached(config, Wait::Begun(deadline), "the checkpoint of this prompt", Task::Checkpoint { turn, roots })
}

/// Notes that the session's hooks are recording its next command. When guard is also the agent's shell, `guard -c` then
/// does not record that command a second time.
pub fn note_recording(store: &Store, session: &SessionId) {
    replace_private(&store.turns().session_file(session, "recorded"), b"").or_log("note that hooks record");
}

/// Returns whether the session's hooks are recording the command that is starting now. See [`note_recording`].
pub fn do_hooks_record(config: &Config, session: &SessionId) -> bool {
    let session = &outer_session().unwrap_or_else(|| session.clone());
    let noted = Store::open(config)
        .ok()
        .and_then(|store| store.turns().session_file(session, "recorded").metadata().ok());
    let is_running = |open: &OpenCall| {
        open.caller == Caller::Hook
            && open.is_of_session(session)
            && open.state == State::Running
            && !open.call.begin.is_edit_tool
    };
    let is_recent = |note: std::fs::Metadata| {
        note.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < SHELL_FOLLOWS_WITHIN))
    };
    noted.is_some_and(|note| is_recent(note) || OpenCall::all(&config.places.store).iter().any(is_running))
}

/// What a guard subcommand is about to do. This decides how much [`flush_open_calls`] must record first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandIntent {
    ReadsHistory,
    /// The subcommand lists or restores saved files. Those include files that the user deleted, which only a full scan
    /// finds.
    OpensTrash,
    EmptiesTrash,
    RollsBack,
    /// The subcommand is `undo`. It follows files that the user has renamed, which only a full scan finds.
    Undoes,
}

impl CommandIntent {
    /// Returns whether the whole workspace is scanned even if no call is open.
    fn needs_full_scan(self) -> bool {
        matches!(self, Self::OpensTrash | Self::Undoes)
    }
}

/// Records what open calls have done so far, since their end may never be reported. Before an undo or a rollback, calls
/// that hooks opened are also presumed ended, so that the user's next edits are not attributed to them.
///
/// `load` gives the config, and is called only if there is something to record.
pub fn flush_open_calls(
    places: &Places,
    intent: CommandIntent,
    load: impl FnOnce() -> Result<Config>,
) -> Result<()> {
    let is_here = |open: &OpenCall| {
        let workspace = &open.call.begin.workspace;
        intent == CommandIntent::EmptiesTrash
            || workspace.starts_with(&places.workspace)
            || places.cwd.starts_with(workspace)
            || !workspace.exists()
    };
    let mut workspaces = workspaces_with(places, |open| !open.call.writes_nothing() && is_here(open));
    let has_snapshot = |folder: &&std::path::Path| {
        intent.needs_full_scan() && SnapshotDir::of(&places.store, folder).has_snapshot()
    };
    let nearest = places
        .workspace
        .ancestors()
        .find(has_snapshot)
        .filter(|folder| workspaces.iter().all(|it| it.workspace != *folder));
    workspaces.extend(nearest.map(|folder| Places { workspace: folder.into(), ..places.clone() }));
    // Under a supervisor the store is read-only, and no hook opens a call.
    if workspaces.is_empty() || super::is_guarded() {
        return Ok(());
    }
    let store = Store::open(&load()?)?;
    workspaces
        .iter()
        .try_for_each(|places| Tracker::lock(&store, places, &AtomicU64::new(0))?.flush_open_calls(intent))
}

/// Returns a copy of `places` for each workspace that has an open call for which `is_wanted` holds.
fn workspaces_with(places: &Places, is_wanted: impl Fn(&OpenCall) -> bool) -> Vec<Places> {
    let wanted = OpenCall::all(&places.store).into_iter().filter(is_wanted);
    let workspaces: std::collections::BTreeSet<PathBuf> =
        wanted.map(|open| open.call.begin.workspace).collect();
    workspaces.into_iter().map(|workspace| Places { workspace, ..places.clone() }).collect()
}
