//! What to undo, and what to do about changes that were made since.

use std::path::PathBuf;
use std::sync::Arc;

use crate::disk::Time;
use crate::store::{OperationId, PathChange, SessionId};

#[derive(Debug, Clone, Default)]
pub enum Selector {
    #[default]
    Newest,
    /// The id of an operation or a turn, or the start of one.
    Id(String),
    /// Those of these that still stand.
    Operations(Vec<OperationId>),
    Last(usize),
    Since(Time),
    /// A session's id, or `last`.
    Session(String),
    /// A turn's id, or the start of one. With none, the newest prompt here that changed something, or else the
    /// newest such operation.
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
    /// As the user knows it: "the checkpoint NAME", or "the start of turn ID".
    pub title: String,
    pub at: Time,
    pub changes: Vec<PathChange>,
}

impl Selector {
    pub fn is_by_turn(&self) -> bool {
        matches!(self, Self::Turn(_) | Self::SinceTurn(_))
    }

    /// Whether asking again takes the next older one.
    pub(super) fn walks_back(&self) -> bool {
        matches!(self, Self::Newest | Self::Turn(None))
    }
}

/// All paths are absolute.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub selector: Selector,
    /// Inside an agent, a selector that names no id keeps to this session.
    pub conversation: Option<SessionId>,
    /// If there are any, nothing else is touched.
    pub only: Vec<PathBuf>,
    /// Left as they are, to be rolled back later.
    pub exclude: Vec<PathBuf>,
    /// Of each of these files, nothing else is undone.
    pub hunks: Vec<Hunk>,
    /// Keeps later edits to other lines, and follows later renames.
    pub merge: bool,
    /// Where lines overlap, writes git's conflict markers.
    pub markers: bool,
    /// Also takes back the later turns that conflict with it.
    pub with_later: bool,
    /// Also takes back what may have been somebody else's doing.
    pub include_unsure: bool,
    /// Leaves out what is in conflict.
    pub skip_conflicts: bool,
    /// Leaves all of `.git` as it is.
    pub keep_git: bool,
    /// Leaves added databases and SQLite files as they are.
    pub keep_databases: bool,
    pub force: bool,
    pub dry_run: bool,
    /// Has the plan list its [`texts`](super::Plan::texts), to choose hunks from.
    pub lists_texts: bool,
}

/// The lines to take back in one file: the difference between two texts, which is merged into it as it is now.
#[derive(Debug, Clone)]
pub struct Hunk {
    /// Where the file is now.
    pub path: PathBuf,
    pub written: Vec<u8>,
    pub wanted: Vec<u8>,
}

impl Request {
    /// As `guard undo [TURN]` asks.
    pub fn turn(id: Option<String>) -> Self {
        Self { selector: Selector::Turn(id), merge: true, ..Self::default() }
    }
}
