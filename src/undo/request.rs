//! What to undo, and what to do about changes that were made since.

use std::path::PathBuf;
use std::sync::Arc;

use crate::disk::Time;
use crate::store::{OperationId, PathChange, SessionId};

/// Which operations to undo. The default is the newest one here that changed something.
#[derive(Debug, Clone, Default)]
pub enum Selector {
    #[default]
    Newest,
    /// The id of an operation or a turn, or the start of one.
    Id(String),
    /// These operations, except for any that are undone already.
    Operations(Vec<OperationId>),
    /// This many of the newest operations in the workspace that changed something.
    Last(usize),
    /// The workspace's operations since this time.
    Since(Time),
    /// A session's id, or `last`.
    Session(String),
    /// A turn's id, or the start of one. `None` means the newest prompt here that changed something, or if there are no
    /// prompts, the newest such command.
    Turn(Option<String>),
    /// This turn and all later ones.
    SinceTurn(String),
    /// The newest rollback.
    Redo,
    /// No particular operations: the files return to the state of a checkpoint.
    Checkpoint(Arc<CheckpointChanges>),
}

/// A return to a checkpoint: all that has changed since the checkpoint was taken, whoever changed it.
#[derive(Debug)]
pub struct CheckpointChanges {
    /// The checkpoint as messages name it: "the checkpoint NAME", or "the start of turn ID".
    pub title: String,
    /// When the checkpoint was taken.
    pub at: Time,
    pub changes: Vec<PathChange>,
}

impl Selector {
    pub fn is_by_turn(&self) -> bool {
        matches!(self, Self::Turn(_) | Self::SinceTurn(_))
    }

    /// Returns whether repeating the request undoes the next older operation or turn.
    pub(super) fn walks_back(&self) -> bool {
        matches!(self, Self::Newest | Self::Turn(None))
    }
}

/// All that a caller asks of one undo: which operations, which paths, and what to do about conflicts. All paths are
/// absolute.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub selector: Selector,
    /// The session of the agent that asks, if an agent does. `guard undo` and `guard redo` with no id then choose only
    /// among that session's operations.
    pub conversation: Option<SessionId>,
    /// The paths to undo. If the list is empty, every path is undone.
    pub only: Vec<PathBuf>,
    /// The paths to leave as they are. They can be rolled back later.
    pub exclude: Vec<PathBuf>,
    /// Single hunks to undo. The other changes to a file that has a hunk here are not undone.
    pub hunks: Vec<Hunk>,
    /// Whether to keep later edits to other lines by a three-way merge, and to follow later renames.
    pub merge: bool,
    /// Whether to write git's conflict markers where a later edit overlaps the lines to undo, instead of refusing.
    pub markers: bool,
    /// Whether to also take back the later turns that conflict with the selected ones.
    pub with_later: bool,
    /// Whether to also take back unsure changes, which somebody else may have made while a command ran.
    pub include_unsure: bool,
    /// Whether to leave each conflicting path as it is and undo the others, instead of refusing.
    pub skip_conflicts: bool,
    /// Whether to leave all of `.git` as it is.
    pub keep_git: bool,
    /// Whether to leave SQLite files, and the databases that the user has added to guard, as they are.
    pub keep_databases: bool,
    /// Whether to go ahead despite conflicts. The later work is saved first, so a redo brings it back.
    pub force: bool,
    pub dry_run: bool,
    /// Whether the plan should fill in its [`texts`](super::Plan::texts), from which the user can choose hunks.
    pub lists_texts: bool,
}

/// The lines to take back in one file. The change from `written` to `wanted` is merged into the file as it is now.
#[derive(Debug, Clone)]
pub struct Hunk {
    /// Where the file is now.
    pub path: PathBuf,
    /// The whole text of the file with the lines that are to be taken back.
    pub written: Vec<u8>,
    /// The whole text of the file after those lines are taken back.
    pub wanted: Vec<u8>,
}

impl Request {
    /// Makes the request of `guard undo [TURN]`.
    pub fn turn(id: Option<String>) -> Self {
        Self { selector: Selector::Turn(id), merge: true, ..Self::default() }
    }
}
