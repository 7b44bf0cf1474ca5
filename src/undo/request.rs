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
    Last(usize),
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
    Checkpoint(Arc<WayBack>),
}

/// All that has changed since a checkpoint, whoever changed it.
#[derive(Debug)]
pub struct WayBack {
    /// The checkpoint as messages name it: "the checkpoint NAME", or "the start of turn ID".
    pub title: String,
    pub at: Time,
    pub changes: Vec<PathChange>,
}

impl Selector {
    pub fn is_by_turn(&self) -> bool {
        matches!(self, Self::Turn(_) | Self::SinceTurn(_))
    }

    /// Whether repeating the request undoes the next older operation or turn.
    pub(super) fn walks_back(&self) -> bool {
        matches!(self, Self::Newest | Self::Turn(None))
    }
}

/// All that a caller asks of one undo: which operations, which paths, and what to do about conflicts. All paths are
/// absolute.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub selector: Selector,
    /// Inside an agent, a selector that names no id keeps to this session.
    pub conversation: Option<SessionId>,
    /// The paths to undo. If the list is empty, every path is undone.
    pub only: Vec<PathBuf>,
    /// The paths to leave as they are. They can be rolled back later.
    pub exclude: Vec<PathBuf>,
    /// The hunks to undo. Nothing else is undone in their files.
    pub hunks: Vec<Hunk>,
    /// Keeps later edits to other lines, and follows later renames.
    pub merge: bool,
    /// Where lines overlap, writes git's conflict markers.
    pub markers: bool,
    /// Also takes back the later turns that conflict with the selected ones.
    pub with_later: bool,
    /// Also takes back unsure changes, which somebody else may have made.
    pub include_unsure: bool,
    /// Leaves out what is in conflict.
    pub skip_conflicts: bool,
    /// Leaves all of `.git` as it is.
    pub keep_git: bool,
    /// Leaves added databases and SQLite files as they are.
    pub keep_databases: bool,
    pub force: bool,
    pub dry_run: bool,
    /// Makes the plan list its [`texts`](super::Plan::texts), so that the user can choose hunks from them.
    pub lists_texts: bool,
}

/// The lines to take back in one file. The change from `written` to `wanted` is merged into the file as it is now.
#[derive(Debug, Clone)]
pub struct Hunk {
    /// Where the file is now.
    pub path: PathBuf,
    pub written: Vec<u8>,
    pub wanted: Vec<u8>,
}

impl Request {
    /// Makes the request of `guard undo [TURN]`.
    pub fn turn(id: Option<String>) -> Self {
        Self { selector: Selector::Turn(id), merge: true, ..Self::default() }
    }
}
