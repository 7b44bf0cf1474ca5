//! An operation as its head describes it.
//!
//! These types are part of the store's format. You may add to them, but never change what they have.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::summary::Summary;
use crate::disk::identity::Identity;
use crate::disk::path_map::rebased;
use crate::disk::places::Places;
use crate::disk::{Stat, Time};
use crate::platform::locks;
use crate::store::version::is_default;
use crate::store::{OperationId, SessionId, Stamp, TurnId, lines};
use crate::text::bytes_json::{self, Bytes};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A shell command.
    Exec,
    /// What an agent did with its own tools, between commands.
    Edits,
    Apply,
    /// A run of `guard trash restore`.
    Restore,
    Rollback,
    /// The rollback of a rollback. The operations that had been undone are then in effect again.
    Redo,
    /// Changes that a snapshot found and that no command or tool call made. These are mostly the user's own edits.
    Outside,
}

/// All that is known of an operation when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Begin {
    /// The format of this head and its journal. An operation of another format cannot be undone, but blocks no other.
    #[serde(default)]
    pub version: u32,
    pub kind: Kind,
    /// The command, with secrets masked. A rollback or redo repeats the command of the operation that it goes back to.
    #[serde(with = "bytes_json")]
    pub command: OsString,
    #[serde(with = "bytes_json")]
    pub cwd: PathBuf,
    #[serde(with = "bytes_json")]
    pub workspace: PathBuf,
    /// The workspace's device, inode and birth time. The store fills this in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The git branch that was checked out. The store fills it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnId>,
    /// Whether only the files that the preview named were saved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub static_capture: bool,
    /// Whether the operation is a call of an agent's edit tool, whose files count as work wherever they are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_edit_tool: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub side_effects: Vec<SideEffect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<Box<Reverts>>,
}

/// Something that a command does beyond files, and that stays after an undo.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SideEffect {
    /// What sort of effect it is.
    pub kind: SideEffectKind,
    /// What the command did, in a sentence.
    pub message: String,
    /// A command that would repair the effect once the files are restored, if there is such a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Whether the effect is on the project's own database. An undo reverts it too if that database was added to guard.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_project_database: bool,
}

/// The sorts of [`SideEffect`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SideEffectKind {
    /// Commits were sent to a remote.
    Push,
    /// Packages were installed or removed.
    Packages,
    /// A database was migrated or changed.
    Database,
    /// Something else was changed for good.
    Other,
}

/// What a rollback or redo undoes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reverts {
    /// The operations that are undone, newest first. A return to a checkpoint may have none.
    pub targets: Vec<Target>,
    /// The original commands from which this chain of rollbacks and redos started, newest first.
    pub origins: Vec<OperationId>,
    /// The turn to which the `origins` belong, if they all belong to the same turn.
    pub turn: Option<TurnId>,
    /// Whether the rollback overwrote somebody's later work. That work is then saved among the rollback's changes.
    pub is_forced: bool,
    /// The checkpoint or turn that the first rollback of the chain went back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

/// One operation that a rollback or redo undoes, wholly or in part.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub id: OperationId,
    #[serde(flatten)]
    pub remainder: Remainder,
    /// Whether the rollback undid none of the operation, as when `--path` names none of its files. The operation's head
    /// then gets no `Reverted` event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_untouched: bool,
}

/// The part of one operation that a rollback did not undo.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remainder {
    /// The changes that were not undone, as inclusive ranges of indexes into the journal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<(u32, u32)>,
    /// Whether the operation counts as only partly undone. Leftover build output, shared caches and unsure changes do
    /// not count.
    pub partly: bool,
}

impl Remainder {
    /// `left` holds the journal indexes of the changes that were not undone, in ascending order.
    pub fn of(left: impl IntoIterator<Item = u32>, partly: bool) -> Self {
        let mut ranges: Vec<(u32, u32)> = Vec::new();
        for change in left {
            match ranges.last_mut() {
                Some((_, last)) if change <= last.saturating_add(1) => *last = change,
                _ => ranges.push((change, change)),
            }
        }
        Self { left: ranges, partly }
    }

    pub fn leaves(&self, change: u32) -> bool {
        self.left
            .get(self.left.partition_point(|(_, last)| *last < change))
            .is_some_and(|(first, _)| *first <= change)
    }
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(u8),
    Signaled(i32),
    TimedOut,
    Cancelled,
}

