//! The library's types for choosing what to undo, and for the result.

use std::path::PathBuf;

use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::store::SideEffect;
use crate::undo::{self, Outcome, Selector};

/// What [`Guard::undo`](crate::Guard::undo) is to take back, and what to do about later changes.
#[derive(Debug, Clone)]
#[must_use]
pub struct Undo(undo::Request);

impl Undo {
    /// Selects one command by its [`Report::id`](crate::Report::id).
    pub fn operation(id: impl Into<String>) -> Self {
        Self(undo::Request { selector: Selector::Id(id.into()), ..undo::Request::default() })
    }

    /// Selects every command of the session `id`, as set with [`Builder::session`](crate::Builder::session).
    pub fn session(id: impl Into<String>) -> Self {
        Self(undo::Request { selector: Selector::Session(id.into()), ..undo::Request::default() })
    }

    /// Selects all that an agent did for one prompt, by the id that `guard log` shows for that prompt. Later edits to
    /// other lines of the same files are kept.
    pub fn turn(id: impl Into<String>) -> Self {
        Self(undo::Request::turn(Some(id.into())))
    }

    /// Selects all that an agent did for one prompt and for every prompt after it. `turn` is the id that `guard log`
    /// shows for the first prompt. Later edits to other lines of the same files are kept.
    pub fn since(turn: impl Into<String>) -> Self {
        Self(undo::Request { selector: Selector::SinceTurn(turn.into()), ..undo::Request::turn(None) })
    }

    /// Also takes back the later prompts and commands that conflict with this undo, and no others.
    pub fn with_later(mut self) -> Self {
        self.0.with_later = true;
        self
    }

    /// Keeps later edits to the same files, and writes git's conflict markers where they overlap the lines being
    /// undone.
    pub fn markers(mut self) -> Self {
        (self.0.merge, self.0.markers) = (true, true);
        self
    }

    /// Also takes back the files that somebody else may have written while a command ran. By default those are left as
    /// they are, and listed in [`Undone::unsure`].
    pub fn include_unsure(mut self) -> Self {
        self.0.include_unsure = true;
        self
    }

    /// Keeps later edits to other lines of the same files.
    pub fn merge(mut self) -> Self {
        self.0.merge = true;
        self
    }

    /// Leaves the files that conflict with later changes as they are, and undoes the other files.
    pub fn skip_conflicts(mut self) -> Self {
        self.0.skip_conflicts = true;
        self
    }

    /// Leaves all of `.git` as it is, including commits, branches and the index.
    pub fn keep_git(mut self) -> Self {
        self.0.keep_git = true;
        self
    }

    /// Leaves SQLite files, and the databases that were added with `guard db add`, as they are.
    pub fn keep_databases(mut self) -> Self {
        self.0.keep_databases = true;
        self
    }

    /// Leaves this file or folder as it is. A relative path starts from the workspace.
    pub fn exclude(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.exclude.push(path.into());
        self
    }

    pub(super) fn into_request(self, places: &Places) -> undo::Request {
        let exclude =
            self.0.exclude.iter().map(|path| places.absolute(&places.workspace.join(path))).collect();
        undo::Request { exclude, ..self.0 }
    }
}

/// What an undo did. All paths are absolute.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Undone {
    /// The changes that the undo made.
    pub changes: Vec<Change>,
    /// The files that were merged, and so keep their later edits.
    pub merged: Vec<PathBuf>,
    /// The files and folders that were left out of this undo, and that can still be undone later.
    pub skipped: Vec<PathBuf>,
    /// The files that were left as they are, since somebody else may have written them while a command ran.
    pub unsure: Vec<PathBuf>,
    /// The commands' effects on things other than files, such as a `git push`, which cannot be undone.
    pub stays: Vec<SideEffect>,
    /// Whether everything that the commands did is undone, apart from build output, caches and installed packages.
    pub complete: bool,
    /// Messages about anything else that was left as it is, such as build output that has changed since.
    pub warnings: Vec<String>,
}

impl Undone {
    pub(super) fn of(outcome: Outcome, places: &Places) -> Self {
        let warnings = outcome.warnings(places);
        let (complete, changes, report) = (outcome.is_complete(), outcome.plan.changes, outcome.plan.report);
        Self {
            changes,
            merged: report.merged,
            skipped: report.skipped,
            unsure: report.unsure,
            stays: report.stays,
            complete,
            warnings,
        }
    }
}
