//! An operation as its head describes it.
//!
//! These types are part of the store's format: add to them, never change them.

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
    /// `trash restore`.
    Restore,
    Rollback,
    /// The rollback of a rollback. The operations that were undone then stand again.
    Redo,
    /// What a snapshot found changed, and no call claims. That is mostly the user's own work.
    Outside,
}

/// All that is known of an operation when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Begin {
    /// The format of this head and its journal. An operation of another one blocks only itself.
    #[serde(default)]
    pub version: u32,
    pub kind: Kind,
    /// With secrets masked. A rollback or redo repeats the command of its origin.
    #[serde(with = "bytes_json")]
    pub command: OsString,
    #[serde(with = "bytes_json")]
    pub cwd: PathBuf,
    #[serde(with = "bytes_json")]
    pub workspace: PathBuf,
    /// Of the workspace. The store fills it in.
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
    /// Only what the preview named was saved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub static_capture: bool,
    /// It is a call of an edit tool, whose files are work wherever they lie.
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
    /// The command that would mend it once the files are back, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// It went to the project's own database, so it does not stay if that was added and goes back too.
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
    /// Newest first. A return to a checkpoint may have none.
    pub targets: Vec<Target>,
    /// The commands at the start of the chain of rollbacks and redos, newest first.
    pub origins: Vec<OperationId>,
    /// The turn that those make up, if they are all of one.
    pub turn: Option<TurnId>,
    /// It went ahead over somebody's later work, which is therefore among its changes.
    pub is_forced: bool,
    /// The checkpoint or turn that the first rollback of the chain went back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub id: OperationId,
    #[serde(flatten)]
    pub remainder: Remainder,
    /// The rollback left all of it, as when `--path` names none of its files. It then gets no mark.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_untouched: bool,
}

/// What a rollback leaves of one operation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remainder {
    /// The changes that were not undone, as ranges of places in the journal. Each range includes its end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<(u32, u32)>,
    /// Whether those matter. Build output, shared caches and unsure changes do not keep an operation standing.
    pub partly: bool,
}

impl Remainder {
    /// `left` are places in a journal, in order.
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
    /// Nothing more will be journaled. Holds the deepest folder with every change in it.
    Closed(Time, Summary, Option<Bytes>),
    /// Its recorder died, and was last alive at this time.
    Interrupted(Time),
    /// Something that was not captured.
    Gap(String),
    /// Its trash folder on another filesystem.
    Trash(Bytes),
    /// Asks a running recorder to close it, and to go on in a new operation.
    CloseRequested,
    /// Asks the same of a background job whose turn is over. Its later operations belong to no turn.
    TurnEnded,
    /// This rollback undid it.
    Reverted(OperationId, Remainder),
    /// This rollback has been undone in turn, so it counts no more.
    Reinstated(OperationId),
    /// The saved data for these paths was dropped; with no paths, all of it.
    Expired(Vec<Bytes>),
    /// The stamps of its first change, and of its last look at one.
    Span(Stamp, Stamp),
    /// Something that a later guard adds, by name, and that a reader may pass over.
    Optional(String, serde_json::Value),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The command, or a background job of it, still runs.
    Running,
    /// Its recorder died, and nobody has closed it yet.
    Abandoned,
    Closed,
}

/// One command, one call of an agent's tool, or one rollback: the sum of the events in its head.
#[derive(Debug, Clone)]
pub struct Operation {
    pub id: OperationId,
    pub begin: Begin,
    pub progress: Progress,
    pub ended: Option<Time>,
    pub ending: Option<Ending>,
    pub closed: Option<Time>,
    /// When its recorder was last alive, if it died.
    pub interrupted: Option<Time>,
    pub has_outlived_its_turn: bool,
    pub summary: Summary,
    /// The deepest folder that holds all its changes.
    pub root: Option<PathBuf>,
    pub gaps: Vec<String>,
    /// Its trash folders outside the store.
    pub trashes: Vec<PathBuf>,
    /// The rollbacks that have undone all or part of it, and have not been undone themselves.
    pub reversals: Vec<(OperationId, Remainder)>,
    /// It has been undone and redone.
    pub was_reinstated: bool,
    /// The paths whose saved data was dropped; `/` stands for all.
    pub expired: Vec<PathBuf>,
    /// Lines of the head that could not be read.
    pub damaged_lines: usize,
    /// Where its workspace was, if that has been renamed. Its other paths are those of today.
    pub moved_from: Option<PathBuf>,
    /// Another project lies where its workspace was, so its paths mean nothing there.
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
    /// Returns `None` if the file does not begin as a head does.
    pub(in crate::store) fn read(id: &OperationId, path: &Path) -> io::Result<Option<Self>> {
        let mut file = File::open(path)?;
        // The lock is tested first, so that a recorder that closes meanwhile is not taken for dead.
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

    /// `None` among the events stands for a damaged line.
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
            // Every path starts with the empty one, on whichever drive it lies.
            Event::Expired(paths) if paths.is_empty() => self.expired = vec![PathBuf::new()],
            Event::Expired(paths) => self.expired.extend(paths.into_iter().map(|path| path.0.into())),
        }
    }

    /// Makes its paths those of a workspace that has been renamed to `to`.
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

    /// Whether the change at this place in its journal has not been undone.
    pub fn still_has(&self, change: u32) -> bool {
        self.reversals.iter().all(|(_, remainder)| remainder.leaves(change))
    }

    pub fn has_expired_whole(&self) -> bool {
        self.expired.iter().any(|path| path.parent().is_none())
    }

    pub fn has_expired_at(&self, path: &Path) -> bool {
        self.expired.iter().any(|expired| path.starts_with(expired))
    }

    /// Whether it is a command or a tool call, as opposed to a rollback, a redo or an outside change.
    pub fn is_forward(&self) -> bool {
        !matches!(self.begin.kind, Kind::Rollback | Kind::Redo | Kind::Outside)
    }

    pub fn first_change(&self) -> Stamp {
        self.span.map_or_else(|| Stamp::of_time(self.begin.at), |(first, _)| first)
    }

    /// When it last changed something, or saw what a job of it had written.
    pub fn last_change(&self) -> Stamp {
        let by_time = || Stamp::of_time(self.ended.or(self.interrupted).unwrap_or_else(Time::now));
        self.span.map_or_else(by_time, |(_, last)| last)
    }

    /// Whether it made all its changes at `time` or later. A job may make its first long after it began.
    pub fn is_since(&self, time: Time) -> bool {
        self.begin.at >= time || self.span.is_some_and(|(first, _)| first.at >= time)
    }

    /// Whether all that the index lists before it began before `time` too. Guards that start together may
    /// reach the index out of order, by less than a minute.
    pub fn is_well_before(&self, time: Time) -> bool {
        self.closed.unwrap_or(self.begin.at).plus_seconds(60) < time
    }

    /// Whether it changed something in or above `path`, as far as its head says.
    pub fn is_near(&self, path: &Path) -> bool {
        !self.is_foreign
            && self.root.as_ref().is_some_and(|root| root.starts_with(path) || path.starts_with(root))
    }

    /// What groups it with the operations that a guarded process may call its own.
    pub fn session_or_id(&self) -> SessionId {
        self.begin.session.clone().unwrap_or_else(|| self.id.as_str().into())
    }

    /// The ids that people know it by: those of the commands that a rollback or redo goes back to.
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

    /// The newest of its [origins](Self::origins).
    pub fn origin(&self) -> &OperationId {
        &self.origins()[0]
    }
}
