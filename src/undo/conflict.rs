//! Describes the conflicts that keep an undo from going ahead.

use std::path::PathBuf;

use crate::disk::places::Places;
use crate::store::OperationId;

/// A path at which an undo would destroy a later change, or cannot restore what was there. A plan with a conflict is
/// carried out only with `--force`.
#[derive(Debug, Clone)]
pub struct Conflict {
    /// The operation that cannot be undone, by the id that the log shows.
    pub id: OperationId,
    pub path: PathBuf,
    pub why: ConflictKind,
    /// Whether `--merge` would resolve the conflict.
    pub merges: bool,
    /// The git folder that holds the path, if any.
    pub repository: Option<PathBuf>,
    /// A message that replaces the standard one for `why`, such as "branch main was moved after it ran".
    pub description: Option<String>,
}

/// Why a path cannot be undone safely.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConflictKind {
    /// The file's content was changed later.
    Edited,
    /// The file was edited later, in or next to the lines that the operation changed.
    Overlaps,
    /// The file, or a folder above it, was moved or deleted later.
    Removed,
    /// Another file was later created at a path that the undo needs.
    Created,
    /// The file's mode, owner or extended attributes were changed later.
    Metadata,
    /// Restoring a ref, the index or a whole repository would lose later work in git, or corrupt the repository.
    Git,
    /// The path is a database that somebody has written to since.
    Written,
    /// The path is a database whose present state cannot be saved.
    Unreachable,
    /// The operation deleted the file, and a program that had the file open has written to it since.
    WrittenWhileDeleted,
    /// The saved version of the file is gone.
    SavedMissing,
    /// The saved version of the file has been changed or damaged.
    SavedAltered,
}

impl ConflictKind {
    /// Returns the part of a message that follows the path. In that text, "it" is the operation being undone.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Edited => "was edited after it ran",
            Self::Overlaps => "was edited after it ran, in or next to the same lines",
            Self::Removed => "was moved or deleted after it ran",
            Self::Created => "was created after it ran",
            Self::Metadata => "had its mode, owner or attributes changed after it ran",
            Self::Git => "was changed by git after it ran",
            Self::Written => "is a database that was written to after it ran",
            Self::Unreachable => "is a database that cannot be reached",
            Self::WrittenWhileDeleted => "was written to after it ran, by a program that still had it open",
            Self::SavedMissing => "cannot be restored: its saved copy is missing",
            Self::SavedAltered => "cannot be restored as it was: its saved copy has been altered",
        }
    }

    /// Returns whether the problem is a missing or altered saved copy, as opposed to a later change.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::SavedMissing | Self::SavedAltered)
    }
}

impl Conflict {
    pub fn reason(&self) -> &str {
        self.description.as_deref().unwrap_or(self.why.in_words())
    }

    pub fn describe(&self, places: &Places) -> String {
        match &self.description {
            Some(description) => description.clone(),
            None => format!("{} {}", places.show(&self.path), self.why.in_words()),
        }
    }
}
