//! The events in an operation's *head*, which is the file that says what ran and what has become of it, and the
//! [`Operation`] that is read from them.
//!
//! The serialised types here are part of the store's format. Fields and variants may be added, but the existing ones
//! must not change.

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

/// What made an operation's changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A shell command.
    Exec,
    /// What an agent did with its own tools, between commands.
    Edits,
    /// A run of `guard apply`.
    Apply,
    /// A run of `guard trash restore`.
    Restore,
    /// A run of `guard rollback` or `guard undo`.
    Rollback,
    /// The rollback of a rollback. The operations that had been undone are then in effect again.
    Redo,
    /// Changes that a snapshot found and that no command or tool call made. These are mostly the user's own edits.
    Outside,
}

/// All that is known of an operation when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Begin {
    /// The store format in which this head and its journal are written. An operation of another format cannot be
    /// undone, but other operations still can.
    #[serde(default)]
    pub version: u32,
    pub kind: Kind,
    /// The command, with secrets masked. A rollback or redo has the text of the original command that it undoes or
    /// redoes.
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
    /// The process id of the supervisor that recorded the operation, under syscall capture. A supervisor orders its own
    /// operations' changes to a file, so only operations of different supervisors can race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supervisor: Option<u32>,
    /// Whether only the files that the command's preview named were saved, so that other changes went unrecorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub static_capture: bool,
    /// Whether the operation is a call of an agent's edit tool. Files that such a tool writes never count as build
    /// output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_edit_tool: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub side_effects: Vec<SideEffect>,
    /// The paths that the command names, and that lie in a shared cache such as `~/.npm` or contain one. An undo
    /// restores a shared cache only at these paths.
    #[serde(default, with = "bytes_json::list", skip_serializing_if = "Vec::is_empty")]
    pub named_cache_paths: Vec<PathBuf>,
    /// What the operation undoes, if it is a rollback or a redo.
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
    /// Whether the effect is on the project's own database. An undo reverts such an effect if the user has added that
    /// database to guard.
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
    /// Something else was changed irreversibly.
    Other,
}

/// What a rollback or redo undoes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reverts {
    /// The operations that are undone, newest first. A return to a checkpoint may have none.
    pub targets: Vec<Target>,
    /// The original operations, newest first. For a redo of a rollback of `rm a`, `targets` has the rollback and
    /// `origins` has `rm a`.
    pub origins: Vec<OperationId>,
    /// The turn to which the `origins` belong, if they all belong to the same turn.
    pub turn: Option<TurnId>,
    /// Whether the rollback overwrote somebody's later work. That work is then saved among the rollback's changes.
    pub is_forced: bool,
    /// What `rollback --to` went back to, as messages name it: "the checkpoint NAME" or "the start of turn ID". A redo
    /// of that rollback has the same value.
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
    /// Whether the operation counts as only partly undone. This is false if `left` has only changes to build output or
    /// shared caches, and changes that somebody else may have made.
    pub partly: bool,
}

impl Remainder {
    /// Makes a remainder from the journal indexes of the changes that were not undone, in ascending order.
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

    /// Returns whether the rollback left the change at this index of the journal in effect.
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
    /// The command returned. Its background jobs may still be running.
    Ended(Time, Option<Ending>),
    /// Recording has ended. The last field is the deepest folder that contains every change.
    Closed(Time, Summary, Option<Bytes>),
    /// The recording process died, and was last alive at this time.
    Interrupted(Time),
    /// A message about changes that guard knows it did not record.
    Gap(String),
    /// The operation has this trash folder on another filesystem.
    Trash(Bytes),
    /// Asks the supervisor to close the operation, and to record any further changes in a new operation.
    CloseRequested,
    /// Asks the supervisor to close the operation of a background job, because the agent has finished its turn. The
    /// job's further changes are recorded in operations that belong to no turn.
    TurnEnded,
    /// The rollback with this id undid the operation, except for the remainder.
    Reverted(OperationId, Remainder),
    /// The rollback with this id has itself been undone, so its `Reverted` event no longer counts.
    Reinstated(OperationId),
    /// The saved data for these paths was deleted. An empty list means all paths.
    Expired(Vec<Bytes>),
    /// When the operation's first change began, and when the result of its last change was recorded, as positions in
    /// the store's order of changes.
    Span(Stamp, Stamp),
    /// A named value that a later version of guard adds, and that a reader may ignore.
    Optional(String, serde_json::Value),
}

/// Whether an operation is still being recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The command, or a background job that it started, is still running.
    Running,
    /// The recording process died, and nobody has closed the operation yet.
    Abandoned,
    /// Recording has ended.
    Closed,
}

