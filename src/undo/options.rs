//! The options of `guard undo`. The command line and an agent's `/guard:undo` take the same ones.

use std::path::PathBuf;

use super::request::{Request, Selector};
use crate::disk::places::Places;

// The options that choose what to take back. A doc comment here would become the help text of the command.
#[derive(Debug, clap::Args)]
pub struct UndoSelection {
    /// The turn; by default the newest prompt here that changed something, or with no turns the newest such command
    turn: Option<String>,
    /// This turn and all after it
    #[arg(long, value_name = "TURN", conflicts_with = "turn")]
    since: Option<String>,
    /// Only this file or folder; may be repeated
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Refuse if a file was edited since, even in other lines
    #[arg(long)]
    no_merge: bool,
    /// Merging is the default. The flag is accepted because a refusal may suggest it.
    #[arg(long, hide = true, overrides_with = "no_merge")]
    merge: bool,
}

// The options that say how to treat conflicts, and what to leave out of the undo.
#[derive(Debug, clap::Args)]
pub struct UndoOptions {
    /// Also take back the later turns that conflict with it, and no others
    #[arg(long)]
    with_later: bool,
    /// Where lines overlap, write git's conflict markers and go on
    #[arg(long)]
    markers: bool,
    /// Also take back what somebody else may have written while a command ran
    #[arg(long)]
    include_unsure: bool,
    /// Leave this file or folder as it is; may be repeated
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// Leave what is in conflict as it is, and do the rest
    #[arg(long)]
    skip_conflicts: bool,
    /// Leave all of .git as it is: commits, branches and the index
    #[arg(long)]
    keep_git: bool,
    /// Leave added databases and SQLite files as they are
    #[arg(long)]
    keep_databases: bool,
}

impl UndoSelection {
    /// Returns a request for the chosen turns and paths.
    pub fn request(self, places: &Places) -> Request {
        let selector = self.since.map_or(Selector::Turn(self.turn), Selector::SinceTurn);
        let only = self.path.iter().map(|path| places.absolute(path)).collect();
        Request { selector, only, merge: self.merge || !self.no_merge, ..Request::default() }
    }
}

impl UndoOptions {
    /// Returns `request` with these options set on it.
    pub fn apply_to(&self, request: Request, places: &Places) -> Request {
        let Self { with_later, markers, include_unsure, skip_conflicts, keep_git, keep_databases, .. } =
            *self;
        let exclude = self.exclude.iter().map(|path| places.absolute(path)).collect();
        Request {
            with_later,
            markers,
            include_unsure,
            skip_conflicts,
            keep_git,
            keep_databases,
            exclude,
            merge: request.merge || markers,
            ..request
        }
    }
}
