//! Lists the paths that an undo merges, leaves out or cannot restore.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::store::SideEffect;
use crate::text::bytes_json::list;

/// The material for an undo's warnings: every path that is merged, left out or lost, and every effect that remains. The
/// report is stored with the steps, so that a process which finishes an interrupted rollback gives the same warnings.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// Files that keep their later edits.
    #[serde(with = "list")]
    pub merged: Vec<PathBuf>,
    /// Files that get conflict markers.
    #[serde(with = "list")]
    pub marked: Vec<PathBuf>,
    /// Paths that are left out, and can be rolled back later.
    #[serde(with = "list")]
    pub skipped: Vec<PathBuf>,
    /// Files that are not undone, because somebody else may have written them while a command ran.
    #[serde(with = "list")]
    pub unsure: Vec<PathBuf>,
    /// Build folders that are not undone, because they have changed since or were not saved.
    #[serde(with = "list")]
    pub stale: Vec<PathBuf>,
    /// Shared caches, such as `~/.npm`, which are not undone.
    #[serde(with = "list")]
    pub caches: Vec<PathBuf>,
    /// Paths that cannot be restored, because their saved copies have expired.
    #[serde(with = "list")]
    pub expired: Vec<PathBuf>,
    /// Paths that cannot be restored as they were, because they were not saved, or their copy is gone or altered.
    #[serde(with = "list")]
    pub lost: Vec<PathBuf>,
    /// Folders that the operations created, and that are not removed because others have put files in them.
    #[serde(with = "list")]
    pub kept: Vec<PathBuf>,
    /// Files that were deleted from an agent's own state, and are restored only when asked for by path.
    #[serde(with = "list")]
    pub spared: Vec<PathBuf>,
    /// Hard-linked files that come back as copies, and so no longer share their content with their other names.
    #[serde(with = "list")]
    pub unlinked: Vec<PathBuf>,
    /// The commands' effects outside files, such as a `git push`, which an undo cannot take back.
    pub stays: Vec<SideEffect>,
    /// A message for each reason why the operations may have changed more than was recorded.
    pub doubts: Vec<String>,
    /// A message for each operation that cannot be undone at all, because its journal cannot be read.
    pub unreadable: Vec<String>,
    /// Any other messages for the user.
    pub remarks: Vec<String>,
}