/// One entry in the history: a command, a call of an agent's tool, a rollback, or changes made outside guard.
///
/// This value is built from the events that the operation's head had when it was read. The changes themselves are in
/// the journal, which [`Store::journal`](crate::store::Store::journal) reads. If the workspace has been renamed, the
/// paths here use its new name.
#[derive(Debug, Clone)]
pub struct Operation {
    pub id: OperationId,
    pub begin: Begin,
    pub progress: Progress,
    /// When the command returned.
    pub ended: Option<Time>,
    pub ending: Option<Ending>,
    /// When recording ended. That is later than `ended` if the command left a background job.
    pub closed: Option<Time>,
    /// When the recording process was last alive, if it died.
    pub interrupted: Option<Time>,
    /// Whether the operation was still running, as a background job, when the agent finished its turn.
    pub has_outlived_its_turn: bool,
    pub summary: Summary,
    /// The deepest folder that contains all the operation's changes.
    pub root: Option<PathBuf>,
    /// Messages about changes that guard knows it did not record.
    pub gaps: Vec<String>,
    /// The operation's trash folders outside the store.
    pub trashes: Vec<PathBuf>,
    /// The rollbacks that have undone all or part of the operation, and have not been undone themselves.
    pub reversals: Vec<(OperationId, Remainder)>,
    /// Whether the operation has ever been undone and then redone.
    pub was_reinstated: bool,
    /// The paths whose saved data was deleted. The empty path means all paths.
    pub expired: Vec<PathBuf>,
    /// How many lines of the head could not be read.
    pub damaged_lines: usize,
    /// The workspace's recorded path, if the workspace has been renamed since. All other paths here are current.
    pub moved_from: Option<PathBuf>,
    /// Whether another project now has the workspace's path. The operation's paths then lead to that project's files,
    /// and must not be used.
    pub is_foreign: bool,
    /// The positions of the operation's first and last change in the store's order of changes.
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
            supervisor: None,
            static_capture: false,
            is_edit_tool: false,
            side_effects: Vec::new(),
            named_cache_paths: Vec::new(),
            reverts: None,
        }
    }
}

impl Operation {
    /// Reads the head at `path`. Returns `None` if its first line is not a valid `Begin` event.
    pub(in crate::store) fn read(id: &OperationId, path: &Path) -> io::Result<Option<Self>> {
        let mut file = File::open(path)?;
        // The recording process holds a lock on the head. The lock is tested before the file is read, because otherwise
        // a process that closes the operation between the two steps would look as if it had died.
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

    /// Builds an operation from the events of its head, in which `None` is a damaged line. `is_locked` says whether a
    /// process is still recording. Returns `None` unless the first event is `Begin`.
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
            // The empty path means all paths. Unlike `/`, it is also a prefix of paths that start with a Windows drive.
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

    /// Returns whether a rollback that is still in effect has undone the whole operation.
    pub fn is_undone(&self) -> bool {
        self.reversals.iter().any(|(_, remainder)| !remainder.partly)
    }

    /// Returns whether the change at this index of the journal is still in effect, because no rollback has undone it.
    pub fn is_change_in_effect(&self, change: u32) -> bool {
        self.reversals.iter().all(|(_, remainder)| remainder.leaves(change))
    }

    /// Returns whether all the operation's saved data has been deleted.
    pub fn has_expired_whole(&self) -> bool {
        self.expired.iter().any(|path| path.parent().is_none())
    }

    /// Returns whether a clean-up has deleted what the operation saved of `path`.
    pub fn has_expired_at(&self, path: &Path) -> bool {
        self.expired.iter().any(|expired| path.starts_with(expired))
    }

    /// Returns whether the operation did something new, as opposed to being a rollback, a redo or a record of changes
    /// made outside guard.
    pub fn is_forward(&self) -> bool {
        !matches!(self.begin.kind, Kind::Rollback | Kind::Redo | Kind::Outside)
    }

    pub fn first_change(&self) -> Stamp {
        self.span.map_or_else(|| Stamp::of_time(self.begin.at), |(first, _)| first)
    }

    /// Returns the position in the store's order of changes at which the result of the operation's last change was
    /// recorded.
    pub fn last_change(&self) -> Stamp {
        let by_time = || Stamp::of_time(self.ended.or(self.interrupted).unwrap_or_else(Time::now));
        self.span.map_or_else(by_time, |(_, last)| last)
    }

    /// Returns whether the operation made all its changes at `time` or later. The operation itself may have begun
    /// earlier, as a background job does.
    pub fn is_since(&self, time: Time) -> bool {
        self.begin.at >= time || self.span.is_some_and(|(first, _)| first.at >= time)
    }

    /// Returns whether the operation is so much older than `time` that all operations before it in the index began
    /// before `time` too. Processes that start together may append to the index out of order, but by less than a
    /// minute.
    pub fn is_well_before(&self, time: Time) -> bool {
        self.closed.unwrap_or(self.begin.at).plus_seconds(60) < time
    }

    /// Returns whether the operation may have changed something at, below or above `path`. This does not read the
    /// journal.
    pub fn is_near(&self, path: &Path) -> bool {
        !self.is_foreign
            && self.root.as_ref().is_some_and(|root| root.starts_with(path) || path.starts_with(root))
    }

    /// Returns the operation's session. An operation without a session counts as a session that has the operation's id.
    pub fn session_or_id(&self) -> SessionId {
        self.begin.session.clone().unwrap_or_else(|| self.id.as_str().into())
    }

    /// Returns the ids by which users know the operation. For a rollback or redo these are the ids of the original
    /// operations, and otherwise the operation's own id.
    pub fn origins(&self) -> &[OperationId] {
        let origins = self.begin.reverts.as_ref().map(|reverts| &reverts.origins[..]);
        origins.filter(|origins| !origins.is_empty()).unwrap_or(std::slice::from_ref(&self.id))
    }

    /// Returns the checkpoint or turn that the operation went back to, if it is a `rollback --to` or the redo of one.
    pub fn checkpoint(&self) -> Option<&str> {
        self.begin.reverts.as_ref()?.checkpoint.as_deref()
    }

    /// Returns whether the operation is a rollback that overwrote somebody's later work.
    pub fn is_forced(&self) -> bool {
        self.begin.reverts.as_ref().is_some_and(|reverts| reverts.is_forced)
    }

    /// Returns the operations that a rollback or redo undoes. Other operations have no targets.
    pub fn targets(&self) -> &[Target] {
        self.begin.reverts.as_ref().map_or(&[], |reverts| &reverts.targets)
    }

    /// Returns the newest of the operation's [origins](Self::origins).
    pub fn origin(&self) -> &OperationId {
        &self.origins()[0]
    }
}
