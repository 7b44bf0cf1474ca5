//! The lists of what an undo does not simply take back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::store::SideEffect;
use crate::text::bytes_json::list;

/// Everything that a plan does not simply take back, for the warnings. The report is stored with the steps, so that a
/// process which finishes an interrupted rollback gives the same warnings.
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
    /// Files that somebody else may have written while a command ran, and that stay.
    #[serde(with = "list")]
    pub unsure: Vec<PathBuf>,
    /// Build folders that have changed since, or were not saved, and stay.
    #[serde(with = "list")]
    pub stale: Vec<PathBuf>,
    /// Shared caches, which stay.
    #[serde(with = "list")]
    pub caches: Vec<PathBuf>,
    /// Paths that cannot come back, since what was saved of them has expired.
    #[serde(with = "list")]
    pub expired: Vec<PathBuf>,
    /// Paths that cannot come back as they were, since they were not saved, or their copy is gone or altered.
    #[serde(with = "list")]
    pub lost: Vec<PathBuf>,
    /// Folders that the operations made, and that stay because others have put files in them.
    #[serde(with = "list")]
    pub kept: Vec<PathBuf>,
    /// Files that were deleted from an agent's own state, and are restored only when asked for by path.
    #[serde(with = "list")]
    pub spared: Vec<PathBuf>,
    /// Hard-linked files that come back as copies, and so no longer share their content with their other names.
    #[serde(with = "list")]
    pub unlinked: Vec<PathBuf>,
    /// What the commands did beyond files.
    pub stays: Vec<SideEffect>,
    /// Why the records may not tell all that was changed.
    pub doubts: Vec<String>,
    /// Why some of the operations cannot be undone at all.
    pub unreadable: Vec<String>,
    pub remarks: Vec<String>,
}
