//! The smallest change to the disk that a plan can make.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use crate::disk::places::Places;
use crate::store::Editor;

/// One change to the disk, with resolved paths. A step may need several, as when a move first creates its target's
/// folder.
#[derive(Debug, PartialEq, Eq)]
pub enum Edit {
    Mkdir(PathBuf),
    Remove(PathBuf),
    Move { from: PathBuf, to: PathBuf },
    Copy { from: PathBuf, to: PathBuf },
}

impl Edit {
    /// Makes the change through `editor`, which records it for undo. Setting `cancel` stops a long move or copy.
    pub fn perform(&self, editor: &mut Editor, cancel: &AtomicBool) -> io::Result<()> {
        match self {
            Self::Mkdir(path) => editor.mkdir(path),
            Self::Remove(path) => editor.remove(path),
            Self::Move { from, to } => editor.rename_until(from, to, cancel),
            Self::Copy { from, to } => editor.copy_until(from, to, cancel),
        }
    }

    /// Describes the change in words that can follow "cannot", as in "move a to b".
    pub fn description(&self, places: &Places) -> String {
        match self {
            Self::Mkdir(path) => format!("create {}", places.show(path)),
            Self::Remove(path) => format!("put {} in the trash", places.show(path)),
            Self::Move { from, to } => format!("move {} to {}", places.show(from), places.show(to)),
            Self::Copy { from, to } => format!("copy {} to {}", places.show(from), places.show(to)),
        }
    }
}