/// One line of a head.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Begin(Begin),
    /// The command returned. Background jobs may go on.
    Ended(Time, Option<Ending>),
    /// Recording has ended. The last field is the deepest folder that contains every change.
    Closed(Time, Summary, Option<Bytes>),
    /// The recording process died, and was last alive at this time.
    Interrupted(Time),
    /// Something that was not captured.
    Gap(String),
    /// The operation has this trash folder on another filesystem.
    Trash(Bytes),
    /// Asks the running recorder to close the operation, and to continue in a new operation.
    CloseRequested,
    /// Like `CloseRequested`, for a background job whose turn is over. The job's later operations belong to no turn.
    TurnEnded,
    /// The rollback with this id undid the operation, except for the remainder.
    Reverted(OperationId, Remainder),
    /// The rollback with this id has itself been undone, so its `Reverted` event no longer counts.
    Reinstated(OperationId),
    /// The saved data for these paths was deleted. An empty list means all paths.
    Expired(Vec<Bytes>),
    /// The stamps at which the operation's first change began, and at which its last change was observed.
    Span(Stamp, Stamp),
    /// A named value that a later version of guard adds, and that a reader may ignore.
    Optional(String, serde_json::Value),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The command, or a background job that it started, is still running.
    Running,
    /// The recording process died, and nobody has closed the operation yet.
    Abandoned,
    Closed,
}

/// One entry in the history: a command, a call of an agent's tool, a rollback, or changes made outside guard.
///
/// This value is the sum of the events in the operation's head at the time of reading. The changes themselves are in
/// the journal, which [`Store::journal`](crate::store::Store::journal) reads. If the workspace has been renamed, the
/// paths here are the current ones.
#[derive(Debug, Clone)]
pub struct Operation {
    pub id: OperationId,
    pub begin: Begin,
    pub progress: Progress,
    pub ended: Option<Time>,
    pub ending: Option<Ending>,
    pub closed: Option<Time>,
    /// When the recording process was last alive, if it died.
    pub interrupted: Option<Time>,
    pub has_outlived_its_turn: bool,
    pub summary: Summary,
    /// The deepest folder that contains all the operation's changes.
    pub root: Option<PathBuf>,
    pub gaps: Vec<String>,
    /// The operation's trash folders outside the store.
    pub trashes: Vec<PathBuf>,
    /// The rollbacks that have undone all or part of the operation, and have not been undone themselves.
    pub reversals: Vec<(OperationId, Remainder)>,
    /// Whether the operation has ever been undone and then redone.
    pub was_reinstated: bool,
    /// The paths whose saved data was deleted. The empty path stands for all paths.
    pub expired: Vec<PathBuf>,
    /// How many lines of the head could not be read.
    pub damaged_lines: usize,
    /// The workspace's recorded path, if the workspace has been renamed since. All other paths here are current.
    pub moved_from: Option<PathBuf>,
    /// Whether another project now has the workspace's path, so that the operation's paths do not apply to it.
    pub is_foreign: bool,
    pub span: Option<(Stamp, Stamp)>,
}

impl Begin {
    pub fn new(kind: Kind, command: impl Into<OsString>, places: &Places) -> Self {
        Self {
            version: crate::store::FORMAT,
            kind,
            command: command.into(),
            cwd: places.cwd.clone(),
            workspace: places.workspace.clone(),
            identity: None,
            branch: None,
            at: Time::now(),
            session: None,
            turn: None,
            static_capture: false,
            is_edit_tool: false,
            side_effects: Vec::new(),
            reverts: None,
        }
    }
}

impl Operation {
    /// Reads the head at `path`. Returns `None` if its first line is not a sound `Begin` event.
    pub(in crate::store) fn read(id: &OperationId, path: &Path) -> io::Result<Option<Self>> {
        let mut file = File::open(path)?;
        // The lock is tested before the file is read, so that a recorder that closes meanwhile is not mistaken for
        // dead.
        let running = matches!(locks::try_shared(&file), Err(TryLockError::WouldBlock));
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let Some(mut operation) = Self::of_events(id, lines::split(&bytes).map(lines::decode), running)
        else {
            return Ok(None);
        };
        if operation.progress == Progress::Abandoned && operation.interrupted.is_none() {
            let files = [file.metadata(), path.with_extension("wal").metadata()];
            operation.interrupted = files.into_iter().flatten().map(|info| Stat::from(info).mtime).max();
        }
        Ok(Some(operation))
    }

    /// Adds up the events of a head. A `None` among the events stands for a damaged line.
    pub(in crate::store) fn of_events(
        id: &OperationId,
        mut events: impl Iterator<Item = Option<Event>>,
        is_locked: bool,
    ) -> Option<Self> {
        let Event::Begin(begin) = events.next()?? else { return None };
        let mut operation = Self {
            id: id.to_owned(),
            begin,
            progress: if is_locked { Progress::Running } else { Progress::Abandoned },
            ended: None,
            ending: None,
            closed: None,
            interrupted: None,
            has_outlived_its_turn: false,
            summary: Summary::default(),
            root: None,
            gaps: Vec::new(),
            trashes: Vec::new(),
            reversals: Vec::new(),
            was_reinstated: false,
            expired: Vec::new(),
            damaged_lines: 0,
            moved_from: None,
            is_foreign: false,
            span: None,
        };
        events.for_each(|event| operation.add(event));
        Some(operation)
    }

