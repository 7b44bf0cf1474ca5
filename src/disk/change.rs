//! The description of one change to one path, as shown by previews, reports, `guard show` and `guard apply`.

use std::path::PathBuf;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::text::escape::for_json;

/// What happens to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The path did not exist before.
    Create,
    /// The path no longer exists.
    Delete,
    /// The file's content is overwritten, truncated or replaced.
    Modify,
    /// The file grows, and keeps its old content.
    Append,
    /// The file or folder comes from [`Change::from`].
    Move,
    /// Only the mode, owner, times or extended attributes change.
    Metadata,
}

impl ChangeKind {
    /// Every kind, with the most serious first.
    pub(crate) const ALL: [Self; 6] =
        [Self::Delete, Self::Modify, Self::Metadata, Self::Move, Self::Append, Self::Create];
}

/// How much a change covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// The number of entries that are not folders.
    pub files: u64,
    /// The total length of those files.
    pub bytes: u64,
    /// Whether counting stopped early, so that the numbers are lower bounds.
    pub partial: bool,
}

/// One change to one path. If a whole folder is created, deleted or moved, one change covers the folder and its
/// contents.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// What happens to the path.
    pub kind: ChangeKind,
    /// The absolute path that changes.
    pub path: PathBuf,
    /// Where a moved path was before.
    pub from: Option<PathBuf>,
    /// Whether the path is a folder.
    pub is_dir: bool,
    /// The files and bytes that the change covers, if they were counted.
    pub size: Option<Size>,
    /// Where guard keeps the path's old content, once the change is made.
    pub backup: Option<PathBuf>,
}

impl Change {
    /// Returns a change to a file, with no size, source or backup.
    pub fn new(kind: ChangeKind, path: impl Into<PathBuf>) -> Self {
        Self { kind, path: path.into(), from: None, is_dir: false, size: None, backup: None }
    }

    /// Returns the paths that the change touches: the source, if it is a move, and then its own path.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.from.iter().chain([&self.path])
    }

    /// Returns whether the change loses existing data, which a deletion or a modification does.
    pub fn destroys(&self) -> bool {
        matches!(self.kind, ChangeKind::Delete | ChangeKind::Modify)
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("kind", &self.kind)?;
        map.serialize_entry("path", &for_json(&self.path))?;
        if let Some(from) = &self.from {
            map.serialize_entry("from", &for_json(from))?;
        }
        if self.is_dir {
            map.serialize_entry("folder", &true)?;
        }
        if let Some(size) = self.size {
            map.serialize_entry("files", &size.files)?;
            map.serialize_entry("bytes", &size.bytes)?;
            if size.partial {
                map.serialize_entry("partial", &true)?;
            }
        }
        if let Some(backup) = &self.backup {
            map.serialize_entry("backup", &for_json(backup))?;
        }
        map.end()
    }
}
