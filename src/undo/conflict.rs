//! What stands in the way of an undo, and the words for it.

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
    /// A description that replaces the usual words for `why`, such as what happened to a ref in git's terms.
    pub account: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConflictKind {
    Edited,
    /// The file was edited later, in or next to the lines that the operation changed.
    Overlaps,
    Removed,
    Created,
    Metadata,
    Git,
    /// The path is a database that somebody has written to since.
    Written,
    /// The path is a database whose present state cannot be saved.
    Unreachable,
    SavedMissing,
    SavedAltered,
}

impl ConflictKind {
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
            Self::SavedMissing => "cannot be restored: its saved copy is missing",
            Self::SavedAltered => "cannot be restored as it was: its saved copy has been altered",
        }
    }

    pub fn is_loss(self) -> bool {
        matches!(self, Self::SavedMissing | Self::SavedAltered)
    }
}

impl Conflict {
    pub fn reason(&self) -> &str {
        self.account.as_deref().unwrap_or(self.why.in_words())
    }

    pub fn describe(&self, places: &Places) -> String {
        match &self.account {
            Some(account) => account.clone(),
            None => format!("{} {}", places.show(&self.path), self.why.in_words()),
        }
    }
}