    fn add(&mut self, event: Option<Event>) {
        let Some(event) = event else { return self.damaged_lines += 1 };
        match event {
            Event::Begin(_) | Event::CloseRequested | Event::Optional(..) => {}
            Event::TurnEnded => self.has_outlived_its_turn = true,
            Event::Span(first, last) => self.span = Some((first, last)),
            Event::Ended(at, ending) => (self.ended, self.ending) = (Some(at), ending),
            Event::Closed(at, summary, root) => {
                (self.progress, self.closed, self.summary) = (Progress::Closed, Some(at), summary);
                self.root = root.map(|root| root.0.into());
            }
            Event::Interrupted(at) => self.interrupted = Some(at),
            Event::Gap(what) => self.gaps.push(what),
            Event::Trash(folder) => self.trashes.push(folder.0.into()),
            Event::Reverted(by, remainder) => {
                self.reversals.retain(|(known, _)| *known != by);
                self.reversals.push((by, remainder));
            }
            Event::Reinstated(by) => {
                self.reversals.retain(|(known, _)| *known != by);
                self.was_reinstated = true;
            }
            // Every path starts with the empty path, whichever drive it is on.
            Event::Expired(paths) if paths.is_empty() => self.expired = vec![PathBuf::new()],
            Event::Expired(paths) => self.expired.extend(paths.into_iter().map(|path| path.0.into())),
        }
    }

    /// Rewrites the operation's paths for a workspace that has been renamed to `to`.
    pub(super) fn move_workspace(&mut self, to: &Path) {
        let from = std::mem::replace(&mut self.begin.workspace, to.to_owned());
        let paths = [&mut self.begin.cwd].into_iter().chain(&mut self.root);
        for path in paths.chain(&mut self.expired).chain(&mut self.trashes) {
            *path = rebased(path, &from, to);
        }
    }

    pub fn is_undone(&self) -> bool {
        self.reversals.iter().any(|(_, remainder)| !remainder.partly)
    }

    /// Whether the change at this index of the journal is still in effect, because no rollback has undone it.
    pub fn still_has(&self, change: u32) -> bool {
        self.reversals.iter().all(|(_, remainder)| remainder.leaves(change))
    }

    pub fn has_expired_whole(&self) -> bool {
        self.expired.iter().any(|path| path.parent().is_none())
    }

    pub fn has_expired_at(&self, path: &Path) -> bool {
        self.expired.iter().any(|expired| path.starts_with(expired))
    }

    /// Whether the operation did something new, as opposed to being a rollback, a redo or an outside change.
    pub fn is_forward(&self) -> bool {
        !matches!(self.begin.kind, Kind::Rollback | Kind::Redo | Kind::Outside)
    }

    pub fn first_change(&self) -> Stamp {
        self.span.map_or_else(|| Stamp::of_time(self.begin.at), |(first, _)| first)
    }

    /// Returns the stamp at which the operation's last change was observed.
    pub fn last_change(&self) -> Stamp {
        let by_time = || Stamp::of_time(self.ended.or(self.interrupted).unwrap_or_else(Time::now));
        self.span.map_or_else(by_time, |(_, last)| last)
    }

    /// Whether the operation made all its changes at `time` or later. A background job may begin long before it writes.
    pub fn is_since(&self, time: Time) -> bool {
        self.begin.at >= time || self.span.is_some_and(|(first, _)| first.at >= time)
    }

    /// Whether the operation is so much older than `time` that all operations before it in the index began before
    /// `time` too. Processes that start together may reach the index out of order, but by less than a minute.
    pub fn is_well_before(&self, time: Time) -> bool {
        self.closed.unwrap_or(self.begin.at).plus_seconds(60) < time
    }

    /// Whether the operation may have changed something at, below or above `path`, judging by its head alone.
    pub fn is_near(&self, path: &Path) -> bool {
        !self.is_foreign
            && self.root.as_ref().is_some_and(|root| root.starts_with(path) || path.starts_with(root))
    }

    /// Returns the operation's session. An operation without a session counts as a session that has the operation's id.
    pub fn session_or_id(&self) -> SessionId {
        self.begin.session.clone().unwrap_or_else(|| self.id.as_str().into())
    }

    /// Returns the ids by which users know the operation: its own id, or for a rollback or redo the original commands'.
    pub fn origins(&self) -> &[OperationId] {
        let origins = self.begin.reverts.as_ref().map(|reverts| &reverts.origins[..]);
        origins.filter(|origins| !origins.is_empty()).unwrap_or(std::slice::from_ref(&self.id))
    }

    pub fn checkpoint(&self) -> Option<&str> {
        self.begin.reverts.as_ref()?.checkpoint.as_deref()
    }

    pub fn is_forced(&self) -> bool {
        self.begin.reverts.as_ref().is_some_and(|reverts| reverts.is_forced)
    }

    /// What a rollback or redo undoes.
    pub fn targets(&self) -> &[Target] {
        self.begin.reverts.as_ref().map_or(&[], |reverts| &reverts.targets)
    }

    /// Returns the newest of the operation's [origins](Self::origins).
    pub fn origin(&self) -> &OperationId {
        &self.origins()[0]
    }
}
