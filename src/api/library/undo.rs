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
    /// The operation with this [`Report::id`](crate::Report::id).
    pub fn operation(id: impl Into<String>) -> Self {
        Self(undo::Request { selector: Selector::Id(id.into()), ..undo::Request::default() })
    }

    /// All that was filed under this [session](crate::Builder::session).
    pub fn session(id: impl Into<String>) -> Self {
        Self(undo::Request { selector: Selector::Session(id.into()), ..undo::Request::default() })
    }

    /// All that an agent did for the prompt with this id, keeping later edits to other lines.
    pub fn turn(id: impl Into<String>) -> Self {
        Self(undo::Request::turn(Some(id.into())))
    }

    /// As [`turn`](Self::turn), for that prompt and all after it.
    pub fn since(turn: impl Into<String>) -> Self {
        Self(undo::Request { selector: Selector::SinceTurn(turn.into()), ..undo::Request::turn(None) })
    }

    /// Also takes back the later prompts and commands that conflict with this undo, and no others.
    pub fn with_later(mut self) -> Self {
        self.0.with_later = true;
        self
    }

    /// Merges, and writes git's conflict markers where lines overlap.
    pub fn markers(mut self) -> Self {
        (self.0.merge, self.0.markers) = (true, true);
        self
    }

    /// Also takes back the files in [`Undone::unsure`].
    pub fn include_unsure(mut self) -> Self {
        self.0.include_unsure = true;
        self
    }

    /// Keeps later edits to other lines of the same files.
    pub fn merge(mut self) -> Self {
        self.0.merge = true;
        self
    }

    /// Leaves what is in conflict as it is, and undoes the rest.
    pub fn skip_conflicts(mut self) -> Self {
        self.0.skip_conflicts = true;
        self
    }

    /// Leaves all of `.git` as it is.
    pub fn keep_git(mut self) -> Self {
        self.0.keep_git = true;
        self
    }

    /// Leaves added databases and SQLite files as they are.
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
    /// Files that keep their later edits.
    pub merged: Vec<PathBuf>,
    /// Files and folders that were left out, and can be undone later.
    pub skipped: Vec<PathBuf>,
    /// The files that were left as they are, since somebody else may have written them while a command ran.
    pub unsure: Vec<PathBuf>,
    /// The effects beyond files, such as a push, which no undo takes back.
    pub stays: Vec<SideEffect>,
    /// Whether everything that the commands did is undone, apart from build output, caches and installed packages.
    pub complete: bool,
    /// All else that was left as it is, such as build output that has changed since, in words.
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
